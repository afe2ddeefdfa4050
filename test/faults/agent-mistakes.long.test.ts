// Common git mistakes of agents, under the default worker: `radian exec` in the sandbox.
import { join } from "node:path";
import { expect, test } from "vitest";
import { createScriptedAgent } from "../agents/support.ts";
import { describeWithPrograms } from "../support/prerequisites.ts";
import { createTestProject } from "../support/project.ts";
import { runGitCommand, writeFiles } from "../support/repo.ts";
import { createTempDirectory, waitUntil } from "../support/scratch.ts";
import { createPlanInProcess, listFilesOnMain, readNonEmptyLines, SERVE_UNTIL_IDLE_ARGS } from "./support.ts";

const buildCommitScript = (name) => `echo ${name} > ${name}; git add -A; git commit -qm ${name}`;
const buildPerAttemptScript = (firstAttemptScript, laterAttemptScript) =>
  `case $ARC_ATTEMPT in *-1) ${firstAttemptScript};; *) ${laterAttemptScript};; esac`;

function createAgentProject(config = {}) {
  createScriptedAgent();
  return createTestProject({ worker: { command: undefined }, ...config });
}

test.each([1, 2])(
  "an unsandboxed agent that merges the owner's local main in attempt %i publishes none of its commits",
  async (attempt) => {
    const project = createAgentProject({ sandbox: { enabled: false } });
    const { root } = project;
    writeFiles(root, { secret: "unpushed" });
    runGitCommand(root, "add", "secret");
    runGitCommand(root, "commit", "-qm", "Not for the remote");
    const mergeCommand = `git merge --no-edit ${runGitCommand(root, "rev-parse", "main")}`;
    const script = `case $ARC_ATTEMPT in *-${attempt}) ${buildCommitScript("own")}; ${mergeCommand};; *-1) ${buildCommitScript("early")}; kill -9 $$;; esac`;
    const [id] = await createPlanInProcess(project, { a: script });
    expect(project.runUntilIdle()).toContain("the worker merged the owner's local main");
    expect([project.getTaskState(id), project.readTaskRecord(id).attempt]).toEqual(["done.merged", attempt + 1]);
    expect(listFilesOnMain(project)).toEqual(expect.arrayContaining(attempt === 1 ? ["own"] : ["early", "own"]));
    expect(listFilesOnMain(project)).not.toContain("secret");
    expect(() =>
      runGitCommand(project.remote, "cat-file", "-e", runGitCommand(root, "rev-parse", "main:secret")),
    ).toThrow();
  },
);

