import { getApprovalBlockReason } from "./approval.ts";
import { type Backlog, computeTotalsByPlan, getTaskTarget, type PlanTotals } from "./backlog.ts";
import { indexTaskMissingPrices, type UnpricedModelIndex } from "./missing-prices.ts";
import type { RedMainRetest } from "./red-main.ts";
import { isLoginFailure } from "./remote-failures.ts";
import type { ReservationIndex } from "./reservations.ts";
import { isReservationHolder, listConflictedPaths } from "./reservations.ts";
import { isDelayElapsed, type RetryDelay } from "./retry-delay.ts";
import { indexEffectiveReverts } from "./reverts.ts";
import { getFlowName, hasStatus, isTaskInProgress, type Task, type TaskWithStatus } from "./task.ts";
import { findTrainJob } from "./train.ts";
import { type CooldownIndex, getLatestWorker, indexTaskCooldowns } from "./workers.ts";

/** With the default backoff, this many consecutive failures span a little over ten minutes. */
export const PROLONGED_OUTAGE_FAILURES = 7;

/** A retry delay and the task that incurred it. It may delay other tasks too. */
export interface PendingDelay {
  taskId: string;
  delay: RetryDelay;
  /** True if the remote rejects the login, or has been unreachable for so long that the owner has to investigate. */
  isProlongedOutage: boolean;
}

/** The totals of a backlog that the scheduling rules read, computed once for each decision or query. */
export interface SchedulerUsage extends ReservationIndex {
  totalsByPlan: Map<string, PlanTotals>;
  /** Maps the id of each reverted task to the task that reverts it. */
  revertsByTaskId: Map<string, Task>;
  runningCount: number;
  runningCountByFlow: Map<string | null, number>;
  awaitingOwnerCount: number;
  /** By plan id, the sum of the budget shares of the running attempts and reviews, and the number of those attempts. */
  sharesByPlan: Map<string, { micros: number; attemptCount: number }>;
  cooldowns: CooldownIndex;
  unpricedModels: UnpricedModelIndex;
  /** Set while the remote is unreachable. No attempt starts until the delay elapses. */
  outageDelay: PendingDelay | null;
  /** The landings that an outage left unresolved, keyed by target branch. No train starts for such a branch. */
  landingDelays: Map<string, PendingDelay>;
  /** The result of `computeRedMainRetests`, computed on first use. */
  redMainRetests?: Map<string, RedMainRetest>;
  /** The result of `indexUpdatedTasks`, computed on first use. */
  updatedTasks?: Map<string, Task>;
}

export const toPendingDelay = (task: Task, delay: RetryDelay, failureCount: number): PendingDelay => ({
  taskId: task.id,
  delay,
  isProlongedOutage:
    delay.cause === "unreachable" && (failureCount >= PROLONGED_OUTAGE_FAILURES || isLoginFailure(delay.reason)),
});

export function findLandingDelay(backlog: Backlog, task: TaskWithStatus<"review.ready_to_merge">): PendingDelay | null {
  const train = backlog.trains.get(task.status.landing.train.token);
  return train?.delay ? toPendingDelay(task, train.delay, train.outage_count) : null;
}

export function computeSchedulerUsage(backlog: Backlog): SchedulerUsage {
  const usage: SchedulerUsage = {
    totalsByPlan: computeTotalsByPlan(backlog),
    revertsByTaskId: indexEffectiveReverts(backlog.tasks.values()),
    runningCount: 0,
    runningCountByFlow: new Map(),
    awaitingOwnerCount: 0,
    sharesByPlan: new Map(),
    cooldowns: new Map(),
    unpricedModels: new Map(),
    outageDelay: null,
    landingDelays: new Map(),
    reservationHolders: [],
    trainMembers: [],
  };
  for (const task of backlog.tasks.values()) {
    indexTaskCooldowns(usage.cooldowns, backlog, task);
    indexTaskMissingPrices(usage.unpricedModels, backlog, task);
    if (isTaskInProgress(task)) addRunningAttempt(usage, task);
    else if (isReservationHolder(backlog, task)) usage.reservationHolders.push(task);
    addRunningReview(usage, task);
    if (findTrainJob(task)) usage.trainMembers.push(task);
    if (hasStatus(task, "review.awaiting_human") && getApprovalBlockReason(backlog, task)) usage.awaitingOwnerCount++;
    const landingDelay = hasStatus(task, "review.ready_to_merge") && findLandingDelay(backlog, task);
    if (landingDelay) usage.landingDelays.set(getTaskTarget(backlog, task), landingDelay);
    if (!hasStatus(task, "todo.retry_wait") || isDelayElapsed(task.status.delay, backlog)) continue;
    const pendingDelay = toPendingDelay(task, task.status.delay, task.counts.delays);
    if (pendingDelay.delay.cause === "unreachable")
      usage.outageDelay = usage.outageDelay?.isProlongedOutage ? usage.outageDelay : pendingDelay;
  }
  // No train starts for such a target, so its tasks wait for a retry.
  usage.reservationHolders = usage.reservationHolders.filter(
    (task) => !usage.landingDelays.has(getTaskTarget(backlog, task)),
  );
  return usage;
}

function addBudgetShare(usage: SchedulerUsage, planId: string, micros: number, attemptCount: number): void {
  const shares = usage.sharesByPlan.getOrInsert(planId, { micros: 0, attemptCount: 0 });
  shares.micros += micros;
  shares.attemptCount += attemptCount;
}

/** Reserves the budget share of the running verification of `task`, if it has one. */
export function addRunningReview(usage: SchedulerUsage, task: Task): void {
  if (task.gate?.budget_share_micros && task.gate.status === "started" && hasStatus(task, "review.verifying"))
    addBudgetShare(usage, task.plan, task.gate.budget_share_micros, 0);
}

/** The attempt counts toward the limit of the task's flow, and toward that of its worker's flow. */
export function addRunningAttempt(usage: SchedulerUsage, task: Task): void {
  usage.runningCount++;
  if (listConflictedPaths(task).length > 0) usage.reservationHolders.push(task);
  addBudgetShare(usage, task.plan, task.budget_share_micros ?? 0, 1);
  for (const flowName of new Set([getFlowName(task), getLatestWorker(task).flow]))
    usage.runningCountByFlow.set(flowName, (usage.runningCountByFlow.get(flowName) ?? 0) + 1);
}
