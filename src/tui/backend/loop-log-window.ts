import type { LogEntry } from "../../agents/log-entries.ts";
import type { LogLevel } from "../../model/events.ts";
import type { LogWindow } from "../../queries/log-window.ts";
import { parseLogLines } from "../../queries/logs.ts";
import { readLogLevels } from "../../store/loop-log.ts";
import { readTail } from "../../system/files.ts";

/** The loop rotates the file at 1 MiB, so it is read whole. */
const MAX_LOG_BYTES = 4 * 1024 * 1024;
const MAX_LINE_LENGTH = 16_000;

/** An entry of `loop.log` has a `level`. */
export type LeveledLogEntry = LogEntry & { level?: LogLevel };

export interface LoopLogOptions {
  /** The offset of the line that the window is centred on, or `null` for the end of the file. */
  centerOffset: number | null;
  /** The maximum number of lines on each side of `centerOffset`. */
  lineCount: number;
  /** If false, the lines of the loop's summaries are omitted, and do not count towards `lineCount`. */
  includesSummaries: boolean;
}

/** Returns a window of the `loop.log` at `path`, whose entries are `LeveledLogEntry` values. */
export function readLoopLogWindow(
  path: string,
  { centerOffset, lineCount, includesSummaries }: LoopLogOptions,
): LogWindow {
  const [logText, getLevel] = [readTail(path, MAX_LOG_BYTES), readLogLevels(path)];
  const lines = Array.from(logText.matchAll(/[^\n]+/g), ({ 0: text, index }) => ({
    text,
    offset: index,
    level: getLevel(text),
  })).filter(({ level }) => includesSummaries || level !== "summary");
  const centerIndex = lines.findLastIndex(({ offset }) => offset < (centerOffset ?? logText.length)) + 1;
  const entries = lines
    .slice(Math.max(0, centerIndex - lineCount), centerIndex + lineCount)
    .map(({ text, offset, level }) => ({
      offset,
      logEntries: parseLogLines(path, [text.slice(0, MAX_LINE_LENGTH)]).map(
        (entry): LeveledLogEntry => ({ ...entry, level }),
      ),
    }));
  return { entries, fileSize: logText.length, isAtEnd: centerIndex + lineCount >= lines.length };
}
