// GitHub and GitHub Enterprise.
import * as z from "zod/mini";
import { catchRefusal } from "./api-client.ts";
import type {
  BranchProtection,
  BranchRules,
  Check,
  Forge,
  Issue,
  MergeRequest,
  MergeResult,
  NewPullRequest,
  PullRequest,
  PullRequestSummary,
  Review,
  ReviewComment,
} from "./interface.ts";
import {
  idSchema,
  issueListSchema,
  type ListedPullRequest,
  listedPullRequestSchema,
  loginSchema,
  MAX_LOG_LENGTH,
  RestForge,
  textSchema,
  toIssues,
  toPullRequestSummary,
} from "./rest-forge.ts";

const PASSING_CONCLUSIONS = ["success", "neutral", "skipped"];
const CHECK_RUN_ID_PREFIX = "run:";
const LOG_TIMESTAMP_PATTERN = /^\uFEFF?\d{4}-\d\d-\d\dT[\d:.]+Z /gm;
const REVIEW_STATES: Record<string, Review["state"]> = {
  APPROVED: "approved",
  CHANGES_REQUESTED: "changes_requested",
  COMMENTED: "commented",
  DISMISSED: "commented",
};

const pullRequestListSchema = z.array(listedPullRequestSchema);
const branchSchema = z.object({
  protected: z.boolean(),
  protection: z.optional(z.object({ required_status_checks: z.optional(z.object({ contexts: z.array(z.string()) })) })),
});
/** Only an administrator can read the classic protection in full. */
const protectionSchema = z.object({
  required_status_checks: z.optional(z.object({ strict: z.optional(z.boolean()) })),
  required_pull_request_reviews: z.optional(z.object({ required_approving_review_count: z.optional(z.int()) })),
});
const ruleListSchema = z.array(
  z.object({
    type: z.string(),
    parameters: z.optional(
      z.object({
        required_approving_review_count: z.optional(z.int()),
        required_status_checks: z.optional(z.array(z.object({ context: z.string() }))),
        strict_required_status_checks_policy: z.optional(z.boolean()),
      }),
    ),
  }),
);
const statusSchema = z.object({
  id: idSchema,
  context: z.string(),
  state: z.string(),
  description: textSchema,
  target_url: textSchema,
});
const statusPageSchema = z.pipe(
  z.object({ statuses: z.array(statusSchema) }),
  z.transform((page) => page.statuses),
);
const checkRunSchema = z.object({
  id: idSchema,
  name: z.string(),
  status: z.string(),
  conclusion: textSchema,
  html_url: textSchema,
  output: z.object({ title: textSchema, summary: textSchema, text: textSchema }),
});
const checkRunPageSchema = z.pipe(
  z.object({ check_runs: z.array(checkRunSchema) }),
  z.transform((page) => page.check_runs),
);
const reviewListSchema = z.array(z.object({ id: idSchema, user: loginSchema, state: z.string(), body: textSchema }));
const reviewCommentListSchema = z.array(
  z.object({
    pull_request_review_id: z.nullable(idSchema),
    path: z.string(),
    line: z.nullish(z.int()),
    original_line: z.nullish(z.int()),
    body: textSchema,
  }),
);

interface ProtectionResponses {
  branchSettings: z.output<typeof branchSchema> | null;
  protection: z.output<typeof protectionSchema> | null;
  rules: z.output<typeof ruleListSchema>;
}

export class GitHubForge extends RestForge implements Forge {
  /** The branches whose protection the token may not read. Each refusal counts against the rate limit. */
  private readonly unreadableProtections = new Set<string>();

