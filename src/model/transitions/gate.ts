// Transitions of `task.gate`, and of the task when its gate reports a result.

import type { GateRun } from "../gate-run.ts";
import type { JobRef } from "../record-fields.ts";
import type { GateFailure, GateRecord, ReviewFinding, VerificationResult } from "../records.ts";
import type { Task, TaskWithStatus } from "../task.ts";
import type { Verified } from "../task-status.ts";
import { computeRetryDelay, formatTransitionTime, MAX_DISK_FULL_DELAYS, type TransitionContext } from "./context.ts";
import { formatFailureNote, holdForRework, requeueForRework, updateTaskCounts } from "./task.ts";

/** The number of consecutive gate errors at which the gate is held until an input changes. */
const MAX_GATE_ERRORS = 3;
const MAX_RECORDED_CONFLICTS = 10;
const MAX_RECORDED_FAILURES = 20;

export function recordGateStart(task: Task, job: JobRef, { configHash }: TransitionContext): Task {
  const hasSameInputs = task.gate?.config_hash === configHash && !task.gate.hold;
  const counts = hasSameInputs && task.gate ? task.gate : { crash_count: 0, error_count: 0 };
  return { ...task, gate: { ...counts, job, status: "started", config_hash: configHash, hold: null, delay: null } };
}

export const updateGateRun = <T extends Task>(task: T, change: Partial<GateRun>): T =>
  task.gate ? { ...task, gate: { ...task.gate, ...change } } : task;

/** Sets `gate.hold`, so that no gate starts for `task` until one of its inputs changes. */
export function blockGate(
  task: Task,
  status: GateRun["status"],
  gateHold: { reason: string } & Partial<NonNullable<GateRun["hold"]>>,
  context: TransitionContext,
): Task {
  return updateGateRun(task, {
    status,
    delay: null,
    hold: {
      at: formatTransitionTime(context),
      branch_moved: false,
      main_sha: null,
      is_target_protected: false,
      ...gateHold,
    },
  });
}

export function recordGateCrash(task: Task, context: TransitionContext): Task {
  const crashCount = (task.gate?.crash_count ?? 0) + 1;
  const updatedTask = updateGateRun(task, { status: "interrupted", crash_count: crashCount });
  if (crashCount < context.config.limits.max_gate_deaths) return updatedTask;
  return blockGate(updatedTask, "died", { reason: "its gate died after it started" }, context);
}

/** Resets `gate.crash_count`, and releases a hold for crashes or for an exit without a record. */
export function resetGateCrashes(task: Task): Task {
  const isHeld = task.gate?.status === "died" || task.gate?.status === "no_record";
  return updateGateRun(task, {
    crash_count: 0,
    crash_boot_id: undefined,
    ...(isHeld && { status: "interrupted", hold: null }),
  });
}

/**
 * Replaces a hold for repeated crashes or errors with a smaller train, if `task` shared its gate with other tasks. Any
 * of the `memberCount` members may be the cause, so a task is held only for the failures of a train of its own.
 */
export function splitTrainInsteadOfHold(task: Task, memberCount: number): Task {
  if (memberCount === 1 || !task.gate?.hold || !["died", "error"].includes(task.gate.status)) return task;
  const max_train_size = Math.ceil(memberCount / 2);
  return updateGateRun(task, { status: "interrupted", hold: null, crash_count: 0, error_count: 0, max_train_size });
}

type GateError = Pick<Extract<GateRecord, { status: "error" }>, "cause" | "reason" | "retry_at">;

/**
 * Returns `gate.error_count + 1` if `cause` equals `gate.cause`, otherwise 1. `cause` is `undefined` when the push
 * failed because the target branch advanced.
 */
export const getNextErrorCount = ({ gate }: Task, cause: GateRun["cause"]): number =>
  gate && gate.cause === cause ? gate.error_count + 1 : 1;

/**
 * Resets the counts of consecutive crashes and errors, but not the count of pushes that failed because the target
 * branch advanced.
 */
export const recordTrainCompletion = <T extends Task>(task: T): T =>
  updateGateRun(task, {
    status: "done",
    crash_count: 0,
    max_train_size: undefined,
    ...(task.gate?.cause && { error_count: 0, cause: undefined }),
  });

