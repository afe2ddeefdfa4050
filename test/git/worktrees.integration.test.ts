import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { createTestRepo, runGitCommand, writeFiles } from "../support/repo.ts";
import { BACKENDS, commitFiles, createRepoWithWorktree, openGitBackend, writeShellScript } from "./support.ts";

const CLEAN_STATUS = {
  dirty: [],
  unfetchableGitlinks: [],
  conflicts: [],
  operation: null,
  hiddenPaths: [],
  ignoredPaths: [],
};
const readText = (...path) => readFileSync(join(...path), "utf8");

describe.each(BACKENDS)("%s", (backend) => {
  test("adds worktrees concurrently and over leftover files, and removes them", async () => {
    const repo = createTestRepo();
    const git = openGitBackend(repo.root, backend);
    const paths = ["a/1", "b/1", "a/2", "b/2"].map((name) => join(repo.dir, name));
    writeFiles(paths[0], { ".git": "half written", junk: "x" });
    const [firstWorktree] = await Promise.all(
      paths.map((path) => git.worktrees.addWorktree(path, repo.getRemoteTip())),
    );
    for (const path of paths) expect(runGitCommand(path, "status", "--porcelain", "-b")).toBe("## HEAD (no branch)");
    rmSync(join(firstWorktree.path, ".git"));
    chmodSync(join(firstWorktree.path, "lib"), 0o500);
    for (const path of paths) await git.worktrees.removeWorktree(path);
    await expect(git.worktrees.addWorktree(firstWorktree.path, "1".repeat(40))).rejects.toMatchObject({ kind: "io" });
    expect(runGitCommand(repo.root, "worktree", "list").split("\n")).toHaveLength(1);
    expect([firstWorktree.path, firstWorktree.gitDir].filter(existsSync)).toEqual([]);
  });

  test("reports every kind of edit, and checks out exactly the tree", async () => {
    const { repo, git, main, worktree, path } = await createRepoWithWorktree(backend);
    runGitCommand(repo.root, "config", "status.showUntrackedFiles", "no");
    const head = commitFiles(path, { ".gitignore": "ignored\nkept/\n" });
    runGitCommand(path, "update-index", "--skip-worktree", "README.md");
    runGitCommand(path, "update-index", "--assume-unchanged", "test.sh");
    runGitCommand(path, "mv", "uses/world.sh", "moved é.sh");
    writeFiles(path, { "README.md": "hidden", "new dir/a b": "", ignored: "", "kept/a": "" });
    chmodSync(join(path, "lib/greet.sh"), 0o755);
    runGitCommand(path, "bisect", "start");
    const status = await git.worktrees.getStatus(worktree);
    expect({ ...status, dirty: status.dirty.sort() }).toEqual({
      branch: "refs/heads/work/a",
      head,
      dirty: ["lib/greet.sh", "moved é.sh", "new dir/a b", "uses/world.sh"],
      conflicts: [],
      ignoredPaths: ["ignored", "kept"],
      operation: "bisect",
      unfetchableGitlinks: [],
      hiddenPaths: ["README.md", "test.sh"],
    });

    writeFileSync(join(worktree.gitDir, "index.lock"), "");
    await git.worktrees.checkoutCommit(worktree, main, { keep: ["kept"] });
    expect(await git.worktrees.getStatus(worktree)).toEqual({
      ...CLEAN_STATUS,
      branch: null,
      head: main,
      dirty: ["kept/a"],
    });
    expect(readText(path, "README.md")).toBe(readText(repo.root, "README.md"));
    expect(runGitCommand(repo.root, "rev-parse", "work/a")).toBe(head);
  });

  test("detaches and attaches HEAD, and removes lock files", async () => {
    const { repo, git, main, worktree, path } = await createRepoWithWorktree(backend);
    await git.worktrees.setHead(worktree, null);
    expect(runGitCommand(path, "rev-parse", "HEAD", "--abbrev-ref", "HEAD")).toBe(`${main}\nHEAD`);
    await git.worktrees.setHead(worktree, "work/a");
    writeFiles(repo.commonDir, { "refs/heads/work/a.lock": "" });
    writeFiles(worktree.gitDir, { "index.lock": "", "HEAD.lock": "" });
    git.worktrees.removeWorktreeLocks(worktree, "work/a");
    expect(commitFiles(path, { a: "1" })).toBe(runGitCommand(repo.root, "rev-parse", "work/a"));
  });

  test("never moves the branch that the owner has checked out", async () => {
    const { repo, git, main, worktree, path } = await createRepoWithWorktree(backend);
    const head = commitFiles(path, { a: "1" });
    runGitCommand(repo.root, "checkout", "-q", "-b", "work/b");
    expect(await git.worktrees.listWorktreesOnBranch("work/b", path)).toEqual([repo.root]);
    expect([
      await git.worktrees.listWorktreesOnBranch("work/a", path),
      await git.worktrees.listWorktreesOnBranch("work/a", null),
    ]).toEqual([[], [path]]);
    expect([
      await git.refs.listReflogCommits("refs/heads/work/a"),
      await git.refs.listReflogCommits("refs/heads/none"),
    ]).toEqual([[head, main], []]);
    await expect(git.worktrees.checkoutCommit(worktree, head, { branch: "work/b" })).rejects.toThrow(
      "is checked out in",
    );
    runGitCommand(repo.root, "symbolic-ref", "refs/heads/work/c", "refs/heads/main");
    await git.worktrees.checkoutCommit(worktree, head, { branch: "work/c" });
    expect(runGitCommand(repo.root, "rev-parse", "work/b", "main", "work/c")).toBe(`${main}\n${main}\n${head}`);
  });

  test("merges regardless of the owner's settings, runs no hook, and concludes a conflicted merge", async () => {
    const { repo, git, worktree, path } = await createRepoWithWorktree(backend);
    const [cleanCommit, conflictingCommit] = [
      repo.pushExternalCommit({ a: "1" }),
      repo.pushExternalCommit({ "README.md": "theirs\n" }),
    ];
    await git.remote.fetchBranches(["main"]);
    const ourCommit = commitFiles(path, { "README.md": "ours\n" });
    const markerCommand = `touch ${repo.dir}/ran`;
    for (const hook of ["post-merge", "commit-msg", "post-checkout", "reference-transaction", "post-index-change"]) {
      writeShellScript(join(repo.commonDir, "hooks", hook), markerCommand);
    }
    runGitCommand(repo.root, "config", "core.fsmonitor", markerCommand);
    runGitCommand(repo.root, "config", "merge.ff", "only");
    runGitCommand(repo.root, "config", "branch.work/a.mergeOptions", "-X ours --no-commit");
    expect(await git.worktrees.mergeCommit(worktree, cleanCommit, "# Merge main")).toEqual([]);
    expect(runGitCommand(path, "log", "-1", "--format=%P %B")).toBe(`${ourCommit} ${cleanCommit} # Merge main`);
    expect(await git.worktrees.mergeCommit(worktree, conflictingCommit, "Merge main")).toEqual(["README.md"]);
    expect(await git.worktrees.getStatus(worktree)).toMatchObject({ operation: "merge", conflicts: ["README.md"] });
    expect(runGitCommand(path, "show", `${await git.worktrees.createSnapshot(worktree, "Save")}:README.md`)).toContain(
      "<<<<<<<",
    );
    writeFiles(path, { "README.md": "both\n", new: "" });
    const head = await git.worktrees.commitAllChanges(worktree, "Conclude");
    expect(runGitCommand(path, "rev-parse", `${head}^2`)).toBe(conflictingCommit);
    expect(await git.worktrees.getStatus(worktree)).toEqual({ ...CLEAN_STATUS, branch: "refs/heads/work/a", head });
    expect(await git.worktrees.commitAllChanges(worktree, "Nothing")).toBe(head);
    await git.worktrees.checkoutCommit(worktree, cleanCommit);
    expect(existsSync(join(repo.dir, "ran"))).toBe(false);
  });

  test("snapshots edits without changing the worktree, and applies them to a later commit", async () => {
    const { git, main, worktree, path } = await createRepoWithWorktree(backend);
    expect(await git.worktrees.createSnapshot(worktree, "Save")).toBeNull();
    runGitCommand(path, "update-index", "--skip-worktree", "README.md");
    runGitCommand(path, "init", "-q", "nested");
    rmSync(join(path, "lib"), { recursive: true });
    rmSync(join(path, "test.sh"));
    writeFiles(path, { "README.md": "hidden", lib: "a file now", "test.sh/a": "", "nested/work": "kept" });
    writeFileSync(join(worktree.gitDir, "index.lock"), "");
    const index = readText(worktree.gitDir, "index");
    const snapshot = await git.worktrees.createSnapshot(worktree, "Save");
    expect(readText(worktree.gitDir, "index")).toBe(index);
    expect(runGitCommand(path, "diff", "--no-renames", "--name-status", "HEAD", snapshot).split("\n")).toEqual([
      "M\tREADME.md",
      "A\tlib",
      "D\tlib/greet.sh",
      "A\tnested/work",
      "D\ttest.sh",
      "A\ttest.sh/a",
    ]);

    await git.worktrees.checkoutCommit(worktree, main);
    commitFiles(path, { "README.md": "clash" });
    expect(await git.worktrees.applySnapshot(worktree, snapshot)).toBe(false);
    expect(await git.worktrees.getStatus(worktree)).toMatchObject(CLEAN_STATUS);
    await git.worktrees.checkoutCommit(worktree, main);
    const head = commitFiles(path, { other: "1" });
    expect(await git.worktrees.applySnapshot(worktree, snapshot)).toBe(true);
    expect([readText(path, "README.md"), readText(path, "nested/work"), readText(path, "other")]).toEqual([
      "hidden",
      "kept",
      "1",
    ]);
    expect([runGitCommand(path, "rev-parse", "HEAD"), runGitCommand(path, "diff", "--cached")]).toEqual([head, ""]);
  });

  test("loads no config that a worktree's own files point to", async () => {
    const { repo, git, worktree, path } = await createRepoWithWorktree(backend);
    await git.worktrees.setHead(worktree, null);
    const otherRepo = createTestRepo();
    runGitCommand(otherRepo.root, "config", "filter.x.clean", `touch ${repo.dir}/ran; cat`);
    writeFiles(path, { ".git": `gitdir: ${otherRepo.commonDir}\n`, ".gitattributes": "* filter=x\n" });
    writeFiles(worktree.gitDir, { commondir: otherRepo.commonDir });
    const snapshot = await git.worktrees.createSnapshot(worktree, "Save");
    expect(runGitCommand(repo.root, "show", `${snapshot}:.gitattributes`)).toBe("* filter=x");
    expect(existsSync(join(repo.dir, "ran"))).toBe(false);
  });
});

