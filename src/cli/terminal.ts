// All CLI output goes through this module, which handles closed pipes and the status line.
import { formatErrorLines, getExitCode, isDiskFullError, toArcError } from "../model/errors.ts";
import { writeErrorReport } from "../system/error-report.ts";

export const INTERRUPTED_EXIT_CODE = 130;

const shutdownController = new AbortController();
const streamsWithErrorHandler = new Set<NodeJS.WriteStream>();
let isStdoutClosed = false;
let isStatusLineVisible = false;

/** Returns a signal that aborts on SIGINT, on SIGTERM and on EPIPE from stdout, for a graceful shutdown. */
export function createInterruptSignal(): AbortSignal {
  for (const signalName of ["SIGINT", "SIGTERM"]) process.on(signalName, () => shutdownController.abort());
  return shutdownController.signal;
}

/** Aborts when a write to stdout fails with EPIPE. */
export const stdoutClosedSignal: AbortSignal = shutdownController.signal;

/** Writes each of `lines` with a newline. The caller must escape control characters. */
export function writeStdout(lines: string | string[]): void {
  if (!isStdoutClosed) writeLines(process.stdout, lines);
}

export const writeStderr = (lines: string | string[]): void => writeLines(process.stderr, lines);

/** Replaces the last terminal line with `text`, with line wrapping disabled. The next write erases it. */
export function writeStatusLine(text: string): void {
  if (text || isStatusLineVisible)
    ensureErrorHandler(process.stderr).write(`\r\x1b[K${text && `\x1b[?7l${text}\x1b[?7h`}`);
  isStatusLineVisible = text !== "";
}

/** Resolves when all earlier writes to stdout have completed. */
export const flushStdout = (): Promise<void> =>
  new Promise((resolve) =>
    isStdoutClosed ? resolve() : ensureErrorHandler(process.stdout).write("", () => resolve()),
  );

/** Prints `value` as JSON. Also escapes DEL and the C1 control characters, which a terminal would interpret. */
export function printJson(value: unknown, indent = 2): void {
  const escapeCharacter = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  writeStdout(JSON.stringify(value, null, indent).replace(/[\u007f-\u009f]/g, escapeCharacter));
}

/** Prints `error` and its hint to stderr. Returns the exit code for it. */
export function reportError(error: unknown): number {
  const arcError = toArcError(error);
  writeStderr(formatErrorLines(arcError));
  writeErrorReport(arcError);
  return getExitCode(arcError);
}

/** The `LoopOutput` of a loop that runs in the foreground. */
export const terminalLoopOutput = { writeOutputLines: writeStdout, writeErrorLines: writeStderr, flush: flushStdout };

/** Flushes stdout and exits, even if open handles would keep the event loop alive. */
export async function flushAndExit(): Promise<never> {
  await flushStdout();
  process.exit();
}

function writeLines(stream: NodeJS.WriteStream, lines: string | string[]): void {
  writeStatusLine("");
  if (lines.length > 0 || typeof lines === "string") ensureErrorHandler(stream).write(`${[lines].flat().join("\n")}\n`);
}

/** Adds an `error` listener to `stream` once, so that a failed write does not crash the process. Returns `stream`. */
function ensureErrorHandler(stream: NodeJS.WriteStream): NodeJS.WriteStream {
  if (streamsWithErrorHandler.has(stream)) return stream;
  streamsWithErrorHandler.add(stream);
  return stream.on("error", (error: NodeJS.ErrnoException) => {
    if (stream !== process.stdout) return;
    // A log file accepts writes again once its disk has space.
    isStdoutClosed = !isDiskFullError(error);
    if (error.code === "EPIPE") shutdownController.abort();
    else process.exitCode ||= 1;
  });
}
