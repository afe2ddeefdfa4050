import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { executionRecordSchema } from "../../src/model/records.ts";
import { createTestRepo, getFixturePath, runGitCommand } from "../support/repo.ts";
import { createTestTask } from "./support.ts";

describe("a first attempt", () => {
  test("is pushed to the task's branch, and writes its records", async () => {
    const repo = createTestRepo();
    const task = createTestTask(repo);
    const attemptResult = await task.run("echo oops >&2; commit a.txt; result");
    expect(attemptResult).toMatchObject({
      ending: "delivered",
      outcome: "completed",
      reason: null,
      report: "report of TK0001-a-1",
      base_sha: repo.getRemoteTip(),
      head_sha: repo.getRemoteTip(task.branch),
      token: attemptResult.job.token,
      saved_ref: null,
    });
    expect(runGitCommand(repo.remote, "show", `${task.branch}:a.txt`)).toBe("TK0001-a-1");
    expect(JSON.parse(attemptResult.readFile("identity.json"))).toMatchObject({
      session_id: "TK0001-a-1",
      pid: process.pid,
    });
    expect(executionRecordSchema.parse(JSON.parse(attemptResult.readFile("execution.json")))).toMatchObject({
      session_id: "TK0001-a-1",
      worktree: attemptResult.worktree,
      start_sha: repo.getRemoteTip(),
      program: "sh",
    });
    expect(attemptResult.readFile("stderr.log")).toBe("oops\n");
    expect(attemptResult.readFile("result.jsonl")).toContain('"type":"Result"');
    expect(attemptResult.hasFile("signal.json")).toBe(false);
  });

  test("starts from the remote main, however stale the local one is", async () => {
    const repo = createTestRepo();
    const mainTip = repo.pushExternalCommit({ "earlier.txt": "from another task" });
    const attemptResult = await createTestTask(repo).run("test -f earlier.txt && commit a.txt && result");
    expect(attemptResult).toMatchObject({ ending: "delivered", base_sha: mainTip });
  });

  test("starts from the plan's target, or from main while that does not exist", async () => {
    const repo = createTestRepo();
    const firstResult = await createTestTask(repo).run("commit a.txt; result", { target: "arc/plan" });
    expect(firstResult.base_sha).toBe(repo.getRemoteTip());
    const ontoTip = repo.pushExternalCommit({ "b.txt": "b" }, "arc/plan", "main");
    const secondResult = await createTestTask(repo, "TK0002-b").run("commit a.txt; result", { target: "arc/plan" });
    expect(secondResult.base_sha).toBe(ontoTip);
  });

  test("does not modify the owner's dirty checkout or stash", async () => {
    const repo = createTestRepo();
    const shellScript =
      "echo 1 >> README.md; git stash -q; echo 2 >> README.md; git add -A; echo 3 >> test.sh; echo 4 > new";
    runGitCommand(repo.root, "-c", `alias.dirty=!${shellScript}`, "dirty");
    const captureCheckoutState = () =>
      ["status -sb", "diff HEAD", "stash list", "config -l"].map((command) =>
        runGitCommand(repo.root, ...command.split(" ")),
      );
    const initialState = captureCheckoutState();
    await createTestTask(repo).run("commit a.txt; result", { release_worktree: true });
    expect(captureCheckoutState()).toEqual(initialState);
  });
});

