import { describe, expect, test } from "vitest";
import { getNextDueTime, isQuiescent, willAdvance } from "../../src/model/progress.ts";
import { computeSchedulerUsage } from "../../src/model/scheduler-usage.ts";
import { createGateFailure, createRunningTasks, HEAD_SHA, MAIN_SHA } from "./snapshot-builder.ts";

const getDelaySecs = (builder) => (getNextDueTime(builder) - builder.now) / 1000;

describe("attempt reconciliation", () => {
  test("a task with a live wrapper is unchanged", () => {
    const [builder, taskA] = createRunningTasks();
    expect([builder.advanceClock(1e6).runPass(), builder.effects, builder.getTaskState(taskA)]).toEqual([
      [],
      [],
      "doing.running",
    ]);
  });

  test("the backoff doubles up to 300 s, and the last failure exhausts the task", () => {
    const [builder, taskA] = createRunningTasks({}, { task: { max_attempts: 8 } });
    for (const [index, backoffSecs] of [10, 20, 40, 80, 160, 300, 300].entries()) {
      expect(builder.finishAttempt(taskA, "failed")).toEqual([
        `${taskA}-${index + 1} failed -> todo.retry_wait: worker error`,
      ]);
      expect(builder.advanceClock(backoffSecs - 1).runPass()).toEqual([]);
      expect(builder.advanceClock(1).runPass()).toEqual([
        `${taskA} -> todo.ready (its retry is due)`,
        `attempt ${taskA}`,
      ]);
    }
    expect(builder.finishAttempt(taskA, "failed")).toEqual([`${taskA}-8 failed -> failed.exhausted: worker error`]);
    expect(builder.getBlockReason(taskA)).toEqual({ reason: "worker error", command: `retry ${taskA}` });
  });

  test("a full disk starts no attempt and uses no retry, unless it fills up in every attempt", () => {
    const [builder, taskA] = createRunningTasks({ limits: { max_attempts: 1 } });
    builder.fullDirectory = "/disk";
    builder.finishAttempt(taskA, "disk_full");
    expect(builder.advanceClock(1e6).runPass()).toEqual([`${taskA} -> todo.ready (its retry is due)`]);
    expect([builder.getBlockReason(taskA).command, isQuiescent(builder)]).toEqual(["gc", false]);
    builder.fullDirectory = null;
    for (let delayCount = 1; delayCount <= 10; delayCount++) {
      expect(builder.advanceClock(1e6).runPass().at(-1)).toBe(`attempt ${taskA}`);
      builder.finishAttempt(taskA, "disk_full");
    }
    expect(builder.getTaskState(taskA)).toBe("failed.exhausted");
  });

  test("a rework resets the retry count", () => {
    const [builder, taskA] = createRunningTasks({ limits: { max_attempts: 2, retry_backoff_secs: 0 } });
    builder.finishAttempt(taskA, "failed");
    builder.finishAttemptAndGate(taskA, { fault: createGateFailure("commands") });
    expect(builder.finishAttempt(taskA, "failed")[0]).toBe(`${taskA}-3 failed -> todo.retry_wait: worker error`);
  });

  test("a dead wrapper is recovered, counts as a failure, and frees its slot in the same pass", () => {
    const [builder, taskA, taskB] = createRunningTasks({ limits: { concurrency: 1 } }, { slugs: ["a", "b"] });
    expect(builder.finishJob(taskA, { execution: { base_sha: MAIN_SHA } })).toEqual([
      `${taskA}-1 failed -> todo.retry_wait: its wrapper died without a record`,
      `attempt ${taskB}`,
    ]);
    expect(builder.effects[0]).toMatchObject({ kind: "recover", task: taskA });
    expect(builder.getTask(taskA)).toMatchObject({
      counts: { retries: 1 },
      cost: { unknown: true },
      base_sha: MAIN_SHA,
    });
  });

  test("a record's read error becomes the failure reason", () => {
    const [builder, taskA] = createRunningTasks();
    expect(builder.finishJob(taskA, { readError: "it is damaged" })).toEqual([
      `${taskA}-1 failed -> todo.retry_wait: it is damaged`,
    ]);
  });

  test.each([
    [{ launched: false }, "its attempt never started"],
    [{ stopped: true }, "its attempt was stopped"],
    [{ rebooted: true, readError: "it is damaged" }, "its attempt was stopped"],
  ])("a wrapper that is %o uses no retry", (state, description) => {
    const [builder, taskA] = createRunningTasks({ limits: { max_attempts: 1 } });
    expect(builder.finishJob(taskA, state)).toEqual([`${taskA} -> todo.ready (${description})`, `attempt ${taskA}`]);
  });

  test.each([
    ["poisoned", "failed.irrecoverable"],
    ["control_files", "review.rework_pending"],
    ["branch", "review.rework_pending"],
  ])("%s waits for the owner at %s", (attemptEnding, state) => {
    const [builder, taskA] = createRunningTasks();
    expect(builder.finishAttempt(taskA, attemptEnding)).toEqual([`${taskA}-1 failed -> ${state}: worker error`]);
    expect(builder.advanceClock(1e6).runPass()).toEqual([]);
  });
});

