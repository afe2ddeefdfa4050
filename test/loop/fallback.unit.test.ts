import { describe, expect, test } from "vitest";
import { DecisionBuilder } from "../../src/loop/decision-builder.ts";
import { getAttemptSession } from "../../src/loop/effects/job-builder.ts";
import { startAttempt } from "../../src/loop/steps/claim.ts";
import { isJobSandboxed, listReviewers, resolveJobQueue, resolveWorkerProgram } from "../../src/model/flow.ts";
import { getNextDueTime, isQuiescent } from "../../src/model/progress.ts";
import { computeSchedulerUsage } from "../../src/model/scheduler-usage.ts";
import { formatWorkerId, getGateSettings } from "../../src/model/workers.ts";
import { parseConfig } from "../../src/store/config-file.ts";
import { createGateFailure, createRunningTasks, SnapshotBuilder } from "./snapshot-builder.ts";

const flows = {
  second: { exec_args: ["--agent", "codex"], queue: "gpu" },
  third: { command: ["third"] },
  strong: { exec_args: ["--model", "large", "--", "--verbose"] },
};
const FALLBACK_CONFIG = { worker: { fallback_flows: ["second", "third"] }, flows };
const formatFutureTime = (builder, offsetSecs) => new Date(builder.now + offsetSecs * 1000).toISOString();
const getWorkerFlow = (builder, id) => builder.getTask(id).worker.flow;

