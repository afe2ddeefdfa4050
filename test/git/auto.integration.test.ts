import { execFileSync, spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { createTestRepo, runGitCommand } from "../support/repo.ts";
import { commitFiles, createGitSpy, createRepoWithWorktree, generateHistory, openGitBackend } from "./support.ts";

test("a task and its landing start only the required git commands", async () => {
  const { repo, worktree, path } = await createRepoWithWorktree("auto");
  runGitCommand(repo.root, "gc", "-q");
  const { env, listCalls } = createGitSpy();
  const git = openGitBackend(repo.root, "auto", { env });
  const mainTip = (await git.remote.fetchBranches(["main", "work/b"])).get("main");
  await git.worktrees.listWorktreesOnBranch("work/b", path);
  await git.worktrees.checkoutCommit(worktree, mainTip, { branch: "work/b" });
  const head = commitFiles(path, { "lib/new": "1" });
  await git.worktrees.getStatus(worktree);
  await git.remote.pushBranches([{ branch: "work/b", to: head, expected: null }]);
  await git.worktrees.setHead(worktree, null);
  expect(listCalls().sort()).toEqual(
    ["config", "ls-remote", "ls-files", "checkout", "clean", "status", "ls-files", "push"].sort(),
  );

  const advancedMain = commitFiles(repo.root, { "lib/other": "1" });
  await git.remote.fetchBranches(["main", "work/b"]);
  expect([
    await git.history.isAncestor(advancedMain, head),
    await git.history.findMergeBase(advancedMain, head),
  ]).toEqual([false, mainTip]);
  await git.history.listChangedPaths(mainTip, head);
  const { tree } = await git.history.mergeTrees(advancedMain, head);
  await git.history.getTreeId(
    await git.history.createCommit({ tree, parents: [advancedMain, head], message: "Merge" }),
  );
  expect(listCalls().slice(8)).toEqual(["ls-remote"]);
  expect(tree).toBe(runGitCommand(repo.root, "merge-tree", "--write-tree", advancedMain, head));
});

test("falls back to git for a history that exceeds the commit limit", async () => {
  const { root, commits } = await generateHistory(3, 300);
  const { env, listCalls } = createGitSpy();
  expect(await openGitBackend(root, "auto", { env }).history.isAncestor(commits[0], commits[298])).toBe(true);
  expect(listCalls()).toEqual(["merge-base"]);
});

test.each(["sha1", "sha256"])("merges of nearby commits equal git's in a packed %s repository", async (format) => {
  const seed = Number(process.env.ARC_TEST_SEED ?? 1) + format.length;
  const { root, commits } = await generateHistory(seed, 60, [`--object-format=${format}`]);
  runGitCommand(root, "gc", "-q");
  const { env, listCalls } = createGitSpy();
  const git = openGitBackend(root, "auto", { env });
  const pairs = commits
    .slice(0, -3)
    .flatMap((leftCommit, index) => [1, 2].map((distance) => [leftCommit, commits[index + distance]]));
  for (const [leftCommit, rightCommit] of pairs) {
    const mergeResult = await git.history.mergeTrees(leftCommit, rightCommit);
    const { status, stdout } = spawnSync("git", ["merge-tree", "--write-tree", leftCommit, rightCommit], {
      cwd: root,
      encoding: "utf8",
    });
    expect(mergeResult.tree, `seed ${seed}: ${leftCommit} ${rightCommit}`).toBe(
      status === 0 ? stdout.trim() : undefined,
    );
  }
  expect(listCalls().filter((name) => name === "merge-tree").length).toBeLessThan(pairs.length * 0.7);
  expect(runGitCommand(root, "fsck", "--strict", "--no-dangling")).toBe("");
});

test("later jobs of a process reuse the settings and the index summary until their files change", async () => {
  const { repo, main, worktree, path } = await createRepoWithWorktree("auto");
  const { env, listCalls } = createGitSpy();
  const openGit = () => openGitBackend(repo.root, "auto", { env });
  await openGit().worktrees.getStatus(worktree);
  await openGit().worktrees.checkoutCommit(worktree, main);
  expect(listCalls().sort()).toEqual(["checkout", "clean", "config", "ls-files", "status"]);

  await openGit().worktrees.getStatus(worktree);
  runGitCommand(repo.root, "config", "a.b", "c");
  runGitCommand(path, "update-index", "--assume-unchanged", "README.md");
  expect(await openGit().config.getSetting("a.b")).toBe("c");
  expect((await openGit().worktrees.getStatus(worktree)).hiddenPaths).toEqual(["README.md"]);
});

test("preserves a file name that is not UTF-8, and a carriage return in a message", async () => {
  const { root } = createTestRepo();
  const blob = runGitCommand(root, "rev-parse", "HEAD:README.md");
  const input = Buffer.from(`100644 ${blob}\tcaf\xe9\n`, "latin1");
  execFileSync("git", ["update-index", "--index-info"], { cwd: root, input });
  const stagedTree = runGitCommand(root, "write-tree");
  const theirCommit = runGitCommand(root, "commit-tree", "-p", "HEAD", "-m", "Add a file", stagedTree);
  const ourCommit = commitFiles(root, { other: "1" });
  const { history } = openGitBackend(root, "auto");
  const { tree } = await history.mergeTrees(ourCommit, theirCommit);
  expect(tree).toBe(runGitCommand(root, "merge-tree", "--write-tree", ourCommit, theirCommit));
  const commit = await history.createCommit({ tree, parents: [ourCommit], message: "one\r\ntwo" });
  expect(runGitCommand(root, "cat-file", "commit", commit)).toContain("one\r\ntwo");
});
