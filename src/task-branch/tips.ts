// Reads the local and remote tips of a task's branch, and checks that the branch belongs to the task.

import { saveCommit } from "../checkouts/index.ts";
import { type Git, toBranchRef } from "../git/index.ts";
import { listParentRefNames } from "../model/ids.ts";
import { getSavedRefName } from "../model/jobs.ts";
import { abbreviateSha } from "../model/text.ts";
import { AttemptError, type BranchContext } from "./context.ts";
import { listSavedRefs } from "./rebuild.ts";
import { fetchRemoteSnapshot } from "./remote-snapshot.ts";

const CHANGE_PREFIX_HINT = "set another repository.branch_prefix in config.toml";

/** Fetches the remote tips of the target and of `job.branch`. `remoteSha` is `null` if that branch does not exist. */
export async function fetchRemoteTips(
  context: BranchContext,
  listedAfter?: number,
): Promise<{ mainSha: string; remoteSha: string | null }> {
  const { branch, config } = context.job;
  const parentNames = listParentRefNames(branch);
  const { mainSha, branchTips } = await fetchRemoteSnapshot(context, [branch, ...parentNames], listedAfter);
  const conflictingName = parentNames.find((name) => branchTips.has(name));
  if (conflictingName) throw createNameConflictError(`${conflictingName} on ${config.repository.remote}`, branch);
  return { mainSha, remoteSha: branchTips.get(branch) ?? null };
}

/**
 * Returns the local tip of `job.branch`, or `null` if there is no earlier work to continue. Throws if the branch is
 * checked out anywhere but in the task's `worktreePath`, or has commits that the task did not create.
 */
export async function findLocalTip(
  { job, git }: BranchContext,
  mainSha: string,
  worktreePath: string | null,
): Promise<string | null> {
  const tipSha = await git.refs.resolveRef(toBranchRef(job.branch));
  if (tipSha === null) {
    for (const name of listParentRefNames(job.branch)) {
      if (await git.refs.resolveRef(toBranchRef(name))) throw createNameConflictError(name, job.branch);
    }
    return null;
  }
  const [otherWorktreePath] = await git.worktrees.listWorktreesOnBranch(job.branch, worktreePath);
  if (otherWorktreePath) {
    const problem = `${job.branch} is checked out in ${otherWorktreePath}, so arc will not move it`;
    throw new AttemptError("branch", `${problem}: switch that checkout to another branch`);
  }
  const hasStarted = job.attempt > 1 && (worktreePath ?? job.base_sha ?? job.pushed_sha ?? job.previous) !== null;
  if (hasStarted) return tipSha;
  if (await git.history.isAncestor(tipSha, mainSha)) return null;
  const problem = `a local branch ${job.branch} already has commits that this task did not make`;
  throw new AttemptError("branch", `${problem}: rename it with git branch -m, or ${CHANGE_PREFIX_HINT}`);
}

/**
 * Returns a commit that contains `localSha` and the commits that `remoteSha` adds to it, or `null` if they conflict.
 * Throws if `remoteSha` does not descend from a commit that this task pushed.
 */
export async function mergeRemoteTip(
  context: BranchContext,
  localSha: string | null,
  remoteSha: string,
): Promise<string | null> {
  const { job, git } = context;
  if (localSha && (await git.history.isAncestor(remoteSha, localSha))) return localSha;
  if (localSha && (await isRemoteTipSuperseded(context, localSha, remoteSha))) return localSha;
  if (!job.pushed_sha || !(await git.history.isAncestor(job.pushed_sha, remoteSha))) {
    const location = `${job.branch} on ${job.config.repository.remote} is at ${abbreviateSha(remoteSha)}`;
    const hint = `if another clone uses the same task ids, ${CHANGE_PREFIX_HINT}; otherwise rename or delete that branch`;
    throw new AttemptError("branch", `${location}, which does not come from this task's work: ${hint}`);
  }
  if (!localSha || (await git.history.isAncestor(localSha, remoteSha))) return remoteSha;
  const merge = await git.history.mergeTrees(localSha, remoteSha);
  if (!merge.clean) return null;
  const message = formatRemoteMergeMessage(context);
  return git.history.createCommit({ tree: merge.tree, parents: [localSha, remoteSha], message });
}

export const formatRemoteMergeMessage = ({ job }: BranchContext): string => `Merge the commits pushed to ${job.branch}`;

/** Returns the merge base of `mainSha` and `tipSha`. Throws if they have no common ancestor. */
export async function getMergeBase(git: Git, mainSha: string, tipSha: string): Promise<string> {
  const baseSha = tipSha === mainSha ? mainSha : await git.history.findMergeBase(mainSha, tipSha);
  if (baseSha) return baseSha;
  const problem = `${abbreviateSha(tipSha)} shares no history with main (${abbreviateSha(mainSha)})`;
  throw new AttemptError("branch", `${problem}: rename or delete the task's branch`);
}

/** Returns true if `remoteSha` is an earlier version of the task's work, which the next push may overwrite. */
async function isRemoteTipSuperseded(context: BranchContext, localSha: string, remoteSha: string): Promise<boolean> {
  const { job, git } = context;
  for (const { commit: oldTipSha } of (await listSavedRefs(context)).filter(({ isRewound }) => isRewound)) {
    if (await git.history.isAncestor(remoteSha, oldTipSha)) return true;
    const mergeBase = await git.history.findMergeBase(remoteSha, oldTipSha);
    if (mergeBase && !(await git.history.isAncestor(mergeBase, localSha))) {
      const hint = "rebase its new commits onto the local branch and push that, or delete it";
      throw new AttemptError("branch", `the remote ${job.branch} builds on commits that main no longer has: ${hint}`);
    }
  }
  // A remote tip that is in the local reflog was pushed by the worker, which then amended the branch.
  if (remoteSha === job.pushed_sha || !(await git.refs.listReflogCommits(toBranchRef(job.branch))).includes(remoteSha))
    return false;
  await saveCommit(git, getSavedRefName(job.attempt_id), remoteSha);
  return true;
}

const createNameConflictError = (conflictingName: string, branch: string): AttemptError =>
  new AttemptError(
    "branch",
    `git cannot create ${branch} while there is a branch named ${conflictingName}: rename it, or ${CHANGE_PREFIX_HINT}`,
  );
