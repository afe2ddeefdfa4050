import { describe, expect, test } from "vitest";
import { createTestRepo, runGitCommand } from "../support/repo.ts";
import { createTestTask } from "./support.ts";

describe("a delivery check fails, and nothing is pushed, when the worker", () => {
  test.each([
    ["makes no commit", "true", /own change is empty: the worker made no commit/],
    ["undoes its own commit", "commit a; git revert --no-edit HEAD >&2", /own change is empty/],
    ["leaves an edit", "commit a; echo x >> README.md", /uncommitted or untracked files: README.md/],
    ["leaves a new file", "commit a; echo x > 'é \"b'", /uncommitted or untracked files: é "b/],
    ["leaves a mode change", "commit a; chmod +x a", /uncommitted or untracked files: a/],
    ["hides an edit", "commit a; git update-index --skip-worktree a; echo x > a", /index flags hide, among: a/],
    ["detaches HEAD", "commit a; git checkout -q --detach", /HEAD is not on the branch work\/TK0001-a: it is detached/],
    ["switches branch", "git checkout -qb other; commit a", /HEAD is not on the branch .*: it is on other/],
    ["deletes the branch", 'git checkout -q --detach; git branch -D "work/$ARC_TASK" >&2', /no longer exists/],
    ["rewrites its base", "echo x > a; git add a; git commit -q --amend -m x", /does not descend from its base/],
    ["stops in a bisection", "commit a; git bisect start >&2", /in the middle of an uncommitted bisect/],
    ["commits into the store", "mkdir -p .radian/arc; commit .radian/arc/x", /touches .radian\/arc\/: .radian\/arc\/x/],
    ["does so in another case", "mkdir -p .Radian/ARC; commit .Radian/ARC/x", /touches .radian\/arc\//],
  ])("%s", async (_, script, reason) => {
    const repo = createTestRepo();
    const task = createTestTask(repo);
    const attemptResult = await task.run(`${script}; result`);
    expect(attemptResult).toMatchObject({ ending: "delivery", outcome: "completed", head_sha: null });
    expect(attemptResult.reason).toMatch(reason);
    expect(repo.getRemoteTip(task.branch)).toBe(null);
  });
});

test("an empty change is delivered with allow_noop", async () => {
  const repo = createTestRepo();
  const task = createTestTask(repo);
  expect(await task.run("result", { allow_noop: true })).toMatchObject({
    ending: "delivered",
    head_sha: repo.getRemoteTip(),
  });
  expect(repo.getRemoteTip(task.branch)).toBe(repo.getRemoteTip());
});

test("ignored files, a sibling of the store and a stale lock do not fail the delivery", async () => {
  const script = `mkdir -p .radian/arcade; touch .radian/arcade/x junk; commit .gitignore junk
    touch "$ARC_GIT_DIR/index.lock"; result`;
  expect(await createTestTask(createTestRepo()).run(script, { release_worktree: true })).toMatchObject({
    ending: "delivered",
    worktree: null,
  });
});

test("changes merged from main are not the task's own change", async () => {
  const repo = createTestRepo();
  const task = createTestTask(repo);
  await task.run("result error");
  repo.pushExternalCommit({ ".radian/arc/config.toml": "" });
  expect((await task.run("result")).reason).toMatch(/own change is empty/);
  expect((await task.run("commit a; result")).ending).toBe("delivered");
});

describe("a newer main that the worker pulled", () => {
  async function runPullingWorker(script) {
    const repo = createTestRepo();
    const task = createTestTask(repo);
    const pendingAttempt = task.run(`url=${repo.remote}; barrier pull; ${script}; result`);
    await task.waitForBarrier("pull");
    const mainTip = repo.pushExternalCommit({ ".radian/arc/other": "someone else's work" });
    task.releaseBarrier("pull");
    return { main: mainTip, attemptResult: await pendingAttempt };
  }

  test.each(["origin", "$url"])("from %s is not its own change", async (source) => {
    const { attemptResult } = await runPullingWorker(`git pull -q --ff-only ${source} main`);
    expect(attemptResult).toMatchObject({ ending: "delivery", reason: expect.stringMatching(/own change is empty/) });
  });

  test("is the base of the commits that it adds", async () => {
    const { main, attemptResult } = await runPullingWorker("git pull -q --ff-only $url main; commit a");
    expect(attemptResult).toMatchObject({ ending: "delivered", base_sha: main });
  });
});

test("commits pulled from another repository are the task's own change", async () => {
  const repo = createTestRepo();
  const script = `git clone -q ${repo.remote} "$ARC_STATE_DIR/fork"; (cd "$ARC_STATE_DIR/fork"; commit a)
    git pull -q --ff-only "$ARC_STATE_DIR/fork" main; result`;
  expect(await createTestTask(repo).run(script)).toMatchObject({ ending: "delivered", base_sha: repo.getRemoteTip() });
});

test("records the head for a later push if the worker fetched and the remote is unreachable", async () => {
  const repo = createTestRepo();
  const attemptResult = await createTestTask(repo).run(
    `git fetch -q; commit a; mv ${repo.remote} ${repo.remote}.offline; result`,
  );
  expect(attemptResult).toMatchObject({
    ending: "unreachable",
    head_sha: runGitCommand(repo.root, "rev-parse", "work/TK0001-a"),
  });
});

test("commits that a later worker drops fail the attempt, and are saved", async () => {
  const repo = createTestRepo();
  const task = createTestTask(repo);
  await task.run("commit a; result error");
  const attemptResult = await task.run("git reset -q --hard HEAD~; commit b; result");
  expect(attemptResult.reason).toMatch(/does not descend from the tip that the attempt started on/);
  expect(runGitCommand(repo.root, "show", `${attemptResult.saved_ref}:a`)).toBe("TK0001-a-1");
});

describe("commit_dirty", () => {
  const config = { worker: { commit_dirty: true } };

  test("commits the changes of a completed worker, with the title as literal text", async () => {
    const repo = createTestRepo();
    const task = createTestTask(repo, "TK0001-a", config);
    const attemptResult = await task.run("echo x > a; rm README.md; result", { title: "-f $(x) 修复登录" });
    expect(attemptResult.ending).toBe("delivered");
    expect(runGitCommand(repo.remote, "show", "--name-status", "--format=%s", task.branch)).toBe(
      "TK0001-a: -f $(x) 修复登录\n\nD\tREADME.md\nA\ta",
    );
  });

  test("does not commit the changes of a failed worker", async () => {
    const repo = createTestRepo();
    const task = createTestTask(repo, "TK0001-a", config);
    await task.run("echo x > a; result error");
    expect(runGitCommand(repo.root, "rev-parse", task.branch)).toBe(repo.getRemoteTip());
  });

  test("completes a merge after its conflict markers are removed", async () => {
    const repo = createTestRepo();
    const task = createTestTask(repo, "TK0001-a", config);
    await task.run("echo mine > a; result");
    const mainTip = repo.pushExternalCommit({ a: "theirs\n" });
    expect((await task.run("result")).reason).toMatch(/conflicts: a$/);
    expect(await task.run("echo both > a; result")).toMatchObject({ ending: "delivered", base_sha: mainTip });
  });
});
