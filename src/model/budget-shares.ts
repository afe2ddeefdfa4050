// Divides what is left of a plan's budget between its attempts and reviews. Each reserves a share when it starts and is
// stopped at that share, so those that run concurrently cannot each spend the whole remainder.
import { type Backlog, findTaskStatusName, getPlan } from "./backlog.ts";
import { computeRemainingBudget, convertMicrosToUsd, getPlanBudget, getTaskBudget } from "./budget.ts";
import { resolveFlow } from "./flow.ts";
import type { AttemptFinished, Usage } from "./records.ts";
import type { SchedulerUsage } from "./scheduler-usage.ts";
import { STAGE_SPECS } from "./stages.ts";
import { getFlowName, hasStatus, isBatched, type Task, type TaskWithStatus } from "./task.ts";

type VerifyingTask = TaskWithStatus<"review.verifying">;

/** The difference of two rounded session totals can be less than the amount spent by this much. */
const ROUNDING_ERROR_MICROS = 1;

/** Returns the smaller of the remaining budgets of `task` and of its plan, or `null` if neither has a budget. */
const computeSpendingLimitUsd = (backlog: Backlog, usage: SchedulerUsage, task: Task): number | null =>
  computeRemainingBudget(
    getTaskBudget(backlog.config, task),
    getPlanBudget(getPlan(backlog, task), usage.totalsByPlan.get(task.plan)),
  );

const computeSpendingLimitMicros = (backlog: Backlog, usage: SchedulerUsage, task: Task): number =>
  Math.round((computeSpendingLimitUsd(backlog, usage, task) ?? Number.POSITIVE_INFINITY) * 1e6);

/** Returns the part of the plan's budget that is neither spent nor reserved, or `null` if the plan has no budget. */
export function computeUnreservedMicros(backlog: Backlog, usage: SchedulerUsage, task: Task): number | null {
  const remainingUsd = computeRemainingBudget(getPlanBudget(getPlan(backlog, task), usage.totalsByPlan.get(task.plan)));
  if (remainingUsd === null) return null;
  const reservedMicros = usage.sharesByPlan.get(task.plan)?.micros ?? 0;
  return Math.max(0, Math.max(1, Math.round(remainingUsd * 1e6)) - reservedMicros);
}

/** Whether `task` needs a worker, and none of its `after` tasks does. */
const mayStartSoon = (backlog: Backlog, task: Task): boolean =>
  hasStatus(task, "todo.ready", "todo.retry_wait") &&
  task.settings.after.every((id) => /^(review|done)\./.test(findTaskStatusName(backlog, id) ?? ""));

/** Counts the other tasks in the plan of `task` that satisfy `predicate`, up to `maxCount`. */
const countOtherTasks = (backlog: Backlog, task: Task, maxCount: number, predicate: (task: Task) => boolean): number =>
  backlog.tasks
    .values()
    .filter((otherTask) => otherTask.plan === task.plan && otherTask.id !== task.id && predicate(otherTask))
    .take(Math.max(0, maxCount))
    .toArray().length;

/** Counts the other attempts of the plan that could start while a job of `task` occupies `slotCount` slots. */
function countNextAttempts(backlog: Backlog, usage: SchedulerUsage, task: Task, slotCount: number): number {
  const runningCount = usage.sharesByPlan.get(task.plan)?.attemptCount ?? 0;
  const freeSlotCount = backlog.config.limits.concurrency - runningCount - slotCount;
  return countOtherTasks(backlog, task, freeSlotCount, (otherTask) => mayStartSoon(backlog, otherTask));
}

/**
 * Returns the share of the next attempt of `task`, or `undefined` if its plan has no budget. An equal share is left for
 * each other task of the plan that could start while this attempt runs.
 */
