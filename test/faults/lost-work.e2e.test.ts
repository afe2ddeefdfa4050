import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createTestProject } from "../support/project.ts";
import { runGitCommand } from "../support/repo.ts";
import { waitUntil } from "../support/scratch.ts";
import { createPlanInProcess, getWrapperPid, listFilesOnMain, listProjectProcesses, SERVE_ARGS } from "./support.ts";

const MIXED_CHANGES_SCRIPT = "echo 1 > committed; git add -A; git commit -qm one; echo 2 > README.md; echo 3 > new";

test.each([
  ["its wrapper running", false],
  ["its wrapper killed", true],
])("a commit, an edit and a new file survive a cancel with %s, arc gc and git gc", async (_, shouldKillWrapper) => {
  const project = createTestProject();
  const startedSignal = project.createSignalFile("working");
  const [id] = await createPlanInProcess(project, {
    a: `${MIXED_CHANGES_SCRIPT}; ${startedSignal.touchCommand}; sleep 600`,
  });
  project.runArcExpectingSuccess(["run"]);
  await waitUntil(startedSignal.exists);
  if (shouldKillWrapper) process.kill(getWrapperPid(project, id), "SIGKILL");
  project.runArcExpectingSuccess(["cancel", id]);
  project.runArcExpectingSuccess(["gc"]);
  runGitCommand(project.root, "reflog", "expire", "--expire=now", "--all");
  runGitCommand(project.root, "gc", "-q", "--prune=now");

  const { saved_ref } = project.showItem(id);
  expect(project.runArcExpectingSuccess(["show", id])).toContain(saved_ref);
  const savedContents = ["committed", "README.md", "new"].map((path) =>
    runGitCommand(project.root, "show", `${saved_ref}:${path}`),
  );
  expect(savedContents).toEqual(["1", "2", "3"]);
  await waitUntil(() => listProjectProcesses(project).length === 0);
});

test("git clean -xfd and git stash --all remove no plan and no task while a loop runs", async () => {
  const project = createTestProject();
  const [startedSignal, resumeSignal] = [project.createSignalFile("working"), project.createSignalFile("go")];
  const ids = await createPlanInProcess(project, {
    a: `${startedSignal.touchCommand}; ${resumeSignal.waitCommand}; echo a > a`,
    b: ["echo b > b", { after: ["tk1"] }],
  });
  project.spawn(SERVE_ARGS);
  await waitUntil(startedSignal.exists);
  runGitCommand(project.root, "clean", "-xfd");
  runGitCommand(project.root, "stash", "--all");
  resumeSignal.create();
  for (const id of ids) await project.waitForState(id, "done.merged");
  expect(runGitCommand(project.root, "status", "--porcelain")).toBe("");
});

test("a task's commits survive the deletion of every checkout, a prune and a gc between two attempts", async () => {
  const project = createTestProject({ checkouts: { dir: "../checkouts" } });
  const script = "git cat-file -e HEAD:first || { touch first; git add -A; git commit -qm first; exit; }; touch second";
  const [id] = await createPlanInProcess(project, { a: script }, "off");
  expect(project.runArc(["start", id]).code).toBe(3);
  rmSync(join(project.dir, "checkouts"), { recursive: true });
  runGitCommand(project.root, "worktree", "prune");
  runGitCommand(project.root, "gc", "-q", "--prune=now");
  project.runArcExpectingSuccess(["start", id]);
  project.runArcExpectingSuccess(["merge", id]);
  expect(listFilesOnMain(project)).toEqual(expect.arrayContaining(["first", "second"]));
});

test("the owner's changes to an approved task are neither landed untested nor discarded", async () => {
  const project = createTestProject();
  const [id] = await createPlanInProcess(project, { a: null }, "off");
  project.runArcExpectingSuccess(["start", id]);
  const { worktree } = project.showItem(id);
  runGitCommand(worktree, "commit", "-q", "--allow-empty", "-m", "The owner's own");
  runGitCommand(worktree, "mv", "a.txt", "renamed.txt");
  expect(project.runArc(["merge", id])).toMatchObject({ code: 3, stderr: expect.stringContaining("not verified") });
  project.runArcExpectingSuccess(["auto", project.readTaskRecord(id).plan, "merge"]);
  project.runUntilIdle();

  expect(listFilesOnMain(project)).toContain("a.txt");
  expect(runGitCommand(project.root, "log", "-1", "--format=%s", `work/${id}`)).toBe("The owner's own");
  expect(runGitCommand(project.root, "show", `${project.showItem(id).saved_ref}:renamed.txt`)).toBe("a");
  expect(existsSync(join(project.root, "renamed.txt"))).toBe(false);
});
