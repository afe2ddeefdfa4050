import { Box } from "ink";
import type { ReactNode } from "react";
import { clamp } from "../state/selection.ts";
import type { MenuDialog, PagerDialog, PromptDialog } from "../state/ui-state.ts";
import { createDocument } from "../text/document.ts";
import { addStyle, createDimSpan, createSpan, type Line, padOrTruncate, wrapLine } from "../text/line.ts";
import { renderHelp } from "./help.ts";
import { useUiState } from "./hooks.ts";
import { Lines } from "./lines.tsx";
import { Pager } from "./pager.tsx";
import { getContentSize, Pane, renderTitle, type Size } from "./pane.tsx";
import { renderKeyHint } from "./summaries.ts";

const DIALOG_WIDTHS = { menu: 56, prompt: 72, help: 156, pager: 84 };
const MAX_INPUT_ROWS = 12;

/** Draws the open dialog, if any, centred over the page. */
export function Dialog(pageSize: Size): ReactNode {
  const state = useUiState();
  const { dialog } = state;
  if (!dialog || dialog.kind === "search") return null;
  const width = Math.min(pageSize.width, DIALOG_WIDTHS[dialog.kind]);
  const lines =
    dialog.kind === "help"
      ? renderHelp(state, width - 4)
      : renderDialogBody(dialog, getContentSize({ ...pageSize, width }));
  const size = { width, height: Math.min(pageSize.height, lines.length + 2) };
  return (
    <Box position="absolute" {...pageSize} alignItems="center" justifyContent="center">
      {/* A pane draws nothing in its empty cells, so these spaces erase the page behind it. */}
      <Box {...size}>
        <Box position="absolute">
          <Lines width={width} lines={Array(size.height).fill([createSpan(" ".repeat(width))])} />
        </Box>
        {dialog.kind === "help" || dialog.kind === "pager" ? (
          <Pager
            {...size}
            borderColor="yellow"
            title={renderTitle(dialog.kind === "help" ? `Keys on the ${state.page} page` : dialog.title)}
            bottomLabel={dialog.kind === "pager" && dialog.onConfirm ? renderKeyHint("y", "confirm") : []}
            document={createDocument(lines)}
          />
        ) : (
          <Pane {...size} borderColor="yellow" title={renderTitle(dialog.title)} lines={lines} />
        )}
      </Box>
    </Box>
  );
}

/** Renders the dialog's text above its choices or input. The text is truncated to the rows that those leave free. */
function renderDialogBody(dialog: MenuDialog | PromptDialog | PagerDialog, { width, height }: Size): Line[] {
  const wrapLines = (lines: Line[]): Line[] => lines.flatMap((line) => wrapLine(line, width));
  if (dialog.kind === "pager") return wrapLines(dialog.lines);
  const controls =
    dialog.kind === "menu"
      ? renderChoices(dialog, width)
      : renderPromptInput(dialog, width, clamp(height - 4, 1, MAX_INPUT_ROWS));
  if (!dialog.text) return controls;
  const textLines = wrapLines(dialog.text.split("\n").map((line) => [createSpan(line)]));
  const maxRowCount = Math.max(1, height - controls.length - 1);
  const visibleLines =
    textLines.length > maxRowCount ? [...textLines.slice(0, maxRowCount - 1), [createDimSpan("…")]] : textLines;
  return [...visibleLines, [], ...controls];
}

const renderChoices = ({ choices, selectedIndex }: MenuDialog, width: number): Line[] =>
  choices.map(({ key, label }, choiceIndex) => {
    const line = padOrTruncate([createSpan(key, "bold", "cyan"), createSpan(`  ${label}`)], width);
    return choiceIndex === selectedIndex ? addStyle(line, "selected") : line;
  });

/** Renders at most `maxRowCount` rows of the prompt's value, including the row of the cursor. */
function renderPromptInput({ value, cursor }: PromptDialog, width: number, maxRowCount: number): Line[] {
  const maxVisibleLength = maxRowCount * width;
  const splitLines = (start: number, end: number): Line[] =>
    value
      .slice(start, end)
      .join("")
      .split("\n")
      .map((text) => [createSpan(text)]);
  const cursorCharacter = value[cursor] === "\n" ? undefined : value[cursor];
  const linesBefore = splitLines(Math.max(0, cursor - maxVisibleLength), cursor);
  const linesAfter = splitLines(cursorCharacter ? cursor + 1 : cursor, cursor + maxVisibleLength);
  const cursorLine = [
    ...(linesBefore.pop() ?? []),
    createSpan(cursorCharacter ?? " ", "inverse"),
    ...(linesAfter.shift() ?? []),
  ];
  const rows = [...linesBefore, cursorLine, ...linesAfter].flatMap((line) =>
    wrapLine(line, width, [createSpan("> ", "cyan", "bold")]),
  );
  const cursorRowIndex = rows.findIndex((row) => row.some(({ styles }) => styles.includes("inverse")));
  const firstIndex = Math.max(0, cursorRowIndex - maxRowCount + 1);
  return rows.slice(firstIndex, firstIndex + maxRowCount);
}
