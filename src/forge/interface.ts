// The operations that arc needs from GitHub, Gitea and Forgejo. Every list is complete: a client follows its pages.
import { ArcError, isArcError } from "../model/errors.ts";

export interface PullRequestSummary {
  number: number;
  headSha: string;
  /** Changes when the pull request is edited, pushed to or reviewed, but not when a check reports. */
  updatedAt: string;
}

export interface PullRequest extends PullRequestSummary {
  url: string;
  state: "open" | "closed" | "merged";
  author: string;
  baseBranch: string;
  body: string;
  isDraft: boolean;
  /** True if the forge reports a conflict with the base branch, which it may also do while it is still checking. */
  mayConflict: boolean;
  /** The commit that the merge put at the tip of the base branch. `null` unless `state` is `merged`. */
  mergeCommitSha: string | null;
}

/** The latest result of a commit status or a check run. */
export interface Check {
  id: string;
  name: string;
  state: "pending" | "success" | "failure";
  description: string;
  url: string | null;
}

/** The protection of a branch, as far as a token with write access can read it. */
export interface BranchRules {
  /** Check names. On Gitea, they are glob patterns. */
  requiredChecks: string[];
  requiredApprovalCount: number;
  requiresMergeQueue: boolean;
}

/** What `doctor` and `init` report about a branch. */
export interface BranchProtection {
  isProtected: boolean;
  /** True if the forge would refuse a direct push of a new commit. */
  requiresPullRequest: boolean;
  /** Whether a merge requires a head that contains the branch's tip. `null` if the token may not read that rule. */
  requiresUpToDate: boolean | null;
}

export interface RepositorySettings {
  /** True if the token's user may push, and the repository is not archived. */
  isWritable: boolean;
  allowsStyle: Record<MergeRequest["style"], boolean>;
}

export interface NewPullRequest {
  head: string;
  base: string;
  title: string;
  body: string;
  isDraft?: boolean;
}

export interface Issue {
  number: number;
  url: string;
  state: "open" | "closed";
  createdAt: string;
  title: string;
  body: string;
}

/** A submitted review. Pending reviews and review requests are omitted. */
export interface Review {
  id: string;
  author: string;
  state: "approved" | "changes_requested" | "commented";
  isDismissed: boolean;
  body: string;
}

export interface ReviewComment {
  path: string;
  line: number | null;
  body: string;
}

export interface Comment {
  id: string;
  author: string;
  body: string;
}

export interface MergeRequest {
  /** The forge must refuse the merge if the head is any other commit. */
  headSha: string;
  style: "merge" | "squash";
  title: string;
  message: string;
}

/** `behind`: the base branch requires a head that contains its tip. */
export type MergeResult = { status: "merged" | "behind" } | { status: "refused"; message: string };

/**
 * One repository on a forge. A method throws an `unreachable` error for an outage or a rate limit, and a
 * `ForgeTokenError` for a missing or rejected token.
 */
export interface Forge {
  /** The web address of the repository. */
  readonly url: string;
  getRepositorySettings(): Promise<RepositorySettings>;
  /** Returns the login of the token's user. */
  getCurrentUser(): Promise<string>;
  hasWriteAccess(login: string): Promise<boolean>;
  getBranchRules(branch: string): Promise<BranchRules>;
  getBranchProtection(branch: string): Promise<BranchProtection>;
  /** Whether the check `name` is one that `requiredCheck`, an element of `BranchRules.requiredChecks`, requires. */
  matchesRequiredCheck(requiredCheck: string, name: string): boolean;
  listChecks(commit: string): Promise<Check[]>;
  /** Returns the end of the log of `check`, or `null` if the forge does not have it. */
  readCheckLog(check: Check): Promise<string | null>;

  listOpenPullRequests(): Promise<PullRequestSummary[]>;
  /**
   * Returns the pull requests from this repository's branch `head`, newest first: the open ones, and the closed ones
   * that changed after `since`.
   */
  findPullRequests(head: string, since: string): Promise<PullRequest[]>;
  getPullRequest(number: number): Promise<PullRequest>;
  createPullRequest(request: NewPullRequest): Promise<PullRequest>;
  /** Returns `null` if the forge refuses the change, for example to reopen after the branch was replaced. */
  updatePullRequest(number: number, change: { state?: "open" | "closed"; body?: string }): Promise<PullRequest | null>;
  mergePullRequest(number: number, request: MergeRequest): Promise<MergeResult>;

  /** Returns the reviews, oldest first. */
  listReviews(number: number): Promise<Review[]>;
  listReviewComments(number: number, reviewId: string): Promise<ReviewComment[]>;
  /** `number` is that of a pull request or an issue. */
  listComments(number: number): Promise<Comment[]>;
  createComment(number: number, body: string): Promise<void>;

  /** Returns the open issues that have `label`, oldest first. */
  listOpenIssues(label: string): Promise<Issue[]>;
  /** Returns the native dependencies and sub-issues of the issue `number`, which may be in other repositories. */
  listBlockingIssues(number: number): Promise<Issue[]>;
  /** Returns `null` if the issue was deleted or transferred. */
  findIssue(number: number): Promise<Issue | null>;
  closeIssue(number: number): Promise<void>;
}

/** The token is missing, invalid, or lacks a permission. Only the owner can fix that. */
export class ForgeTokenError extends ArcError {
  readonly isForgeTokenError = true;

  constructor(message: string, hint: string) {
    super("refused", message, hint);
  }
}

/** Does not use `instanceof`, because each bundle has its own copy of the class. */
export const isForgeTokenError = (error: unknown): error is ForgeTokenError =>
  isArcError(error) && "isForgeTokenError" in error;
