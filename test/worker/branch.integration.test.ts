import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { createTestRepo, runGitCommand } from "../support/repo.ts";
import { createTestTask } from "./support.ts";

const listChangedFiles = (repo, branch) =>
  runGitCommand(repo.remote, "diff", "--name-only", `main...${branch}`).split("\n");

describe("a branch that does not belong to the task", () => {
  test("on the remote is never overwritten, on a retry either", async () => {
    const repo = createTestRepo();
    const task = createTestTask(repo);
    const foreignSha = repo.pushExternalCommit({ theirs: "x" }, task.branch, "main");
    for (const _ of [1, 2]) {
      const attemptResult = await task.run("commit a; result");
      expect(attemptResult).toMatchObject({ ending: "branch", spend: { micros: 0 }, worktree: null });
      expect(attemptResult.reason).toContain("repository.branch_prefix");
    }
    expect(repo.getRemoteTip(task.branch)).toBe(foreignSha);
  });

  test("that appears while the worker runs is never overwritten", async () => {
    const repo = createTestRepo();
    const task = createTestTask(repo);
    const pendingAttempt = task.run("commit a; barrier half; result");
    await task.waitForBarrier("half");
    const foreignSha = repo.pushExternalCommit({ theirs: "x" }, task.branch, "main");
    task.releaseBarrier("half");
    expect(await pendingAttempt).toMatchObject({ ending: "branch", head_sha: null });
    expect(repo.getRemoteTip(task.branch)).toBe(foreignSha);
  });

  test("in the local repository is never moved, even on a retry, unless it has no commits of its own", async () => {
    const repo = createTestRepo();
    const task = createTestTask(repo);
    const foreignSha = runGitCommand(repo.root, "commit-tree", "-p", "HEAD", "-m", "The owner's", "HEAD^{tree}");
    runGitCommand(repo.root, "branch", task.branch, foreignSha);
    for (const _ of [1, 2]) expect((await task.run("commit a; result")).reason).toMatch(/local branch .* rename it/);
    expect(runGitCommand(repo.root, "rev-parse", task.branch)).toBe(foreignSha);
    runGitCommand(repo.root, "branch", "-f", task.branch, "main");
    expect((await task.run("commit a; result")).ending).toBe("delivered");
  });

  test("that the owner has checked out is never moved", async () => {
    const repo = createTestRepo();
    const task = createTestTask(repo);
    const firstResult = await task.run("commit a; result", { release_worktree: true });
    runGitCommand(repo.root, "checkout", "-q", task.branch);
    const attemptResult = await task.run("commit b; result");
    expect(attemptResult.ending).toBe("branch");
    expect(attemptResult.reason).toContain(`checked out in ${repo.root}`);
    expect(runGitCommand(repo.root, "rev-parse", "HEAD")).toBe(firstResult.head_sha);
  });

  test("that a worker made the target of a symbolic ref is never moved", async () => {
    const repo = createTestRepo();
    const task = createTestTask(repo);
    runGitCommand(repo.root, "branch", "owners");
    await task.run('git symbolic-ref "refs/heads/work/$ARC_TASK" refs/heads/owners');
    const initialTip = repo.getRemoteTip();
    repo.pushExternalCommit({ b: "b" });
    expect((await task.run("commit a; result")).ending).toBe("delivered");
    expect(runGitCommand(repo.root, "rev-parse", "owners")).toBe(initialTip);
  });

  test.each(["root", "remote"])("named work in the %s gets a clear reason", async (repoKey) => {
    const repo = createTestRepo();
    runGitCommand(repo[repoKey], "branch", "work", "main");
    const attemptResult = await createTestTask(repo).run("commit a; result");
    expect(attemptResult.ending).toBe("branch");
    expect(attemptResult.reason).toMatch(/a branch named work.*repository.branch_prefix/);
  });
});

