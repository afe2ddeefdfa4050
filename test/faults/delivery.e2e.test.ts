import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { testLong } from "../support/prerequisites.ts";
import { createTestProject } from "../support/project.ts";
import { runGitCommand, writeFiles } from "../support/repo.ts";
import { createPlanInProcess, listFilesOnMain } from "./support.ts";

const readFileOnMain = ({ remote }, path) => runGitCommand(remote, "show", `main:${path}`);
const hasRunWorker = (project, id, attempt) =>
  existsSync(join(project.getAttemptDirectory(id, attempt), "execution.json"));

test("a soft reset and committed conflict markers are reworked, and a fixture lands by override", async () => {
  const project = createTestProject({ limits: { concurrency: 4 }, integration: { style: "squash" } });
  const waitForLanding = "until git fetch -q origin && git cat-file -e origin/main:a.txt; do sleep 0.1; done";
  const startedFiles = ["reset", "markers"].map(project.createSignalFile);
  const commitSignedOff = "git add -A; git commit -qs -m 'Add a' -m 'BREAKING CHANGE: a is required'";
  const ids = await createPlanInProcess(project, {
    a: `${startedFiles.map((file) => file.waitCommand).join("; ")}; echo a > a.txt; echo a > NOTES.md; ${commitSignedOff}`,
    reset: `case $ARC_ATTEMPT in *-1) ${startedFiles[0].touchCommand}; echo b > b.txt; ${waitForLanding}; git reset --soft origin/main;; *) git checkout origin/main -- a.txt NOTES.md;; esac`,
    markers: `case $ARC_ATTEMPT in *-1) ${startedFiles[1].touchCommand}; echo c > NOTES.md; ${waitForLanding};; *-2) git add -A; git commit -qm Merge;; *) printf 'a\\nc\\n' > NOTES.md;; esac`,
    fixture: "printf '<<<<<<< ours\\n=======\\n>>>>>>> theirs\\n' > fixture.txt",
  });
  const output = project.runUntilIdle();
  expect(output).toMatch(new RegExp(`undoes \\w+ \\(${ids[0]}: a\\)`));
  expect(output).toContain("adds conflict markers to NOTES.md");
  expect(ids.map(project.getTaskState)).toEqual(["done.merged", "done.merged", "done.merged", "review.rework_pending"]);
  expect(["a.txt", "b.txt", "NOTES.md"].map((path) => readFileOnMain(project, path))).toEqual(["a", "b", "a\nc"]);
  expect(
    runGitCommand(project.remote, "log", "-1", "--format=%B", project.readTaskRecord(ids[0]).status.merged_sha),
  ).toMatch(/\n\nBREAKING CHANGE: a is required\n\nSigned-off-by: .*\nArc-Task: TK0001-a$/);

  const fixtureId = ids[3];
  expect(project.showItem(fixtureId).waiting_on).toContain(`radian arc reverify ${fixtureId} --override`);
  project.runArcExpectingSuccess(["reverify", fixtureId, "--override"]);
  expect(project.runArc(["reverify", fixtureId, "--override"]).stderr).toContain("it is not held for");
  project.runUntilIdle();
  expect(listFilesOnMain(project)).toContain("fixture.txt");
});

test("an unchanged tree waits for the owner after a note of rework or reject", async () => {
  const project = createTestProject();
  const [planId, ...ids] = project.createConfirmedPlan({ a: null, b: null, c: "echo $ARC_ATTEMPT > c.txt" }, "run");
  project.runUntilIdle();
  project.runArcExpectingSuccess(["reject", ids[1], "--note", "Wrong."]);
  project.runArcExpectingSuccess(["rework", ids[1]]);
  for (const id of [ids[0], ids[2]]) project.runArcExpectingSuccess(["rework", id, "--note", "Change it."]);
  project.runArcExpectingSuccess(["auto", planId, "merge"]);
  expect(project.runUntilIdle()).toContain("the worker changed nothing after your rework note");
  expect(ids.map(project.getTaskState)).toEqual(["review.awaiting_human", "review.awaiting_human", "done.merged"]);
  project.runArcExpectingSuccess(["merge", ids[0]]);
});

