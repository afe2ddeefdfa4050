import { findTaskWorktree } from "../checkouts/index.ts";
import { type CommitSummary, createGitFromConfig, type Git, toBranchRef } from "../git/index.ts";
import { getTaskBranch } from "../model/backlog.ts";
import type { Config } from "../model/config.ts";
import { ArcError } from "../model/errors.ts";
import { computeSchedulerUsage } from "../model/scheduler-usage.ts";
import { hasStatus, isTaskInProgress, type Task } from "../model/task.ts";
import { readReviewedRange } from "../store/owner-reviews.ts";
import type { Project } from "../store/project.ts";
import { getHostPaths } from "../store/project.ts";
import { findLatestExecution } from "./attempts.ts";
import { buildRevertView, type RevertView } from "./revert-view.ts";
import { createReviewBaseline } from "./review-baseline.ts";

export interface TaskDiff {
  task: string;
  base_sha: string;
  head_sha: string;
  /** Whether `diff` includes uncommitted edits. */
  uncommitted: boolean;
  commits: CommitSummary[];
  diff: string;
  /** Whether `diff` was truncated at `maxBytes`. */
  cut: boolean;
  /** The head at the owner's last review, if `diff` has only the changes since then. */
  reviewed_sha: string | null;
  /** With `reviewed_sha`: the paths whose whole change is in `diff`, because it conflicted with the target. */
  conflicts: string[];
  revert: RevertView | null;
}

export interface TaskDiffOptions {
  maxBytes?: number;
  /** Omits what the owner has reviewed. Has no effect before the first review. */
  sinceReview?: boolean;
}

const MAX_COMMITS = 200;

interface TaskWork {
  task: Task;
  config: Config;
  git: Git;
  base: string;
  head: string;
  /** A commit with the task's uncommitted edits, or `null` if it has none. */
  snapshotCommit: string | null;
}

/** Returns the commits of the task `reference`. Throws if it has no branch yet. Uses no network. */
export async function readTaskWork(project: Project, reference: string): Promise<TaskWork> {
  const { store } = project;
  const task = store.records.resolveTask(reference);
  const { config } = store.readConfig();
  const git = createGitFromConfig(project.repository, config);
  const range = await findCommitRange(project, git, config, task);
  if (!range)
    throw new ArcError(
      "refused",
      `${task.id} has no work to show yet: it is ${task.status.name}`,
      `radian arc show ${task.id}`,
    );
  return { task, config, git, ...range, snapshotCommit: await findUncommittedSnapshot(project, git, config, task) };
}

/** Returns the diff of a task against its base commit, including uncommitted edits in its worktree. Uses no network. */
export async function getTaskDiff(
  project: Project,
  reference: string,
  { maxBytes, sinceReview }: TaskDiffOptions = {},
): Promise<TaskDiff> {
  const { task, git, base, head, snapshotCommit } = await readTaskWork(project, reference);
  const reviewedRange = sinceReview ? readReviewedRange(project.store.paths, task.id) : null;
  const baseline = reviewedRange && (await createReviewBaseline(git, reviewedRange, base));
  const reviewedSha = baseline && reviewedRange.head_sha;
  const fromCommit = baseline?.commit ?? base;
  const [{ text, truncated }, commits, reviewedCommits] = await Promise.all([
    git.history.getDiff(fromCommit, snapshotCommit ?? head, { maxBytes }),
    git.history.listCommits(base, head, MAX_COMMITS),
    reviewedSha ? git.history.listCommits(base, reviewedSha, MAX_COMMITS) : [],
  ]);
  return {
    task: task.id,
    base_sha: fromCommit,
    head_sha: head,
    uncommitted: snapshotCommit !== null,
    commits: commits.filter(({ sha }) => !reviewedCommits.some((commit) => commit.sha === sha)),
    diff: text,
    cut: truncated,
    reviewed_sha: reviewedSha,
    conflicts: baseline?.conflicts ?? [],
    revert: hasStatus(task, "done.merged")
      ? buildRevertView(computeSchedulerUsage(project.store.readBacklog()), task.id)
      : null,
  };
}

async function findCommitRange(
  project: Project,
  git: Git,
  config: Config,
  task: Task,
): Promise<{ base: string; head: string } | null> {
  const base = (isTaskInProgress(task) && findLatestExecution(project, task)?.base_sha) || task.base_sha;
  const localTip = hasStatus(task, "done.merged")
    ? null
    : await git.refs.resolveRef(toBranchRef(getTaskBranch(config, task)));
  // The owner may have added commits locally or on the remote, so the newer of `localTip` and `head_sha` is used.
  const isLocalBehind =
    localTip && task.head_sha && !isTaskInProgress(task) && (await git.history.isAncestor(localTip, task.head_sha));
  const head = isLocalBehind ? task.head_sha : (localTip ?? task.head_sha);
  return base && head ? { base, head } : null;
}

async function findUncommittedSnapshot(project: Project, git: Git, config: Config, task: Task): Promise<string | null> {
  const worktree = findTaskWorktree(getHostPaths(project, config), task.id);
  if (worktree) return git.worktrees.createSnapshot(worktree, `Uncommitted edits of ${task.id}`);
  return hasStatus(task, "failed.cancelled") && task.saved_ref?.includes(`${task.id}-${task.attempt}`)
    ? git.refs.resolveRef(task.saved_ref)
    : null;
}