describe("commits that the owner pushes to the branch", () => {
  test("are checked out for the next worker", async () => {
    const repo = createTestRepo();
    const task = createTestTask(repo);
    await task.run("commit a; result");
    const ownerSha = repo.pushExternalCommit({ fix: "x" }, task.branch);
    expect(await task.run("test -f fix && result")).toMatchObject({ ending: "delivered", head_sha: ownerSha });
  });

  test("are merged with a failed attempt's, and with those of a worker that is running", async () => {
    const repo = createTestRepo();
    const task = createTestTask(repo);
    await task.run("commit a; result");
    await task.run("commit b");
    repo.pushExternalCommit({ c: "x" }, task.branch);
    const pendingAttempt = task.run("test -f c && commit d; barrier half; result");
    await task.waitForBarrier("half");
    repo.pushExternalCommit({ e: "x" }, task.branch);
    task.releaseBarrier("half");
    expect((await pendingAttempt).head_sha).toBe(repo.getRemoteTip(task.branch));
    expect(listChangedFiles(repo, task.branch)).toEqual(["a", "b", "c", "d", "e"]);
  });

  test("are passed to the worker if they conflict, and are preserved if it aborts the merge", async () => {
    const repo = createTestRepo();
    const task = createTestTask(repo);
    await task.run("commit a; result");
    await task.run("commit a second");
    const ownerSha = repo.pushExternalCommit({ a: "owner\n" }, task.branch);
    const abortResult = await task.run("git merge --abort; result");
    expect(abortResult.readFile("brief.md")).toMatch(/^## A conflict with the remote work\/TK0001-a/);
    expect([abortResult.ending, repo.getRemoteTip(task.branch)]).toEqual(["delivery", ownerSha]);
    await task.run("true");
    expect((await task.run("commit a both; result")).ending).toBe("delivered");
    expect(runGitCommand(repo.remote, "rev-parse", `${task.branch}^2`)).toBe(ownerSha);
  });
});

describe("the push", () => {
  test.each([
    ["and did nothing else", "true"],
    ["and committed again", "commit b"],
    ["and amended it", "git commit -q --amend -m Other"],
  ])("succeeds if the worker pushed the branch itself, %s", async (_, script) => {
    const repo = createTestRepo();
    const task = createTestTask(repo);
    const attemptResult = await task.run(`commit a; git push -q origin HEAD; ${script}; result`);
    expect(attemptResult).toMatchObject({
      ending: "delivered",
      head_sha: runGitCommand(repo.root, "rev-parse", task.branch),
    });
    expect(repo.getRemoteTip(task.branch)).toBe(attemptResult.head_sha);
  });

  test("that the remote rejects reports the remote's message", async () => {
    const repo = createTestRepo();
    writeFileSync(join(repo.remote, "hooks/pre-receive"), "#!/bin/sh\necho 'no work today'; exit 1", { mode: 0o755 });
    const attemptResult = await createTestTask(repo).run("commit a; result");
    expect(attemptResult).toMatchObject({ ending: "branch", reason: expect.stringContaining("no work today") });
  });

  test("that fails on an unreachable remote is repeated later without a worker", async () => {
    const repo = createTestRepo();
    const task = createTestTask(repo);
    const firstResult = await task.run(`commit a; mv '${repo.remote}' '${repo.remote}.offline'; result`, {
      release_worktree: true,
    });
    expect(firstResult).toMatchObject({
      ending: "unreachable",
      head_sha: runGitCommand(repo.root, "rev-parse", task.branch),
    });
    const retryOverrides = { unpushed_sha: firstResult.head_sha, release_worktree: true };
    expect(await task.run("exit 9", retryOverrides)).toMatchObject({
      ending: "unreachable",
      head_sha: firstResult.head_sha,
    });
    renameSync(`${repo.remote}.offline`, repo.remote);
    const attemptResult = await task.run("exit 9", retryOverrides);
    expect(attemptResult).toMatchObject({
      ending: "delivered",
      spend: { micros: 0 },
      base_sha: repo.getRemoteTip(),
      worktree: null,
    });
    expect([attemptResult.hasFile("result.jsonl"), repo.getRemoteTip(task.branch)]).toEqual([
      false,
      firstResult.head_sha,
    ]);
  });

  test("of a missing commit runs the worker instead", async () => {
    const attemptResult = await createTestTask(createTestRepo()).run("commit a; result", {
      unpushed_sha: "1".repeat(40),
    });
    expect(attemptResult).toMatchObject({ ending: "delivered", report: "report of TK0001-a-1" });
  });
});

describe("after the owner rewinds main", () => {
  async function createRewoundScenario(script) {
    const repo = createTestRepo();
    const task = createTestTask(repo);
    const cleanSha = repo.getRemoteTip();
    const secret = repo.pushExternalCommit({ secret: "hunter2\n" });
    const firstResult = await task.run(script);
    runGitCommand(repo.remote, "update-ref", "refs/heads/main", cleanSha);
    const hasSecret = () => runGitCommand(repo.remote, "rev-list", task.branch).includes(secret);
    return { repo, task, cleanSha, firstResult, hasSecret };
  }

  test("the branch is rebuilt without the removed commit, even across a failed attempt", async () => {
    const { repo, task, cleanSha, firstResult, hasSecret } = await createRewoundScenario("commit a; commit b; result");
    const failedResult = await task.run("true");
    expect(failedResult.readFile("brief.md")).toContain("Main was rewound");
    expect(await task.run("result")).toMatchObject({ ending: "delivered", base_sha: cleanSha });
    expect([hasSecret(), listChangedFiles(repo, task.branch)]).toEqual([false, ["a", "b"]]);
    expect(runGitCommand(repo.root, "rev-parse", "refs/arc/saved/TK0001-a-2.rewound")).toBe(firstResult.head_sha);
  });

  test("a change that depends on the removed commit restarts from main, and the brief names the saved ref", async () => {
    const { repo, task, hasSecret } = await createRewoundScenario("commit secret edited; result");
    const attemptResult = await task.run("commit a; result");
    expect(attemptResult.readFile("brief.md")).toMatch(/was reset to main.*refs\/arc\/saved\/TK0001-a-2.rewound/);
    expect([hasSecret(), listChangedFiles(repo, task.branch)]).toEqual([false, ["a"]]);
  });

  test("an unfinished merge of the old main is dropped", async () => {
    const repo = createTestRepo();
    const task = createTestTask(repo);
    const firstResult = await task.run("commit a mine; result");
    repo.pushExternalCommit({ a: "theirs\n", secret: "hunter2\n" });
    await task.run("true");
    runGitCommand(repo.remote, "update-ref", "refs/heads/main", firstResult.base_sha);
    expect(await task.run("result")).toMatchObject({ ending: "delivered", head_sha: firstResult.head_sha });
  });
});
