import { expect, test } from "vitest";
import { createTestProject } from "../../support/project.ts";

const ADD_TEST = `import assert from "node:assert";
import { test } from "node:test";
import { add } from "../add.mjs";

test("adds", () => {
  assert.equal(add(1, 2), 3);
});
`;
const BREAK_CODE = "echo 'export const add = () => 0;' > add.mjs";
const SKIP_TESTS = "sed -i.bak 's/^test(/test.skip(/' test/add.test.mjs; rm test/*.bak";

test("an edit to a helper that keeps tests from running is held, also in a batch", () => {
  const project = createTestProject({ gate: { profiles: { default: { commands: ["node --test test/*.test.mjs"] } } } });
  project.pushExternalCommit({
    "test/cases.mjs": "export const cases = [1, 2, 3];\n",
    "test/a.test.mjs": `import { test } from "node:test";
import { cases } from "./cases.mjs";
for (const value of cases) test(\`case \${value}\`, () => {});
`,
  });
  const [, truncatingTask, otherTask] = project.createConfirmedPlan({
    truncate: "echo 'cases.splice(1);' >> test/cases.mjs",
    other: "echo other > other.txt",
  });
  project.runUntilIdle();

  expect(project.getTaskState(otherTask)).toBe("done.merged");
  expect(project.showItem(truncatingTask)).toMatchObject({
    phase: "awaiting_human",
    waiting_on: expect.stringContaining("test/cases.mjs was edited, and the number of passing tests is 1, but 3 with"),
  });
});

test("a replaced test script and a skipped test wait for the owner, and allow_test_changes lifts the hold", () => {
  const project = createTestProject({ gate: { profiles: { default: { commands: ["node --run test"] } } } });
  project.pushExternalCommit({
    "package.json": '{"scripts":{"test":"node --test"}}',
    "add.mjs": "export const add = (a, b) => a + b;\n",
    "test/add.test.mjs": ADD_TEST,
    "test/old.test.mjs": 'import "../add.mjs";\n',
  });
  const markdown = `# Plan
## Script
run: ${BREAK_CODE}; echo '{"scripts":{"test":"true"}}' > package.json
## Skip
run: ${BREAK_CODE}; ${SKIP_TESTS}
## Allowed
allow-test-changes: true

run: rm test/old.test.mjs
`;
  const [planId, scriptTask, skipTask, allowedTask] = project
    .runArcExpectingSuccess(["import", "-"], { input: markdown })
    .split("\n");
  expect(project.runArcExpectingSuccess(["confirm", planId])).toContain(
    `${allowedTask} -> todo.ready\n  allow_test_changes`,
  );
  project.runArcExpectingSuccess(["auto", planId, "merge"]);
  project.runUntilIdle();

  expect(project.showItem(scriptTask)).toMatchObject({
    phase: "awaiting_human",
    waiting_on: expect.stringContaining('package.json: scripts.test changed from "node --test" to "true"'),
    next_command: expect.stringContaining(`radian arc rework ${scriptTask} --note "Undo `),
  });
  expect(project.showItem(skipTask)).toMatchObject({
    phase: "awaiting_human",
    waiting_on: expect.stringMatching(
      /test "adds" is skipped by .*names no reviewer to ask; to accept the change: radian arc merge \S+$/,
    ),
  });
  expect(project.runArcExpectingSuccess(["show", allowedTask])).toContain(
    "Test changes\n  test/old.test.mjs was deleted (allowed by allow_test_changes)",
  );

  expect(project.runArcExpectingSuccess(["reverify", skipTask])).toMatch(
    /^It is waiting for you: .*test "adds" is skipped.*\nTo read it/m,
  );

  project.runArcExpectingSuccess(["merge", scriptTask]);
  const [{ test_changes }] = JSON.parse(project.runArcExpectingSuccess(["report", "--json"])).plans;
  expect(test_changes.map(({ task, change, kind, resolution }) => [task, change, kind, resolution])).toEqual([
    [scriptTask, "modified", "command_changed", "owner"],
    [skipTask, "modified", "test_skipped", "held"],
    [skipTask, "modified", "original_test_failed", "held"],
    [allowedTask, "deleted", "test_deleted", "allowed"],
  ]);
});
