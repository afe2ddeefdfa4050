import { getStartBlockReason } from "../../model/block-reasons.ts";
import { addTaskUsage, formatMissingPrice } from "../../model/budget.ts";
import { hasUndeliveredMessage } from "../../model/messages.ts";
import { UNKNOWN_USAGE } from "../../model/records.ts";
import { computeSchedulerUsage } from "../../model/scheduler-usage.ts";
import { getSkipReason } from "../../model/skip-reasons.ts";
import {
  formatAttemptId,
  hasStatus,
  type InProgressTask,
  isMergedOrCancelled,
  isTaskInProgress,
  type Task,
} from "../../model/task.ts";
import {
  applyAttemptRecord,
  markAttemptRunning,
  recordAttemptCompletion,
  recordAttemptFailure,
} from "../../model/transitions/attempt.ts";
import { canContinueAfter, requeueAfterInterruption } from "../../model/transitions/messages.ts";
import { markTaskCancelled, markTaskReady, requestTaskCancellation } from "../../model/transitions/task.ts";
import type { DecisionBuilder } from "../decision-builder.ts";
import type { JobState } from "../snapshot.ts";
import { startAttempt } from "./claim.ts";
import { holdForStackConflict } from "./stacks.ts";

/** Step 1: applies the records of finished attempts, and cancels the tasks of cancelled plans. */
export function reconcileAttempts(builder: DecisionBuilder): void {
  for (const storedTask of builder.listTasksInScope()) {
    const task = builder.getPlan(storedTask).status === "cancelled" ? cancelWithPlan(builder, storedTask) : storedTask;
    const job = isTaskInProgress(task) && builder.findJobState(task.status.job);
    if (!job || !isTaskInProgress(task)) continue;
    if (job.attempt || !job.alive) collectAttemptResult(builder, task, job);
    else if (hasStatus(task, "doing.reconciling") || hasUndeliveredMessage(task))
      builder.addEffect({ kind: "stop", job: task.status.job, task: task.id });
    else if (task.status.name === "doing.starting" && job.launched) {
      builder.putTask(markAttemptRunning(task), "attempt_launched");
    }
  }
}

/**
 * A task with a recorded landing is not cancelled until the landing is resolved, because its commit may be on main
 * already.
 */
function cancelWithPlan(builder: DecisionBuilder, task: Task): Task {
  if (isMergedOrCancelled(task) || hasStatus(task, "doing.reconciling", "review.ready_to_merge")) return task;
  const updatedTask = builder.putTask(requestTaskCancellation(task, builder.snapshot), "plan_cancelled");
  if (isMergedOrCancelled(updatedTask))
    builder.emitEvent({ type: "cancelled", task: task.id, from: task.status.name, planCancelled: true });
  return updatedTask;
}

function collectAttemptResult(builder: DecisionBuilder, task: InProgressTask, job: JobState): void {
  const { snapshot } = builder;
  if (!job.attempt) builder.addEffect({ kind: "recover", job: task.status.job, task: task.id });
  const taskWithUsage = job.execution
    ? {
        ...addTaskUsage(task, job.lastUsage ?? UNKNOWN_USAGE),
        base_sha: job.execution.base_sha,
        initial_base_sha: task.initial_base_sha ?? job.execution.base_sha,
      }
    : task;

  // A system shutdown sends SIGTERM to the loop and to every wrapper, which then writes its record.
  const isTerminatedByShutdown = job.attempt?.outcome === "terminated" && (job.rebooted || snapshot.stopping);
  if (task.status.name === "doing.reconciling") {
    const planCancelled = builder.getPlan(task).status === "cancelled";
    const cancelledTask = markTaskCancelled(
      job.attempt ? applyAttemptRecord(task, job.attempt) : taskWithUsage,
      snapshot,
    );
    builder.putTask(cancelledTask, { type: "cancelled", task: task.id, from: task.status.name, planCancelled });
  } else if (hasUndeliveredMessage(task) && canContinueAfter(job.attempt)) {
    continueWithMessage(builder, job.attempt ? applyAttemptRecord(task, job.attempt) : taskWithUsage);
  } else if (!job.attempt && (!job.launched || job.stopped || job.rebooted)) {
    builder.moveTask(
      markTaskReady(taskWithUsage),
      job.stopped || job.rebooted ? "attempt_stopped" : "attempt_not_started",
    );
  } else if (job.attempt?.ending === "failed" && (job.stopped || isTerminatedByShutdown)) {
    builder.moveTask(markTaskReady(applyAttemptRecord(task, job.attempt)), "attempt_stopped");
  } else if (job.attempt?.ending === "stack_conflict") {
    holdForStackConflict(builder, recordAttemptCompletion(task, job.attempt, snapshot));
  } else {
    const updatedTask = job.attempt
      ? recordAttemptCompletion(task, job.attempt, snapshot)
      : recordAttemptFailure(taskWithUsage, job.readError ?? "its wrapper died without a record", snapshot);
    const unpricedModel = job.attempt?.ending === "failed" ? job.attempt.unpriced_model : undefined;
    const eventFields = {
      attempt: formatAttemptId(task),
      to: updatedTask.status.name,
      reason: unpricedModel === undefined ? updatedTask.attempt_failure : formatMissingPrice(unpricedModel),
    };
    builder.putTask(
      updatedTask,
      hasStatus(updatedTask, "todo.needs_input")
        ? { type: "question_asked", task: task.id, attempt: eventFields.attempt, question: updatedTask.status.question }
        : { type: "attempt_ended", task: task.id, ...eventFields },
    );
  }
}

/** The next attempt takes over the concurrency slot of the interrupted one, at any auto level. Budgets still apply. */
function continueWithMessage(builder: DecisionBuilder, interruptedTask: Task): void {
  const { snapshot } = builder;
  const task = builder.moveTask(requeueAfterInterruption(interruptedTask), "message_sent");
  const usage = computeSchedulerUsage(snapshot);
  if (snapshot.mayLaunch && !getSkipReason(snapshot, task) && !getStartBlockReason(snapshot, usage, task))
    startAttempt(builder, task, usage);
}
