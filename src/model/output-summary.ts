// Extracts the probable cause of a failure from a command's output.
import { toSingleLine } from "./text.ts";

/** The length of a log's tail that is passed to `summarizeOutput`. */
export const OUTPUT_SUMMARY_BYTES = 16_000;

const MAX_LINE_LENGTH = 200;
const MAX_SUMMARY_LINES = 2;

const ESCAPE_SEQUENCE_PATTERN = /[^\P{Cc}\r\n\t]\[[\d;?]*[A-Za-z]/gu;
const ERROR_LINE_PATTERN =
  /error|exception\b|\b(fail(ed|ure|s)?|fatal|panicked|not ok|not found|no such|cannot|can't|could not|denied|refused|missing)\b|[✖✗×]/i;
/** Matches the line with which a test runner names a failed test, but not a heading or a count of failures. */
const FAILED_TEST_PATTERN =
  /^(?:[✖✗✕×●] (?!failing tests:|\d+ problem|Console$)|not ok \d+ |--- FAIL: |FAILED \S+::|FAIL .* > |(?:FAIL|ERROR): \w+ \(|rspec \.\/|\(fail\) )|^test \S+ \.\.\. FAILED$| > .* FAILED$/;
const TEST_DURATION_PATTERN = / [([]?[\d.]+ ?m?s[)\]]?$/;
/** Matches stack frames, source excerpts, passing tests, warnings, and the lines that only repeat an exit code. */
const NOISE_LINE_PATTERN =
  /^(at |[>$✓✔] |ok |throw |raise |\d+ \||(npm )?warn|\[warn|\[ERROR\]$|npm (error|ERR!)($| (code|errno|path|A complete log))|make(\[\d+\])?: \*\*\* \[|Node\.js v)|\.\.\. ok$|\b0 (errors|failed)\b|\bfail 0$/i;

/** Returns the non-empty lines of `output`, each printable and at most `MAX_LINE_LENGTH` characters long. */
export const listOutputLines = (output: string): string[] =>
  output
    .replace(ESCAPE_SEQUENCE_PATTERN, "")
    .split(/[\r\n]/)
    .map((line) => toSingleLine(line, MAX_LINE_LENGTH))
    .filter((line) => line !== "" && !line.startsWith("[arc: it "));

/** Returns as one line the first failed tests in `output`, or else its first error messages, or else its last line. */
export function summarizeOutput(output: string): string {
  const allLines = listOutputLines(output);
  const lines = allLines.filter((line) => !line.startsWith("[arc: ") && !NOISE_LINE_PATTERN.test(line));
  const failedTestLines = lines
    .filter((line) => FAILED_TEST_PATTERN.test(line))
    .map((line) => line.replace(TEST_DURATION_PATTERN, ""));
  const errorLines = [
    ...new Set(failedTestLines.length > 0 ? failedTestLines : lines.filter((line) => ERROR_LINE_PATTERN.test(line))),
  ];
  return (errorLines.length > 0 ? errorLines.slice(0, MAX_SUMMARY_LINES) : lines.slice(-1)).join(" | ");
}

export const appendOutputSummary = (reason: string, summary?: string | null): string =>
  summary ? `${reason}; it printed: ${summary}` : reason;
