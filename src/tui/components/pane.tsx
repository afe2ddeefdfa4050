import { Box, type BoxProps } from "ink";
import type { ReactNode } from "react";
import {
  createDimSpan,
  createSpan,
  joinSpans,
  type Line,
  measureWidth,
  type TextStyle,
  truncateLine,
} from "../text/line.ts";
import { useUiState } from "./hooks.ts";
import { getTextProps, Lines } from "./lines.tsx";

export interface Size {
  width: number;
  height: number;
}

export interface PaneProps extends Size {
  title: Line;
  /** Right-aligned labels on the top and bottom borders. */
  topLabel?: Line;
  bottomLabel?: Line;
  /** The colour of the border. Default: `dim`, for a pane that receives no keys. */
  borderColor?: TextStyle;
}

/** Returns the size of a pane without its border and padding. */
export const getContentSize = ({ width, height }: Size): Size => ({
  width: width - 4,
  height: Math.max(0, height - 2),
});

/**
 * Draws `lines` inside a border. `scrollFraction`, from 0 to 1, positions the scrollbar thumb; `undefined` hides it.
 */
export function Pane({
  lines,
  scrollFraction,
  ...paneProps
}: PaneProps & { lines: Line[]; scrollFraction?: number }): ReactNode {
  const { title, topLabel = [], bottomLabel = [], borderColor = "dim", width, height } = paneProps;
  const { color, dimColor } = getTextProps([borderColor], useUiState().hasColor);
  const contentSize = getContentSize(paneProps);
  const topLabelWidth = measureWidth(topLabel);
  // A long title is truncated to make room for a short label. A long label is truncated instead of the title.
  const reservedWidth = topLabelWidth > 0 && topLabelWidth <= width / 4 ? topLabelWidth + 3 : 0;
  const titleSpans = padLabel(title, width - 4 - reservedWidth);
  const rows = lines.slice(0, contentSize.height).map((line) => {
    const content = truncateLine(line, contentSize.width);
    if (!line[0]?.styles.includes("selected")) return [createSpan(" "), ...content];
    return [createSpan(" ", "selected"), ...content, createSpan(" ", "selected")];
  });
  // Absolute positions are relative to the inside of the border, so -1 is on the border.
  return (
    <Box width={width} height={height} flexShrink={0} borderStyle="round" borderColor={color} borderDimColor={dimColor}>
      <Lines lines={rows} width={width - 2} />
      <BorderLabel top={-1} left={1} line={titleSpans} />
      <BorderLabel top={-1} right={1} line={padLabel(topLabel, width - 5 - measureWidth(titleSpans))} />
      <BorderLabel bottom={-1} right={1} line={padLabel(bottomLabel, width - 5)} />
      {scrollFraction !== undefined && (
        <BorderLabel
          top={Math.round(scrollFraction * (contentSize.height - 1))}
          right={-1}
          line={[createSpan("┃", "bold")]}
        />
      )}
    </Box>
  );
}

function BorderLabel({
  line,
  ...position
}: Pick<BoxProps, "top" | "right" | "bottom" | "left"> & { line: Line }): ReactNode {
  if (line.length === 0) return null;
  return (
    <Box position="absolute" {...position}>
      <Lines lines={[line]} width={measureWidth(line)} />
    </Box>
  );
}

/** Returns `label` with a space on each side, in at most `maxWidth` columns; or an empty line if too little of it fits. */
function padLabel(label: Line, maxWidth: number): Line {
  if (label.length === 0 || maxWidth <= 4) return [];
  return [createSpan(" "), ...truncateLine(label, maxWidth - 2), createSpan(" ")];
}

/** A pane with `lines` centred in it, for empty, loading and error states. */
export function Notice({ lines, ...paneProps }: PaneProps & { lines: Line[] }): ReactNode {
  const { width, height } = getContentSize(paneProps);
  const leftMargin = createSpan(
    " ".repeat(Math.max(0, Math.floor((width - Math.max(...lines.map(measureWidth))) / 2))),
  );
  const topMargin: Line[] = Array(Math.max(0, Math.floor((height - lines.length) / 2))).fill([]);
  return <Pane {...paneProps} lines={[...topMargin, ...lines.map((line) => [leftMargin, ...line])]} />;
}

export const renderTitle = (text: string): Line => [createSpan(text, "bold")];

export const renderTabs = (names: readonly string[], activeName: string): Line =>
  joinSpans(
    names.map((name) =>
      name === activeName ? createSpan(` ${name} `, "cyan", "bold", "inverse") : createDimSpan(name),
    ),
    createSpan("  "),
  );