describe("the environment", () => {
  test("describes the attempt, and omits git location variables and the fleet's secrets", async () => {
    const repo = createTestRepo();
    const task = createTestTask(repo);
    vi.stubEnv("GIT_INDEX_FILE", join(repo.commonDir, "index")).stubEnv("ARC_FLEET_URL", "secret");
    onTestFinished(() => void vi.unstubAllEnvs());
    const script = `node -p 'JSON.stringify({...process.env, cwd: process.cwd()})' > "$ARC_STATE_DIR/env"`;
    const attemptResult = await task.run(script, { session: { id: task.id, resume: true } });
    const env = JSON.parse(task.readStateFile("env"));
    expect(env).toMatchObject({
      ARC_TASK: "TK0001-a",
      ARC_ATTEMPT: "TK0001-a-1",
      ARC_WORKTREE: attemptResult.worktree,
      cwd: attemptResult.worktree,
      ARC_SESSION: "TK0001-a",
      ARC_SESSION_START: "resume",
      ARC_GIT_DIR: runGitCommand(attemptResult.worktree, "rev-parse", "--absolute-git-dir"),
      ARC_GIT_COMMON_DIR: repo.commonDir,
      ARC_SLOT: "1",
      HUSKY: "0",
      npm_config_update_notifier: "false",
    });
    expect(env.ARC_DENY_READ.split(":")).toContain(task.hostPaths.store);
    expect(env).not.toHaveProperty("GIT_INDEX_FILE");
    expect(env).not.toHaveProperty("ARC_FLEET_URL");
  });

  test("preserves the state directory between attempts", async () => {
    const task = createTestTask(createTestRepo());
    for (const _ of [1, 2]) await task.run('echo "$ARC_SESSION $ARC_SESSION_START" >> "$ARC_STATE_DIR/sessions"');
    expect(task.readStateFile("sessions")).toBe("TK0001-a-1 new\nTK0001-a-2 new");
  });
});

describe("the Result line", () => {
  test.each([
    ["result; result error 'it broke'", "failed", "error"],
    ["result error; result; exit 3", "delivered", "completed"],
    ["result completed 'rate limit 429'", "delivered", "completed"],
    ["echo 'no such model' >&2; exit 7", "failed", "terminated"],
    ["result unauthorized", "unauthorized", "unauthorized"],
    ["result poisoned", "poisoned", "poisoned"],
  ])("`%s` ends as %s", async (script, attemptEnding, outcome) => {
    const repo = createTestRepo();
    const task = createTestTask(repo);
    const attemptResult = await task.run(`commit a.txt; ${script}`);
    expect(attemptResult).toMatchObject({
      ending: attemptEnding,
      outcome,
      head_sha: repo.getRemoteTip(task.branch),
      base_sha: repo.getRemoteTip(),
    });
    expect(repo.getRemoteTip(task.branch) !== null).toBe(attemptEnding === "delivered");
    if (outcome === "terminated")
      expect(attemptResult.reason).toMatch(/exited with 7 and wrote no Result: no such model/);
  });

  test("reports the cost as known, zero or unknown, and the retry time", async () => {
    const task = createTestTask(createTestRepo());
    const runWithResult = (fields) =>
      task.run(`echo '${JSON.stringify({ type: "Result", outcome: "error", ...fields })}'`);
    expect((await runWithResult({ cost: { micros: 1500 } })).spend.micros).toBe(1500);
    expect((await runWithResult({ cost: null })).spend.micros).toBe(0);
    expect((await runWithResult({})).spend.micros).toBe(null);
    const rateLimited = await runWithResult({ outcome: "rate_limited", retry_at: "2031-01-01T00:00:00.000Z" });
    expect(rateLimited).toMatchObject({ ending: "rate_limited", retry_at: "2031-01-01T00:00:00.000Z" });
  });

  test("a question fails the delivery check, and is recorded as the report", async () => {
    const attemptResult = await createTestTask(createTestRepo()).run([getFixturePath("workers/asks-a-question.sh")]);
    expect(attemptResult).toMatchObject({ ending: "delivery", report: "Which database should I use?" });
  });

  test("a worker that cannot start is a failed preparation, and costs nothing", async () => {
    const attemptResult = await createTestTask(createTestRepo()).run(["/no/such/worker"]);
    expect(attemptResult).toMatchObject({ ending: "failed", outcome: "preparation", spend: { micros: 0 } });
    expect(attemptResult.reason).toContain("cannot start /no/such/worker");
    expect(existsSync(attemptResult.worktree)).toBe(true);
  });
});
