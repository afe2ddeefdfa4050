import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, existsSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { makeCheckoutDirty, readCheckoutState } from "../support/owner-checkout.ts";
import { findHostProgram } from "../support/prerequisites.ts";
import { createTestProject, getDistPath } from "../support/project.ts";
import { getFixturePath, runGitCommand } from "../support/repo.ts";
import { waitUntil } from "../support/scratch.ts";
import { countLandingCommits, createPlanInProcess, SERVE_ARGS } from "./support.ts";

test("a merge does not change a dirty checkout that has a stash and an index.lock", async () => {
  const project = createTestProject();
  makeCheckoutDirty(project.root);
  const lockPath = join(project.commonDir, "index.lock");
  writeFileSync(lockPath, "");
  execFileSync("touch", ["-t", "200001010000", lockPath]);
  const initialState = readCheckoutState(project.root);
  const [id] = await createPlanInProcess(project, { a: "echo theirs > README.md; echo theirs > untracked.txt" });
  project.runUntilIdle();
  expect(countLandingCommits(project, id)).toBe(1);
  expect(readCheckoutState(project.root)).toEqual(initialState);
  expect(existsSync(lockPath)).toBe(true);
});

test("the owner may run push -u and git gc while eight workers run and main advances", async () => {
  const project = createTestProject({ limits: { concurrency: 8 } });
  const [startedSignal, resumeSignal] = [project.createSignalFile("working"), project.createSignalFile("go")];
  const script = `${startedSignal.touchCommand}; ${resumeSignal.waitCommand}; touch $ARC_TASK`;
  const ids = await createPlanInProcess(project, Object.fromEntries([..."abcdefgh"].map((name) => [name, script])));
  project.spawn(SERVE_ARGS);
  project.pushExternalCommit({ one: "1" });
  await waitUntil(startedSignal.exists);
  runGitCommand(project.root, "checkout", "-qb", "mine");
  runGitCommand(project.root, "push", "-qu", "origin", "mine");
  project.pushExternalCommit({ two: "2" });
  resumeSignal.create();
  runGitCommand(project.root, "gc", "-q");
  for (const id of ids) await project.waitForState(id, "done.merged");
  expect(ids.map((id) => project.readTaskRecord(id).attempt)).toEqual(ids.map(() => 1));
  expect(runGitCommand(project.root, "config", "branch.mine.remote")).toBe("origin");
});

test("a task's branch that the owner has checked out, in any worktree, is kept after the merge", async () => {
  const project = createTestProject();
  const [taskIdA, taskIdB] = await createPlanInProcess(project, { a: null, b: null }, "run");
  project.runUntilIdle();
  const otherWorktree = join(project.dir, "other");
  runGitCommand(project.root, "checkout", "-q", "--ignore-other-worktrees", `work/${taskIdA}`);
  runGitCommand(project.root, "worktree", "add", "-qf", otherWorktree, `work/${taskIdB}`);
  project.runArcExpectingSuccess(["merge", taskIdA, taskIdB]);
  expect(runGitCommand(project.root, "rev-parse", "HEAD")).toBe(project.readTaskRecord(taskIdA).head_sha);
  expect(runGitCommand(otherWorktree, "rev-parse", "HEAD")).toBe(project.readTaskRecord(taskIdB).head_sha);
});

test("a non-root user lands tasks that leave read-only directories in a recycled checkout", async () => {
  const project = createTestProject({ limits: { concurrency: 1 }, checkouts: { dir: "../checkouts" } });
  const installDirectory = join(project.dir, "installed");
  cpSync(getDistPath(""), join(installDirectory, "dist"), { recursive: true });
  cpSync(getFixturePath("workers/runs-brief.sh"), join(installDirectory, "worker.sh"));
  cpSync(join(process.env.HOME, ".gitconfig"), join(project.dir, ".gitconfig"));
  project.configure({ worker: { command: [join(installDirectory, "worker.sh")] } });
  const readOnlyCacheScript =
    "echo cache > .gitignore; [ ! -e cache ] || exit; mkdir -p cache/mod; touch cache/mod/f; chmod -R a-w cache";
  const ids = await createPlanInProcess(project, {
    a: `touch a; ${readOnlyCacheScript}`,
    b: `touch b; ${readOnlyCacheScript}`,
  });

  const unprivilegedUser = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : {};
  if (unprivilegedUser.uid) {
    execFileSync(findHostProgram("chown"), ["-R", "65534", project.dir]);
    execFileSync("chmod", ["a+rx", dirname(process.env.HOME)]);
  }
  const env = { ...process.env, HOME: project.dir, TMPDIR: project.dir, ARC_MARK: project.processTag };
  const args = [join(installDirectory, "dist/arc.cjs"), ...SERVE_ARGS, "--until-idle"];
  const { stdout, stderr } = spawnSync(process.execPath, args, {
    cwd: project.root,
    env,
    encoding: "utf8",
    ...unprivilegedUser,
  });
  execFileSync("chmod", ["-R", "u+w", project.dir]);
  const outcomes = ids.map((id) => [project.getTaskState(id), project.readTaskRecord(id).attempt]);
  expect(outcomes, stdout + stderr).toEqual(ids.map(() => ["done.merged", 1]));
});

test("a task's worktree that the owner moved keeps its branch and its index", async () => {
  const project = createTestProject();
  const [id] = await createPlanInProcess(project, { a: null }, "off");
  project.runArcExpectingSuccess(["start", id]);
  const movedWorktree = join(project.dir, "moved");
  runGitCommand(project.root, "worktree", "move", project.showItem(id).worktree, movedWorktree);
  runGitCommand(movedWorktree, "mv", "a.txt", "b.txt");
  project.runArcExpectingSuccess(["rework", id, "--note", "more"]);
  expect(project.runArc(["start", id]).stderr).toContain(`is checked out in ${movedWorktree}`);
  project.runArcExpectingSuccess(["cancel", id]);
  project.runArcExpectingSuccess(["gc"]);
  expect(runGitCommand(movedWorktree, "status", "--short", "--branch")).toBe(`## work/${id}\nR  a.txt -> b.txt`);
});