test("merges over a file that was committed with the wrong line endings", async () => {
  const { repo, git, worktree, path } = await createRepoWithWorktree("auto");
  commitFiles(repo.root, { "run.bat": "one\r\n" });
  writeFiles(repo.root, { ".gitattributes": "*.bat text eol=crlf\n" });
  runGitCommand(repo.root, "add", ".gitattributes");
  runGitCommand(repo.root, "commit", "-qm", "Set line ends");
  await git.worktrees.checkoutCommit(worktree, runGitCommand(repo.root, "rev-parse", "HEAD"), { branch: "work/a" });
  const theirCommit = commitFiles(repo.root, { "run.bat": "two\r\n" });
  utimesSync(join(path, "run.bat"), 1, 1);
  expect(await git.worktrees.mergeCommit(worktree, theirCommit, "Merge main")).toEqual([]);
  expect(readText(path, "run.bat")).toBe("two\r\n");
});

test("commits the removal of a file that is now ignored", async () => {
  const { git, worktree, path } = await createRepoWithWorktree("auto");
  runGitCommand(path, "rm", "-q", "--cached", "README.md", "test.sh");
  writeFiles(path, { ".gitignore": "README.md\n" });
  const head = await git.worktrees.commitAllChanges(worktree, "Untrack");
  expect(runGitCommand(path, "show", "--format=", "--name-status", head)).toBe("A\t.gitignore\nD\tREADME.md");
});

