import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createTestProject } from "../support/project.ts";
import { getFixturePath } from "../support/repo.ts";
import { BREAK_TESTS_SCRIPT, buildResultScript, expectRefusal } from "./support.ts";

const LIST_FIELDS =
  `id plan title state phase waiting_on after attempt attempt_id retry_count retry_at base_sha head_sha
  merged_sha cost_usd total_cost_usd cost_unknown changed_outside_arc`.split(/\s+/);
const SHOW_FIELDS = [...LIST_FIELDS, "body", "session_id", "worktree", "rework_reason", "attempt_failure"];

test("list and show print their fields in claim order, with the next command for each task", () => {
  const project = createTestProject();
  expect(project.runArcExpectingSuccess(["list"])).toMatch(/^No open plans/);
  const [[firstPlan, taskA], [secondPlan], [thirdPlan]] = [1, 2, 3].map(() =>
    project.createConfirmedPlan({ a: null }, "off"),
  );
  project.runArcExpectingSuccess(["priority", secondPlan, "P0"]);
  project.runArcExpectingSuccess(["cancel", thirdPlan]);
  const plans = JSON.parse(project.runArcExpectingSuccess(["list", "--json"]));
  expect(plans.map(({ id }) => id)).toEqual([secondPlan, firstPlan]);
  expect(Object.keys(plans[0].tasks[0])).toEqual(expect.arrayContaining(LIST_FIELDS));
  expect(Object.keys(project.showItem(taskA))).toEqual(expect.arrayContaining(SHOW_FIELDS));
  expect(project.runArcExpectingSuccess(["list", "--plan", "pl1"]).split("\n")).toEqual([
    `${firstPlan}  plan  (auto off, P3, 0/1 merged, cost $0.00)`,
    `  ${taskA}  todo.ready  -  its plan is at auto off; run: radian arc auto ${firstPlan} run`,
  ]);
  expect(project.runArcExpectingSuccess(["list", "--all"])).toContain("failed.cancelled");
  expectRefusal(project, ["logs", taskA], 3, "has had no attempt yet");
  expectRefusal(project, ["diff", taskA], 3, "no work to show yet");
  expect(project.runArc(["logs", firstPlan]).stderr).toContain("nothing is logged yet");
});

test("a worker that only asks a question is not merged, and show prints the question", () => {
  const project = createTestProject({
    worker: { command: [getFixturePath("workers/asks-a-question.sh")] },
    gate: { auto_rework: [] },
  });
  const [planId, taskA] = project.createConfirmedPlan({ a: null });
  project.runUntilIdle();
  expect(project.runArcExpectingSuccess(["show", taskA])).toMatch(
    /review\.rework_pending.*Which database should I use\?/s,
  );
  expect(project.runArc(["wait", planId])).toMatchObject({
    code: 3,
    stderr: expect.stringContaining(`${taskA} needs you`),
  });
  expect(project.runArc(["diff", taskA])).toEqual({
    code: 0,
    stdout: "",
    stderr: `radian arc: ${taskA} has changed nothing\n`,
  });
  expect(project.runArcExpectingSuccess(["logs", planId])).toContain(`Z ${taskA}-1 started -> doing.running`);
  expectRefusal(project, ["logs", taskA, "--attempt", "2"], 3, "has attempts 1 to 1");
});

test("terminal escape sequences in a title or in worker output are escaped", () => {
  const project = createTestProject({ limits: { max_attempts: 1 } });
  const planId = project.addPlan("\x1b[2J");
  const script = `printf '\\033[2J\\n' >&2; ${buildResultScript({ outcome: "\x1b[2J", text: "\x1b[2J\x9b" })}`;
  const taskA = project.addTask(planId, "\x1b[2J", script);
  project.runArcExpectingSuccess(["confirm", planId]);
  for (const args of [
    ["start", taskA],
    ["run"],
    ["list"],
    ["show", taskA],
    ["show", taskA, "--json"],
    ["logs", taskA],
  ]) {
    const { stdout, stderr } = project.runArc(args);
    expect(stdout + stderr).toContain("[2J");
    expect(stdout + stderr).not.toMatch(/[^\P{Cc}\n]/u);
  }
});

test("logs -f follows a task through its reworks, and exits when the task is no longer in progress", async () => {
  const project = createTestProject({ limits: { max_auto_rework: 1 }, gate: { retries: 0 } });
  const releaseFile = project.createSignalFile("go");
  const [, taskA] = project.createConfirmedPlan({
    a: `echo begun; ${releaseFile.waitCommand}; ${BREAK_TESTS_SCRIPT}; echo $ARC_ATTEMPT > a.txt`,
  });
  project.spawn(["serve"]);
  const logsProcess = project.spawn(["logs", taskA, "-f"]);
  await logsProcess.waitForOutput(/begun/);
  writeFileSync(
    join(project.store, "runs", taskA, "attempts", `${taskA}-1`, "jobs", "dead.log"),
    "a wrapper's own error\n",
  );
  await logsProcess.waitForOutput(/a wrapper's own error/);
  releaseFile.create();
  expect(await logsProcess.exited).toBe(0);
  expect(logsProcess.stdout.match(/finished \S+|FAILED/g)).toEqual([
    `finished ${taskA}-1`,
    "FAILED",
    `finished ${taskA}-2`,
    "FAILED",
  ]);
});

test("wait exits 3 if the task needs a person, or if no loop starts", async () => {
  const project = createTestProject();
  const [, unscheduledTask] = project.createConfirmedPlan({ a: null });
  const waitProcess = project.spawn(["wait", unscheduledTask]);
  const [planId, taskB] = project.createConfirmedPlan({ b: null }, "off");
  const [, taskC] = project.createConfirmedPlan({ c: [undefined, "--after", taskB] });
  expect(project.runArc(["wait", taskC])).toMatchObject({
    code: 3,
    stderr: expect.stringContaining(`auto ${planId} run`),
  });
  project.runArcExpectingSuccess(["cancel", taskB]);
  expect(project.runArc(["wait", taskB])).toMatchObject({ code: 3, stderr: expect.stringContaining("is cancelled") });
  expect(project.runArc(["wait", planId])).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("no task that is merged"),
  });
  expect([await waitProcess.exited, waitProcess.stderr]).toEqual([3, expect.stringContaining("no loop is running")]);
});
