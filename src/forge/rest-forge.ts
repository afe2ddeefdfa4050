// The endpoints and response fields that GitHub and Gitea have in common.
import * as z from "zod/mini";
import { type ApiClient, catchRefusal } from "./api-client.ts";
import type { Comment, Issue, PullRequest, PullRequestSummary, RepositorySettings } from "./interface.ts";

export const MAX_LOG_LENGTH = 50_000;

/** Converts a missing or null string to an empty one. */
export const textSchema = z.pipe(
  z.nullish(z.string()),
  z.transform((text) => text ?? ""),
);
/** The user of a deleted account is null. */
export const loginSchema = z.pipe(
  z.nullish(z.object({ login: z.string() })),
  z.transform((user) => user?.login ?? ""),
);
export const idSchema = z.pipe(z.union([z.number(), z.bigint()]), z.transform(String));
const shaSchema = z.string().check(z.regex(/^[0-9a-f]{40,64}$/));
const branchSchema = z.object({
  ref: z.string(),
  label: textSchema,
  sha: textSchema,
  repo: z.nullish(z.object({ id: idSchema })),
});

/** An element of a list of pull requests. */
export const listedPullRequestSchema = z.object({
  number: z.int(),
  state: z.enum(["open", "closed"]),
  updated_at: z.string(),
  head: branchSchema,
  base: branchSchema,
});
export type ListedPullRequest = z.output<typeof listedPullRequestSchema>;

const pullRequestSchema = z.extend(listedPullRequestSchema, {
  html_url: z.string(),
  user: loginSchema,
  body: textSchema,
  draft: z.optional(z.boolean()),
  merged: z.boolean(),
  mergeable: z.nullable(z.boolean()),
  mergeable_state: z.optional(z.string()),
  merge_commit_sha: z.catch(z.nullable(shaSchema), null),
});
type PullRequestResponse = z.output<typeof pullRequestSchema>;

export const issueSchema = z.object({
  number: z.int(),
  html_url: z.string(),
  state: z.enum(["open", "closed"]),
  title: z.string(),
  body: textSchema,
  created_at: z.string(),
  pull_request: z.nullish(z.object({})),
});
export const issueListSchema = z.array(issueSchema);

const commentListSchema = z.array(z.object({ id: idSchema, user: loginSchema, body: textSchema }));
const permissionSchema = z.object({ permission: z.string() });
const repositorySchema = z.object({
  archived: z.optional(z.boolean()),
  permissions: z.optional(z.object({ push: z.boolean() })),
  allow_squash_merge: z.optional(z.boolean()),
  allow_merge_commit: z.optional(z.boolean()),
  /** Gitea's name for `allow_merge_commit`. */
  allow_merge_commits: z.optional(z.boolean()),
});

export const toIssues = (issues: z.output<typeof issueListSchema>): Issue[] =>
  issues
    .filter((issue) => !issue.pull_request)
    .map(({ number, html_url, state, title, body, created_at }) => ({
      number,
      url: html_url,
      state,
      title,
      body,
      createdAt: created_at,
    }));

export const toPullRequestSummary = ({ number, head, updated_at }: ListedPullRequest): PullRequestSummary => ({
  number,
  headSha: head.sha,
  updatedAt: updated_at,
});

const toPullRequest = (response: PullRequestResponse): PullRequest => ({
  ...toPullRequestSummary(response),
  url: response.html_url,
  state: response.merged ? "merged" : response.state,
  author: response.user,
  baseBranch: response.base.ref,
  body: response.body,
  isDraft: response.draft ?? false,
  mayConflict: response.mergeable === false,
  mergeCommitSha: response.merged ? response.merge_commit_sha : null,
});

/** Forges report times in whole seconds. */
export const isUpdatedSince = ({ updated_at }: ListedPullRequest, since: string): boolean =>
  Date.parse(updated_at) + 1000 > Date.parse(since);

export abstract class RestForge {
  readonly url: string;
  /** The API path of the repository. */
  protected readonly path: string;
  private currentUser: string | undefined;

  constructor(protected readonly client: ApiClient) {
    const { webUrl, owner, name } = client.location;
    this.url = `${webUrl}/${owner}/${name}`;
    this.path = `/repos/${owner}/${name}`;
  }

  /** Returns at least the pull requests that `findPullRequests` must return, and none from another branch name. */
  protected abstract listPullRequestsByHead(head: string, since: string): Promise<ListedPullRequest[]>;
  protected abstract listAllComments<Item>(path: string, schema: z.ZodMiniType<Item[]>): Promise<Item[]>;

  async getCurrentUser(): Promise<string> {
    this.currentUser ??= await this.client.get("/user", loginSchema);
    return this.currentUser;
  }

  async getRepositorySettings(): Promise<RepositorySettings> {
    const repository = await this.client.get(this.path, repositorySchema);
    const allowsMerge = repository.allow_merge_commit ?? repository.allow_merge_commits;
    return {
      isWritable: !repository.archived && repository.permissions?.push !== false,
      allowsStyle: { merge: allowsMerge !== false, squash: repository.allow_squash_merge !== false },
    };
  }

  async hasWriteAccess(login: string): Promise<boolean> {
    if (!login) return false;
    const request = this.client.get(
      `${this.path}/collaborators/${encodeURIComponent(login)}/permission`,
      permissionSchema,
    );
    const response = await catchRefusal(request, [404], () => null);
    return ["write", "admin", "owner"].includes(response?.permission ?? "");
  }

  async findPullRequests(head: string, since: string): Promise<PullRequest[]> {
    const numbers = (await this.listPullRequestsByHead(head, since))
      .filter((listed) => listed.head.repo?.id === listed.base.repo?.id)
      .filter((listed) => listed.state === "open" || isUpdatedSince(listed, since))
      .map(({ number }) => number);
    return Array.fromAsync(
      [...new Set(numbers)].sort((a, b) => b - a),
      (number) => this.getPullRequest(number),
    );
  }

  async getPullRequest(number: number): Promise<PullRequest> {
    return toPullRequest(await this.readPullRequest(number));
  }

  async updatePullRequest(
    number: number,
    change: { state?: "open" | "closed"; body?: string },
  ): Promise<PullRequest | null> {
    const request = this.client.send("PATCH", `${this.path}/pulls/${number}`, change, pullRequestSchema);
    return catchRefusal(request.then(toPullRequest), [409, 412, 422], () => null);
  }

  async listComments(number: number): Promise<Comment[]> {
    const comments = await this.listAllComments(`${this.path}/issues/${number}/comments`, commentListSchema);
    return comments.map(({ id, user, body }) => ({ id, author: user, body }));
  }

  async createComment(number: number, body: string): Promise<void> {
    await this.client.send("POST", `${this.path}/issues/${number}/comments`, { body }, z.unknown());
  }

  async findIssue(number: number): Promise<Issue | null> {
    const issue = await catchRefusal(
      this.client.get(`${this.path}/issues/${number}`, issueSchema),
      [404, 410],
      () => null,
    );
    // The forge redirects to an issue that was transferred to another repository.
    return toIssues(issue?.number === number ? [issue] : [])[0] ?? null;
  }

  async closeIssue(number: number): Promise<void> {
    await this.client.send("PATCH", `${this.path}/issues/${number}`, { state: "closed" }, z.unknown());
  }

  protected readPullRequest(number: number): Promise<PullRequestResponse> {
    return this.client.get(`${this.path}/pulls/${number}`, pullRequestSchema);
  }

  protected async postPullRequest(body: object): Promise<PullRequest> {
    return toPullRequest(await this.client.send("POST", `${this.path}/pulls`, body, pullRequestSchema));
  }
}
