// The text of a pull request's waits and comments.
import type { PullRequestError, PullRequestRecord, UnmetRule } from "./pull-request.ts";
import type { PullRequestWait } from "./pull-request-rules.ts";
import { abbreviateSha, formatCount } from "./text.ts";

/** Returns the reason without the URL of the pull request. */
export function formatPullRequestWait(wait: PullRequestWait, pullRequest: PullRequestRecord | undefined): string {
  const subject = pullRequest?.number ? `pull request #${pullRequest.number}` : "its pull request";
  switch (wait.kind) {
    case "poll":
      return `${pullRequest?.state === "open" ? "reading" : "opening"} ${subject}`;
    case "error":
      return `${formatPullRequestError(wait.error)}; trying again at ${wait.error.until}`;
    case "rules":
      return `${subject} ${wait.rules.map(formatUnmetRule).join(", and ")}`;
    case "updated_ahead":
      return `${subject} is merged after that of ${wait.taskId}, whose branch is up to date`;
  }
}

export function formatPullRequestError({ cause, message }: Pick<PullRequestError, "cause" | "message">): string {
  const description = {
    unreachable: "the forge cannot be reached",
    unauthorized: "the forge needs a valid token",
    failure: "a request to the forge failed",
    merge_refused: "the forge refused the merge",
  }[cause];
  return `${description} (${message})`;
}

function formatUnmetRule(rule: UnmetRule): string {
  switch (rule.kind) {
    case "head_outdated":
      return "does not show the latest push yet";
    case "checks_pending":
      return `waits for ${formatCheckNames(rule.names)}`;
    case "changes_requested":
      return `waits for another review by ${rule.reviewers.join(", ")}`;
    case "approvals":
      return `needs ${formatCount(rule.missing_count, "more approval")}`;
    case "draft":
      return "is a draft";
    case "merge_queue":
      return "waits for a person to add it to the merge queue";
    case "base_changed":
      return `has the base ${rule.base}, which is not the plan's target`;
    case "merge_missing":
      return "was merged, but the target branch does not have its merge commit";
  }
}

export const formatCheckNames = (names: string[]): string =>
  `the required check${names.length === 1 ? "" : "s"} ${names.join(", ")}`;

/** Returns the reply to `feedback`, for the verified commit `headSha`. */
export function formatFeedbackReply(
  feedback: NonNullable<PullRequestRecord["unanswered_feedback"]>,
  headSha: string,
): string {
  const { reviewers, checks } = feedback;
  const subject = [
    reviewers.length > 0 && `the review by ${reviewers.join(", ")}`,
    checks.length > 0 && `the failure of ${formatCheckNames(checks)}`,
  ]
    .filter(Boolean)
    .join(" and ");
  return headSha === feedback.head_sha
    ? `No change was made for ${subject}.`
    : `Pushed ${abbreviateSha(headSha)} for ${subject}.`;
}

export const formatMergeTestFailure = (commit: string, reason: string): string =>
  `the merge commit ${abbreviateSha(commit)} was not tested before the merge, and it fails: ${reason}`;
