import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createPlanWithActions } from "../support/plans.ts";
import { testLong } from "../support/prerequisites.ts";
import { createTestProject } from "../support/project.ts";

/** Creates a project whose suite runs `action` whenever the arithmetic `condition` on its run number `n` is true. */
function createFlakyProject(condition, action = "exit 1", config = {}) {
  const project = createTestProject(config);
  const counterPath = join(project.dir, "runs");
  const command = `echo >> ${counterPath}; n=$(wc -l < ${counterPath}); [ $((${condition})) = 0 ] || ${action}`;
  project.configure({ gate: { profiles: { default: { commands: [command] } } } });
  return { ...project, command, getRunCount: () => readFileSync(counterPath).length };
}

const createCorrectTasks = async (project, count) =>
  (
    await createPlanWithActions(
      project.root,
      Object.fromEntries(Array.from({ length: count }, (_, index) => [`t${index}`, null])),
      "merge",
    )
  ).slice(1);

const countReworks = (project, ids) => ids.flatMap((id) => project.readTaskRecord(id).rework_notes).length;

const readPlanReport = (project) => JSON.parse(project.runArcExpectingSuccess(["report", "--json"])).plans[0];

testLong(
  "40 correct tasks land although the suite fails one run in five, and the report gives the rate",
  async () => {
    // A fixed pseudo-random sequence, with consecutive failures.
    // Larger batches would run the suite too rarely to fail.
    const project = createFlakyProject("(n * n * n * 7919 + n * 104729 + 4) % 1009 % 5 == 0", "exit 1", {
      integration: { max_batch: 1 },
    });
    const ids = await createCorrectTasks(project, 40);
    const loop = project.spawn(["serve", "--until-idle", "--interval", "0.2"]);
    expect(await loop.exited).toBe(0);
    const { landed, flaky_commands } = readPlanReport(project);
    expect(landed).toHaveLength(40);
    expect(countReworks(project, ids)).toBeLessThanOrEqual(4);
    expect(flaky_commands).toMatchObject([{ command: project.command, failure_rate: expect.closeTo(0.2, 0.6) }]);
    expect(project.runArcExpectingSuccess(["report"])).toMatch(/Flaky commands\n.* failed \d+ of \d+ runs \(\d+%\)/);
  },
  180_000,
);

test.each([
  ["two runs", "n <= 2", {}, 5],
  ["two runs, without retries", "n <= 2", { gate: { retries: 0 } }, 2],
  ["four runs, which include main's", "n <= 4", {}, 1],
])("every task lands if the suite fails on its first %s", async (_, condition, config, taskCount) => {
  const project = createFlakyProject(condition, "exit 1", config);
  const ids = await createCorrectTasks(project, taskCount);
  project.runUntilIdle();
  expect(ids.map(project.getTaskState)).toEqual(ids.map(() => "done.merged"));
});

test("a suite that is killed three times waits for the owner, and no worker runs again", async () => {
  const project = createFlakyProject("n <= 3", "kill -KILL $$");
  const [id] = await createCorrectTasks(project, 1);
  project.runUntilIdle();
  expect(project.showItem(id)).toMatchObject({
    waiting_on: expect.stringContaining("killed from outside 3 times"),
    next_command: `radian arc reverify ${id}`,
    attempt: 1,
  });
  project.runArcExpectingSuccess(["reverify", id]);
  project.runUntilIdle();
  expect([project.getTaskState(id), countReworks(project, [id])]).toEqual(["done.merged", 0]);
});

test("at the reverify limit, list and report show the failure, and no dependent is on the way", async () => {
  const keyCommands = ["test ! -e unlandable.txt"];
  const project = createTestProject({
    gate: { auto_rework: [], retries: 0, profiles: { default: { key_commands: keyCommands } } },
    limits: { max_auto_reverify: 1 },
  });
  const [, failingId, , , dependentId, indirectId] = await createPlanWithActions(
    project.root,
    {
      failing: "echo false > uses/bad.sh",
      unfinished: ["touch a", { checks: ["test -e b"] }],
      unlandable: null,
      dependent: ["touch c", { after: ["tk1"] }],
      indirect: ["touch d", { after: ["tk4"] }],
    },
    "merge",
  );
  project.runUntilIdle();
  for (const name of ["first", "second"]) {
    await createPlanWithActions(project.root, { [name]: null }, "merge");
    project.runUntilIdle();
  }
  const report = project.runArcExpectingSuccess(["report", "pl1"]);
  for (const text of [project.runArcExpectingSuccess(["list"]), report])
    for (const failure of [
      "`sh test.sh` exited",
      "the acceptance check `test -e b` exited",
      `\`${keyCommands[0]}\` exited`,
    ])
      expect(text).toMatch(
        new RegExp(`${RegExp.escape(failure)}.*; it is not verified again, .*max_auto_reverify is 1`),
      );
  expect(report).toContain("3 waiting for you, 2 blocked, 0 on the way");
  expect(report).not.toContain("On the way");
  expect(readPlanReport(project).waiting.slice(3)).toMatchObject([
    { id: dependentId, blocked_by: failingId },
    { id: indirectId, blocked_by: failingId },
  ]);
});
