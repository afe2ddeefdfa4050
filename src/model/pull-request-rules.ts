// The scheduling rules of pull requests: which need a forge call, and why an approved task's is not merged yet.

import { type Backlog, getTaskTarget } from "./backlog.ts";
import type { Config } from "./config.ts";
import type { PullRequestError, PullRequestObservation, PullRequestRecord, UnmetRule } from "./pull-request.ts";
import { isDelayElapsed } from "./retry-delay.ts";
import { PROLONGED_OUTAGE_FAILURES } from "./scheduler-usage.ts";
import { getSkipReason } from "./skip-reasons.ts";
import { hasStatus, isMergedOrCancelled, type Task } from "./task.ts";

export type PullRequestTask = Task & { pull_request: PullRequestRecord };

/** The number of consecutive errors at which the owner has to investigate. The call is still repeated. */
const MAX_ERROR_COUNTS: Record<PullRequestError["cause"], number> = {
  unreachable: PROLONGED_OUTAGE_FAILURES,
  unauthorized: 1,
  failure: 3,
  // A forge also refuses a merge while it recomputes the pull request after a push to either branch.
  merge_refused: 5,
};

/** `needsPerson` is false if the wait is expected to end by itself. */
export type PullRequestWait = { needsPerson: boolean } & (
  | { kind: "poll" }
  | { kind: "error"; error: PullRequestError }
  | { kind: "rules"; rules: UnmetRule[] }
  /** The branch of `taskId` was updated for its merge. Any other merge would make it outdated again. */
  | { kind: "updated_ahead"; taskId: string }
);

export const usesPullRequests = (config: Config): boolean => config.integration.method === "pull_request";

export const hasPullRequest = (task: Task): task is PullRequestTask => task.pull_request !== undefined;

/** An observation is outdated after any change to the values in its key. */
export const getObservationKey = ({ attempt, head_sha, status }: Task): string =>
  `${attempt} ${head_sha} ${status.name === "review.ready_to_merge" ? "review.integrating" : status.name}`;

export function findCurrentObservation(task: Task): PullRequestObservation | null {
  const observation = task.pull_request?.observation;
  return observation?.key === getObservationKey(task) ? observation : null;
}

/** Whether the pull request of `task` must not stay open: the task is cancelled or rejected, or it landed otherwise. */
export const isWithdrawn = (task: Task): boolean =>
  isMergedOrCancelled(task) || (hasStatus(task, "review.rework_pending") && task.status.cause === "rejected");

/** Whether the checks, the reviews and the pushes of an open pull request affect `task` in its current state. */
export const acceptsFeedback = (task: Task): boolean => task.status.name.startsWith("review.") && !isWithdrawn(task);

/** Whether the pull request of the approved `task` can no longer be merged, and has to be reopened or replaced. */
export const needsReopening = ({ head_sha, pull_request: record }: PullRequestTask): boolean =>
  record.state === "closed"
    ? record.is_closure_handled
    : record.state === "merged" && !record.merge && record.head_sha !== head_sha;

/** Whether `task` has a pull request that can still change the task, or that still needs a forge call. */
export function isPullRequestPolled(task: Task): task is PullRequestTask {
  if (!hasPullRequest(task) || hasStatus(task, "review.ready_to_merge")) return false;
  return needsForgeCall(task) || (!task.pull_request.merge && !isMergedOrCancelled(task));
}

/** Whether a forge call for `task` is due without waiting for `forge.poll_interval_secs`. */
export function needsForgeCall(task: PullRequestTask): boolean {
  const { state, merge, is_closure_handled, pending_comments } = task.pull_request;
  if (pending_comments.length > 0) return true;
  if (merge) return false;
  if (isWithdrawn(task)) return !is_closure_handled;
  if (state === "closed") return false;
  const isObserved = state === "open" ? acceptsFeedback(task) : hasStatus(task, "review.integrating");
  return isObserved && !findCurrentObservation(task);
}

/** Whether the loop still has to update the record of the finished `task` because of its pull request. */
export const hasPendingPullRequestWork = (task: Task): boolean =>
  isPullRequestPolled(task) || task.pull_request?.merge?.test === "pending";

/** Returns why the approved `task` may not start its train, or `null` if it may. */
export function getPullRequestWait(
  backlog: Backlog,
  task: Task,
  findUpdatedTask: (target: string) => Task | undefined,
): PullRequestWait | null {
  const ownWait = getOwnWait(backlog, task);
  const updatedTask = ownWait ? undefined : findUpdatedTask(getTaskTarget(backlog, task));
  if (!updatedTask || updatedTask.id === task.id) return ownWait;
  const needsPerson = getOwnWait(backlog, updatedTask)?.needsPerson ?? false;
  return { kind: "updated_ahead", taskId: updatedTask.id, needsPerson };
}

function getOwnWait(backlog: Backlog, task: Task): PullRequestWait | null {
  const error = task.pull_request?.error;
  // After its delay, a refused merge is repeated by a train, and any other call by a poll.
  if (error && !(error.cause === "merge_refused" && isDelayElapsed(error, backlog)))
    return { kind: "error", error, needsPerson: error.count >= MAX_ERROR_COUNTS[error.cause] };
  const observation = findCurrentObservation(task);
  if (!observation || hasFeedback(observation)) return { kind: "poll", needsPerson: false };
  const rules = observation.unmet_rules;
  if (rules.length === 0) return null;
  const isForgeBusy = rules.some(({ kind }) => kind === "checks_pending" || kind === "head_outdated");
  return { kind: "rules", rules, needsPerson: !isForgeBusy || hasTimedOut(backlog, observation.since) };
}

const hasFeedback = ({ failed_checks, new_reviews, pushed_sha, conflict }: PullRequestObservation): boolean =>
  failed_checks.length + new_reviews.length > 0 || pushed_sha !== null || conflict !== null;

export const isReadyToMerge = (observation: PullRequestObservation): boolean =>
  observation.unmet_rules.length === 0 && !hasFeedback(observation);

/** The forge's checks get the same time as a gate command. A timeout of 0 means no limit. */
function hasTimedOut({ now, config }: Backlog, startTime: string): boolean {
  const timeoutMs = config.gate.command_timeout_secs * 1000;
  return timeoutMs > 0 && Math.abs(now - Date.parse(startTime)) > timeoutMs;
}

/**
 * Maps each target branch to the task whose branch arc has updated, while that task waits for the checks and the
 * approvals that the update reset. Updating one branch at a time resets them once for each pull request.
 */
export function indexUpdatedTasks(backlog: Backlog): Map<string, Task> {
  const tasksByTarget = new Map<string, Task>();
  for (const task of backlog.tasks.values()) {
    const update = task.pull_request?.update;
    if (!update?.required_at || update.sha !== task.head_sha || hasTimedOut(backlog, update.required_at)) continue;
    if (!hasStatus(task, "review.integrating") || task.gate?.hold || getSkipReason(backlog, task)) continue;
    const wait = getOwnWait(backlog, task);
    const isExpected =
      wait?.kind === "rules"
        ? wait.rules.every(({ kind }) => ["head_outdated", "checks_pending", "approvals"].includes(kind))
        : !wait?.needsPerson;
    if (isExpected) tasksByTarget.getOrInsert(getTaskTarget(backlog, task), task);
  }
  return tasksByTarget;
}
