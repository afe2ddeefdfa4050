// Gitea and Forgejo. Request bodies are typed by `gitea-js`, which is generated from Gitea's OpenAPI description.
import { matchesGlob } from "node:path/posix";
import type { CreatePullRequestOption, MergePullRequestOption } from "gitea-js";
import * as z from "zod/mini";
import { catchRefusal } from "./api-client.ts";
import {
  type BranchProtection,
  type BranchRules,
  type Check,
  type Forge,
  ForgeTokenError,
  type Issue,
  type MergeRequest,
  type MergeResult,
  type NewPullRequest,
  type PullRequest,
  type PullRequestSummary,
  type Review,
  type ReviewComment,
} from "./interface.ts";
import {
  idSchema,
  issueSchema,
  isUpdatedSince,
  type ListedPullRequest,
  listedPullRequestSchema,
  loginSchema,
  MAX_LOG_LENGTH,
  RestForge,
  textSchema,
  toIssues,
  toPullRequestSummary,
} from "./rest-forge.ts";

const CHECK_STATES: Record<string, Check["state"]> = { pending: "pending", success: "success", skipped: "success" };
const REVIEW_STATES: Record<string, Review["state"]> = {
  APPROVED: "approved",
  REQUEST_CHANGES: "changes_requested",
  COMMENT: "commented",
};

/** Gitea serializes some empty lists as null. */
const createListSchema = <Item>(itemSchema: z.ZodMiniType<Item>): z.ZodMiniType<Item[]> =>
  z.pipe(
    z.nullable(z.array(itemSchema)),
    z.transform((items) => items ?? []),
  );

const pullRequestListSchema = createListSchema(listedPullRequestSchema);
const branchSchema = z.object({
  protected: z.boolean(),
  user_can_push: z.boolean(),
  required_approvals: z.int(),
  enable_status_check: z.boolean(),
  status_check_contexts: createListSchema(z.string()),
  effective_branch_protection_name: textSchema,
});
const statusSchema = z.object({
  id: idSchema,
  context: z.string(),
  status: z.string(),
  description: textSchema,
  target_url: textSchema,
});
const statusPageSchema = z.pipe(
  z.object({ statuses: createListSchema(statusSchema) }),
  z.transform((page) => page.statuses),
);
const jobPageSchema = z.pipe(
  z.object({ jobs: createListSchema(z.object({ id: idSchema, html_url: textSchema })) }),
  z.transform((page) => page.jobs),
);
const reviewListSchema = createListSchema(
  z.object({ id: idSchema, user: loginSchema, state: z.string(), dismissed: z.boolean(), body: textSchema }),
);
const reviewCommentListSchema = createListSchema(
  z.object({ user: loginSchema, path: z.string(), position: z.int(), original_position: z.int(), body: textSchema }),
);
const teamListSchema = createListSchema(
  z.object({ permission: z.string(), units_map: z.nullish(z.record(z.string(), z.string())) }),
);
const giteaIssueListSchema = createListSchema(
  z.extend(issueSchema, { labels: createListSchema(z.object({ name: z.string() })) }),
);

export class GiteaForge extends RestForge implements Forge {
  /** Only an administrator of the repository may read another user's permission. */
  override hasWriteAccess(login: string): Promise<boolean> {
    return catchRefusal(super.hasWriteAccess(login), [403], async () => (await this.listWriters()).includes(login));
  }

  async getBranchRules(branch: string): Promise<BranchRules> {
    const settings = await this.findBranch(branch);
    const contexts = settings?.status_check_contexts.length ? settings.status_check_contexts : ["*"];
    return {
      requiredChecks: settings?.enable_status_check ? contexts : [],
      requiredApprovalCount: settings?.required_approvals ?? 0,
      requiresMergeQueue: false,
    };
  }

  async getBranchProtection(branch: string): Promise<BranchProtection> {
    const settings = await this.findBranch(branch);
    if (!settings?.protected) return { isProtected: false, requiresPullRequest: false, requiresUpToDate: false };
    // Gitea gives the rule's name only to an administrator.
    const ruleName = encodeURIComponent(settings.effective_branch_protection_name || branch);
    const request = this.client.get(
      `${this.path}/branch_protections/${ruleName}`,
      z.object({ block_on_outdated_branch: z.boolean() }),
    );
    const rule = await catchRefusal(request, [403, 404], () => null);
    return {
      isProtected: true,
      requiresPullRequest: !settings.user_can_push,
      requiresUpToDate: rule?.block_on_outdated_branch ?? null,
    };
  }

  /** In Gitea's patterns, `*` also matches a slash. */
  matchesRequiredCheck(requiredCheck: string, name: string): boolean {
    const toFileName = (text: string): string => `_${text.replaceAll("/", "\u2215")}`;
    return requiredCheck === name || matchesGlob(toFileName(name), toFileName(requiredCheck));
  }

  async listChecks(commit: string): Promise<Check[]> {
    const statuses = await this.client.list(`${this.path}/commits/${commit}/status`, statusPageSchema);
    return statuses.map(({ id, context, status, description, target_url }) => ({
      id,
      name: context,
      state: CHECK_STATES[status] ?? "failure",
      description,
      url: target_url ? (URL.parse(target_url, this.url)?.href ?? null) : null,
    }));
  }

