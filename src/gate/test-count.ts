// Reads from the output or the result files of a test runner how many tests passed.
import { readSync, statSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { walkCheckout } from "../checkouts/index.ts";
import type { CommandRun } from "../model/command-run.ts";
import { readTail, withOpenFile } from "../system/files.ts";

const MAX_LOG_BYTES = 2 ** 23;
const MAX_RESULT_HEADER_BYTES = 4096;

/** Each captures the count in a summary line. A workspace tool may put a package's name before that line. */
const PASSED_COUNT_PATTERNS = [
  // pytest, Cargo, Jest, Vitest, Deno, Playwright, Mocha and Bun.
  /(?<!(?:Test Files|Suites:|Snapshots:).{0,60})\b(\d{1,9}) pass(?:ed|ing|$)/gm,
  // node:test and TAP.
  /[#ℹ] pass {1,3}(\d{1,9})$/gm,
  // unittest, Maven, .NET, RSpec, Minitest and PHPUnit.
  /(?:\bRan|Tests run:|\bPassed:) {1,8}(\d{1,9})\b/g,
  /\b(\d{1,9}) (?:examples?|runs?|tests?), \d{1,9} (?:failure|assertion)/g,
];
/** Matches a Go package in which a test ran, and a passed test, which Go lists only with `-v` or `-json`. */
const GO_PASS_PATTERN = /^ok {2}\t\S{1,500}\t(?!.{0,200}\[no tests to run\])|(?:^|"Output":") {0,40}--- PASS: /gm;
/** Gradle prints no count for a build that passes, but writes one JUnit file for each test class. */
const GRADLE_RESULT_PATTERN = /(^|\/)build\/test-results\/.*\/TEST-[^/]*\.xml$/;
/** The skipped tests that the count of unittest or Maven includes. */
const SKIPPED_COUNT_PATTERN = /(?:^OK \(skipped=|Errors: 0, Skipped: )(\d{1,9})/gm;

/** Returns the sum of the summaries in `output`. It is comparable only between runs of the same command. */
export function parsePassedTestCount(output: string): number {
  const text = stripVTControlCharacters(output).replaceAll("\r", "");
  const sumCounts = (pattern: RegExp): number =>
    text.matchAll(pattern).reduce((sum, [, count]) => sum + Number(count), 0);
  const initialCount = (text.match(GO_PASS_PATTERN)?.length ?? 0) - sumCounts(SKIPPED_COUNT_PATTERN);
  return PASSED_COUNT_PATTERNS.reduce((sum, pattern) => sum + sumCounts(pattern), initialCount);
}

/**
 * Returns the number of tests that passed in `runs`, which ran in `checkoutPath`. Returns `null` if a log in `jobDirectory`
 * is missing or too large.
 */
export function readPassedTestCount(jobDirectory: string, runs: CommandRun[], checkoutPath: string): number | null {
  let testCount = 0;
  let usesGradle = false;
  for (const { line, log } of runs.filter((run) => !run.is_setup)) {
    const path = join(jobDirectory, log);
    const stat = statSync(path, { throwIfNoEntry: false });
    if (!stat || stat.size > MAX_LOG_BYTES) return null;
    const output = readTail(path, MAX_LOG_BYTES);
    testCount += parsePassedTestCount(output);
    usesGradle ||= line.includes("gradle") || output.includes("BUILD SUCCESSFUL");
  }
  return testCount + (usesGradle ? countPassedGradleTests(checkoutPath) : 0);
}

/** Reads only regular files and follows no symlink, because the tested code controls `checkoutPath`. */
function countPassedGradleTests(checkoutPath: string): number {
  const buffer = Buffer.alloc(MAX_RESULT_HEADER_BYTES);
  const readHeader = (fd: number): string => buffer.toString("utf8", 0, readSync(fd, buffer));
  let testCount = 0;
  walkCheckout(checkoutPath, (path, stat) => {
    if (stat.isFile() && stat.mode & 0o400 && GRADLE_RESULT_PATTERN.test(path)) {
      const header = withOpenFile(join(checkoutPath, path), "r", readHeader);
      const [, total = 0, skipped = 0] = / tests="(\d{1,9})" skipped="(\d{1,9})"/.exec(header) ?? [];
      testCount += Number(total) - Number(skipped);
    }
    return !/(^|\/)(node_modules|\.gradle|build\/classes)$/.test(path);
  });
  return testCount;
}
