// The transitions that a task's pull request causes.
import type { PullRequestError, PullRequestObservation, PullRequestRecord } from "../pull-request.ts";
import { formatCheckNames, formatFeedbackReply, formatMergeTestFailure } from "../pull-request-format.ts";
import type { PullRequestTask } from "../pull-request-rules.ts";
import type { Task } from "../task.ts";
import { computeRetryDelay, formatTransitionTime, type TransitionContext } from "./context.ts";
import { applyOwnerRework, claimReverification, holdForRework, setTaskStatus } from "./task.ts";

type Feedback = Pick<NonNullable<PullRequestRecord["unanswered_feedback"]>, "reviewers" | "checks">;

/** Returns `task` unchanged if it has no pull request. */
export const updatePullRequest = <T extends Task>(task: T, change: Partial<PullRequestRecord>): T =>
  task.pull_request ? { ...task, pull_request: { ...task.pull_request, ...change } } : task;

/** Returns the error record that follows `previousError`, with its backoff. */
export function computePullRequestError(
  previousError: PullRequestError | null,
  { cause, message }: Pick<PullRequestError, "cause" | "message">,
  context: Pick<TransitionContext, "now" | "config">,
): PullRequestError {
  const count = previousError?.cause === cause ? previousError.count + 1 : 1;
  const { until } = computeRetryDelay({ cause: "unreachable", reason: message }, count, context);
  return { cause, message, count, since: formatTransitionTime(context), until };
}

/** `head_sha` becomes the merged head, so that the cleanup keeps a branch that has later commits. */
export function markPullRequestMerged(
  task: Task,
  merge: NonNullable<PullRequestRecord["merge"]>,
  context: TransitionContext,
): Task {
  const status = { name: "done.merged", merged_sha: merge.commit, at: formatTransitionTime(context) } as const;
  const mergedTask = updatePullRequest(setTaskStatus(task, status), {
    observation: null,
    error: null,
    unanswered_feedback: null,
  });
  const gate = merge.test === "pending" ? null : mergedTask.gate;
  return { ...mergedTask, gate, base_sha: merge.base_sha, head_sha: merge.head_sha, cleanup_pending: true };
}

export const requestReopening = (task: Task): Task =>
  updatePullRequest(task, { state: "opening", is_closure_handled: false, observation: null });

export function holdForClosedPullRequest(task: PullRequestTask, context: TransitionContext): Task {
  const reason = `pull request #${task.pull_request.number} was closed without a merge`;
  return updatePullRequest(holdForRework(task, { cause: "closed", reason }, context), { is_closure_handled: true });
}

/** Verifies `pushedSha`, which a person pushed to the task's branch. It needs a new approval. */
export const adoptPushedCommit = (task: Task, pushedSha: string): Task => ({
  ...claimReverification(task, { rerun: false }),
  head_sha: pushedSha,
  note_head_sha: undefined,
});

/** Keeps the approval of `task`, because `update` only merges the target branch into the approved head. */
export const adoptBranchUpdate = <T extends Task>(task: T, update: NonNullable<PullRequestRecord["update"]>): T => ({
  ...task,
  head_sha: update.sha,
  base_sha: update.base_sha,
});

/** Requeues `task` as the owner's `rework` does, so that the rework is not counted toward `max_auto_rework`. */
export function applyReviews(task: PullRequestTask, { new_reviews, failed_checks }: PullRequestObservation): Task {
  // The note of a held task already includes its failure.
  const checks = task.status.name === "review.rework_pending" ? [] : failed_checks;
  const note = [...new_reviews.map(({ text }) => text), ...checks.map(({ detail }) => detail)].join("\n\n");
  const feedback = { reviewers: new_reviews.map(({ author }) => author), checks: checks.map(({ name }) => name) };
  return updatePullRequest(applyOwnerRework(addUnansweredFeedback(task, feedback), note), {
    handled_review_ids: [...task.pull_request.handled_review_ids, ...new_reviews.map(({ id }) => id)],
    observation: null,
  });
}

export function holdForFailedChecks(
  task: PullRequestTask,
  { failed_checks }: PullRequestObservation,
  context: TransitionContext,
): Task {
  const checks = [...new Set(failed_checks.map(({ name }) => name))];
  const reason = `${formatCheckNames(checks)} failed on pull request #${task.pull_request.number}`;
  const detail = failed_checks.map((check) => check.detail).join("\n\n");
  return holdForRework(
    addUnansweredFeedback(task, { reviewers: [], checks }),
    { cause: "checks", reason, detail },
    context,
  );
}

function addUnansweredFeedback(task: PullRequestTask, { reviewers, checks }: Feedback): Task {
  const earlierFeedback = task.pull_request.unanswered_feedback;
  return updatePullRequest(task, {
    unanswered_feedback: {
      attempt: task.attempt,
      head_sha: task.head_sha,
      reviewers: [...new Set([...(earlierFeedback?.reviewers ?? []), ...reviewers])],
      checks: [...new Set([...(earlierFeedback?.checks ?? []), ...checks])],
    },
  });
}

/** Returns `task` unchanged unless it has feedback from before its current attempt. */
export function queueFeedbackReply(task: PullRequestTask): PullRequestTask {
  const feedback = task.pull_request.unanswered_feedback;
  if (!feedback || feedback.attempt >= task.attempt || !task.head_sha) return task;
  const text = formatFeedbackReply(feedback, task.head_sha);
  const repliedTask = queueComment(task, { key: `reply-${task.attempt}`, text, includes_report: true });
  return updatePullRequest(repliedTask, { unanswered_feedback: null });
}

/** Records the test result of the merge commit. `failure` is `null` if the commands passed. */
export function recordMergeTest(task: PullRequestTask, failure: string | null): Task {
  const { merge } = task.pull_request;
  if (!merge) return task;
  if (failure === null) return updatePullRequest(task, { merge: { ...merge, test: "passed" } });
  const test_failure = formatMergeTestFailure(merge.commit, failure);
  const comment = { key: "merge-test", text: `Warning: ${test_failure}`, includes_report: false };
  return updatePullRequest(queueComment(task, comment), { merge: { ...merge, test: "failed", test_failure } });
}

const queueComment = (task: PullRequestTask, comment: PullRequestRecord["pending_comments"][number]): PullRequestTask =>
  updatePullRequest(task, { pending_comments: [...task.pull_request.pending_comments, comment] });
