// Reads a range of lines at any offset of a conversation or log file, in time independent of the file size.
import { fstatSync, readSync } from "node:fs";
import { findLastNewline } from "../agents/last-result.ts";
import type { LogEntry } from "../agents/log-entries.ts";
import { ignoreNotFound, withOpenFile } from "../system/files.ts";
import { parseLogLines } from "./logs.ts";

const MAX_LINE_BYTES = 256 * 1024;
const FIRST_READ_BYTES = 4096;
const MAX_ENTRY_LENGTH = 16_000;
/** The maximum number of lines to scan in each direction, including lines with no entries, such as heartbeats. */
const MAX_SCANNED_LINES = 5000;

/** The parsed entries of the line that starts at byte `offset`. */
export interface LogWindowEntry {
  offset: number;
  logEntries: LogEntry[];
}

export interface LogWindow {
  entries: LogWindowEntry[];
  fileSize: number;
  /** Whether the window extends to the end of the file. */
  isAtEnd: boolean;
}

/** Returns up to `entryCount` entries on each side of the byte `anchorOffset`, or the last entries if it is `null`. */
export function readLogWindow(path: string, anchorOffset: number | null, entryCount: number): LogWindow {
  const readWindow = (fd: number): LogWindow => {
    const { size } = fstatSync(fd);
    const splitOffset = Math.min(anchorOffset ?? size, size);
    const [precedingEntries, followingEntries]: [LogWindowEntry[], LogWindowEntry[]] = [[], []];
    const appendEntry = (entries: LogWindowEntry[], offset: number, end: number): void => {
      const entry = readWindowEntry(path, fd, offset, end);
      if (entry.logEntries.length > 0) entries.push(entry);
    };
    for (
      let end = splitOffset, lineCount = 0;
      end > 0 && precedingEntries.length < entryCount && lineCount < MAX_SCANNED_LINES;
      lineCount++
    ) {
      const start = findLastNewline(fd, 0, end - 1) + 1;
      appendEntry(precedingEntries, start, end);
      end = start;
    }
    let start = splitOffset;
    for (
      let lineCount = 0;
      start < size && followingEntries.length < entryCount && lineCount < MAX_SCANNED_LINES;
      lineCount++
    ) {
      const end = findLineEnd(fd, start, size);
      appendEntry(followingEntries, start, end);
      start = end;
    }
    return { entries: [...precedingEntries.reverse(), ...followingEntries], fileSize: size, isAtEnd: start >= size };
  };
  return ignoreNotFound(() => withOpenFile(path, "r", readWindow)) ?? { entries: [], fileSize: 0, isAtEnd: true };
}

const readBuffer = Buffer.allocUnsafe(MAX_LINE_BYTES);

/** Returns a view of `readBuffer`, which the next call overwrites. */
const readBytes = (fd: number, offset: number, length: number): Buffer =>
  readBuffer.subarray(0, readSync(fd, readBuffer, 0, Math.min(length, MAX_LINE_BYTES), offset));

function readWindowEntry(path: string, fd: number, offset: number, end: number): LogWindowEntry {
  const line = readBytes(fd, offset, end - offset)
    .toString()
    .replace(/\n$/, "");
  const truncateEntry = (logEntry: LogEntry): LogEntry =>
    logEntry.text.length > MAX_ENTRY_LENGTH
      ? { ...logEntry, text: `${logEntry.text.slice(0, MAX_ENTRY_LENGTH)}…` }
      : logEntry;
  return { offset, logEntries: parseLogLines(path, [line]).map(truncateEntry) };
}

function findLineEnd(fd: number, start: number, size: number): number {
  for (let offset = start, length = FIRST_READ_BYTES; offset < size; offset += length, length = MAX_LINE_BYTES) {
    const index = readBytes(fd, offset, length).indexOf("\n");
    if (index >= 0) return offset + index + 1;
  }
  return size;
}