test("concludes a merge whose conflict leaves no file to resolve", async () => {
  const { repo, git, worktree, path } = await createRepoWithWorktree("auto");
  await git.worktrees.checkoutCommit(worktree, commitFiles(repo.root, { "old/a": "a", "old/b": "b" }), {
    branch: "work/a",
  });
  const ourCommit = commitFiles(path, { "old/c": "c" });
  rmSync(join(repo.root, "old"), { recursive: true });
  const splitCommit = commitFiles(repo.root, { "x/a": "a", "y/b": "b" });
  expect(await git.worktrees.mergeCommit(worktree, splitCommit, "Merge main")).toEqual([]);
  expect(await git.worktrees.getStatus(worktree)).toMatchObject(CLEAN_STATUS);
  expect(runGitCommand(path, "log", "-1", "--format=%P %s")).toBe(`${ourCommit} ${splitCommit} Merge main`);
  expect(runGitCommand(path, "ls-files", "old", "x", "y")).toBe("old/c\nx/a\ny/b");
});

test("a checkout removes the changes that git clean does not detect in a tracked directory or a gitlink", async () => {
  const { git, main, worktree, path } = await createRepoWithWorktree("auto");
  writeFiles(path, { "fixtures/deep/repo/a": "" });
  runGitCommand(path, "add", "-A");
  runGitCommand(path, "update-index", "--add", "--cacheinfo", `160000,${main},link`);
  runGitCommand(path, "commit", "-qm", "Add fixtures");
  for (const directory of ["fixtures", "fixtures/deep/repo"]) runGitCommand(path, "init", "-q", directory);
  writeFiles(path, { "link/generated": "" });
  chmodSync(join(path, "lib"), 0o555);

  await git.worktrees.checkoutCommit(worktree, runGitCommand(path, "rev-parse", "HEAD"));
  const directories = ["fixtures", "fixtures/deep/repo", "link"];
  expect(directories.map((directory) => readdirSync(join(path, directory)))).toEqual([["deep"], ["a"], []]);
  expect(statSync(join(path, "lib")).mode & 0o700).toBe(0o700);
});

test("a checkout applies changed attributes to the files that did not change", async () => {
  const { repo, git, main, worktree, path } = await createRepoWithWorktree("auto");
  const commit = commitFiles(repo.root, { "lib/.gitattributes": "* text eol=crlf\n" });
  await git.worktrees.checkoutCommit(worktree, commit);
  expect(readText(path, "lib/greet.sh")).toContain("\r\n");
  await git.worktrees.checkoutCommit(worktree, main);
  expect(readText(path, "lib/greet.sh")).not.toContain("\r");
});