describe("fallback", () => {
  test.each(["rate_limited", "unauthorized", "unavailable"])(
    "after %s, the next flow takes over at once",
    (attemptEnding) => {
      const [builder, task] = createRunningTasks(FALLBACK_CONFIG, { task: { model: "opus" } });
      expect(builder.getTask(task).worker).toEqual({ flow: null, model: "opus" });
      expect(builder.finishAttempt(task, attemptEnding)).toContain(`attempt ${task}`);
      expect(builder.getTask(task)).toMatchObject({ wait_count: 1, counts: { retries: 0 } });
      expect(builder.getTask(task).worker).toEqual({ flow: "second" });
      builder.finishAttempt(task, attemptEnding);
      expect(getWorkerFlow(builder, task)).toBe("third");
    },
  );

  test("a cooldown applies to other tasks after its own task has continued, and then elapses", () => {
    const [builder, taskA, plan] = createRunningTasks(FALLBACK_CONFIG);
    builder.finishAttempt(taskA, "rate_limited", { retry_at: formatFutureTime(builder, 3600) });
    builder.finishAttemptAndGate(taskA);
    const taskB = builder.addTask(plan, "b");
    builder.advanceClock(3599).runPass();
    const taskC = builder.addTask(plan, "c");
    builder.advanceClock(1).runPass();
    expect([getWorkerFlow(builder, taskB), getWorkerFlow(builder, taskC)]).toEqual(["second", null]);
  });

  test("with no available worker, a task waits for the first cooldown that does not need the owner", () => {
    const [builder, task] = createRunningTasks(FALLBACK_CONFIG);
    const retry_at = formatFutureTime(builder, 5);
    builder.finishAttempt(task, "rate_limited", { retry_at });
    builder.finishAttempt(task, "rate_limited", { retry_at: formatFutureTime(builder, 3600) });
    builder.finishAttempt(task, "unauthorized");
    expect(builder.getBlockReason(task).reason).toContain(`trying again at ${retry_at}`);
    expect([isQuiescent(builder), getNextDueTime(builder)]).toEqual([false, Date.parse(retry_at)]);
    builder.advanceClock(5).runPass();
    expect([builder.getTaskState(task), getWorkerFlow(builder, task)]).toEqual(["doing.running", null]);
  });

  test("a permanent server error uses no retry for eight hours, and then exhausts the task", () => {
    const [builder, task] = createRunningTasks({ limits: { max_attempts: 1 } });
    const startTime = builder.now;
    for (builder.finishAttempt(task, "unavailable"); builder.getTaskState(task) === "todo.retry_wait";) {
      builder.advanceClock((getNextDueTime(builder) - builder.now) / 1000).runPass();
      builder.finishAttempt(task, "unavailable");
    }
    expect(builder.getTask(task).status).toMatchObject({
      name: "failed.exhausted",
      reason: expect.stringContaining("101 times in a row"),
    });
    expect((builder.now - startTime) / 3_600_000).toBeCloseTo(8, 0);
  });

  test("a fallback flow's concurrency applies", () => {
    const config = { ...FALLBACK_CONFIG, flows: { ...flows, second: { concurrency: 1 } } };
    const [builder, taskA, taskB] = createRunningTasks(config, { slugs: ["a", "b"] });
    for (const task of [taskA, taskB]) builder.finishAttempt(task, "rate_limited");
    expect(builder.getBlockReason(taskB).reason).toBe("waiting for a free concurrency slot of the flow second");
  });

  test("a fallback without a price does not block the task after the cooldown", () => {
    const [builder, task] = createRunningTasks(FALLBACK_CONFIG, { task: { max_cost_usd: 1 } });
    builder.finishAttempt(task, "rate_limited");
    builder.finishAttempt(task, "failed", { unpriced_model: "local" });
    expect(builder.getBlockReason(task).reason).toContain("local");
    expect(builder.advanceClock(10).runPass()).toContain(`attempt ${task}`);
  });

  test("a missing price blocks the worker for every task with a budget, until the config changes", () => {
    const [builder, taskA, plan] = createRunningTasks(FALLBACK_CONFIG, { task: { max_cost_usd: 1 } });
    builder.finishAttempt(taskA, "rate_limited");
    builder.finishAttempt(taskA, "failed", { unpriced_model: "local" });
    // The finding remains after its task has been claimed for another worker.
    builder.advanceClock(10).runPass();
    expect(builder.finishAttempt(taskA, "rate_limited")).not.toContain(`attempt ${taskA}`);
    const [taskB, unlimitedTask] = [builder.addTask(plan, "b", { max_cost_usd: 1 }), builder.addTask(plan, "c")];
    expect(builder.runPass()).toEqual([`attempt ${unlimitedTask}`]);
    expect(builder.getBlockReason(taskB).reason).toContain('[prices."local"]');
    builder.configHash = "changed";
    expect(builder.runPass()).toContain(`attempt ${taskA}`);
  });

  test("a price that is missing only from the config of the claim blocks no task", () => {
    const [builder, task] = createRunningTasks({ limits: { max_cost_usd: 1 } });
    builder.configHash = "changed";
    expect(builder.finishAttempt(task, "failed", { unpriced_model: "local" })).toContain(`attempt ${task}`);
  });

  test("starting one task removes the missing price of its worker from all tasks", () => {
    const [builder, taskA, plan] = createRunningTasks({ limits: { max_cost_usd: 1 } });
    builder.finishAttempt(taskA, "failed", { unpriced_model: "local" });
    const taskB = builder.addTask(plan, "b");
    const decisionBuilder = new DecisionBuilder(builder);
    startAttempt(decisionBuilder, builder.getTask(taskB), computeSchedulerUsage(builder));
    expect(computeSchedulerUsage(decisionBuilder.snapshot).unpricedModels.size).toBe(0);
  });

  test("a shared cooldown is copied to the store, and a failed login names a command", () => {
    const builder = new SnapshotBuilder();
    const plan = builder.addPlan();
    const [taskA, taskB] = [builder.addTask(plan, "a"), builder.addTask(plan, "b", { model: "other" })];
    const delay = { cause: "unauthorized", reason: "shared", until: formatFutureTime(builder, 60) };
    builder.sharedCooldowns.set(formatWorkerId({ flow: null }), delay);
    expect(builder.runPass()).toEqual([`attempt ${taskB}`]);
    builder.sharedCooldowns.clear();
    expect(builder.getBlockReason(taskA).command).toBe(`retry ${taskA}`);
  });

  test("a ten-minute outage without a fallback uses no retry", () => {
    const [builder, task] = createRunningTasks({ limits: { max_attempts: 1 } });
    for (let elapsedSecs = 0; elapsedSecs < 600; elapsedSecs += 10) {
      if (builder.getTaskState(task) === "doing.running") builder.finishAttempt(task, "unavailable");
      expect(isQuiescent(builder)).toBe(false);
      builder.advanceClock(10).runPass();
    }
    expect(builder.getTask(task)).toMatchObject({ wait_count: 6, counts: { retries: 0 } });
  });

  test("another program does not resume the session", () => {
    const [builder, task] = createRunningTasks({
      flows,
      worker: { ...FALLBACK_CONFIG.worker, rework_session: "resume" },
    });
    builder.finishAttempt(task, "rate_limited", { retry_at: formatFutureTime(builder, 3600) });
    expect(getAttemptSession(builder.config, builder.getTask(task)).resume).toBe(false);
    builder.finishAttempt(task, "failed");
    builder.advanceClock(10).runPass();
    expect(getAttemptSession(builder.config, builder.getTask(task)).resume).toBe(true);
  });

  test("the gate is sandboxed after any built-in attempt, and keeps the task's flow", () => {
    const [builder, task] = createRunningTasks({ flows, worker: { ...FALLBACK_CONFIG.worker, command: ["first"] } });
    const { config } = builder;
    const getGateJob = () => ({ config, ...getGateSettings(builder.getTask(task)) });
    expect(isJobSandboxed(getGateJob())).toBe(false);
    builder.finishAttempt(task, "rate_limited");
    const attemptJob = { config, flow: null, worker: builder.getTask(task).worker, kind: "attempt" };
    expect([isJobSandboxed(attemptJob), resolveJobQueue(attemptJob)]).toEqual([true, "gpu"]);
    builder.finishAttempt(task, "rate_limited");
    expect([getWorkerFlow(builder, task), getGateJob().flow, isJobSandboxed(getGateJob())]).toEqual([
      "third",
      null,
      true,
    ]);
  });

  test("only the default reviewer falls back, and only to built-in agents", () => {
    expect(listReviewers(new SnapshotBuilder(FALLBACK_CONFIG).config, null).map(({ args }) => args)).toEqual([
      [],
      ["--agent", "codex"],
    ]);
    const { config } = new SnapshotBuilder({ ...FALLBACK_CONFIG, gate: { review: { exec_args: [] } } });
    expect(listReviewers(config, null)).toHaveLength(1);
  });
});

