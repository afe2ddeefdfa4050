import { fstatSync, readSync } from "node:fs";
import { formatMebibytes, MAX_BYTES } from "../model/limits.ts";
import { UNKNOWN_USAGE, type Usage } from "../model/records.ts";
import { parseJson, readTail, withOpenFile } from "../system/files.ts";
import type { ProgramResult } from "./interface.ts";
import { parseProgramResult } from "./result.ts";

const CHUNK_BYTES = 64 * 1024;
const NEWLINE = 0x0a;
const OVERSIZED_RESULT: ProgramResult = {
  outcome: "error",
  text: `the Result line is larger than ${formatMebibytes(MAX_BYTES.resultLine)}`,
  retryAt: null,
  spend: UNKNOWN_USAGE,
};

/**
 * Returns the last line of type `Result` in `path`, or `null`. Reads backwards, with at most one long line in memory.
 */
export function readLastResult(path: string): ProgramResult | null {
  return withOpenFile(path, "r", (fd) => {
    for (let end = fstatSync(fd).size; end > 0;) {
      // Each block starts at a line boundary, and spans about `CHUNK_BYTES` plus the length of its first line.
      const start = findLastNewline(fd, 0, end - CHUNK_BYTES) + 1;
      const result = findResultInBlock(fd, start, end);
      if (result) return result;
      end = start;
    }
    return null;
  });
}

/** Returns the offset of the last newline between `start` and `end` (exclusive), or -1 if there is none. */
export function findLastNewline(fd: number, start: number, end: number): number {
  for (let chunkEnd = end; chunkEnd > start; chunkEnd -= CHUNK_BYTES) {
    const chunkStart = Math.max(start, chunkEnd - CHUNK_BYTES);
    const index = readChunk(fd, chunkStart, chunkEnd).lastIndexOf(NEWLINE);
    if (index >= 0) return chunkStart + index;
  }
  return -1;
}

function findResultInBlock(fd: number, start: number, end: number): ProgramResult | null {
  const tailStart = Math.max(start, end - CHUNK_BYTES);
  const newlineIndex = readChunk(fd, tailStart, end).indexOf(NEWLINE);
  const firstLineEnd = newlineIndex < 0 ? end : tailStart + newlineIndex;
  const laterResult = findResultInLines(readChunk(fd, firstLineEnd, end));
  if (laterResult) return laterResult;
  if (firstLineEnd - start <= MAX_BYTES.resultLine)
    return findResultInLines(readIntoBuffer(fd, start, Buffer.alloc(firstLineEnd - start)));
  return /^\s*\{\s*"type"\s*:\s*"Result"/.test(readChunk(fd, start, start + 100).toString()) ? OVERSIZED_RESULT : null;
}

function findResultInLines(lines: Buffer): ProgramResult | null {
  if (!lines.includes('"Result"')) return null;
  for (const line of lines.toString().split("\n").reverse()) {
    const result = line.includes('"Result"') && parseProgramResult(parseJson(line.trim()));
    if (result) return result;
  }
  return null;
}

const sharedBuffer = Buffer.allocUnsafe(CHUNK_BYTES);

/** Reads bytes `start` to `end` into `sharedBuffer`. The next call overwrites the result. */
const readChunk = (fd: number, start: number, end: number): Buffer =>
  readIntoBuffer(fd, start, sharedBuffer.subarray(0, end - start));

const readIntoBuffer = (fd: number, start: number, buffer: Buffer): Buffer =>
  buffer.subarray(0, readSync(fd, buffer, 0, buffer.length, start));

/** Returns the usage in the last `Usage` event near the end of `path`, for a run that was killed before its Result. */
export function readLastUsage(path: string): Usage {
  const line = readTail(path, MAX_BYTES.resultLine)
    .split("\n")
    .findLast((text) => text.startsWith('{"type":"Usage"') && text.endsWith("}"));
  const spend = parseProgramResult({ ...(parseJson(line ?? "{}") as object), type: "Result" })?.spend ?? UNKNOWN_USAGE;
  return spend.micros === null ? spend : { ...spend, estimated: true };
}