export function recordGateError(task: Task, error: GateError, context: TransitionContext): Task {
  const errorCount = getNextErrorCount(task, error.cause);
  const isPersistent =
    error.cause === "failure"
      ? errorCount >= MAX_GATE_ERRORS
      : error.cause === "disk_full" && errorCount > MAX_DISK_FULL_DELAYS;
  if (isPersistent) return blockGate(task, "error", { reason: error.reason }, context);
  return updateGateRun(task, {
    status: "error",
    error_count: errorCount,
    cause: error.cause,
    delay: computeRetryDelay(error, errorCount, context),
  });
}

export function applyVerification(previousTask: Task, result: VerificationResult, context: TransitionContext): Task {
  const { fault: failure, blocking, digest, main_sha, candidate_sha, protected_paths, has_effective_check } = result;
  const task: Task = {
    ...updateGateRun(previousTask, { status: "done" }),
    base_sha: failure?.cause === "rewound" ? previousTask.base_sha : result.base_sha,
    earlier_review:
      blocking.length > 0 && previousTask.head_sha
        ? { head_sha: previousTask.head_sha, blocking }
        : previousTask.earlier_review,
    suggestions: deduplicateFindings([...previousTask.suggestions, ...result.suggestions]),
  };
  if (failure) return applyGateFailure(task, failure, context);
  const verifiedFields = {
    digest,
    main_sha,
    candidate_sha: candidate_sha ?? main_sha,
    protected_paths,
    has_effective_check,
    changed_paths: result.changed_paths,
  };
  const verifiedTask = {
    ...task,
    test_integrity: result.test_integrity,
    ...(task.gate_failures && { gate_failures: listEarlierGateFailures(task) }),
  };
  if (!result.is_batched) return markTaskVerified(verifiedTask, verifiedFields);
  return {
    ...verifiedTask,
    gate: null,
    status: { name: "review.verifying", rerun: false, discard: false, verified: verifiedFields },
  };
}

export const markTaskVerified = (task: Task, verified: Verified): TaskWithStatus<"review.awaiting_human"> => ({
  ...task,
  status: { name: "review.awaiting_human", verified },
});

/**
 * Suggestions accumulate over review rounds, because no worker receives them. For a duplicate, the latest line number
 * is kept.
 */
const deduplicateFindings = (findings: ReviewFinding[]): ReviewFinding[] => [
  ...new Map(findings.map((finding) => [JSON.stringify([finding.file, finding.text]), finding])).values(),
];

const listEarlierGateFailures = ({ attempt, gate_failures = [] }: Task): NonNullable<Task["gate_failures"]> =>
  gate_failures.filter((failure) => failure.attempt < attempt);

/** Stores `failure` as the result of the latest attempt of `task`. */
function recordGateFailure(task: Task, { reason, output_summary }: GateFailure): Task {
  const entry = { attempt: task.attempt, reason, output_summary, job: task.gate?.job };
  return { ...task, gate_failures: [...listEarlierGateFailures(task), entry].slice(-MAX_RECORDED_FAILURES) };
}

/**
 * Requeues `task` after a conflict, up to `max_conflict_rework` times. Any other failure moves it to
 * `review.rework_pending`.
 */
export function applyGateFailure(previousTask: Task, failure: GateFailure, context: TransitionContext): Task {
  const failedTask = recordGateFailure(previousTask, failure);
  if (failure.cause !== "conflict")
    return holdForRework(updateTaskCounts(failedTask, { conflict_reworks: 0 }), failure, context);
  const conflicts = [...(previousTask.conflicts ?? []), failure.paths ?? []].slice(-MAX_RECORDED_CONFLICTS);
  const task = { ...failedTask, conflicts };
  const usedCount = task.counts.conflict_reworks;
  const maxCount = context.config.limits.max_conflict_rework;
  if (usedCount < maxCount)
    return updateTaskCounts(requeueForRework(task, formatFailureNote(failure)), { conflict_reworks: usedCount + 1 });
  const reason = `${failure.reason}; the task had ${usedCount} conflict reworks in a row and [limits] max_conflict_rework is ${maxCount}`;
  return holdForRework(task, { ...failure, reason }, context);
}
