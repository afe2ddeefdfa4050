// Renders conversation entries and `loop.log` lines.
import type { LogEntry } from "../../agents/log-entries.ts";
import type { LogLevel } from "../../model/events.ts";
import { createDimSpan, createSpan, type Line, type TextStyle, wrapLine } from "./line.ts";
import { renderMarkdown } from "./markdown.ts";
import { formatTimeOfDay } from "./status-format.ts";

const FOLDED_LINE_COUNT = 4;
const LOG_LEVEL_STYLES: Record<LogLevel, TextStyle[]> = {
  summary: ["dim"],
  info: [],
  success: ["green"],
  attention: ["yellow"],
  error: ["red"],
};

/**
 * Renders one log entry at `width` columns. Tool output is truncated to `FOLDED_LINE_COUNT` lines unless `isExpanded`.
 */
export function renderLogEntry({ kind, text, failed }: LogEntry, width: number, isExpanded: boolean): Line[] {
  const lines = text.split("\n");
  const wrapLines = (style: TextStyle | null, prefix: Line, sourceLines = lines): Line[] =>
    sourceLines.flatMap((line) =>
      wrapLine([style ? createSpan(line, style) : createSpan(line)], width, prefix, prefix),
    );
  switch (kind) {
    case "text":
      return [[], ...renderMarkdown(text, width)];
    case "tool_call": {
      const [name = ""] = text.split(" ", 1);
      return wrapLine([createSpan(name, "bold", "magenta"), createSpan(text.slice(name.length))], width, [
        createSpan("▸ ", "magenta"),
      ]);
    }
    case "tool_result": {
      const sourceLines = isExpanded
        ? lines
        : lines.slice(0, FOLDED_LINE_COUNT).map((line) => line.slice(0, width * FOLDED_LINE_COUNT));
      const wrappedLines = wrapLines(failed ? "red" : "dim", [createDimSpan("  │ ")], sourceLines);
      const isFolded = !isExpanded && (wrappedLines.length > FOLDED_LINE_COUNT || lines.length > FOLDED_LINE_COUNT);
      return isFolded ? [...wrappedLines.slice(0, FOLDED_LINE_COUNT), [createDimSpan("  │ …")]] : wrappedLines;
    }
    case "result":
      return [[], ...wrapLines(failed ? "red" : "green", [createSpan("┃ ", failed ? "red" : "green")])];
    case "raw":
      return wrapLines(null, []);
    default:
      return wrapLines("dim", [createDimSpan("· ")]);
  }
}

/** Splits a line of `loop.log` into its local `time` and its `message`, which is styled according to `level`. */
export function renderLoopLogLine(text: string, level: LogLevel = "info"): { time: Line; message: Line } {
  const [, time, message = text] = /^(\d{4}-\S+Z) (.*)$/.exec(text) ?? [];
  return {
    time: time ? [createDimSpan(`${formatTimeOfDay(time)} `)] : [],
    message: [createSpan(message, ...LOG_LEVEL_STYLES[level])],
  };
}
