// `loop.log` is plain text. The level of each line is in `loop.log.levels`, keyed by the line's checksum, so that
// readers never have to parse the text.
import { appendFileSync, renameSync, rmSync, statSync } from "node:fs";
import { getErrorMessage } from "../model/errors.ts";
import { LOG_LEVELS, type LogLevel } from "../model/events.ts";
import { getIsoTimestamp } from "../system/clock.ts";
import { readTail } from "../system/files.ts";
import { computeSha256 } from "../system/hash.ts";

const ROTATE_AT_BYTES = 1024 * 1024;

const getLevelsPath = (logPath: string): string => `${logPath}.levels`;

const computeLineKey = (line: string): string => computeSha256(line).slice(0, 10);

/** Returns a function that appends to the log at `path`. It never throws, and calls `onError` for the first failure only. */
export function createLoopLogWriter(
  path: string,
  onError: (message: string) => void,
): (lines: string[], level?: LogLevel) => void {
  let hasReportedError = false;
  return (lines, level = "error") => {
    try {
      if ((statSync(path, { throwIfNoEntry: false })?.size ?? 0) >= ROTATE_AT_BYTES) {
        renameSync(path, `${path}.1`);
        rmSync(getLevelsPath(path), { force: true });
      }
      const timestamp = getIsoTimestamp();
      const logLines = lines.map((line) => `${timestamp} ${line}`);
      if (level !== "info")
        appendFileSync(getLevelsPath(path), logLines.map((line) => `${computeLineKey(line)} ${level}\n`).join(""));
      appendFileSync(path, logLines.map((line) => `${line}\n`).join(""));
    } catch (error) {
      if (!hasReportedError) onError(`cannot write ${path}: ${getErrorMessage(error)}`);
      hasReportedError = true;
    }
  };
}

/** Returns a function that gives the level of a line, timestamp included, in the last `maxBytes` of the log at `path`. */
export function readLogLevels(path: string, maxBytes: number = ROTATE_AT_BYTES): (line: string) => LogLevel {
  const entries = readTail(getLevelsPath(path), maxBytes).split("\n");
  const levels = new Map(entries.map((entry) => entry.split(" ", 2) as [string, string]));
  return (line) => {
    const storedLevel = levels.get(computeLineKey(line));
    return LOG_LEVELS.find((level) => level === storedLevel) ?? "info";
  };
}