describe("revert", () => {
  test("lands the inverse with no worker, and dependents wait until the task is redone", async () => {
    const project = createTestProject();
    const [planId, revertedId, laterId] = project.createConfirmedPlan({ a: null, b: "echo b > b.txt" });
    project.runUntilIdle();
    const dependentId = project.addTask(planId, "c", "cp a.txt c.txt", "--after", revertedId);
    expect(project.runArc(["revert", dependentId])).toMatchObject({
      code: 3,
      stderr: expect.stringContaining("todo.proposed"),
    });
    const output = project.runArcExpectingSuccess(["revert", revertedId]);
    expect(output).toMatch(
      new RegExp(
        `^These tasks came with or after it, and are not reverted:\n  ${dependentId} todo.proposed: depends on it\n`,
      ),
    );
    expect(listFilesOnMain(project).filter((path) => /^[ab]\.txt/.test(path))).toEqual(["b.txt"]);
    expect([project.getTaskState(laterId), hasRunWorker(project, "TK0004-revert-a", 1)]).toEqual([
      "done.merged",
      false,
    ]);
    expect(project.runArc(["revert", revertedId]).stderr).toContain("already reverted by TK0004-revert-a");

    project.runArcExpectingSuccess(["confirm", dependentId]);
    expect(project.runArc(["start", dependentId]).stderr).toContain(`radian arc revert ${revertedId} --redo`);
    project.runArcExpectingSuccess(["revert", revertedId, "--redo", "run: echo redone > a.txt"]);
    project.runArcExpectingSuccess(["confirm", "TK0005-a"]);
    project.runUntilIdle();
    expect(readFileOnMain(project, "c.txt")).toBe("redone");
    expect(project.readAttemptFile(dependentId, "brief.md").match(/^### TK\S+:/gm)).toEqual(["### TK0005-a:"]);
  });

  testLong("runs a worker for a conflict, and refuses a task that changed nothing", async () => {
    const project = createTestProject({ integration: { style: "squash" } });
    const [revertedId, emptyId] = await createPlanInProcess(project, {
      a: null,
      empty: ["true", { allow_noop: true }],
    });
    project.runUntilIdle();
    expect(project.runArc(["revert", emptyId]).stderr).toContain("it has no change of its own");
    project.pushExternalCommit({ "a.txt": "a\nedited\n" });
    const script = `git rm -q a.txt; git commit -qm Merge; echo '{"type":"Result","outcome":"completed"}'`;
    project.configure({ worker: { command: ["sh", "-c", script] } });
    expect(project.runArcExpectingSuccess(["revert", revertedId])).toContain("conflict with main");
    expect(listFilesOnMain(project)).not.toContain("a.txt");
    expect(hasRunWorker(project, "TK0003-revert-a", 2)).toBe(true);
  });
});

test("reverify pushes neither a copied file nor an unpushed commit of the owner's main", () => {
  const project = createTestProject({ checkouts: { copy: [".env"] } });
  const { root, remote } = project;
  writeFiles(root, { ".env": "KEY=1\n" });
  const [, id] = project.createConfirmedPlan({ a: "git add -f .env; echo a > a.txt" }, "off");
  expect(project.runArc(["start", id]).stderr).toContain("commits files from checkouts.copy: .env");
  expect(project.runArc(["reverify", id])).toMatchObject({ code: 3, stderr: expect.stringContaining(".env") });

  const { worktree, branch } = project.showItem(id);
  runGitCommand(worktree, "rm", "-q", "--cached", ".env");
  runGitCommand(worktree, "commit", "-qm", "Remove the secret");
  runGitCommand(root, "commit", "-qm", "Unpushed", "--allow-empty");
  runGitCommand(worktree, "merge", "-q", "--no-edit", "main");
  rmSync(join(worktree, ".env"));
  expect(project.runArc(["reverify", id])).toMatchObject({ code: 3, stderr: expect.stringContaining("local main") });
  expect(project.getRemoteTip(branch)).toBe(null);

  runGitCommand(worktree, "reset", "-q", "--hard", "HEAD^");
  project.runArcExpectingSuccess(["reverify", id]);
  expect(runGitCommand(remote, "log", "--format=", "--name-only", `main..${branch}`)).toBe("a.txt");
});
