import { randomBytes } from "node:crypto";
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { superviseProcess } from "../../src/system/process-supervisor.ts";
import { identifyProcess, isProcessAlive } from "../../src/system/process-table.ts";
import { listProcessTags } from "../../src/system/processes.ts";
import { findProgram } from "../../src/system/programs.ts";
import { createTestRepo, runGitCommand } from "../support/repo.ts";
import { createTempDirectory, waitUntil } from "../support/scratch.ts";
import { commitFiles, createGitSpy, openGitBackend, writeShellScript } from "./support.ts";

/** Creates a repository whose only pack is too large for isomorphic-git, with a commit for each of `a`, `b` and `c`. */
function createRepoWithLargePack() {
  const repo = createTestRepo();
  const commits = ["a", "b", "c"].map((name) =>
    commitFiles(repo.root, { [name]: randomBytes(200_000).toString("hex") }),
  );
  runGitCommand(repo.root, "gc", "-q");
  return { repo, commits };
}

/** Reads `commit` through `git cat-file`, and returns that process's id. */
async function startCatFile(repo, commit) {
  const binDirectory = createTempDirectory("bin");
  const pidFile = join(binDirectory, "pid");
  writeShellScript(join(binDirectory, "git"), `echo $$ > ${pidFile}\nexec ${findProgram("git")} "$@"`);
  const env = { PATH: `${binDirectory}:${process.env.PATH}`, ARC_MARK: "job" };
  const git = openGitBackend(repo.root, "auto", { env });
  expect(await git.history.hasCommit(commit)).toBe(true);
  return { git, processId: identifyProcess(Number(readFileSync(pidFile, "utf8"))) };
}

test.each(["a large pack", "alternates"])("one cat-file process serves all reads from %s", async (storage) => {
  const { repo, commits } = createRepoWithLargePack();
  const root = storage === "alternates" ? join(repo.dir, "clone") : repo.root;
  if (storage === "alternates") runGitCommand(repo.dir, "clone", "-q", "--shared", repo.root, root);
  const { env, listCalls } = createGitSpy();
  const openHistory = () => openGitBackend(root, "auto", { env }).history;
  const results = await Promise.all([
    openHistory().isAncestor(commits[0], commits[2]),
    openHistory().findMergeBase(commits[1], commits[2]),
    openHistory().listChangedPaths(commits[1], commits[2]),
  ]);
  expect(results).toEqual([true, commits[1], [{ path: "c", kind: "added" }]]);
  expect(listCalls()).toEqual(["cat-file"]);
});

test("the cat-file process loads neither the repository's config nor the global config", async () => {
  const { repo, commits } = createRepoWithLargePack();
  const treeId = runGitCommand(repo.root, "rev-parse", `${commits[0]}^{tree}`);
  appendFileSync(join(repo.commonDir, "config"), "[[[");
  writeFileSync(join(repo.dir, ".gitconfig"), "[[[");
  expect(await openGitBackend(repo.root, "auto", { env: { HOME: repo.dir } }).history.getTreeId(commits[0])).toBe(
    treeId,
  );
});

test("the cat-file process has no process tag, outlives a supervised program, and does not delay exit", async () => {
  const { repo, commits } = createRepoWithLargePack();
  const countHandles = () =>
    process.getActiveResourcesInfo().filter((name) => /^(Process|Pipe)Wrap$/.test(name)).length;
  const initialHandleCount = countHandles();
  const stopController = new AbortController();
  const options = { argv: ["sleep", "60"], cwd: repo.dir, env: process.env, stdio: ["ignore", "ignore", "ignore"] };
  const supervision = superviseProcess({ ...options, graceSecs: 1, signal: stopController.signal });
  const { processId } = await startCatFile(repo, commits[0]);
  expect(listProcessTags(processId.pid)).toEqual([]);
  stopController.abort();
  await supervision;
  await waitUntil(() => countHandles() <= initialHandleCount);
  expect(isProcessAlive(processId)).toBe(true);
  await waitUntil(() => !isProcessAlive(processId));
});

test("reads continue after the cat-file process is killed, and see a pruned commit as missing", async () => {
  const { repo, commits } = createRepoWithLargePack();
  const { git, processId } = await startCatFile(repo, commits[2]);
  process.kill(processId.pid, "SIGKILL");
  expect(await git.history.isAncestor(commits[0], commits[2])).toBe(true);
  expect(await git.history.hasCommit(commits[2])).toBe(true);
  runGitCommand(repo.root, "reset", "-q", "--hard", commits[1]);
  runGitCommand(repo.root, "reflog", "expire", "--expire=now", "--all");
  runGitCommand(repo.root, "gc", "-q", "--prune=now");
  expect(await git.history.hasCommit(commits[2])).toBe(false);
});
