import { isDeepStrictEqual } from "node:util";
import { Box, Text, type TextProps } from "ink";
import { memo, type ReactNode } from "react";
import { type Line, type TextStyle, truncateLine } from "../text/line.ts";
import { useUiState } from "./hooks.ts";

/** Named ANSI colours, so that the terminal's theme determines their values. */
const COLORS: readonly TextStyle[] = ["red", "green", "yellow", "blue", "magenta", "cyan"];
const SELECTION_BACKGROUND = "ansi256(237)";

/** Draws each of `lines` on one row, truncated to `width` columns and with its control characters escaped. */
export function Lines({ lines, width }: { lines: Line[]; width: number }): ReactNode {
  const { hasColor } = useUiState();
  return (
    <Box flexDirection="column" flexShrink={0} width={width}>
      {lines.map((line, rowIndex) => (
        <Row key={rowIndex} line={truncateLine(line, width)} hasColor={hasColor} />
      ))}
    </Box>
  );
}

/** Memoized by value, because Ink measures a `Text` again whenever one of its children is updated. */
const Row = memo(
  ({ line, hasColor }: { line: Line; hasColor: boolean }): ReactNode => (
    <Text wrap="truncate">
      {line.map(({ text, styles }, spanIndex) =>
        styles.length === 0 ? (
          text
        ) : (
          <Text key={spanIndex} {...getTextProps(styles, hasColor)}>
            {text}
          </Text>
        ),
      )}
      {/* An empty `Text` has a height of 0. */}
      {line.length === 0 && " "}
    </Text>
  ),
  (previousProps, nextProps) => isDeepStrictEqual(previousProps, nextProps),
);

/** Converts `styles` to Ink's props. If `hasColor` is false, it uses only bold, dim and inverse. */
export function getTextProps(styles: TextStyle[], hasColor: boolean): TextProps {
  const isSelected = styles.includes("selected");
  const isBold = styles.includes("bold");
  const dimColor = styles.includes("dim") && !isBold && !isSelected;
  const isInverse = styles.includes("inverse");
  if (!hasColor) return { bold: isBold, dimColor, inverse: isInverse || isSelected };
  const color = styles.find((style) => COLORS.includes(style));
  if (!isSelected) return { bold: isBold, dimColor, inverse: isInverse, color };
  // The selection background is dark in every theme, so the default foreground may be unreadable on it.
  return { bold: isBold, inverse: isInverse, color: color ?? "whiteBright", backgroundColor: SELECTION_BACKGROUND };
}
