import { describe, expect, test } from "vitest";
import { computeDecision } from "../../src/loop/decision.ts";
import { createGateFailure, createRunningTasks, createUsdUsage, SnapshotBuilder } from "./snapshot-builder.ts";

describe("claiming", () => {
  test("orders tasks by priority, plan number and task number, up to limits.concurrency", () => {
    const builder = new SnapshotBuilder({ limits: { concurrency: 4 } });
    const [olderPlan, newerPlan, urgentId] = [
      builder.addPlan(),
      builder.addPlan(),
      builder.addPlan("run", { priority: "P0" }),
    ];
    const [taskA, taskB, taskC, taskD, taskE] = [newerPlan, olderPlan, urgentId, olderPlan, newerPlan].map((plan) =>
      builder.addTask(plan, "t"),
    );
    expect(builder.runPass()).toEqual([taskC, taskB, taskD, taskA].map((id) => `attempt ${id}`));
    expect(builder.getTaskState(taskA)).toBe("doing.running");
    expect(builder.getBlockReason(taskE)).toEqual({ reason: "waiting for a free concurrency slot", command: null });
  });

  test("a higher-priority task gets the next free slot, and preempts no running task", () => {
    const [builder, taskA] = createRunningTasks({ limits: { concurrency: 1 } }, { slugs: ["a", "b"] });
    const urgentId = builder.addTask(builder.addPlan("run", { priority: "P0" }), "urgent");
    expect([builder.runPass(), builder.effects]).toEqual([[], []]);
    expect(builder.finishAttempt(taskA)).toEqual([
      `${taskA}-1 finished -> review.verifying`,
      `verify ${taskA}`,
      `attempt ${urgentId}`,
    ]);
  });

  test("computeDecision is deterministic and does not mutate the snapshot", () => {
    const builder = new SnapshotBuilder();
    builder.addTask(builder.addPlan(), "a");
    const snapshot = builder.buildSnapshot();
    const originalRecords = structuredClone([snapshot.tasks, snapshot.plans]);
    expect(computeDecision(snapshot)).toEqual(computeDecision(snapshot));
    expect([snapshot.tasks, snapshot.plans]).toEqual(originalRecords);
  });

  test("a task waits until all its after tasks are merged, archived ones included", () => {
    const [builder, taskA, plan] = createRunningTasks({}, { auto: "run" });
    builder.archivedStates.set("TK0900-old", "done.merged");
    const taskB = builder.addTask(plan, "b", { after: ["TK0900-old", taskA] });
    builder.finishAttemptAndGate(taskA);
    expect(builder.getBlockReason(taskB).reason).toBe(`it waits for ${taskA}, which is review.awaiting_human`);
    expect(builder.updateItem(taskA, { status: { name: "done.merged" } }).runPass()).toEqual([`attempt ${taskB}`]);
  });

  test("the block reason for a failed dependency has an applicable command", () => {
    const [builder, taskA, plan] = createRunningTasks();
    const taskB = builder.addTask(builder.addPlan(), "b", { after: [taskA] });
    builder.finishAttempt(taskA, "poisoned");
    expect(builder.getBlockReason(taskB).command).toBe(`retry ${taskA}`);
    const { status } = builder.getTask(taskA);
    builder.updateItem(taskA, { status: { name: "failed.cancelled" } });
    expect(builder.getBlockReason(taskB).reason).toContain("retry that task, or take it out of after");
    builder.updateItem(taskA, { status });
    builder.updateItem(plan, { status: "cancelled" }).runPass();
    expect(builder.getBlockReason(taskB)).toEqual({
      reason: `it waits for ${taskA}, which is failed.cancelled`,
      command: `edit ${taskB}`,
    });
  });

  test("at auto off nothing starts or merges, and verification still advances", () => {
    const [builder, taskA, taskB, plan] = createRunningTasks({ limits: { concurrency: 1 } }, { slugs: ["a", "b"] });
    builder.updateItem(plan, { auto: "off" });
    expect(builder.finishAttempt(taskA)).toEqual([`${taskA}-1 finished -> review.verifying`, `verify ${taskA}`]);
    expect(builder.finishGate(taskA)).toEqual([`${taskA}-1 verified -> review.awaiting_human`]);
    expect(builder.getBlockReason(taskB)).toEqual({ reason: "its plan is at auto off", command: `auto ${plan} run` });
  });

  test("a proposed task is never claimed", () => {
    const builder = new SnapshotBuilder();
    const taskA = builder.addTask(builder.addPlan(), "a");
    expect(builder.updateItem(taskA, { status: { name: "todo.proposed" } }).runPass()).toEqual([]);
    expect(builder.getBlockReason(taskA).command).toBe(`confirm ${taskA}`);
  });

  test("a stopping loop collects results and starts no job", () => {
    const [builder, taskA] = createRunningTasks({ limits: { concurrency: 1 } }, { slugs: ["a", "b"] });
    Object.assign(builder, { mayLaunch: false, stopping: true });
    expect(builder.finishAttempt(taskA)).toEqual([`${taskA}-1 finished -> review.verifying`]);
  });

  test("max_awaiting_human blocks claims until the pending task is merged", () => {
    const [builder, taskA, plan] = createRunningTasks({ limits: { max_awaiting_human: 1 } }, { auto: "run" });
    builder.finishAttemptAndGate(taskA);
    const taskB = builder.addTask(plan, "b");
    expect(builder.runPass()).toEqual([]);
    expect(builder.getBlockReason(taskB).reason).toContain("max_awaiting_human is 1");
    expect(builder.updateItem(taskA, { status: { name: "done.merged" } }).runPass()).toEqual([`attempt ${taskB}`]);
  });

  test("a flow at its concurrency limit does not block other flows", () => {
    const [builder, , taskB, plan] = createRunningTasks(
      { flows: { slow: { concurrency: 1 } } },
      { slugs: ["a", "b"], task: { flow: "slow" } },
    );
    const taskC = builder.addTask(plan, "c");
    expect(builder.runPass()).toEqual([`attempt ${taskC}`]);
    expect(builder.getBlockReason(taskB).reason).toBe("waiting for a free concurrency slot of the flow slow");
  });

  test("a task whose flow is missing is blocked, and never runs with the default worker", () => {
    const [builder, taskA] = createRunningTasks({}, { task: { flow: "missing" } });
    expect(builder.getTaskState(taskA)).toBe("todo.ready");
    expect(builder.getBlockReason(taskA)).toEqual({
      reason: "config.toml has no [flows.missing]",
      command: `edit ${taskA}`,
    });
  });

  test.each(["task", "plan"])("a %s file that changed outside arc blocks only its own tasks", (kind) => {
    const builder = new SnapshotBuilder();
    const plan = builder.addPlan();
    const [taskA, taskB] = [builder.addTask(plan, "a"), builder.addTask(builder.addPlan(), "b")];
    const id = kind === "task" ? taskA : plan;
    builder.externallyEditedIds.add(id);
    expect(builder.runPass()).toEqual([`attempt ${taskB}`]);
    expect(builder.formatSummary()).toContain(
      `  ${taskA} todo.ready: ${kind}s/${id}.md changed outside arc; run: radian arc adopt ${id}`,
    );
  });
});

