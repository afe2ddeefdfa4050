// Reads the checks and the reviews of an open pull request, and compares them with the rules of its base branch.
import type { Check, PullRequest, Review, ReviewComment } from "../../forge/interface.ts";
import { formatFindingList } from "../../gate/failures.ts";
import type { PullRequestObservation, PullRequestRecord, UnmetRule } from "../../model/pull-request.ts";
import {
  abbreviateSha,
  formatCodeBlock,
  sanitizeProgramOutput,
  toSingleLine,
  truncateMiddle,
} from "../../model/text.ts";
import type { ForgeSession } from "./session.ts";

const LOG_TAIL_LENGTH = 8000;
const MAX_LOG_COUNT = 5;
const MAX_REVIEW_LENGTH = 60_000;

type CheckStatus = Pick<PullRequestObservation, "failed_checks" | "unmet_rules">;
type ReviewStatus = Pick<PullRequestObservation, "new_reviews" | "unmet_rules">;

/** A required check that has not reported is pending. Each log is read once: later polls copy it from `record`. */
export async function readCheckStatus(
  session: ForgeSession,
  pullRequest: PullRequest,
  record: PullRequestRecord,
): Promise<CheckStatus> {
  const { forge } = session;
  const { requiredChecks } = await session.getBranchRules(pullRequest.baseBranch);
  const allChecks = requiredChecks.length > 0 ? await forge.listChecks(pullRequest.headSha) : [];
  const checks = allChecks.filter(({ name }) =>
    requiredChecks.some((requiredCheck) => forge.matchesRequiredCheck(requiredCheck, name)),
  );
  const names = [
    ...requiredChecks.filter((pattern) => !checks.some(({ name }) => forge.matchesRequiredCheck(pattern, name))),
    ...checks.filter(({ state }) => state === "pending").map(({ name }) => toSingleLine(name)),
  ];
  const failed_checks: CheckStatus["failed_checks"] = [];
  for (const check of checks.filter(({ state }) => state === "failure")) {
    const id = `${pullRequest.headSha} ${check.id}`;
    const knownCheck = record.observation?.failed_checks.find((failedCheck) => failedCheck.id === id);
    const log = knownCheck || failed_checks.length >= MAX_LOG_COUNT ? null : await forge.readCheckLog(check);
    failed_checks.push(
      knownCheck ?? { id, name: toSingleLine(check.name), detail: formatFailedCheck(check, pullRequest.headSha, log) },
    );
  }
  return { failed_checks, unmet_rules: names.length > 0 ? [{ kind: "checks_pending", names }] : [] };
}

function formatFailedCheck({ name, description, url }: Check, headSha: string, log: string | null): string {
  const logTail = sanitizeProgramOutput((log ?? "").slice(-LOG_TAIL_LENGTH).toWellFormed());
  return [
    toSingleLine(
      `The required check ${name} failed on ${abbreviateSha(headSha)}${description ? `: ${description}` : "."}`,
      2000,
    ),
    url && `Its page: ${toSingleLine(url, 2000)}`,
    logTail.trim() && `The end of its log:\n\n${formatCodeBlock(logTail)}`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

/**
 * Ignores dismissed reviews and those of users without write access. A forge does not let the author of a pull request
 * request changes, so any review by the author is feedback.
 */
export async function readReviewStatus(
  session: ForgeSession,
  pullRequest: PullRequest,
  { handled_review_ids }: PullRequestRecord,
): Promise<ReviewStatus> {
  const allReviews = await session.forge.listReviews(pullRequest.number);
  const reviews: Review[] = [];
  for (const review of allReviews) {
    const isRelevant = review.state !== "commented" || review.author === pullRequest.author;
    if (isRelevant && (await session.hasWriteAccess(review.author))) reviews.push(review);
  }
  const latestVerdicts = [
    ...new Map(reviews.filter(({ state }) => state !== "commented").map((review) => [review.author, review])).values(),
  ].filter(({ isDismissed }) => !isDismissed);
  const reviewers = latestVerdicts.filter(({ state }) => state === "changes_requested").map(({ author }) => author);
  const approvalCount = latestVerdicts.length - reviewers.length;
  const missing_count = (await session.getBranchRules(pullRequest.baseBranch)).requiredApprovalCount - approvalCount;

  const new_reviews: ReviewStatus["new_reviews"] = [];
  for (const [index, review] of reviews.entries()) {
    const { id, author, state } = review;
    // Gitea dismisses a review when its author submits another, so only the author's latest verdict is checked.
    const isSuperseded = reviews.slice(index).some((other) => other.author === author && other.state === "approved");
    const isFeedback = state === "commented" ? !review.isDismissed : reviewers.includes(author) && !isSuperseded;
    if (!isFeedback || handled_review_ids.includes(id)) continue;
    const text = await formatReviews(session, pullRequest, author, listRelatedReviews(allReviews, review));
    if (text) new_reviews.push({ id, author, text });
  }
  const unmet_rules: UnmetRule[] = [];
  if (reviewers.length > 0) unmet_rules.push({ kind: "changes_requested", reviewers });
  if (missing_count > 0) unmet_rules.push({ kind: "approvals", missing_count });
  return { new_reviews, unmet_rules };
}

/**
 * A forge stores a single inline comment as a separate review. For a `review` that requests changes, the result
 * therefore starts with those that its author submitted since their previous verdict.
 */
function listRelatedReviews(allReviews: Review[], review: Review): Review[] {
  if (review.state === "commented") return [review];
  const earlierReviews = allReviews
    .slice(0, allReviews.indexOf(review))
    .filter(({ author }) => author === review.author);
  const verdictIndex = earlierReviews.findLastIndex(({ state }) => state !== "commented");
  return [...earlierReviews.slice(verdictIndex + 1), review];
}

/** Returns `null` if `reviews` have neither a text nor an inline comment, and so nothing to act on. */
async function formatReviews(
  { forge }: ForgeSession,
  { number }: PullRequest,
  author: string,
  reviews: Review[],
): Promise<string | null> {
  const comments: ReviewComment[] = [];
  for (const { id } of reviews) comments.push(...(await forge.listReviewComments(number, id)));
  const bodies = reviews.map(({ body }) => body.trim()).filter(Boolean);
  if (comments.length === 0 && bodies.length === 0) return null;
  const findings = comments.map(({ path, line, body }) => ({ file: path, line: line ?? undefined, text: body }));
  const text = [
    `${author} requested changes in a review of pull request #${number}.`,
    ...bodies,
    findings.length > 0 && `The comments on the diff:\n\n${formatFindingList(findings)}`,
  ];
  return truncateMiddle(text.filter(Boolean).join("\n\n"), MAX_REVIEW_LENGTH);
}
