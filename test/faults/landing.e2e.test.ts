import { existsSync, readdirSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { testWithNewGit } from "../support/prerequisites.ts";
import { createTestProject } from "../support/project.ts";
import { createTestRepo, runGitCommand, writeFiles } from "../support/repo.ts";
import { waitUntil } from "../support/scratch.ts";
import {
  countLandingCommits,
  createPlanInProcess,
  installMainPushHook,
  listFilesOnMain,
  listProjectProcesses,
  SERVE_ARGS,
} from "./support.ts";

/**
 * Starts a loop, and kills it while the remote's `hook` blocks its push to main. Returns the signal file that unblocks
 * the hook.
 */
async function killLoopDuringHook(project, hook) {
  const [hookStartedSignal, resumeSignal] = [project.createSignalFile("arrived"), project.createSignalFile("go")];
  installMainPushHook(
    project,
    hook,
    `[ -e ${hookStartedSignal.path} ] && exit; ${hookStartedSignal.touchCommand}; ${resumeSignal.waitCommand}`,
  );
  const loop = project.spawn(SERVE_ARGS);
  await waitUntil(hookStartedSignal.exists);
  loop.child.kill("SIGKILL");
  await loop.exited;
  return resumeSignal;
}

describe.each(["merge", "squash"])("a %s landing", (style) => {
  test("that was pushed but not recorded is merged once, although main advances and the owner cancels", async () => {
    const project = createTestProject({ integration: { style } });
    const [id] = await createPlanInProcess(project, { a: null });
    await killLoopDuringHook(project, "post-receive");
    const landedTip = project.getRemoteTip();
    project.pushExternalCommit({ "a.txt": "changed since\n" });

    expect(project.runArc(["cancel", id])).toMatchObject({ code: 3, stderr: expect.stringContaining("done.merged") });
    project.runUntilIdle();
    expect(project.showItem(id).merged_sha).toBe(landedTip);
    expect(countLandingCommits(project, id)).toBe(1);
  });
});

test("the push of a killed loop cannot land after its task was cancelled", async () => {
  const project = createTestProject();
  const [id] = await createPlanInProcess(project, { a: null });
  const initialTip = project.getRemoteTip();
  const resumeSignal = await killLoopDuringHook(project, "pre-receive");
  project.runArcExpectingSuccess(["cancel", id]);
  resumeSignal.create();
  await waitUntil(() => listProjectProcesses(project).length === 0);
  expect([project.getTaskState(id), project.getRemoteTip()]).toEqual(["failed.cancelled", initialTip]);
});

test("a push whose receiving process is killed is not treated as a rejection, for a task branch or for main", async () => {
  const project = createTestProject();
  const crashOncePerRefScript = `read -r old new ref; mkdir "${project.dir}/\${ref##*/}" 2> /dev/null && kill -9 $$; exit 0`;
  writeFileSync(join(project.remote, "hooks/pre-receive"), `#!/bin/sh\n${crashOncePerRefScript}\n`, { mode: 0o755 });
  const [id] = await createPlanInProcess(project, { a: null });
  expect(project.runUntilIdle().match(/died of signal 9/g).length).toBeGreaterThanOrEqual(2);
  expect(project.showItem(id)).toMatchObject({ phase: "merged", retry_count: 0 });
});

test("a train does not restore commits that the owner removed from main during its tests", async () => {
  const project = createTestProject();
  const [testStartedSignal, resumeSignal] = [project.createSignalFile("testing"), project.createSignalFile("go")];
  project.configure({
    gate: {
      profiles: { default: { key_commands: [`${testStartedSignal.touchCommand}; ${resumeSignal.waitCommand}`] } },
    },
  });
  const cleanTip = project.getRemoteTip();
  const secretCommit = project.pushExternalCommit({ secret: "hunter2\n" });
  const [id] = await createPlanInProcess(project, { a: null });
  const loop = project.spawn(SERVE_ARGS);
  await waitUntil(testStartedSignal.exists);
  runGitCommand(project.remote, "update-ref", "refs/heads/main", cleanTip);
  resumeSignal.create();
  await project.waitForState(id, "review.rework_pending");
  expect(project.getRemoteTip()).toBe(cleanTip);
  expect(project.showItem(id).waiting_on).toContain("main no longer has");

  project.runArcExpectingSuccess(project.showItem(id).next_command.split(" ").slice(2));
  await loop.waitForOutput(/done\.merged/);
  expect(listFilesOnMain(project)).toContain("a.txt");
  expect(runGitCommand(project.remote, "rev-list", "main")).not.toContain(secretCommit);
  expect(listFilesOnMain(project)).not.toContain("secret");
});

test("a train is retested if main advances between the tests and the push", async () => {
  const project = createTestProject();
  const [testStartedSignal, resumeSignal] = [project.createSignalFile("testing"), project.createSignalFile("go")];
  const key_commands = [`${testStartedSignal.touchCommand}; ${resumeSignal.waitCommand}; sh test.sh`];
  project.configure({ gate: { auto_rework: [], profiles: { default: { key_commands } } } });
  const [id] = await createPlanInProcess(project, { a: "echo 'greet you' > uses/you.sh" });
  project.spawn(SERVE_ARGS);
  await waitUntil(testStartedSignal.exists);
  const advancedTip = project.pushExternalCommit({ "lib/greet.sh": "hail() { :; }\n", "uses/world.sh": "hail\n" });
  resumeSignal.create();
  await project.waitForState(id, "review.rework_pending");
  expect(project.getRemoteTip()).toBe(advancedTip);
});

test("stale lock files of a killed git process are removed, and do not block a landing", async () => {
  const project = createTestProject();
  const [id] = await createPlanInProcess(project, { a: null });
  const locks = [
    ...["packed-refs", `refs/heads/work/${id}`, "refs/remotes/origin/main"].map((ref) => `repo/.git/${ref}.lock`),
    ...["HEAD", "packed-refs", "refs/heads/main", "refs/heads/work/TK0009-old"].map((ref) => `remote.git/${ref}.lock`),
  ];
  writeFiles(project.dir, Object.fromEntries(locks.map((lock) => [lock, ""])));
  for (const lock of locks) utimesSync(join(project.dir, lock), 1, 1);
  project.runUntilIdle();
  expect(countLandingCommits(project, id)).toBe(1);
  expect(locks.filter((lock) => project.createSignalFile(lock).exists())).toEqual([]);
  runGitCommand(project.root, "pull", "-q");
});

testWithNewGit(
  "stale reftable locks, one per table after a killed compaction, are removed and do not block a landing",
  async () => {
    const repo = createTestRepo();
    const gitDirs = [repo.commonDir, repo.remote];
    for (const gitDir of gitDirs) runGitCommand(gitDir, "refs", "migrate", "--ref-format=reftable");
    const project = createTestProject({}, repo);
    const [id] = await createPlanInProcess(project, { a: null });
    const locks = gitDirs.flatMap((gitDir) =>
      readdirSync(join(gitDir, "reftable")).map((name) => join(gitDir, "reftable", `${name}.lock`)),
    );
    for (const lock of locks) {
      writeFileSync(lock, "");
      utimesSync(lock, 1, 1);
    }
    project.runUntilIdle();
    expect(countLandingCommits(project, id)).toBe(1);
    expect(locks.filter(existsSync)).toEqual([]);
    for (const gitDir of gitDirs) runGitCommand(gitDir, "pack-refs");
  },
);
