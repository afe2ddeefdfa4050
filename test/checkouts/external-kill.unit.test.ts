import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readOomKillCount, wasKilledExternally } from "../../src/checkouts/external-kill.ts";
import { createTempDirectory } from "../support/scratch.ts";

function classifyExit(log, processExit = {}, newOomKillCount = 0) {
  const logPath = join(createTempDirectory(), "log");
  writeFileSync(logPath, log);
  const initialOomKillCount = readOomKillCount() - newOomKillCount;
  return wasKilledExternally({ code: 1, signal: null, stopReason: null, ...processExit }, logPath, initialOomKillCount);
}

test.each([
  ["bash: line 1: 20280 Killed                  node a.test.mjs\n", true],
  ["  exitCode: ~\n  signal: 'SIGKILL'\n  error: 'test failed'\n", true],
  ["  process didn't exit successfully: `target/debug/deps/a` (signal: 9, SIGKILL: kill)\n", true],
  ["Killed\nok 1\nok 2\nok 3\nnot ok 4\n", false],
  ["AssertionError: expected 'SIGKILL' to be 'SIGTERM'\n", false],
])("the log %j of a failed command", (log, expected) => {
  expect(classifyExit(log)).toBe(expected);
});

test("an OOM kill explains a failure, but not a pass or a timeout", () => {
  expect(classifyExit("", {}, 1)).toBe(true);
  expect(classifyExit("Killed\n", { code: 0 }, 1)).toBe(false);
  expect(classifyExit("", { code: null, signal: "SIGKILL", stopReason: "timed out after 1 s" }, 1)).toBe(false);
});
