// Determines the commit that an attempt starts on. Nothing here reads or changes the files of a worktree.

import type { CommitDetails, Git } from "../git/index.ts";
import { isLandingSubject } from "../model/commit-message.ts";
import { STACK_CONFLICT_REASON } from "../model/dependencies.ts";
import { resolveFlow } from "../model/flow.ts";
import { abbreviateSha } from "../model/text.ts";
import { AttemptError, type BranchContext } from "./context.ts";
import { rebuildBranchIfRewound } from "./rebuild.ts";
import { checkWithCachedTips } from "./remote-snapshot.ts";
import { resolveStackBase } from "./stack-base.ts";
import { fetchRemoteTips, findLocalTip, formatRemoteMergeMessage, mergeRemoteTip } from "./tips.ts";

export interface TaskBranchTips {
  /** The tip of the target branch. */
  targetSha: string;
  /** The commit that the task builds on: `targetSha`, or the result of `resolveStackBase` for a stacked task. */
  mainSha: string;
  localSha: string | null;
  remoteSha: string | null;
}

/** A merge that must run in the worktree, so that the worker can resolve its conflicts. */
export interface PendingMerge {
  commit: string;
  /** Names `commit` in the brief: main, or the remote branch. */
  sourceName: string;
  message: string;
}

export interface StartPoint extends TaskBranchTips {
  startSha: string;
  pendingMerge: PendingMerge | null;
  /** Set if the branch was rebuilt because main was rewound. */
  rebuildNote: string | null;
}

/** Fetches and returns the branch's tips. Throws if the task may not start on them. `worktreePath` is the task's. */
export function inspectTaskBranch(context: BranchContext, worktreePath: string | null): Promise<TaskBranchTips> {
  const readTips = async (listedAfter?: number): Promise<TaskBranchTips> => {
    const { mainSha: targetSha, remoteSha } = await fetchRemoteTips(context, listedAfter);
    await assertPredecessorsLanded(context, targetSha);
    const mainSha = await resolveStackBase(context, targetSha);
    if (!mainSha) throw new AttemptError("stack_conflict", STACK_CONFLICT_REASON);
    return { targetSha, mainSha, remoteSha, localSha: await findLocalTip(context, mainSha, worktreePath) };
  };
  // Only a first attempt may use cached tips, and its branch must not exist on the remote yet.
  return checkWithCachedTips(context.job, readTips, ({ remoteSha }) => remoteSha !== null);
}

/** Merges the remote tip into the local tip, rebuilds the result if main was rewound, and selects the pending merge. */
export async function resolveStartPoint(context: BranchContext, tips: TaskBranchTips): Promise<StartPoint> {
  const { mainSha, localSha, remoteSha } = tips;
  const mergedSha = remoteSha ? await mergeRemoteTip(context, localSha, remoteSha) : localSha;
  const conflictingRemoteSha = mergedSha ? null : remoteSha;
  const tipSha = mergedSha ?? localSha ?? mainSha;
  const rebuiltBranch = await rebuildBranchIfRewound(context, mainSha, tipSha, conflictingRemoteSha);
  const startSha = rebuiltBranch?.tipSha ?? tipSha;
  // An attempt has at most one pending merge, and a conflict with the remote branch takes precedence over main.
  const pendingMerge =
    conflictingRemoteSha && !rebuiltBranch
      ? createRemoteMerge(context, conflictingRemoteSha)
      : await findMainMerge(context, mainSha, startSha);
  return { ...tips, startSha, pendingMerge, rebuildNote: rebuiltBranch?.note ?? null };
}

/**
 * Throws unless `mainSha` has the work of every task in `job.after`. An `onto` branch does not follow the main branch,
 * and the owner may have rewound a branch or run `git revert` on it.
 */
async function assertPredecessorsLanded({ job, git }: BranchContext, mainSha: string): Promise<void> {
  const { main_branch } = job.config.repository;
  for (const { task, commit } of job.after ?? []) {
    const landedSha = await findLandedCommit(git, task, commit, mainSha);
    const laterCommits =
      landedSha && landedSha !== mainSha ? await git.history.listCommitDetails(landedSha, mainSha) : [];
    if (landedSha && !isCommitReverted(landedSha, laterCommits)) continue;
    const recoveryHint =
      landedSha || job.target === main_branch
        ? `restore the change of ${abbreviateSha(commit)} there`
        : `merge ${main_branch} into ${job.target} and push it`;
    const problem = `it comes after ${task}, whose work is not on ${job.target}`;
    throw new AttemptError("branch", `${problem}: ${recoveryHint}, or take ${task} out of after`);
  }
}

/** Returns `commit` if `mainSha` contains it, or else a cherry-pick of it in `mainSha`, or `null`. */
async function findLandedCommit(
  { history }: Git,
  taskId: string,
  commit: string,
  mainSha: string,
): Promise<string | null> {
  if (!(await history.hasCommit(commit))) return null;
  if (await history.isAncestor(commit, mainSha)) return commit;
  return (
    (await history.listCommits(commit, mainSha)).find(({ subject }) => isLandingSubject(subject, taskId))?.sha ?? null
  );
}

/** Returns true if `laterCommits` contain a `git revert` of `commit` that is not reverted itself. */
const isCommitReverted = (commit: string, laterCommits: CommitDetails[]): boolean =>
  laterCommits.some(
    ({ sha, message }) => message.includes(`This reverts commit ${commit}`) && !isCommitReverted(sha, laterCommits),
  );

const createRemoteMerge = (context: BranchContext, remoteSha: string): PendingMerge => ({
  commit: remoteSha,
  sourceName: `the remote ${context.job.branch}`,
  message: formatRemoteMergeMessage(context),
});

/** Returns the merge of the `merge-main` step, or `null` if that step is disabled or `startSha` contains `mainSha`. */
async function findMainMerge(
  { job, git }: BranchContext,
  mainSha: string,
  startSha: string,
): Promise<PendingMerge | null> {
  const isEnabled = job.attempt > 1 && resolveFlow(job.config, job.flow).profile.before_attempt.includes("merge-main");
  if (!isEnabled || (await git.history.isAncestor(mainSha, startSha))) return null;
  return {
    commit: mainSha,
    sourceName: job.stack?.length ? "main and the tasks that this one comes after" : "main",
    message: `Merge ${job.target} into ${job.branch}`,
  };
}