  /** Only a job of Gitea Actions has a log. Its status links to the job's page. */
  async readCheckLog({ url }: Check): Promise<string | null> {
    if (!url?.startsWith(`${this.url}/actions/runs/`)) return null;
    const readLog = async (): Promise<string | null> => {
      const isLinkedJob = ({ html_url }: { html_url: string }): boolean => html_url === url;
      const job = (
        await this.client.list(`${this.path}/actions/jobs`, jobPageSchema, { status: "failure" }, isLinkedJob)
      ).find(isLinkedJob);
      return job ? this.client.readTail(`${this.path}/actions/jobs/${job.id}/logs`, MAX_LOG_LENGTH) : null;
    };
    return catchRefusal(readLog(), [400, 403, 404], () => null);
  }

  async listOpenPullRequests(): Promise<PullRequestSummary[]> {
    return (await this.listOpenPullRequestResponses()).map(toPullRequestSummary);
  }

  createPullRequest({ isDraft, title, ...fields }: NewPullRequest): Promise<PullRequest> {
    return this.postPullRequest({
      ...fields,
      title: isDraft ? `WIP: ${title}` : title,
    } satisfies CreatePullRequestOption);
  }

  mergePullRequest(number: number, { headSha, style, title, message }: MergeRequest): Promise<MergeResult> {
    const body: MergePullRequestOption = {
      Do: style,
      head_commit_id: headSha,
      MergeTitleField: title,
      MergeMessageField: message,
    };
    const request = this.client.send("POST", `${this.path}/pulls/${number}/merge`, body, z.unknown());
    return catchRefusal(
      request.then((): MergeResult => ({ status: "merged" })),
      [405, 409, 422],
      (reason): MergeResult =>
        /behind the base branch/i.test(reason) ? { status: "behind" } : { status: "refused", message: reason },
    );
  }

  async listReviews(number: number): Promise<Review[]> {
    const reviews = await this.client.list(`${this.path}/pulls/${number}/reviews`, reviewListSchema);
    return reviews.flatMap(({ id, user, state: name, dismissed, body }) => {
      const state = REVIEW_STATES[name];
      return state ? [{ id, author: user, state, isDismissed: dismissed, body }] : [];
    });
  }

  /** Gitea adds a reply to the review that it answers, so the comments of other users are omitted. */
  async listReviewComments(number: number, reviewId: string): Promise<ReviewComment[]> {
    const reviewPath = `${this.path}/pulls/${number}/reviews/${reviewId}`;
    const { user: reviewer } = await this.client.get(reviewPath, z.object({ user: loginSchema }));
    return (await this.client.get(`${reviewPath}/comments`, reviewCommentListSchema))
      .filter(({ user }) => user === reviewer)
      .map(({ path, position, original_position, body }) => ({
        path,
        line: position || original_position || null,
        body,
      }));
  }

  /** Gitea ignores the filter if no label has that name, so the result is filtered again. */
  async listOpenIssues(label: string): Promise<Issue[]> {
    const issues = await this.client.list(`${this.path}/issues`, giteaIssueListSchema, {
      state: "open",
      type: "issues",
      labels: label,
    });
    return toIssues(issues.filter(({ labels }) => labels.some(({ name }) => name === label))).sort(
      (a, b) => a.number - b.number,
    );
  }

  /** Gitea answers 404 if the repository has dependencies disabled. */
  async listBlockingIssues(number: number): Promise<Issue[]> {
    return toIssues(
      await catchRefusal(
        this.client.list(`${this.path}/issues/${number}/dependencies`, giteaIssueListSchema),
        [404],
        () => [],
      ),
    );
  }

  /** `head.label` keeps the branch name after the branch is deleted, and `head.ref` does not. */
  protected async listPullRequestsByHead(head: string, since: string): Promise<ListedPullRequest[]> {
    const open = await this.listOpenPullRequestResponses();
    const query = { state: "closed", sort: "recentupdate" };
    const closed = await this.client.list(
      `${this.path}/pulls`,
      pullRequestListSchema,
      query,
      (listed) => !isUpdatedSince(listed, since),
    );
    return [...open, ...closed].filter((listed) => listed.head.label === head);
  }

  /** This endpoint has no pages. */
  protected listAllComments<Item>(path: string, schema: z.ZodMiniType<Item[]>): Promise<Item[]> {
    return this.client.get(path, schema);
  }

  private listOpenPullRequestResponses(): Promise<ListedPullRequest[]> {
    return this.client.list(`${this.path}/pulls`, pullRequestListSchema, { state: "open", sort: "oldest" });
  }

  private findBranch(branch: string): Promise<z.output<typeof branchSchema> | null> {
    return catchRefusal(
      this.client.get(`${this.path}/branches/${encodeURIComponent(branch)}`, branchSchema),
      [404],
      () => null,
    );
  }

  /** Returns the possible assignees. They are the users with write access, unless a team has only read access. */
  private async listWriters(): Promise<string[]> {
    const teams = await catchRefusal(this.client.get(`${this.path}/teams`, teamListSchema), [405], () => []);
    if (
      teams.some(
        ({ permission, units_map }) => !["write", "admin", "owner"].includes(units_map?.["repo.code"] ?? permission),
      )
    )
      throw new ForgeTokenError(
        `the token cannot read who has write access to ${this.url}`,
        "make the token's user an administrator of the repository",
      );
    return this.client.get(`${this.path}/assignees`, createListSchema(loginSchema));
  }
}