describe("delays that do not count as failures", () => {
  test("a rate limit blocks only its flow until retry_at, and uses no retry", () => {
    const [builder, taskA, plan] = createRunningTasks({ limits: { max_attempts: 1 }, flows: { other: {} } });
    const [taskB, taskC] = [builder.addTask(plan, "b"), builder.addTask(plan, "c", { flow: "other" })];
    const retry_at = new Date(builder.now + 3_600_000).toISOString();
    expect(builder.finishAttempt(taskA, "rate_limited", { retry_at }).slice(1)).toEqual([`attempt ${taskC}`]);
    expect(builder.getBlockReason(taskB).reason).toBe(
      `the agent is rate limited (worker error); trying again at ${retry_at}`,
    );
    expect(willAdvance(builder, computeSchedulerUsage(builder), builder.getTask(taskA))).toBe(true);
    expect(builder.advanceClock(3599).runPass()).toEqual([]);
    expect(builder.advanceClock(1).runPass().slice(1)).toEqual([`attempt ${taskA}`, `attempt ${taskB}`]);
  });

  test("the loop is not quiescent while a rate limit from a paused plan delays another plan's task", () => {
    const [builder, taskA, plan] = createRunningTasks();
    builder.finishAttempt(taskA, "rate_limited");
    expect(isQuiescent(builder.updateItem(plan, { auto: "off" }))).toBe(true);
    const taskB = builder.addTask(builder.addPlan(), "b");
    expect([builder.runPass(), isQuiescent(builder)]).toEqual([[], false]);
    expect(builder.advanceClock(10).runPass()).toContain(`attempt ${taskB}`);
  });

  test("consecutive rate limits do not count toward a prolonged outage", () => {
    const [builder, taskA] = createRunningTasks();
    for (let count = 0; count < 7; count++) {
      builder.finishAttempt(taskA, "rate_limited");
      builder.advanceClock(300).runPass();
    }
    builder.finishAttempt(taskA, "unreachable");
    expect([getDelaySecs(builder), isQuiescent(builder)]).toEqual([10, false]);
  });

  test("a failed login needs the owner, and is still retried", () => {
    const [builder, taskA] = createRunningTasks();
    builder.finishAttempt(taskA, "unauthorized");
    expect([
      willAdvance(builder, computeSchedulerUsage(builder), builder.getTask(taskA)),
      builder.getBlockReason(taskA).command,
    ]).toEqual([false, `retry ${taskA}`]);
    expect(builder.advanceClock(10).runPass()).toContain(`attempt ${taskA}`);
  });

  test("an outage backs off, keeps unpushed_sha, blocks other claims, and needs the owner when prolonged", () => {
    const [builder, taskA, taskB] = createRunningTasks(
      { limits: { max_attempts: 1, concurrency: 1 } },
      { slugs: ["a", "b"] },
    );
    builder.finishAttempt(taskA, "unreachable", { head_sha: HEAD_SHA });
    expect(builder.getBlockReason(taskB).reason).toContain("the remote cannot be reached (worker error)");
    for (const backoffSecs of [10, 20, 40, 80, 160, 300]) {
      expect([
        getDelaySecs(builder),
        willAdvance(builder, computeSchedulerUsage(builder), builder.getTask(taskA)),
      ]).toEqual([backoffSecs, true]);
      builder.advanceClock(backoffSecs).runPass();
      builder.finishAttempt(taskA, "unreachable");
    }
    expect(willAdvance(builder, computeSchedulerUsage(builder), builder.getTask(taskA))).toBe(false);
    expect(isQuiescent(builder)).toBe(true);
    expect(builder.getTask(taskA)).toMatchObject({ unpushed_sha: HEAD_SHA, counts: { retries: 0 } });
  });

  test("a rate limit has a nonzero delay even if retry_backoff_secs is 0", () => {
    const [builder, taskA] = createRunningTasks({ limits: { retry_backoff_secs: 0 } });
    expect(builder.finishAttempt(taskA, "rate_limited", { retry_at: "2001-01-01T00:00:00Z" })).toHaveLength(1);
    expect(getDelaySecs(builder)).toBeGreaterThan(0);
  });
});

describe("a cancelled plan", () => {
  test("has its wrapper stopped before the task is cancelled", () => {
    const [builder, taskA, plan] = createRunningTasks();
    expect(builder.updateItem(plan, { status: "cancelled" }).runPass()).toEqual([]);
    expect([builder.getTaskState(taskA), builder.listEffects("stop")[0].task]).toEqual(["doing.reconciling", taskA]);
    expect(builder.finishJob(taskA)).toEqual([
      `${taskA} doing.reconciling -> failed.cancelled (its plan is cancelled)`,
    ]);
    expect(builder.listEffects("recover")).toHaveLength(1);
  });

  test("is never claimed, gated, merged or listed", () => {
    const [builder, taskA, taskB, taskC, plan] = createRunningTasks({}, { auto: "run", slugs: ["a", "b", "c"] });
    builder.finishAttemptAndGate(taskA);
    builder.finishAttempt(taskB);
    const taskD = builder.addTask(plan, "d");
    builder.updateItem(plan, { status: "cancelled", auto: "merge" });
    expect(builder.finishAttempt(taskC).filter((line) => !line.endsWith("(its plan is cancelled)"))).toEqual([]);
    expect([taskA, taskB, taskC, taskD].map(builder.getTaskState)).toEqual(Array(4).fill("failed.cancelled"));
    expect(builder.listEffects("stop")[0].task).toBe(taskB);
    expect(builder.formatSummary()).toEqual(["summary"]);
  });
});
