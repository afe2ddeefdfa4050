import { closeSync, fstatSync, ftruncateSync, mkdirSync, openSync } from "node:fs";
import { dirname } from "node:path";
import type { ProgramExit, ProgramRunOptions, StopReason } from "./interface.ts";
import { findLastNewline } from "./last-result.ts";

export interface RunFiles {
  briefFd: number;
  outputFd: number;
  stderrFd: number;
  /** A `superviseProcess` callback that enforces `maxOutputMb` and `stallSecs`. */
  checkLimits(elapsedMs: number): StopReason | null;
}

/**
 * Opens the brief, output and stderr files, calls `start` with them, and enforces the output limit after it returns.
 */
export async function withRunFiles(
  options: ProgramRunOptions,
  start: (files: RunFiles) => Promise<ProgramExit>,
): Promise<ProgramExit> {
  using cleanup = new DisposableStack();
  const briefFd = cleanup.adopt(openSync(options.briefPath, "r"), closeSync);
  const outputFd = cleanup.adopt(openEmptyForAppend(options.outputPath), closeSync);
  const stderrFd = cleanup.adopt(openEmptyForAppend(options.stderrPath), closeSync);
  const enforceOutputLimit = (): boolean =>
    truncateToLimit(outputFd, stderrFd, Math.floor(options.maxOutputMb * 2 ** 20));
  const measureIdleTime = createIdleTimer(outputFd);
  const checkLimits = (elapsedMs: number): StopReason | null => {
    if (enforceOutputLimit()) return "output";
    return options.stallSecs > 0 && measureIdleTime(elapsedMs) >= options.stallSecs * 1000 ? "stall" : null;
  };
  const programExit = await start({ briefFd, outputFd, stderrFd, checkLimits });
  if (!enforceOutputLimit() || programExit.exit.stopReason) return programExit;
  // The program exceeded the output limit and exited between two polls.
  options.onStop?.("output");
  return { ...programExit, exit: { ...programExit.exit, stopReason: "output" } };
}

/** Opens `path` as an empty file in append mode, so that writes after a truncation go to the new end of the file. */
function openEmptyForAppend(path: string): number {
  mkdirSync(dirname(path), { recursive: true });
  const fd = openSync(path, "a+");
  ftruncateSync(fd);
  return fd;
}

/**
 * Truncates the two files to `maxBytes` in total, the larger one first. Returns false if they are within the limit, or
 * if `maxBytes` is 0.
 */
function truncateToLimit(firstFd: number, secondFd: number, maxBytes: number): boolean {
  const [firstSize, secondSize] = [fstatSync(firstFd).size, fstatSync(secondFd).size];
  if (maxBytes === 0 || firstSize + secondSize <= maxBytes) return false;
  const truncatedFirstSize = Math.min(firstSize, Math.max(maxBytes - secondSize, Math.ceil(maxBytes / 2)));
  ftruncateSync(firstFd, truncatedFirstSize);
  ftruncateSync(secondFd, maxBytes - truncatedFirstSize);
  return true;
}

/**
 * Returns a function that takes the elapsed time, and gives the milliseconds since a newline was last written to `fd`.
 */
function createIdleTimer(fd: number): (elapsedMs: number) => number {
  let scannedBytes = 0;
  let lastLineMs = 0;
  return (elapsedMs) => {
    const { size } = fstatSync(fd);
    if (findLastNewline(fd, scannedBytes, size) >= 0) lastLineMs = elapsedMs;
    scannedBytes = size;
    return elapsedMs - lastLineMs;
  };
}
