import type { Submission } from "../model/jobs.ts";
import { WORKTREE_INCLUDE_FILE } from "../model/jobs.ts";
import type { RemoteSnapshot } from "../task-branch/remote-snapshot.ts";
import type { GateContext } from "./context.ts";

/** The task's own change, excluding commits that it merged from main. */
export interface TaskChange {
  /** The change is the diff from this commit to the head. */
  baseSha: string;
  paths: string[];
  /** True if the head is already an ancestor of main. */
  isOnMain: boolean;
}

/**
 * Returns `null` if main no longer contains `submission.base_sha`, because a merge would reintroduce the removed
 * commits.
 */
export async function computeTaskChange(
  gate: GateContext,
  submission: Submission,
  remote: RemoteSnapshot,
): Promise<TaskChange | null> {
  const { history } = gate.git;
  // The base of a stacked task may never reach main, for example if a predecessor is squashed.
  const isBaseOffMain = submission.stacked_on && !(await history.isAncestor(submission.base_sha, remote.mainSha));
  const mergeBase = isBaseOffMain
    ? submission.base_sha
    : await history.findMergeBase(remote.mainSha, submission.head_sha);
  if (mergeBase === null) return null;
  if (mergeBase !== submission.base_sha && !(await isBaseReachable(gate, submission, remote))) return null;
  const isOnMain = !isBaseOffMain && mergeBase === submission.head_sha;
  const baseSha = isOnMain ? submission.base_sha : mergeBase;
  const changes = await history.listChangedPaths(baseSha, submission.head_sha);
  return { baseSha, paths: changes.map(({ path }) => path), isOnMain };
}

/**
 * Returns the `paths` that match `patterns`, which use .gitignore syntax. `WORKTREE_INCLUDE_FILE` always matches,
 * because it gives agents the owner's ignored files.
 */
export async function listProtectedPaths(patterns: string[], paths: string[]): Promise<string[]> {
  if (patterns.length === 0) return paths.filter((path) => path === WORKTREE_INCLUDE_FILE);
  const { default: ignore } = await import("ignore");
  const matcher = ignore({ allowRelativePaths: true }).add(patterns.map((pattern) => pattern.replace(/^\.\//, "/")));
  return paths.filter((path) => path === WORKTREE_INCLUDE_FILE || matcher.ignores(path));
}

/**
 * Checks the main branch as well as the target, because a task that started before its target existed is based on the
 * main branch.
 */
function isBaseReachable(
  { job, git }: GateContext,
  { base_sha }: Submission,
  { mainSha, branchTips }: RemoteSnapshot,
): Promise<boolean> {
  return git.history.isReachableFromAny(base_sha, [
    mainSha,
    branchTips.get(job.config.repository.main_branch) ?? mainSha,
  ]);
}
