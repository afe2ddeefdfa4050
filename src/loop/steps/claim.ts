import { groupTasksByPlan } from "../../model/backlog.ts";
import { getClaimBlockReason } from "../../model/block-reasons.ts";
import { formatBudgetExhausted, getPlanBudget, getTaskBudget, isBudgetExhausted } from "../../model/budget.ts";
import { computeAttemptShareMicros, computeJobBudgetUsd } from "../../model/budget-shares.ts";
import { updateStack } from "../../model/dependencies.ts";
import type { WorkerSelection } from "../../model/flow.ts";
import { findUnpricedModel, removeMissingPrice } from "../../model/missing-prices.ts";
import { pausePlan } from "../../model/plan.ts";
import { isAgentOutage } from "../../model/records.ts";
import { isDelayElapsed } from "../../model/retry-delay.ts";
import type { SchedulerUsage } from "../../model/scheduler-usage.ts";
import { addRunningAttempt, computeSchedulerUsage } from "../../model/scheduler-usage.ts";
import { isTaskOpen, type Task } from "../../model/task.ts";
import { claimTask } from "../../model/transitions/attempt.ts";
import { markTaskReady, pauseTaskForBudget } from "../../model/transitions/task.ts";
import { findAvailableWorker, indexCooldowns, selectWorker } from "../../model/workers.ts";
import type { DecisionBuilder } from "../decision-builder.ts";
import { importSharedCooldowns } from "./cooldowns.ts";

/** Step 2: moves each task to `todo.ready` whose retry delay has elapsed, or that another worker can take over. */
export function requeueDueRetries(builder: DecisionBuilder): void {
  const { snapshot } = builder;
  const cooldowns = indexCooldowns(snapshot);
  for (const task of builder.listEligibleTasks("todo.retry_wait")) {
    const { delay } = task.status;
    // A record without `cooldowns` does not identify the worker that failed.
    const hasAvailableWorker =
      isAgentOutage(delay.cause) && task.cooldowns && findAvailableWorker(snapshot.config, cooldowns, task);
    if (isDelayElapsed(delay, snapshot)) builder.moveTask(markTaskReady(task), "retry_due");
    else if (hasAvailableWorker) builder.moveTask(markTaskReady(task), "worker_available");
  }
}

/** Step 5: starts attempts in claim order, up to `limits.concurrency`. */
export function claimReadyTasks(builder: DecisionBuilder): void {
  const { snapshot } = builder;
  const usage = computeSchedulerUsage(snapshot);
  applyBudgets(builder, usage);
  // A rework or a restored budget has made tasks ready since the first import of this decision.
  if (importSharedCooldowns(builder)) usage.cooldowns = indexCooldowns(snapshot);
  if (snapshot.scope || !snapshot.mayLaunch) return;
  for (const task of builder.listEligibleTasks("todo.ready")) {
    if (usage.runningCount >= snapshot.config.limits.concurrency) return;
    if (task.cleanup_pending || getClaimBlockReason(snapshot, usage, task)) continue;
    addRunningAttempt(usage, startAttempt(builder, task, usage));
  }
}

/** Claims `task` and adds the effect that launches its attempt. The `start` command calls this too. */
export function startAttempt(builder: DecisionBuilder, task: Task, usage: SchedulerUsage): Task {
  const worker = selectWorker(builder.snapshot.config, usage.cooldowns, task);
  const shareMicros = computeAttemptShareMicros(builder.snapshot, usage, task);
  const { task: stackedTask, stack } = updateStack(
    builder.snapshot,
    usage,
    clearMissingPrice(builder, usage, task, worker),
  );
  const claimedTask = builder.putTask(
    claimTask({ ...stackedTask, budget_share_micros: shareMicros }, builder.createJobToken(), worker, builder.snapshot),
    "attempt_started",
  );
  builder.addEffect({
    kind: "attempt",
    task: claimedTask,
    job: claimedTask.status.job,
    stack,
    budgetUsd: computeJobBudgetUsd(builder.snapshot, usage, task, shareMicros),
  });
  return claimedTask;
}

/**
 * Only an owner's command claims `task` for a `worker` that a missing price blocks. The cause may have been fixed outside
 * the config, so this removes the finding from every task. Returns `task` without it.
 */
function clearMissingPrice(builder: DecisionBuilder, usage: SchedulerUsage, task: Task, worker: WorkerSelection): Task {
  if (findUnpricedModel(builder.snapshot, usage.unpricedModels, task, worker) === null) return task;
  for (const otherTask of builder.snapshot.tasks.values()) {
    const updatedTask = removeMissingPrice(otherTask, worker);
    if (updatedTask !== otherTask && otherTask.id !== task.id) builder.putTask(updatedTask);
  }
  return removeMissingPrice(task, worker);
}

function applyBudgets(builder: DecisionBuilder, usage: SchedulerUsage): void {
  for (const task of builder.listEligibleTasks("todo.ready", "todo.paused_budget")) {
    const budget = getTaskBudget(builder.snapshot.config, task);
    if (task.status.name === "todo.paused_budget" && !isBudgetExhausted(budget))
      builder.moveTask(markTaskReady(task), "budget_restored");
    if (task.status.name === "todo.ready" && isBudgetExhausted(budget))
      builder.putTask(pauseTaskForBudget(task), { type: "budget_exhausted", task: task.id, budget });
  }
  for (const [firstTask] of groupTasksByPlan(builder.listTasksInScope().filter(isTaskOpen)).values()) {
    const plan = firstTask && builder.getPlan(firstTask);
    const budget = plan && getPlanBudget(plan, usage.totalsByPlan.get(plan.id));
    if (!budget || plan.auto === "off" || !isBudgetExhausted(budget)) continue;
    builder.putPlan(pausePlan(plan, "budget", formatBudgetExhausted(budget)));
    builder.emitEvent({
      type: "plan_paused",
      task: firstTask.id,
      plan: plan.id,
      reason: formatBudgetExhausted(budget),
    });
  }
}