describe("escalation", () => {
  const config = { worker: { escalation_flow: "strong", fallback_flows: ["second"] }, flows };

  test("follows a failed attempt, lasts, and has the fallbacks of the escalation flow", () => {
    const [builder, task] = createRunningTasks(config, { task: { model: "small" } });
    builder.finishAttempt(task, "failed");
    builder.advanceClock(10).runPass();
    expect(builder.getTask(task).worker).toEqual({ flow: "strong" });
    builder.finishAttempt(task, "rate_limited");
    expect(getWorkerFlow(builder, task)).toBe("second");
  });

  test("follows an automatic rework, but not a wait", () => {
    const [builder, task] = createRunningTasks({ worker: { escalation_flow: "strong" }, flows });
    builder.finishAttempt(task, "unavailable");
    builder.advanceClock(10).runPass();
    expect(getWorkerFlow(builder, task)).toBe(null);
    builder.finishAttemptAndGate(task, { fault: createGateFailure("commands") });
    expect(getWorkerFlow(builder, task)).toBe("strong");
  });
});

test("a task's model is inserted before the agent's own arguments", () => {
  const { args } = resolveWorkerProgram(new SnapshotBuilder({ flows }).config, { flow: "strong", model: "small" });
  expect(args).toEqual(["--model", "large", "--model", "small", "--", "--verbose"]);
});

test.each([
  [
    '[worker]\nfallback_flows = ["codx"]\n[flows.codex]',
    'worker.fallback_flows names "codx", and there is no [flows.codx]; the nearest is "codex"',
  ],
  ['[flows.a]\nescalation_flow = "constructor"', 'flows.a.escalation_flow names "constructor"'],
])("the config %j is refused", (text, message) => {
  expect(() => parseConfig(text, "config.toml")).toThrow(message);
});