  async getBranchRules(branch: string): Promise<BranchRules> {
    const { branchSettings, protection, rules } = await this.readProtection(branch);
    const approvalCounts = [protection?.required_pull_request_reviews, ...rules.map((rule) => rule.parameters)].map(
      (parameters) => parameters?.required_approving_review_count ?? 0,
    );
    const ruleChecks = rules
      .flatMap((rule) => rule.parameters?.required_status_checks ?? [])
      .map(({ context }) => context);
    return {
      requiredChecks: [
        ...new Set([...(branchSettings?.protection?.required_status_checks?.contexts ?? []), ...ruleChecks]),
      ],
      requiredApprovalCount: Math.max(...approvalCounts),
      requiresMergeQueue: rules.some(({ type }) => type === "merge_queue"),
    };
  }

  async getBranchProtection(branch: string): Promise<BranchProtection> {
    const { branchSettings, protection, rules } = await this.readProtection(branch);
    const isStrict =
      protection?.required_status_checks?.strict ||
      rules.some(({ type, parameters }) => type === "merge_queue" || parameters?.strict_required_status_checks_policy);
    const hasClassicChecks = Boolean(branchSettings?.protection?.required_status_checks?.contexts.length);
    return {
      isProtected: Boolean(branchSettings?.protected) || rules.length > 0,
      requiresPullRequest:
        Boolean(protection?.required_pull_request_reviews) ||
        hasClassicChecks ||
        rules.some(({ type }) => ["pull_request", "merge_queue", "required_status_checks"].includes(type)),
      requiresUpToDate: isStrict || (hasClassicChecks && !protection ? null : false),
    };
  }

  matchesRequiredCheck(requiredCheck: string, name: string): boolean {
    return requiredCheck === name;
  }

  async listChecks(commit: string): Promise<Check[]> {
    const statuses = await this.client.list(`${this.path}/commits/${commit}/status`, statusPageSchema);
    // A fine-grained token may be unable to read check runs. GitHub still enforces the required ones at the merge.
    const checkRuns = await catchRefusal(
      this.client.list(`${this.path}/commits/${commit}/check-runs`, checkRunPageSchema),
      [403],
      () => [],
    );
    // A workflow that ran again for the same commit has a second check run with the same name.
    const latestRuns = new Map(checkRuns.toSorted((a, b) => Number(a.id) - Number(b.id)).map((run) => [run.name, run]));
    return [
      ...statuses.map(
        ({ id, context, state, description, target_url }): Check => ({
          id: `status:${id}`,
          name: context,
          state: state === "pending" || state === "success" ? state : "failure",
          description,
          url: target_url || null,
        }),
      ),
      ...latestRuns.values().map(
        ({ id, name, status, conclusion, html_url, output }): Check => ({
          id: CHECK_RUN_ID_PREFIX + id,
          name,
          state: toCheckRunState(status, conclusion),
          description: output.title || conclusion,
          url: html_url || null,
        }),
      ),
    ];
  }

  /** A job of GitHub Actions has the id of its check run. Any other check run has only its output. */
  async readCheckLog({ id }: Check): Promise<string | null> {
    if (!id.startsWith(CHECK_RUN_ID_PREFIX)) return null;
    const runId = id.slice(CHECK_RUN_ID_PREFIX.length);
    const log = await catchRefusal(
      this.client.readTail(`${this.path}/actions/jobs/${runId}/logs`, MAX_LOG_LENGTH),
      [403, 404, 410],
      () => null,
    );
    if (log) return log.replace(LOG_TIMESTAMP_PATTERN, "");
    const { output } = await this.client.get(`${this.path}/check-runs/${runId}`, checkRunSchema);
    return `${output.summary}\n\n${output.text}`.trim().slice(-MAX_LOG_LENGTH) || null;
  }

  async listOpenPullRequests(): Promise<PullRequestSummary[]> {
    const query = { state: "open", sort: "created", direction: "asc" };
    return (await this.client.list(`${this.path}/pulls`, pullRequestListSchema, query)).map(toPullRequestSummary);
  }

  createPullRequest({ isDraft = false, ...fields }: NewPullRequest): Promise<PullRequest> {
    return this.postPullRequest({ ...fields, draft: isDraft });
  }

