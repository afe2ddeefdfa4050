// Whether a task advances without the owner, derived from its block reason.

import { type Backlog, getPlan } from "./backlog.ts";
import { type BlockReason, getBlockReason, getStateBlockReason } from "./block-reasons.ts";
import { listUnmergedDependencyIds } from "./dependencies.ts";
import { computeRedMainRetests } from "./red-main.ts";
import { computeSchedulerUsage, type SchedulerUsage } from "./scheduler-usage.ts";
import { findActiveJob, hasStatus, isTaskInProgress, type Task } from "./task.ts";

export type Progress =
  /** A job or a push is running for the task. */
  | "running"
  /** The loop advances the task as soon as a slot is free. */
  | "queued"
  /** The loop advances the task when a delay elapses. */
  | "delayed"
  /** The task waits for one of its `after` tasks. */
  | "dependent"
  /** The task waits for the owner, or for a change on the remote. */
  | "blocked"
  | "finished";

export function getProgress(backlog: Backlog, usage: SchedulerUsage, task: Task): Progress {
  if (findActiveJob(task)) return "running";
  const reason = getEffectiveBlockReason(backlog, usage, task);
  switch (reason?.kind) {
    case undefined:
      return "finished";
    case "attempt_starting":
    case "attempt_running":
    case "attempt_stopping":
    case "attempt_interrupting":
    case "gate_running":
    case "landing":
      return "running";
    case "plan_cancelled":
    case "budget_restored":
    case "budget_reserved":
    case "concurrency":
    case "path_reserved":
    case "start_queued":
    case "gate_queued":
    case "approval_queued":
      return "queued";
    case "disk_full":
      return hasStatus(task, "todo.ready", "todo.paused_budget") && getPlan(backlog, task).auto === "off"
        ? "blocked"
        : "delayed";
    case "delay":
    case "landing_ahead": {
      const isPaused = hasStatus(task, "todo.retry_wait") && getPlan(backlog, task).auto === "off";
      return isPaused || reason.isProlongedOutage || reason.delay.cause === "unauthorized" ? "blocked" : "delayed";
    }
    case "pull_request":
      return reason.wait.needsPerson ? "blocked" : reason.wait.kind === "poll" ? "queued" : "delayed";
    case "dependency":
      return reason.hasFailed ? "blocked" : "dependent";
    case "stack_conflict":
      return "dependent";
    case "rework_pending":
      if (reason.isAutomatic || reason.retest?.isRunning) return "queued";
      // Only the first retest of a failing main is awaited, because the later delays grow to hours.
      return reason.retest?.count === 0 ? "delayed" : "blocked";
    case "edited_externally":
    case "flow_missing":
    case "unconfirmed":
    case "question":
    case "task_budget":
    case "plan_budget":
    case "price_missing":
    case "auto_off":
    case "approval_limit":
    case "gate_held":
    case "test_changes":
    case "dependency_reverted":
    case "note_ignored":
    case "protected_paths":
    case "no_tests":
    case "approval_required":
    case "failed":
      return "blocked";
  }
}

/** A recorded landing is resolved even if its task is skipped, because the commit may be on main already. */
const getEffectiveBlockReason = (backlog: Backlog, usage: SchedulerUsage, task: Task): BlockReason | null =>
  (hasStatus(task, "review.ready_to_merge") ? getStateBlockReason : getBlockReason)(backlog, usage, task);

export const willAdvance = (backlog: Backlog, usage: SchedulerUsage, task: Task): boolean =>
  ["running", "queued", "delayed"].includes(getProgress(backlog, usage, task));

/** Maps the id of each task that depends, directly or not, on a `blocked` task to the id of that blocked task. */
export function findBlockedDependents(backlog: Backlog, usage: SchedulerUsage): Map<string, string> {
  const dependentIdsById = new Map<string, string[]>();
  const queue: { id: string; blockedId: string }[] = [];
  for (const task of backlog.tasks.values()) {
    const progress = getProgress(backlog, usage, task);
    if (progress === "blocked") queue.push({ id: task.id, blockedId: task.id });
    if (progress === "dependent")
      for (const id of listUnmergedDependencyIds(backlog, usage, task))
        dependentIdsById.getOrInsert(id, []).push(task.id);
  }
  const blockedIdsByDependent = new Map<string, string>();
  for (const { id, blockedId } of queue) {
    for (const dependentId of dependentIdsById.get(id) ?? []) {
      if (blockedIdsByDependent.has(dependentId)) continue;
      blockedIdsByDependent.set(dependentId, blockedId);
      queue.push({ id: dependentId, blockedId });
    }
  }
  return blockedIdsByDependent;
}

/** Whether no task advances without the owner. */
export function isQuiescent(backlog: Backlog): boolean {
  const usage = computeSchedulerUsage(backlog);
  return !backlog.tasks.values().some((task) => willAdvance(backlog, usage, task));
}

/**
 * Whether a foreground command should keep waiting for the attempt, gate or landing of `task`. An outage, a rate
 * limit or a forge's checks may last for hours, so those are left to the loop.
 */
export function isAdvancingInForeground(backlog: Backlog, task: Task): boolean {
  if (isTaskInProgress(task)) return true;
  if (!hasStatus(task, "review.verifying", "review.integrating", "review.ready_to_merge")) return false;
  const usage = computeSchedulerUsage(backlog);
  if (getProgress(backlog, usage, task) !== "delayed") return willAdvance(backlog, usage, task);
  const reason = getEffectiveBlockReason(backlog, usage, task);
  if (reason?.kind === "pull_request")
    return reason.wait.kind === "error" && reason.wait.error.cause === "merge_refused";
  return reason?.kind === "delay" && reason.delay.cause === "failure";
}

/** Returns the time in milliseconds at which the next delay elapses, or infinity if none is pending. */
export function getNextDueTime(backlog: Backlog): number {
  const { tasks, trains, now } = backlog;
  const taskDelays = tasks
    .values()
    .flatMap((task) => [
      hasStatus(task, "todo.retry_wait") ? task.status.delay : task.gate?.delay,
      task.pull_request?.error,
      ...(task.cooldowns ?? []).map(({ delay }) => delay),
    ]);
  return [...taskDelays, ...[...trains.values(), ...computeRedMainRetests(backlog).values()].map(({ delay }) => delay)]
    .map((delay) => Date.parse(delay?.until ?? ""))
    .reduce(
      (earliestTime, time) => (time > now && time < earliestTime ? time : earliestTime),
      Number.POSITIVE_INFINITY,
    );
}
