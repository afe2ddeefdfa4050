// The task transitions that both the loop and the owner's commands use.
import type { Task, TaskWithStatus } from "../task.ts";
import type { ReworkPendingStatus, TaskStatus } from "../task-status.ts";
import { formatTransitionTime, type TransitionContext } from "./context.ts";

/** Sets `status`. A running gate is added to `jobs_to_stop`, so that it is stopped even if this process crashes. */
export function setTaskStatus(task: Task, status: TaskStatus): Task {
  const runningGate = task.gate?.status === "started" ? task.gate : null;
  if (!runningGate) return { ...task, status };
  return {
    ...task,
    status,
    gate: { ...runningGate, status: "interrupted" },
    jobs_to_stop: [...task.jobs_to_stop, runningGate.job],
  };
}

export const markTaskProposed = (task: Task): Task => setTaskStatus(task, { name: "todo.proposed" });

export const markTaskReady = (task: Task): Task => setTaskStatus(task, { name: "todo.ready" });

export const pauseTaskForBudget = (task: Task): Task => setTaskStatus(task, { name: "todo.paused_budget" });

/** Records that the plan was paused because `task` used all its automatic reworks. */
export const markReworkLimitReached = (task: TaskWithStatus<"review.rework_pending">): Task => ({
  ...task,
  status: { ...task.status, limit_reached: true },
});

/** Records that main moved to `main_sha` after `task` used all its automatic reverifies. */
export const markReverifyLimitReached = (
  task: TaskWithStatus<"review.rework_pending">,
  main_sha: string,
  reverify_limit: { used: number; max: number },
): Task => ({ ...task, status: { ...task.status, main_sha, reverify_limit } });

export const updateTaskCounts = (task: Task, counts: Partial<Task["counts"]>): Task => ({
  ...task,
  counts: { ...task.counts, ...counts },
});

export function holdForRework(
  task: Task,
  {
    cause,
    reason,
    detail = "",
    main_sha = null,
    output_summary,
    findings,
    question,
    denials,
  }: Pick<ReworkPendingStatus, "cause" | "reason"> & Partial<ReworkPendingStatus>,
  context: TransitionContext,
): Task {
  const timestamp = formatTransitionTime(context);
  return setTaskStatus(task, {
    name: "review.rework_pending",
    cause,
    reason,
    detail,
    main_sha,
    findings,
    at: timestamp,
    ...(output_summary && { output_summary }),
    ...(question && { question }),
    ...(denials && { denials }),
    limit_reached: false,
    reverify_limit: null,
  });
}

/** Moves `task` to `todo.ready` and appends `note` to its `rework_notes`. */
export function requeueForRework(task: Task, note: string): Task {
  const readyTask = updateTaskCounts(setTaskStatus(task, { name: "todo.ready" }), { retries: 0 });
  return { ...readyTask, rework_notes: [...task.rework_notes, note], unpushed_sha: null, session_attempt: null };
}

/** Requeues `task` with its pending failure, counts one automatic rework, and escalates it. */
export const applyAutoRework = (task: TaskWithStatus<"review.rework_pending">): Task => ({
  ...updateTaskCounts(requeueForRework(task, formatFailureNote(task.status)), {
    auto_reworks: task.counts.auto_reworks + 1,
  }),
  is_escalated: true,
});

/** Requeues `task` with `note` and its pending failure, and resets the automatic rework counts. */
export function applyManualRework(task: Task, note: string): Task {
  const failureNote = task.status.name === "review.rework_pending" ? formatFailureNote(task.status) : "";
  const text = [...new Set([note, failureNote])].filter(Boolean).join("\n\n");
  return updateTaskCounts(requeueForRework(task, text), { auto_reworks: 0, conflict_reworks: 0 });
}

/** Applies `rework`. If the owner gave a note, here or with `reject`, the current head may not land automatically. */
export function applyOwnerRework(task: Task, note: string): Task {
  const hasNote = note !== "" || (task.status.name === "review.rework_pending" && task.status.cause === "rejected");
  return { ...applyManualRework(task, note), ...(hasNote && task.head_sha && { note_head_sha: task.head_sha }) };
}

/** Accepts the findings for which `task` is held. */
export const overrideDeliveryFindings = (task: TaskWithStatus<"review.rework_pending">): Task => ({
  ...task,
  delivery_overrides: [...(task.delivery_overrides ?? []), ...(task.status.findings ?? [])],
});

/** Returns the rework note that describes a failure to the next worker. */
export function formatFailureNote({
  cause,
  reason,
  detail,
}: Pick<ReworkPendingStatus, "cause" | "reason" | "detail">): string {
  const hint = {
    commands: "Fix the cause. Do not weaken, skip or delete a test to make it pass.",
    checks: "Fix the cause. Do not weaken, skip or delete a test or a check to make it pass.",
    review: "Fix each blocking finding. Do not weaken, skip or delete a test to do so.",
    delivery: "Commit your work on the task's branch and leave the worktree clean. Do not weaken any test.",
    empty: "Make the change that the task asks for, and commit it on the task's branch.",
    branch:
      "If the remote refused a file or a secret, remove it in a new commit: arc then removes it from the unpushed commits.",
    conflict:
      "Conclude the merge with the remote main, and keep the intent of both sides. The local main is the owner's.",
  }[cause as string];
  return [cause === "rejected" ? reason : `The last attempt did not land: ${reason}`, detail, hint]
    .filter(Boolean)
    .join("\n\n");
}

export function transitionToVerifying(
  task: Task,
  flags: { rerun?: boolean; discard?: boolean; alone?: boolean; stopped_review_micros?: number } = {},
): Task {
  return { ...setTaskStatus(task, { name: "review.verifying", rerun: false, discard: false, ...flags }), gate: null };
}

/**
 * Discards the verdicts and any approval of `task`, and verifies it again. Returns `task` unchanged if it needs a worker
 * whatever its checks are, because the next attempt gets new verdicts.
 */
export function invalidateVerdicts(task: Task): Task {
  const { status } = task;
  const dependsOnVerdicts =
    status.name === "review.rework_pending" ? status.cause === "commands" : status.name.startsWith("review.");
  return dependsOnVerdicts ? transitionToVerifying(task, { discard: true }) : task;
}

/** Starts a new attempt that only runs the gate, with no worker. */
export function claimReverification(task: Task, { rerun }: { rerun: boolean }): Task {
  // A commit that failed its commands would probably fail a batch too, which then needs a bisection.
  const hasFailedCommands = task.status.name === "review.rework_pending" && task.status.cause === "commands";
  return {
    ...transitionToVerifying(task, { rerun, ...(hasFailedCommands && { alone: true }) }),
    attempt: task.attempt + 1,
    attempt_failure: null,
    unpushed_sha: null,
  };
}

/** A task with a job stays in `doing.reconciling` until its wrapper has exited. */
export function requestTaskCancellation(task: Task, context: TransitionContext): Task {
  if ("job" in task.status) return { ...task, status: { name: "doing.reconciling", job: task.status.job } };
  return markTaskCancelled(task, context);
}

export const markTaskCancelled = (task: Task, context: TransitionContext): Task => ({
  ...setTaskStatus(task, { name: "failed.cancelled", at: formatTransitionTime(context) }),
  cleanup_pending: task.attempt > 0,
});
