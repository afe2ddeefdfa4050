import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { createTestProject } from "../support/project.ts";
import { runGitCommand, writeFiles } from "../support/repo.ts";
import { waitUntil } from "../support/scratch.ts";
import {
  BREAK_TESTS_SCRIPT,
  buildResultScript,
  COMMIT_SCRIPT,
  expectRefusal,
  listFilesOnBranch,
  normalizeOutputLines,
  rewriteStoreFile,
} from "./support.ts";

describe.each(["no loop", "a running loop"])("with %s", (mode) => {
  async function createProjectForMode(config) {
    const project = createTestProject(config);
    if (mode !== "no loop") await project.spawn(["serve", "--interval", "0.2"]).waitForOutput(/summary/);
    return project;
  }

  test("start, reject, rework and merge take a task to main", async () => {
    const project = await createProjectForMode();
    const [, taskA] = project.createConfirmedPlan({ a: "echo $ARC_ATTEMPT > a.txt" }, "off");
    expect(project.runArcExpectingSuccess(["start", "tk1"])).toContain(`To land it: radian arc merge ${taskA}`);
    expect(project.runArcExpectingSuccess(["reject", taskA, "--note", "Too terse."])).toBe(
      `${taskA} is review.rework_pending`,
    );
    expect(project.runArcExpectingSuccess(["rework", taskA, "--note", "Say $(more)."])).toBe(`${taskA} is todo.ready`);
    project.runArcExpectingSuccess(["start", taskA]);
    expect(project.readAttemptFile(taskA, "brief.md", 2)).toContain("## Rework 1\n\nSay $(more).\n\nToo terse.");
    expect(normalizeOutputLines(project.runArcExpectingSuccess(["merge", taskA])).at(-1)).toBe(
      `${taskA} done.merged (SHA)`,
    );
    expect(runGitCommand(project.remote, "show", "main:a.txt")).toBe(`${taskA}-2`);
    expect(normalizeOutputLines(project.runArcExpectingSuccess(["merge", taskA]))).toEqual([
      `${taskA} done.merged (SHA)`,
    ]);
  });

  test("reverify accepts a manual fix in the task's worktree or on its remote branch", async () => {
    const project = await createProjectForMode();
    const [, taskA] = project.createConfirmedPlan({ a: BREAK_TESTS_SCRIPT }, "off");
    expect(project.runArc(["start", taskA])).toMatchObject({ code: 3, stderr: expect.stringContaining("sh test.sh") });
    const { worktree } = project.showItem(taskA);
    writeFiles(worktree, { "uses/broken.sh": "true" });
    expect(project.runArc(["reverify", taskA])).toMatchObject({ code: 3, stderr: expect.stringContaining(worktree) });
    runGitCommand(worktree, "commit", "-qam", "Fix it");
    project.runArcExpectingSuccess(["reverify", taskA]);
    const head = project.pushExternalCommit({ "more.txt": "" }, `work/${taskA}`);
    expect(project.runArc(["merge", taskA])).toMatchObject({
      code: 3,
      stderr: expect.stringContaining(`reverify ${taskA}`),
    });
    project.runArcExpectingSuccess(["reverify", taskA]);
    project.runArcExpectingSuccess(["merge", taskA]);
    expect([project.readTaskRecord(taskA).head_sha, listFilesOnBranch(project).includes("more.txt")]).toEqual([
      head,
      true,
    ]);
  });

  test("cancel stops the worker and saves its work, and retry resumes from that work", async () => {
    const project = await createProjectForMode();
    const workerStartedFile = project.createSignalFile("busy");
    const firstAttemptScript = `echo a > a.txt; ${COMMIT_SCRIPT}; echo b > b.txt; ${workerStartedFile.touchCommand}; sleep 600`;
    const [, taskA] = project.createConfirmedPlan({ a: `if [ ! -e a.txt ]; then ${firstAttemptScript}; fi` }, "off");
    const startProcess = project.spawn(["start", taskA]);
    await waitUntil(workerStartedFile.exists);
    expect(project.runArcExpectingSuccess(["diff", taskA])).toMatch(/\+a\n.*\+b$/s);
    expect(project.runArcExpectingSuccess(["cancel", taskA])).toContain(
      `Its branch work/${taskA} is kept, and its uncommitted edits are in refs/arc/saved/`,
    );
    expect(await startProcess.exited).toBe(3);
    expect(runGitCommand(project.root, "show", `${project.showItem(taskA).saved_ref}:b.txt`)).toBe("b");
    expect(project.runArcExpectingSuccess(["retry", taskA])).toBe(`${taskA} -> todo.ready`);
    project.runArcExpectingSuccess(["start", taskA]);
    expect(listFilesOnBranch(project, `work/${taskA}`)).toContain("a.txt");
  });

  test("cancelling a plan cancels all its tasks permanently", async () => {
    const project = await createProjectForMode();
    const workerStartedFile = project.createSignalFile("busy");
    const [planId, taskA, taskB] = project.createConfirmedPlan({
      a: `${workerStartedFile.touchCommand}; sleep 600`,
      b: [undefined, "--after", "tk1"],
    });
    if (mode === "no loop") project.runArcExpectingSuccess(["run"]);
    await waitUntil(workerStartedFile.exists);
    expect(normalizeOutputLines(project.runArcExpectingSuccess(["cancel", planId])).at(-1)).toBe(
      `${planId} is cancelled`,
    );
    expect([taskA, taskB].map(project.getTaskState)).toEqual(["failed.cancelled", "failed.cancelled"]);
    expect(project.runArc(["retry", taskA])).toMatchObject({
      code: 3,
      stderr: expect.stringContaining("that is final"),
    });
  });

  test("stop --all stops the worker without counting a failure", async () => {
    const project = await createProjectForMode({ limits: { max_attempts: 1 } });
    const workerStartedFile = project.createSignalFile("busy");
    const [, taskA] = project.createConfirmedPlan({ a: `${workerStartedFile.touchCommand}; sleep 600` });
    if (mode === "no loop") project.runArcExpectingSuccess(["run"]);
    await waitUntil(workerStartedFile.exists);
    const stopProcess = project.spawn(["stop", "--all"]);
    expect([await stopProcess.exited, normalizeOutputLines(stopProcess.stdout)[1]]).toEqual([
      0,
      `stopped the work on ${taskA}`,
    ]);
    expect(project.showItem(taskA)).toMatchObject({ phase: "ready", retry_count: 0 });
  });
});