describe("budgets", () => {
  test("a task at its limit is paused, until the limit is raised", () => {
    const [builder, taskA] = createRunningTasks({ limits: { max_cost_usd: 1, retry_backoff_secs: 0 } });
    expect(builder.finishAttempt(taskA, "failed", { spend: createUsdUsage(1) }).at(-1)).toBe(
      `${taskA} -> todo.paused_budget (its budget is spent: it cost $1.00 and max_cost_usd is 1)`,
    );
    expect(builder.getBlockReason(taskA).command).toBe(`reset-budget ${taskA}`);
    builder.config.limits.max_cost_usd = 3;
    expect(builder.getBlockReason(taskA).command).toBeNull();
    expect(builder.runPass()).toEqual([`${taskA} -> todo.ready (its budget allows more)`, `attempt ${taskA}`]);
    expect(builder.listEffects("attempt")[0].budgetUsd).toBe(2);
  });

  test("concurrent attempts share a plan's budget, and one that spends its share continues without a failure", () => {
    const builder = new SnapshotBuilder({ limits: { concurrency: 2, max_attempts: 1 } });
    const plan = builder.addPlan("run", { settings: { max_cost_usd: 10 } });
    const [taskA, taskB, taskC] = ["a", "b", "c"].map((slug) => builder.addTask(plan, slug));
    const listShares = () => builder.listEffects("attempt").map(({ budgetUsd }) => budgetUsd);
    builder.runPass();
    expect(listShares()).toEqual([5, 5]);
    builder.finishAttempt(taskB, "delivered", { spend: createUsdUsage(1) });
    expect(listShares()).toEqual([4]);
    builder.finishAttempt(taskA, "failed", { outcome: "budget", spend: { ...createUsdUsage(5.5), estimated: true } });
    expect(builder.getBlockReason(taskA).reason).toContain("share what is left of its budget");
    builder.finishAttempt(taskC, "delivered", { spend: createUsdUsage(1) });
    expect(listShares()).toEqual([2.5]);
    expect(builder.getTask(taskA)).toMatchObject({ attempt: 2, session_attempt: 1, counts: { retries: 0 } });
    expect(builder.finishAttempt(taskA, "failed", { outcome: "budget", spend: createUsdUsage(2.5) }).at(-1)).toBe(
      `${plan} -> auto off: its budget is spent: it cost ~$10.00 and max_cost_usd is 10`,
    );
  });

  test("no share is left for a task that depends on the attempt, directly or not", () => {
    const builder = new SnapshotBuilder({});
    const plan = builder.addPlan("run", { settings: { max_cost_usd: 10 } });
    const taskA = builder.addTask(plan, "a");
    builder.addTask(plan, "c", { after: [builder.addTask(plan, "b", { after: [taskA] })] });
    builder.runPass();
    expect(builder.listEffects("attempt").map(({ budgetUsd }) => budgetUsd)).toEqual([10]);
  });

  test("a review reserves a share, and is repeated with a larger one if it is stopped there", () => {
    const profiles = { default: { stages: ["review", "human"] } };
    const builder = new SnapshotBuilder({ limits: { concurrency: 2 }, gate: { profiles } });
    const plan = builder.addPlan("run", { settings: { max_cost_usd: 10 } });
    const [taskA, taskB, taskC] = ["a", "b", "c"].map((slug) => builder.addTask(plan, slug));
    const listShares = (kind) => builder.listEffects(kind).map(({ budgetUsd }) => budgetUsd);
    const stopReview = (id, costUsd) =>
      builder.finishGate(id, { spend: createUsdUsage(costUsd), fault: createGateFailure("review_unusable") });
    builder.runPass();
    builder.finishAttempt(taskA, "delivered", { spend: createUsdUsage(3) });
    expect([listShares("verify"), listShares("attempt")]).toEqual([[1], [1]]);

    expect(stopReview(taskA, 1)).toEqual([
      `${taskA} verify will run again: its review was stopped at its share of the plan's budget`,
    ]);
    expect(builder.getBlockReason(taskA).reason).toContain("share what is left of its budget");
    builder.finishAttempt(taskB, "delivered", { spend: createUsdUsage(1) });
    expect(listShares("verify")).toEqual([4]);
    expect(builder.getBlockReason(taskB).reason).toContain("share what is left of its budget");

    builder.finishAttempt(taskC, "delivered", { spend: createUsdUsage(1) });
    stopReview(taskA, 4);
    expect([builder.getTaskState(taskA), listShares("verify")]).toEqual(["review.rework_pending", [0, 0]]);
  });

  test("a task whose model has no price waits until the config changes", () => {
    const [builder, taskA] = createRunningTasks({ limits: { max_cost_usd: 1, max_attempts: 1 } });
    const [logLine] = builder.finishAttempt(taskA, "failed", { outcome: "no_price", unpriced_model: "m-1" });
    expect([logLine, builder.getTask(taskA).wait_count]).toEqual([expect.stringContaining('[prices."m-1"]'), 1]);
    expect(builder.getBlockReason(taskA)).toEqual({
      reason: expect.stringContaining('[prices."m-1"]'),
      command: `start ${taskA}`,
    });
    builder.configHash = "changed";
    expect(builder.runPass()).toEqual([`attempt ${taskA}`]);
  });

  test("a limit of 0 starts no attempt, and suggests the edit command", () => {
    const [builder, taskA] = createRunningTasks({}, { task: { max_cost_usd: 0 } });
    expect([builder.getTaskState(taskA), builder.getBlockReason(taskA).command]).toEqual([
      "todo.paused_budget",
      `edit ${taskA}`,
    ]);
  });

  test("a delivered attempt is verified even if it exceeded the budget", () => {
    const [builder, taskA] = createRunningTasks({}, { task: { max_cost_usd: 1 } });
    expect(builder.finishAttempt(taskA, "delivered", { spend: createUsdUsage(2) })).toContain(`verify ${taskA}`);
  });

  test("a plan at its limit goes to auto off, counting reviews and archived tasks", () => {
    const options = { slugs: ["a"], plan: { settings: { max_cost_usd: 3 } } };
    const [builder, taskA, plan] = createRunningTasks({}, options);
    builder.archivedTotals.set(plan, { tasks: 1, merged: 1, cancelled: 0, micros: 1e6, cost_unknown: false });
    builder.finishAttempt(taskA, "delivered", { spend: createUsdUsage(1) });
    const reason = "its budget is spent: it cost $3.00 and max_cost_usd is 3";
    expect(builder.finishGate(taskA, { spend: createUsdUsage(1), fault: createGateFailure("review") }).at(-1)).toBe(
      `${plan} -> auto off: ${reason}`,
    );
    expect(builder.getTaskState(taskA)).toBe("todo.ready");
    expect(builder.formatSummary()[1]).toBe(
      `${plan} (auto off): paused, ${reason}; run: radian arc reset-budget ${plan}`,
    );
  });

  test("an unknown cost does not pause the task, and stays unknown after a known cost", () => {
    const [builder, taskA] = createRunningTasks({ limits: { max_cost_usd: 1, retry_backoff_secs: 0 } });
    expect(builder.finishAttempt(taskA, "failed", { spend: { micros: null, tokens: null } })).toContain(
      `attempt ${taskA}`,
    );
    builder.finishAttempt(taskA, "delivered", { spend: createUsdUsage(0.5) });
    expect(builder.getTask(taskA).cost).toMatchObject({ total: 500_000, unknown: true });
  });
});