  mergePullRequest(number: number, { headSha, style, title, message }: MergeRequest): Promise<MergeResult> {
    const body = { sha: headSha, merge_method: style, commit_title: title, commit_message: message };
    const request = this.client.send(
      "PUT",
      `${this.path}/pulls/${number}/merge`,
      body,
      z.object({ merged: z.literal(true) }),
    );
    return catchRefusal(
      request.then((): MergeResult => ({ status: "merged" })),
      [405, 409, 422],
      async (reason): Promise<MergeResult> =>
        (await this.readPullRequest(number)).mergeable_state === "behind"
          ? { status: "behind" }
          : { status: "refused", message: reason },
    );
  }

  async listReviews(number: number): Promise<Review[]> {
    const reviews = await this.client.list(`${this.path}/pulls/${number}/reviews`, reviewListSchema);
    return reviews.flatMap(({ id, user, state: name, body }) => {
      const state = REVIEW_STATES[name];
      return state ? [{ id, author: user, state, isDismissed: name === "DISMISSED", body }] : [];
    });
  }

  /** Filters the comments of the pull request, because the endpoint for one review omits line numbers. */
  async listReviewComments(number: number, reviewId: string): Promise<ReviewComment[]> {
    const comments = await this.client.list(`${this.path}/pulls/${number}/comments`, reviewCommentListSchema);
    return comments
      .filter((comment) => comment.pull_request_review_id === reviewId)
      .map(({ path, line, original_line, body }) => ({ path, line: line ?? original_line ?? null, body }));
  }

  async listOpenIssues(label: string): Promise<Issue[]> {
    const query = { state: "open", labels: label, sort: "created", direction: "asc" };
    return toIssues(await this.client.list(`${this.path}/issues`, issueListSchema, query));
  }

  /** An Enterprise Server may lack either endpoint. */
  async listBlockingIssues(number: number): Promise<Issue[]> {
    const lists = await Array.fromAsync(["dependencies/blocked_by", "sub_issues"], (endpoint) =>
      catchRefusal(
        this.client.list(`${this.path}/issues/${number}/${endpoint}`, issueListSchema),
        [404, 410],
        () => [],
      ),
    );
    return toIssues(lists.flat());
  }

  protected listPullRequestsByHead(head: string): Promise<ListedPullRequest[]> {
    const query = { state: "all", head: `${this.client.location.owner}:${head}` };
    // GitHub ignores a `head` filter that it cannot resolve.
    return this.client
      .list(`${this.path}/pulls`, pullRequestListSchema, query)
      .then((list) => list.filter((listed) => listed.head.ref === head));
  }

  protected listAllComments<Item>(path: string, schema: z.ZodMiniType<Item[]>): Promise<Item[]> {
    return this.client.list(path, schema);
  }

  /** Reads the classic protection and the rulesets. A private repository on the free plan refuses both with 403. */
  private async readProtection(branch: string): Promise<ProtectionResponses> {
    const branchPath = `branches/${encodeURIComponent(branch)}`;
    const branchSettings = await catchRefusal(
      this.client.get(`${this.path}/${branchPath}`, branchSchema),
      [404],
      () => null,
    );
    const rules = await catchRefusal(
      this.client.list(`${this.path}/rules/${branchPath}`, ruleListSchema),
      [403, 404],
      () => [],
    );
    if (!branchSettings?.protected || this.unreadableProtections.has(branch))
      return { branchSettings, rules, protection: null };
    const protection = await catchRefusal(
      this.client.get(`${this.path}/${branchPath}/protection`, protectionSchema),
      [403, 404],
      () => null,
    );
    if (!protection) this.unreadableProtections.add(branch);
    return { branchSettings, rules, protection };
  }
}

/** A cancelled or stale run is pending, because no change to the code would make it pass. */
function toCheckRunState(status: string, conclusion: string): Check["state"] {
  if (status !== "completed" || ["cancelled", "stale", "action_required"].includes(conclusion)) return "pending";
  return PASSING_CONCLUSIONS.includes(conclusion) ? "success" : "failure";
}
