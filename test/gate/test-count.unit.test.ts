import { expect, test } from "vitest";
import { parsePassedTestCount } from "../../src/gate/test-count.ts";
import { defineFuzzTests } from "../fuzz/support.ts";

const SUMMARIES = [
  ["unittest", "Ran 21 tests in 0.1s\n\nOK (skipped=1)\n", 20],
  ["unittest without tests", "Ran 0 tests in 0.000s\n\nOK\n", 0],
  ["pytest", "==== 7 passed, 2 skipped in 0.12s ====\n", 7],
  ["Vitest", " Test Files  \u001b[32m3 passed\u001b[39m (3)\r\n      Tests  1 skipped | 12 passed (13)\r\n", 12],
  ["Jest", "Test Suites: 1 skipped, 2 passed, 3 total\nTests: 9 passed, 9 total\nSnapshots: 4 passed, 4 total\n", 9],
  ["node:test in two workspaces", "a test: ℹ pass 4\nb test: # pass 2\n", 6],
  ["Cargo", "test result: ok. 5 passed; 0 failed\ntest result: ok. 1 passed; 0 failed\n", 6],
  ["Mocha", "  14 passing (9ms)\n  1 pending\n", 14],
  ["Maven", "[INFO] Tests run: 8, Failures: 0, Errors: 0, Skipped: 2\n", 6],
  ["RSpec", "30 examples, 0 failures\n", 30],
  [
    "Go, by package",
    "ok  \tm/a\t0.01s\nok  \tm/b\t(cached)\nok  \tm/c\t0.01s [no tests to run]\n?   \tm/d\t[no test files]\n",
    2,
  ],
  [
    "Go with -v",
    "--- PASS: TestA (0.00s)\n    --- PASS: TestA/b (0.00s)\n--- SKIP: TestC (0.00s)\nPASS\nok  \tm/a\t0.01s\n",
    3,
  ],
  ["Go with -json", '{"Action":"output","Test":"TestA","Output":"--- PASS: TestA (0.00s)\\n"}\n', 1],
  ["a runner without a count", "All checks are fine.\n", 0],
];

test.each(SUMMARIES)("counts the passed tests of %s", (_, output, count) => {
  expect(parsePassedTestCount(output)).toBe(count);
});

defineFuzzTests("parsePassedTestCount", parsePassedTestCount, {
  samples: SUMMARIES.map(([, output]) => output),
  grammarTokens: ["1", " passed", "Test Files", "Ran "],
  assertValid: (count) => expect(Number.isSafeInteger(count)).toBe(true),
});
