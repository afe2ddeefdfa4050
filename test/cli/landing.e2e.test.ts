// End-to-end tests that run plans with the built command and check the remote main branch.
import { readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createTestProject } from "../support/project.ts";
import { runGitCommand, writeFiles } from "../support/repo.ts";
import { waitUntil } from "../support/scratch.ts";
import {
  BREAK_TESTS_SCRIPT,
  buildResultScript,
  createGateConfig,
  expectRefusal,
  listFilesOnBranch,
  normalizeOutputLines,
} from "./support.ts";

function readCheckoutState(root) {
  const gitCommands = [
    ["status", "--porcelain", "-b", "--no-ahead-behind"],
    ["diff"],
    ["stash", "list", "-p"],
    ["rev-parse", "HEAD"],
  ];
  const files = [".git/index", ".git/config", "README.md", "notes.txt"].map((file) => readFileSync(join(root, file)));
  return [gitCommands.map((args) => runGitCommand(root, "--no-optional-locks", ...args).replace(/^##.*/, "")), files];
}

test("of two tasks that fail only in combination one lands, and the owner's dirty checkout is unchanged", () => {
  const project = createTestProject({ gate: { auto_rework: [] }, limits: { max_auto_reverify: 0 } });
  const { root } = project;
  writeFiles(root, { "README.md": "stashed" });
  runGitCommand(root, "stash");
  writeFiles(root, { "README.md": "staged", "notes.txt": "untracked" });
  runGitCommand(root, "add", "README.md");
  writeFiles(root, { "README.md": "unstaged" });
  const stateBefore = readCheckoutState(root);
  const renameScript = "for f in lib/greet.sh uses/world.sh; do sed s/greet/hail/ $f > t; mv t $f; done";
  const [, taskA, taskB] = project.createConfirmedPlan({ a: renameScript, b: "echo 'greet you' > uses/you.sh" }, "run");
  project.runUntilIdle();

  const { code, stdout, stderr } = project.runArc(["merge", taskA, taskB]);
  expect([code, project.getTaskState(taskA), project.getTaskState(taskB)]).toEqual([
    3,
    "done.merged",
    "review.rework_pending",
  ]);
  expect([stdout, stderr]).toEqual([
    expect.stringContaining(`${taskB} integration failed`),
    expect.stringContaining(`rework ${taskB}`),
  ]);
  expect(project.showItem(taskB).rework_detail).toContain("FAILED uses/you.sh");
  expect(listFilesOnBranch(project)).not.toContain("uses/you.sh");
  expect(readCheckoutState(root)).toEqual(stateBefore);
});

test("a conflict causes a rework whose brief starts with the conflict", () => {
  const project = createTestProject();
  const [planId, taskA] = project.createConfirmedPlan({ a: "echo mine > README.md" }, "run");
  project.runUntilIdle();
  project.pushExternalCommit({ "README.md": "theirs\n" });
  project.runArcExpectingSuccess(["auto", planId, "merge"]);
  expect(project.runUntilIdle()).toContain(`${taskA} conflict with main -> todo.ready (automatic rework)\n`);
  expect(project.readAttemptFile(taskA, "brief.md", 2)).toMatch(
    /^## A conflict with main.*README\.md.*## Where the previous/s,
  );
  expect(runGitCommand(project.remote, "show", "main:README.md")).toBe("mine");
});

test("a failing main counts against no task, and the task lands automatically once main is fixed", async () => {
  const project = createTestProject();
  project.pushExternalCommit({ "uses/red.sh": "false" });
  const [, taskA] = project.createConfirmedPlan({ a: null });
  const loop = project.spawn(["serve", "--interval", "0.2"]);
  await loop.waitForOutput(/it is verified again when main moves/);
  const mainSha = project.pushExternalCommit({ "uses/red.sh": "true" });
  await loop.waitForOutput(/done\.merged/);
  expect(loop.stdout).toContain(
    `${taskA} main moved (${mainSha.slice(0, 7)}) -> auto reverify\n${taskA}-2 verify started`,
  );
  expect(project.readTaskRecord(taskA)).toMatchObject({ rework_notes: [], counts: { retries: 0, auto_reverifies: 0 } });
});

test("one run detects that main advanced, and show reports the reverify limit as the reason", () => {
  const project = createTestProject({ gate: { auto_rework: [] }, limits: { max_auto_reverify: 0 } });
  const [, taskA] = project.createConfirmedPlan({ a: BREAK_TESTS_SCRIPT });
  project.runUntilIdle();
  project.pushExternalCommit({ "other.txt": "" });
  const reason = "the task used 0 automatic reverifies and [limits] max_auto_reverify is 0";
  expect(normalizeOutputLines(project.runArcExpectingSuccess(["run"]))[0]).toBe(
    `${taskA} main moved (SHA) -> auto reverify limit reached: ${reason}`,
  );
  expect(project.runArcExpectingSuccess(["run"])).toMatch(/^no transition/);
  expect(project.showItem(taskA).rework_reason).toBe(reason);
});

test("a push that failed during an outage is repeated without using a retry or rerunning the worker", async () => {
  const project = createTestProject({ limits: { max_attempts: 1 } });
  const [offlineRemotePath, runLogFile] = [`${project.remote}.offline`, project.createSignalFile("ran")];
  const [, taskA] = project.createConfirmedPlan({
    a: `echo once >> ${runLogFile.path}; mv ${project.remote} ${offlineRemotePath}; echo a > a.txt`,
  });
  const loop = project.spawn(["serve", "--until-idle"]);
  await loop.waitForOutput(/failed -> todo\.retry_wait/);
  renameSync(offlineRemotePath, project.remote);
  expect([await loop.exited, project.getTaskState(taskA), readFileSync(runLogFile.path, "utf8")]).toEqual([
    0,
    "done.merged",
    "once\n",
  ]);
});

test("a rejected push shows the remote's message, and merge retries it", () => {
  const project = createTestProject();
  const hook = join(project.remote, "hooks/update");
  writeFileSync(hook, '#!/bin/sh\n[ "$1" != refs/heads/main ] || { echo "ask Dana first"; exit 1; }\n', {
    mode: 0o755,
  });
  const [, taskA] = project.createConfirmedPlan({ a: null });
  project.runUntilIdle();
  expect(project.showItem(taskA).rework_reason).toMatch(
    /integration cannot run: the remote refused the push.*ask Dana first/s,
  );
  rmSync(hook);
  expect(normalizeOutputLines(project.runArcExpectingSuccess(["merge", taskA])).at(-1)).toBe(
    `${taskA} done.merged (SHA)`,
  );
  expect(JSON.parse(project.readAttemptFile(taskA, "verdicts/human.json")).approver).toBe("owner");
});

test("a plan with onto lands its tasks on that branch in order, and main is unchanged", () => {
  const project = createTestProject();
  const mainSha = project.getRemoteTip();
  const [planId, taskA] = project.createConfirmedPlan(
    { a: null, b: ["cp a.txt b.txt", "--after", "tk1"] },
    "merge",
    "--onto",
    "arc/{plan}",
  );
  project.runUntilIdle();
  expect([project.getRemoteTip(), runGitCommand(project.remote, "show", `arc/${planId}:b.txt`)]).toEqual([
    mainSha,
    "a",
  ]);
  expectRefusal(
    project,
    ["add", "task", "--plan", project.addPlan(), "--title", "c", "--after", taskA],
    3,
    `lands on arc/${planId}`,
  );
});

test("an empty change with allow_noop is merged without moving main", () => {
  const project = createTestProject();
  const mainSha = project.getRemoteTip();
  const [, taskA] = project.createConfirmedPlan({ a: [buildResultScript({}), "--allow-noop"] });
  project.runUntilIdle();
  expect([project.getTaskState(taskA), project.getRemoteTip()]).toEqual(["done.merged", mainSha]);
});

test("a change to a protected path requires the owner's approval, and a change to arc's code is reported", () => {
  const project = createTestProject({ gate: { protected_paths: ["crates/"] } });
  const [, taskA] = project.createConfirmedPlan({ a: "mkdir -p crates/radian-arc; echo > crates/radian-arc/lib.rs" });
  expect(project.runUntilIdle()).toContain("it touches protected paths (crates/radian-arc/lib.rs)");
  expect(normalizeOutputLines(project.runArcExpectingSuccess(["merge", taskA])).slice(-2)).toEqual([
    `${taskA} done.merged (SHA)`,
    `radian arc: ${taskA} changed arc's code on main; rebuild radian (the loop restarts itself when its binary changes)`,
  ]);
});

test("a flow has its own worker and gate profile", () => {
  const command = ["sh", "-c", `echo docs > docs.txt; git add -A; git commit -qm docs; ${buildResultScript({})}`];
  const gate = { profiles: { default: { commands: ["false"] }, light: { commands: ["test -e docs.txt"] } } };
  const project = createTestProject({ flows: { docs: { command, gate_profile: "light" } }, gate });
  project.createConfirmedPlan({ a: ["exit 1", "--flow", "docs"] });
  project.runUntilIdle();
  expect(listFilesOnBranch(project)).toContain("docs.txt");
});

test("a review's suggestions become one follow-up task, whose review creates no further follow-up", () => {
  const text = JSON.stringify({ summary: "Fine.", blocking: [], suggestions: [{ text: "Rename it.", file: "a.txt" }] });
  const review = { command: ["printf", "%s\\n", JSON.stringify({ type: "Result", outcome: "completed", text })] };
  const project = createTestProject({ gate: { review, profiles: { default: { stages: ["review", "human"] } } } });
  const [planId, taskA] = project.createConfirmedPlan({ a: null });
  expect(project.runUntilIdle()).toContain(`TK0002-follow-ups proposed (follow-ups from ${planId})\n`);
  expect(project.showItem("tk2")).toMatchObject({
    phase: "proposed",
    body: expect.stringContaining(`${taskA} (a.txt): Rename it.`),
  });
  project.runArcExpectingSuccess(["wait", planId]);
  project.runArcExpectingSuccess(["confirm", "tk2"]);
  expect(project.runUntilIdle()).not.toContain("proposed");
  expect(project.getTaskState("TK0002-follow-ups")).toBe("done.merged");
});

test("cancelling a train member stops the train, and the other member lands alone", async () => {
  const project = createTestProject();
  const [releaseFile, gateStartedFile] = [project.createSignalFile("go"), project.createSignalFile("testing")];
  project.configure(
    createGateConfig(
      `if [ -e a.txt -a -e b.txt ]; then ${gateStartedFile.touchCommand}; ${releaseFile.waitCommand}; fi`,
    ),
  );
  const [planId, taskA, taskB] = project.createConfirmedPlan({ a: null, b: null }, "run");
  project.runUntilIdle();
  project.runArcExpectingSuccess(["auto", planId, "merge"]);
  const loop = project.spawn(["serve", "--until-idle"]);
  await waitUntil(gateStartedFile.exists);
  project.runArcExpectingSuccess(["cancel", taskA]);
  expect([await loop.exited, project.getTaskState(taskA), project.getTaskState(taskB)]).toEqual([
    0,
    "failed.cancelled",
    "done.merged",
  ]);
  expect(listFilesOnBranch(project).filter((file) => file.endsWith(".txt"))).toEqual(["b.txt"]);
});
