import { hasConcurrentTask, mayJoinBatch } from "../../model/batches.ts";
import { getGateName, getReviewBudgetBlock } from "../../model/block-reasons.ts";
import { addTaskUsage } from "../../model/budget.ts";
import {
  computeJobBudgetUsd,
  computeReviewShareMicros,
  hasReviewSpentOnlyItsShare,
} from "../../model/budget-shares.ts";
import { getVerificationDependencyBlock, hasStackChanged, updateStack } from "../../model/dependencies.ts";
import type { LoopEvent } from "../../model/events.ts";
import type { GateFailure } from "../../model/records.ts";
import type { SchedulerUsage } from "../../model/scheduler-usage.ts";
import { addRunningReview, computeSchedulerUsage } from "../../model/scheduler-usage.ts";
import type { TaskWithStatus } from "../../model/task.ts";
import {
  findVerified,
  formatAttemptId,
  getAttemptDirectory,
  hasStatus,
  isBatched,
  type Task,
} from "../../model/task.ts";
import { applyVerification, recordGateStart, updateGateRun } from "../../model/transitions/gate.ts";
import { transitionToVerifying } from "../../model/transitions/task.ts";
import type { DecisionBuilder } from "../decision-builder.ts";
import { collectGateResult, createGateRetryEvent, mayStartGate } from "./gate-run.ts";
import { holdForStackConflict, invalidateChangedStacks } from "./stacks.ts";

/**
 * A gate that waits for a stage slot is a live process, so at most this many are started beyond the concurrency limit.
 */
const MAX_QUEUED_GATES = 8;

/** Step 4: applies the results of finished verification gates, and starts new gates. */
export function scheduleVerifications(builder: DecisionBuilder): void {
  const { snapshot } = builder;
  for (const task of builder.listEligibleTasks("review.verifying", "review.awaiting_human", "review.integrating")) {
    const [digest, verifiedDigest] = [snapshot.verdictDigests.get(task.id), findVerified(task)?.digest];
    if (digest !== undefined && verifiedDigest !== undefined && digest !== verifiedDigest)
      builder.moveTask(transitionToVerifying(task, { discard: true }), "verdicts_changed");
    else if (isBatched(task) && !mayJoinBatch(snapshot, task))
      builder.moveTask(transitionToVerifying(task), "left_batch");
  }
  for (const task of builder.listTasksWithStatus("review.verifying"))
    if (!isBatched(task)) applyVerdicts(builder, task);
  invalidateChangedStacks(builder);

  const pendingTasks = builder.listEligibleTasks("review.verifying").filter((task) => !isBatched(task));
  if (pendingTasks.every(({ gate }) => gate?.status === "started")) return;
  const { gate, limits } = snapshot.config;
  const verifyingTasks = [...snapshot.tasks.values()].filter(
    (task) => hasStatus(task, "review.verifying") && !isBatched(task) && task.gate?.status === "started",
  );
  let freeSlotCount =
    Math.max(gate.concurrency, gate.review.concurrency, limits.concurrency) + MAX_QUEUED_GATES - verifyingTasks.length;
  const usage = computeSchedulerUsage(snapshot);
  for (const task of pendingTasks) {
    if (freeSlotCount <= 0 && !snapshot.scope) return;
    if (!mayStartGate(builder, task) || getVerificationDependencyBlock(snapshot, usage, task)) continue;
    if (!snapshot.scope && getReviewBudgetBlock(snapshot, usage, task)) continue;
    addRunningReview(usage, startVerification(builder, task, usage));
    freeSlotCount--;
  }
}

function applyVerdicts(builder: DecisionBuilder, task: Task): void {
  const record = collectGateResult(builder, [task]);
  if (record?.result.kind !== "verify") return;
  const { fault: failure } = record.result;
  const chargedTask = updateGateRun(addTaskUsage(task, record.spend), { status: "done" });
  if (failure?.cause === "stack_conflict") {
    holdForStackConflict(builder, transitionToVerifying(chargedTask));
    return;
  }
  const { snapshot } = builder;
  if (
    failure?.cause === "review_unusable" &&
    hasReviewSpentOnlyItsShare(snapshot, computeSchedulerUsage(snapshot), task, record.spend)
  ) {
    const flags = { discard: true, stopped_review_micros: record.spend.micros ?? 0 };
    const message = "its review was stopped at its share of the plan's budget";
    builder.putTask(transitionToVerifying(chargedTask, flags), createGateRetryEvent(task, { cause: "error", message }));
    return;
  }
  const updatedTask = applyVerification(chargedTask, record.result, snapshot);
  if (failure) builder.putTask(updatedTask, createGateFailureEvent(task, updatedTask, failure));
  else if (isBatched(updatedTask)) builder.putTask(updatedTask, "batched");
  else builder.putTask(updatedTask, { type: "verified", task: task.id, attempt: formatAttemptId(task) });
}

export function createGateFailureEvent(previousTask: Task, failedTask: Task, failure: GateFailure): LoopEvent {
  const reason = hasStatus(failedTask, "review.rework_pending") ? failedTask.status.reason : null;
  if (failure.cause === "conflict") return { type: "conflict", task: failedTask.id, reason };
  return { type: "gate_failed", task: failedTask.id, gate: getGateName(previousTask), reason: failure.reason };
}

function startVerification(
  builder: DecisionBuilder,
  task: TaskWithStatus<"review.verifying">,
  usage: SchedulerUsage,
): Task {
  const { snapshot } = builder;
  const job = { token: builder.createJobToken(), directory: getAttemptDirectory(task) };
  const discard = task.status.discard || hasStackChanged(snapshot, usage, task);
  const { task: stackedTask, stack } = task.stacked_on
    ? updateStack(snapshot, usage, { ...task, status: { ...task.status, discard } })
    : { task, stack: undefined };
  const shareMicros = computeReviewShareMicros(snapshot, usage, task);
  const startedTask = builder.putTask(
    updateGateRun(recordGateStart(stackedTask, job, snapshot), { budget_share_micros: shareMicros }),
  );
  builder.addEffect({
    kind: "verify",
    task: startedTask,
    job,
    budgetUsd: computeJobBudgetUsd(snapshot, usage, task, shareMicros),
    stack,
    isBatched: !snapshot.scope && mayJoinBatch(snapshot, task) && hasConcurrentTask(snapshot, task),
  });
  return startedTask;
}
