import type { Backlog } from "../../model/backlog.ts";
import { getPlan } from "../../model/backlog.ts";
import type { NextCommand } from "../../model/block-reason-format.ts";
import {
  formatBlockReason,
  formatCommand,
  formatExternalEdit,
  getNextCommand,
} from "../../model/block-reason-format.ts";
import type { BlockReason } from "../../model/block-reasons.ts";
import { getBlockReason } from "../../model/block-reasons.ts";
import { ArcError } from "../../model/errors.ts";
import { computeSchedulerUsage } from "../../model/scheduler-usage.ts";
import type { Task } from "../../model/task.ts";
import { hasStatus, isTaskInProgress } from "../../model/task.ts";
import { findLoopProcess } from "../../store/loop-lock.ts";
import type { Project } from "../../store/project.ts";

/** The reason why an action is refused, and the command to suggest in the hint. */
export interface Refusal {
  reason: string;
  command: NextCommand | null;
}

const describeBlockReason = (reason: BlockReason, task: Task): Refusal => ({
  reason: formatBlockReason(reason, task),
  command: getNextCommand(reason, task),
});

export function describeTaskBlock(backlog: Backlog, task: Task): Refusal | null {
  const reason = getBlockReason(backlog, computeSchedulerUsage(backlog), task);
  return reason && describeBlockReason(reason, task);
}

export const formatNextCommandHint = (command: NextCommand | null | undefined, id: string): string =>
  command?.advice ?? formatCommand(command ?? { verb: "show", id });

/** Creates an error such as `TK0001-a cannot start: it is doing.running`. */
export function createRefusalError(task: Task, actionPhrase: string, { reason, command }: Refusal): ArcError {
  return new ArcError(
    "refused",
    `${task.id} cannot ${actionPhrase}: ${reason}`,
    formatNextCommandHint(command, task.id),
  );
}

/** Throws if `reason`, the result of a scheduling rule for `task`, is not `null`. */
export function assertNotBlocked(task: Task, actionPhrase: string, reason: BlockReason | null): void {
  if (reason) throw createRefusalError(task, actionPhrase, describeBlockReason(reason, task));
}

export const createExternalEditError = (id: string): ArcError =>
  new ArcError("refused", formatExternalEdit(id), formatCommand({ verb: "adopt", id }));

export function createInvalidStateError(backlog: Backlog, task: Task, actionPhrase: string): ArcError {
  const block = describeTaskBlock(backlog, task);
  const fallbackVerb = isTaskInProgress(task) ? "wait" : hasStatus(task, "failed.cancelled") ? "retry" : "show";
  const reason = `it is ${task.status.name}${block ? ` (${block.reason})` : ""}`;
  return createRefusalError(task, actionPhrase, {
    reason,
    command: block?.command ?? { verb: fallbackVerb, id: task.id },
  });
}

/** Creates the error for a task that stopped before the state that a command waited for. */
export function createIncompleteTaskError({ store }: Project, task: Task): ArcError {
  const backlog = store.readBacklog();
  const blockReason = getBlockReason(backlog, computeSchedulerUsage(backlog), task);
  const block = blockReason && describeBlockReason(blockReason, task);
  const requeueReason = hasStatus(task, "todo.ready")
    ? (task.attempt_failure ?? task.rework_notes.at(-1)?.split("\n")[0])
    : null;
  const reason = requeueReason ?? block?.reason;
  const willLoopStart = findLoopProcess(store.paths) && getPlan(backlog, task).auto !== "off";
  const command = hasStatus(task, "todo.ready", "todo.retry_wait")
    ? { verb: willLoopStart ? "wait" : "start", id: task.id }
    : block?.command;
  const isOutage =
    blockReason?.kind === "pull_request"
      ? task.pull_request?.error?.cause === "unreachable"
      : blockReason &&
        "delay" in blockReason &&
        !hasStatus(task, "todo.ready") &&
        blockReason.delay.cause === "unreachable";
  return new ArcError(
    isOutage ? "unreachable" : "refused",
    `${task.id} is ${task.status.name}${reason ? `: ${reason}` : ""}`,
    formatNextCommandHint(command, task.id),
  );
}

/** Returns the task `id` from `backlog`. Throws the matching error if it is archived or damaged. */
export function requireBacklogTask({ store }: Project, backlog: Backlog, id: string, actionPhrase: string): Task {
  const task = backlog.tasks.get(id);
  if (task) return task;
  const storedTask = store.records.readTask(id);
  store.records.readPlan(storedTask.plan);
  throw createInvalidStateError(backlog, storedTask, actionPhrase);
}