export function computeAttemptShareMicros(backlog: Backlog, usage: SchedulerUsage, task: Task): number | undefined {
  const unreservedMicros = computeUnreservedMicros(backlog, usage, task);
  if (unreservedMicros === null) return undefined;
  const taskRemainingUsd = computeRemainingBudget(getTaskBudget(backlog.config, task)) ?? Number.POSITIVE_INFINITY;
  const shareCount = 1 + countNextAttempts(backlog, usage, task, 1);
  return Math.min(Math.ceil(unreservedMicros / shareCount), Math.round(taskRemainingUsd * 1e6));
}

/** Like `computeUnreservedMicros`, but also returns `null` if the gate profile of `task` has no review. */
function computeAvailableReviewMicros(backlog: Backlog, usage: SchedulerUsage, task: Task): number | null {
  const unreservedMicros = computeUnreservedMicros(backlog, usage, task);
  const hasReview =
    unreservedMicros !== null && STAGE_SPECS.review.isEnabled(resolveFlow(backlog.config, getFlowName(task)));
  return hasReview ? unreservedMicros : null;
}

/**
 * Whether the review of `task` has to wait until another job of its plan releases a share. A review that was stopped at
 * its share starts from the beginning, so it needs twice what it spent, or all that is left.
 */
export function isReviewBudgetReserved(backlog: Backlog, usage: SchedulerUsage, task: VerifyingTask): boolean {
  const availableMicros = computeAvailableReviewMicros(backlog, usage, task);
  if (availableMicros === null) return false;
  const requiredMicros = Math.max(1, 2 * (task.status.stopped_review_micros ?? 0));
  return availableMicros < Math.min(requiredMicros, computeSpendingLimitMicros(backlog, usage, task));
}

/** Returns the share of the next review of `task`, or `undefined` if it has no review or its plan has no budget. */
export function computeReviewShareMicros(
  backlog: Backlog,
  usage: SchedulerUsage,
  task: VerifyingTask,
): number | undefined {
  const availableMicros = computeAvailableReviewMicros(backlog, usage, task);
  if (availableMicros === null) return undefined;
  const limitMicros = computeSpendingLimitMicros(backlog, usage, task);
  // An owner's command does not wait, because no loop may be running to release a share.
  if (isReviewBudgetReserved(backlog, usage, task)) return limitMicros;
  if (task.status.stopped_review_micros !== undefined) return Math.min(availableMicros, limitMicros);
  const awaitsGate = (otherTask: Task): boolean =>
    hasStatus(otherTask, "review.verifying") && !isBatched(otherTask) && otherTask.gate?.status !== "started";
  const shareCount =
    1 +
    countNextAttempts(backlog, usage, task, 0) +
    countOtherTasks(backlog, task, backlog.config.limits.concurrency, awaitsGate);
  return Math.min(Math.ceil(availableMicros / shareCount), limitMicros);
}

/** Returns the cost at which a job of `task` with the share `shareMicros` is stopped, or `null` if there is no limit. */
export const computeJobBudgetUsd = (
  backlog: Backlog,
  usage: SchedulerUsage,
  task: Task,
  shareMicros: number | undefined,
): number | null =>
  shareMicros === undefined ? computeSpendingLimitUsd(backlog, usage, task) : convertMicrosToUsd(shareMicros);

const hasReachedShare = (shareMicros: number | undefined, { micros }: Usage): boolean =>
  shareMicros !== undefined && !!micros && micros >= shareMicros - ROUNDING_ERROR_MICROS;

/** Whether the attempt of `record` was stopped at its share. That is not a failure, because the plan may have more. */
export const hasSpentBudgetShare = (task: Task, { outcome, spend }: AttemptFinished): boolean =>
  outcome === "budget" && hasReachedShare(task.budget_share_micros, spend);

/** Whether `spend`, which `task` does not include yet, reached the share of its review and left a part of the budget. */
export const hasReviewSpentOnlyItsShare = (
  backlog: Backlog,
  usage: SchedulerUsage,
  task: Task,
  spend: Usage,
): boolean =>
  hasReachedShare(task.gate?.budget_share_micros, spend) &&
  !hasReachedShare(computeSpendingLimitMicros(backlog, usage, task), spend);