test("start reports why its attempt failed", () => {
  const project = createTestProject({ limits: { max_attempts: 2 } });
  const [, taskA] = project.createConfirmedPlan({ a: buildResultScript({ outcome: "confused" }) }, "off");
  for (const [state, nextCommand] of [
    ["todo.ready", "start"],
    ["failed.exhausted", "retry"],
  ]) {
    const { code, stderr } = project.runArc(["start", taskA]);
    expect([code, stderr]).toEqual([
      3,
      expect.stringMatching(
        `^radian arc: ${taskA} is ${state}: .*confused.*\nhint: radian arc ${nextCommand} ${taskA}\n$`,
      ),
    ]);
  }
  project.runArcExpectingSuccess(["retry", taskA]);
  expect(project.showItem(taskA)).toMatchObject({ phase: "ready", retry_count: 0 });
});

test("reverify refuses a branch that was rewritten", () => {
  const project = createTestProject();
  const [, taskA] = project.createConfirmedPlan({ a: null }, "off");
  project.runArcExpectingSuccess(["start", taskA]);
  const { worktree } = project.showItem(taskA);
  runGitCommand(worktree, "commit", "-q", "--amend", "-m", "Another");
  expectRefusal(project, ["reverify", taskA], 3, "have diverged");
  runGitCommand(project.root, "push", "-qf", "origin", `work/${taskA}`);
  expectRefusal(project, ["reverify", taskA], 3, "does not descend from", `rework ${taskA}`);
});

test("an edited verdict is not trusted: merge verifies the task again first", () => {
  const project = createTestProject();
  const [, taskA] = project.createConfirmedPlan({ a: null }, "off");
  project.runArcExpectingSuccess(["start", taskA]);
  rewriteStoreFile(project, `runs/${taskA}/attempts/${taskA}-1/verdicts/commands.json`, (text) => `${text} `);
  expect(project.runArcExpectingSuccess(["merge", taskA])).toMatch(
    /its verdicts changed.*verify started.*done\.merged/s,
  );
});

test("after a reverify, the hand-off and the logs refer to the last attempt that ran a worker", () => {
  const project = createTestProject();
  const [, taskA] = project.createConfirmedPlan({ a: "echo $ARC_ATTEMPT > a.txt" }, "off");
  writeFileSync(join(project.store, "worker-brief.md"), "\ufeffBe brief.\r\n");
  project.runArcExpectingSuccess(["start", taskA]);
  project.runArcExpectingSuccess(["reverify", taskA]);
  expect(project.runArcExpectingSuccess(["logs", taskA])).toMatch(
    new RegExp(`finished ${taskA}-1.*${taskA}-2/logs/commands-1.log <==\nall passed`, "s"),
  );
  project.runArcExpectingSuccess(["rework", taskA, "--note", "Again."]);
  project.runArcExpectingSuccess(["start", taskA]);
  expect(project.readAttemptFile(taskA, "brief.md", 3)).toMatch(
    new RegExp(`^## Where the previous attempt left off.*finished ${taskA}-1.*Again\\..*Be brief\\.\\s*$`, "s"),
  );
  expect(project.showItem(taskA).session_id).toBe(`${taskA}-3`);
});

test("with rework_session = resume, every attempt has the task's session", () => {
  const project = createTestProject({ worker: { rework_session: "resume" } });
  const [, taskA] = project.createConfirmedPlan({ a: "echo $ARC_SESSION $ARC_SESSION_START >> a.txt" }, "off");
  project.runArcExpectingSuccess(["start", taskA]);
  project.runArcExpectingSuccess(["rework", taskA, "--note", "Again."]);
  project.runArcExpectingSuccess(["start", taskA]);
  expect(runGitCommand(project.remote, "show", `work/${taskA}:a.txt`)).toBe(`${taskA} new\n${taskA} resume`);
  expect(project.showItem(taskA).session_id).toBe(taskA);
});

test("a stalled worker is stopped without a running loop, and the next run records the outcome", async () => {
  const project = createTestProject({ limits: { max_attempts: 1 } });
  const [, taskA] = project.createConfirmedPlan({ a: ["sleep 600", "--stall-timeout-secs", "0.5"] });
  project.runArcExpectingSuccess(["run"]);
  await waitUntil(() => existsSync(join(project.getAttemptDirectory(taskA), "attempt_finished.json")));
  project.runArcExpectingSuccess(["run"]);
  expect(project.showItem(taskA)).toMatchObject({ phase: "exhausted", attempts: [{ outcome: "stall" }] });
  expectRefusal(project, ["rework", taskA, "--note", "x"], 3, "it is failed.exhausted", `retry ${taskA}`);
});