describeWithPrograms(["bwrap"], "a sandboxed agent", () => {
  test("may rebase and cherry-pick, but fails if it leaves the operation unfinished", async () => {
    const project = createAgentProject({ limits: { max_auto_rework: 0 } });
    const [rebasedId, cherryPickedId, unfinishedId] = await createPlanInProcess(project, {
      rebased: `${buildCommitScript("a")}; ${buildCommitScript("b")}; git rebase -f HEAD~2`,
      picked: `${buildCommitScript("c")}; git reset --hard HEAD~; git cherry-pick ORIG_HEAD`,
      halfway: `${buildCommitScript("d")}; git cherry-pick HEAD`,
    });
    project.runUntilIdle();
    expect([rebasedId, cherryPickedId].map(project.getTaskState)).toEqual(["done.merged", "done.merged"]);
    expect(project.readTaskRecord(unfinishedId).status.reason).toContain("in the middle of an uncommitted cherry-pick");
  });

  test("does not fail when the local main contains the task's pushed commits", async () => {
    const project = createAgentProject();
    const [id] = await createPlanInProcess(project, { a: buildCommitScript("$ARC_ATTEMPT") }, "run");
    project.runUntilIdle();
    runGitCommand(project.root, "merge", "-q", "--no-ff", "--no-edit", `work/${id}`);
    project.runArcExpectingSuccess(["rework", id, "--note", "More."]);
    project.runUntilIdle();
    expect([project.getTaskState(id), project.readTaskRecord(id).attempt]).toEqual(["review.awaiting_human", 2]);
  });

  test("that commits a nested repository lands its files or nothing, and cancel saves them", async () => {
    const project = createAgentProject({ limits: { max_auto_rework: 1 } });
    const buildNestedRepoScript = (name) =>
      `git init -q ${name}; (cd ${name}; ${buildCommitScript("inner")}); ${buildCommitScript(`${name}.txt`)}`;
    const [, unfixedId] = await createPlanInProcess(project, {
      fixed: buildPerAttemptScript(
        buildNestedRepoScript("app"),
        `git rm -q --cached app; rm -rf app/.git; ${buildCommitScript("fixed")}`,
      ),
      unfixed: buildPerAttemptScript(buildNestedRepoScript("web"), "true"),
    });
    expect(project.runUntilIdle()).toContain("only links to a repository whose commit exists nowhere else: web;");
    expect(listFilesOnMain(project)).toContain("app/inner");
    expect(listFilesOnMain(project)).not.toContain("web");
    project.runArcExpectingSuccess(["cancel", unfixedId]);
    project.runArcExpectingSuccess(["gc"]);
    expect(runGitCommand(project.root, "show", `${project.readTaskRecord(unfixedId).saved_ref}^2:web/inner`)).toBe(
      "inner",
    );
  });

  test("that runs stash pop does not apply the owner's stash", async () => {
    const project = createAgentProject();
    writeFiles(project.root, { secret: "stashed" });
    runGitCommand(project.root, "stash", "-u");
    runGitCommand(project.root, "pack-refs", "--all");
    const readHistoryScript = "git log --all && git reflog && git rev-list --all --reflog --objects || exit";
    await createPlanInProcess(project, {
      a: `git stash; git stash pop; git stash apply 0; ${readHistoryScript}; ${buildCommitScript("a")}`,
    });
    project.runUntilIdle();
    expect(listFilesOnMain(project)).toContain("a");
    expect(listFilesOnMain(project)).not.toContain("secret");
    expect(runGitCommand(project.root, "show", "stash@{0}^3:secret")).toBe("stashed");
  });

  test("continues after replacing a directory with a symlink, or leaving a nested repository with symlinks and FIFOs", async () => {
    const project = createAgentProject({ limits: { max_auto_rework: 1 } });
    const nestedRepoScript = "git init -q app; ln -s /bin/sh app/python; mkfifo app/pipe";
    const [symlinkId, nestedRepoId] = await createPlanInProcess(project, {
      linked: buildPerAttemptScript("mv lib pkg; ln -s pkg lib", buildCommitScript("a")),
      nested: buildPerAttemptScript(nestedRepoScript, `rm -rf app/.git; ${buildCommitScript("b")}`),
    });
    project.runUntilIdle();
    expect([symlinkId, nestedRepoId].map(project.getTaskState)).toEqual(["done.merged", "done.merged"]);
    expect(listFilesOnMain(project)).toEqual(expect.arrayContaining(["lib", "pkg/greet.sh", "app/python"]));
    expect(runGitCommand(project.root, "show", `refs/arc/saved/${symlinkId}-1:lib`)).toBe("pkg");
  });

  test("keeps the autostashed edits of an unfinished rebase or merge", async () => {
    const project = createAgentProject({ limits: { max_auto_rework: 0 } });
    const editScript = `${buildCommitScript("a")}; echo b > a; git commit -qam b; echo uncommitted > README.md`;
    const ids = await createPlanInProcess(project, {
      rebase: `${editScript}; git rebase --autostash --exec false HEAD~`,
      merge: `${editScript}; git merge --autostash --no-commit $(git commit-tree -p HEAD~ -m side HEAD~^{tree})`,
    });
    project.runUntilIdle();
    for (const id of ids) {
      project.runArcExpectingSuccess(["cancel", id]);
      expect(runGitCommand(project.root, "show", `${project.readTaskRecord(id).saved_ref}:README.md`)).toBe(
        "uncommitted",
      );
    }
  });

  test("does not fail for a file with unnormalized line endings on main, unless it edits the file", async () => {
    const project = createAgentProject({ limits: { max_auto_rework: 0 } });
    project.pushExternalCommit({ "run.bat": "one\r\n" });
    runGitCommand(project.root, "pull", "-q");
    writeFiles(project.root, { ".gitattributes": "*.bat text eol=crlf\n" });
    runGitCommand(project.root, "add", ".gitattributes");
    runGitCommand(project.root, "commit", "-qm", "Set line ends");
    runGitCommand(project.root, "push", "-q");
    const commitScript = "touch -t 200001010000 run.bat; echo a > a; git add a; git commit -qm a";
    const [uneditedId, editedId] = await createPlanInProcess(project, {
      left: commitScript,
      edited: `${commitScript}; echo two >> run.bat`,
    });
    project.runUntilIdle();
    expect(project.getTaskState(uneditedId)).toBe("done.merged");
    expect(project.readTaskRecord(editedId).status.reason).toContain("untracked files: run.bat");
  });

  test("that switches branches loses no work, and does not block the owner's checkout of main", async () => {
    const project = createAgentProject({ limits: { max_auto_rework: 1 } });
    runGitCommand(project.root, "switch", "-qc", "mine");
    const [orphanId, onMainId] = await createPlanInProcess(project, {
      orphan: buildPerAttemptScript("git checkout -q --orphan work/new; echo kept > draft", buildCommitScript("a")),
      onMain: `git switch -q main; ${buildCommitScript("b")}`,
    });
    project.runUntilIdle();
    expect([orphanId, onMainId].map(project.getTaskState)).toEqual(["done.merged", "review.rework_pending"]);
    expect(runGitCommand(project.root, "show", `refs/arc/saved/${orphanId}-1:draft`)).toBe("kept");
    runGitCommand(project.root, "switch", "-q", "main");
  });

  test("does not fail, nor does its gate, when the owner removes the worktree", async () => {
    const sharedDirectory = createTempDirectory("shared");
    const buildPauseScript = (name) =>
      `pwd >> ${sharedDirectory}/${name}; until [ -e ${sharedDirectory}/${name}.go ]; do sleep 0.02; done`;
    const gate = { profiles: { default: { commands: [buildPauseScript("gate")] } } };
    const project = createAgentProject({ sandbox: { writable: [sharedDirectory] }, gate });
    const [taskId] = await createPlanInProcess(project, {
      a: `${buildCommitScript("a")}; ${buildPauseScript("work")}`,
    });
    const loop = project.spawn(SERVE_UNTIL_IDLE_ARGS);
    for (const name of ["work", "gate"]) {
      runGitCommand(
        project.root,
        "worktree",
        "remove",
        "--force",
        await waitUntil(() => readNonEmptyLines(join(sharedDirectory, name))[0]),
      );
      writeFiles(sharedDirectory, { [`${name}.go`]: "" });
    }
    await loop.exited;
    expect(loop.stdout).toMatch(/was removed while the worker ran\n.*was removed while a command ran\n/s);
    expect(project.getTaskState(taskId)).toBe("done.merged");
  });

  test("still commits on its branch after the owner changes branch_prefix", async () => {
    const project = createAgentProject();
    const [taskId] = await createPlanInProcess(project, { a: buildCommitScript("$ARC_ATTEMPT") }, "run");
    project.runUntilIdle();
    project.configure({ repository: { branch_prefix: "laptop/" } });
    project.runArcExpectingSuccess(["rework", taskId, "--note", "more"]);
    project.runUntilIdle();
    expect([project.getTaskState(taskId), project.readTaskRecord(taskId).attempt]).toEqual([
      "review.awaiting_human",
      2,
    ]);
  });
});
