import { expect, test } from "vitest";
import { formatTaskRows } from "../../src/cli/plan-format.ts";

test("the row of a task with a pull request ends with the next command", () => {
  const task = {
    id: "TK1",
    state: "review",
    phase: "awaiting_human",
    attempt: 0,
    waiting_on: "verified",
    next_command: "radian arc merge TK1",
    pull_request: { number: 3, state: "open" },
  };
  expect(formatTaskRows([task])[0]).toMatch(/verified \(pull request #3 open\); run: radian arc merge TK1$/);
});
