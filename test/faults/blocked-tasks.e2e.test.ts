import { appendFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { acceptExternalEdit } from "../../src/actions/plans/revise.ts";
import { setAutoLevel } from "../../src/actions/plans/settings.ts";
import { rejectTask } from "../../src/actions/tasks/interrupt.ts";
import { waitUntilMerged } from "../../src/actions/tasks/wait.ts";
import { openProject } from "../../src/store/project.ts";
import { createTestProject } from "../support/project.ts";
import { runGitCommand } from "../support/repo.ts";
import { waitUntil } from "../support/scratch.ts";
import {
  createPlanInProcess,
  createPreloadEnvironment,
  installMainPushHook,
  readNonEmptyLines,
  SERVE_ARGS,
} from "./support.ts";

test("wait continues while main fails its tests, until another plan fixes it", async () => {
  const project = createTestProject();
  const resumeSignal = project.createSignalFile("go");
  project.pushExternalCommit({ "uses/needs-fix.sh": "test -e fixed\n" });
  const [taskIdA] = await createPlanInProcess(project, { a: null });
  await createPlanInProcess(project, { fix: `${resumeSignal.waitCommand}; touch fixed` });
  project.spawn(SERVE_ARGS);
  await project.waitForState(taskIdA, "review.rework_pending");
  await waitUntilMerged(openProject(project.root), taskIdA, { onChange: resumeSignal.create });
  expect(project.getTaskState(taskIdA)).toBe("done.merged");
});

test("a loop still detects that main advanced after the clock is set back", async () => {
  const project = createTestProject({ gate: { auto_rework: [] } });
  const [clockJumpSignal, pollLogPath] = [project.createSignalFile("ahead"), join(project.dir, "asks")];
  const [taskIdA] = await createPlanInProcess(project, { a: "echo 'test -e fixed' > uses/needs-fix.sh" }, "run");
  clockJumpSignal.create();
  project.spawn(SERVE_ARGS, {
    env: { ...createPreloadEnvironment("advance-clock.cjs"), ARC_TEST_TRIGGER_FILE: clockJumpSignal.path },
  });
  await project.waitForState(taskIdA, "review.rework_pending");
  runGitCommand(project.root, "config", "remote.origin.uploadpack", `echo >> ${pollLogPath} asked; git-upload-pack`);
  await waitUntil(() => readNonEmptyLines(pollLogPath).length > 0);
  clockJumpSignal.remove();
  project.pushExternalCommit({ fixed: "" });
  await project.waitForState(taskIdA, "review.awaiting_human");
  expect(project.readTaskRecord(taskIdA).attempt).toBe(2);
});

test("a retry's delay does not grow when the clock is set back", async () => {
  const project = createTestProject({ limits: { retry_backoff_secs: 200 } });
  const clockJumpSignal = project.createSignalFile("ahead");
  const [taskIdA] = await createPlanInProcess(project, {
    a: `touch a; [ ! -e ${clockJumpSignal.path} ] || kill -9 $PPID $$`,
  });
  clockJumpSignal.create();
  project.spawn(SERVE_ARGS, {
    env: { ...createPreloadEnvironment("advance-clock.cjs"), ARC_TEST_TRIGGER_FILE: clockJumpSignal.path },
  });
  await project.waitForState(taskIdA, "todo.retry_wait");
  clockJumpSignal.remove();
  await project.waitForState(taskIdA, "done.merged");
  expect(project.readTaskRecord(taskIdA).attempt).toBe(2);
});

test("an attempt whose setup command is still running is shown as starting", async () => {
  const project = createTestProject();
  const startedSignal = project.createSignalFile("began");
  project.configure({ checkouts: { setup: [`${startedSignal.touchCommand}; sleep 600`] } });
  const [taskIdA] = await createPlanInProcess(project, { a: null });
  project.runArcExpectingSuccess(["run"]);
  await waitUntil(startedSignal.exists);
  expect(project.runArcExpectingSuccess(["show", taskIdA])).toContain(`${taskIdA}-1: starting`);
});

test("a new brief for a rejected task does not drop the owner's note", async () => {
  const project = createTestProject();
  const openedProject = openProject(project.root);
  const [taskIdA] = await createPlanInProcess(project, { a: null }, "run");
  project.runUntilIdle();
  await rejectTask(openedProject, taskIdA, "Never use tabs.");
  appendFileSync(join(project.store, "tasks", `${taskIdA}.md`), "\nMore.\n");
  await acceptExternalEdit(openedProject, taskIdA);
  expect(project.readTaskRecord(taskIdA).rework_notes).toEqual([
    expect.stringMatching(/changed after work began.*Never use tabs/s),
  ]);
});

test("a task does not start on a plan branch that lacks the commits of its dependency", async () => {
  const project = createTestProject();
  const [taskIdA] = await createPlanInProcess(project, { a: null });
  project.pushExternalCommit({ earlier: "" }, "arc/x", "main");
  const planId = project.addPlan("onto", "--onto", "arc/x");
  const taskIdB = project.addTask(planId, "b", "cp a.txt b.txt", "--after", taskIdA);
  project.runArcExpectingSuccess(["confirm", planId]);
  await setAutoLevel(openProject(project.root), planId, "run");
  project.runUntilIdle();
  expect(project.readTaskRecord(taskIdB).status.reason).toContain(
    `it comes after ${taskIdA}, whose work is not on arc/x`,
  );
  runGitCommand(project.remote, "branch", "-f", "arc/x", "main");
  project.runArcExpectingSuccess(["rework", taskIdB]);
  project.runUntilIdle();
  expect(runGitCommand(project.remote, "show", `work/${taskIdB}:b.txt`)).toBe("a");
});

test("merge does not hang behind a landing whose result is unknown after an outage", async () => {
  const project = createTestProject({ limits: { retry_backoff_secs: 300 } });
  const [taskIdA, taskIdB] = await createPlanInProcess(project, { a: null, b: null }, "run");
  project.runUntilIdle();
  installMainPushHook(project, "pre-receive", `mv ${project.remote} ${project.remote}.offline; kill -9 $PPID`);
  expect(project.runArc(["merge", taskIdA]).code).toBe(1);
  expect(project.runArc(["merge", taskIdB])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`it waits for the landing of ${taskIdA}, and the remote cannot be reached`),
  });
  renameSync(`${project.remote}.offline`, project.remote);
  rmSync(join(project.remote, "hooks/pre-receive"));
  project.runArcExpectingSuccess(["merge", taskIdB]);
  expect([project.getTaskState(taskIdA), project.getTaskState(taskIdB)]).toEqual(["done.merged", "done.merged"]);
});
