import type { CheckoutLease, TaskAssignment } from "../checkouts/index.ts";
import { toBranchRef } from "../git/index.ts";
import { inspectTaskBranch, resolveStartPoint, type StartPoint } from "../task-branch/start-point.ts";
import { getMergeBase } from "../task-branch/tips.ts";
import type { AttemptContext } from "./context.ts";
import { buildPriorStateNotes, type PriorWorktreeState, saveAndInspectWorktree } from "./prior-state.ts";

export interface MergeConflict {
  /** The name of what is being merged: main, or the remote branch. */
  sourceName: string;
  paths: string[];
}

/** The state of the branch and the worktree when the worker starts. */
export interface PreparedWorktree {
  mainSha: string;
  /** The tip of the task's branch on the remote. */
  remoteTipSha: string | null;
  tipSha: string;
  /** The merge base of `mainSha` and `tipSha`. */
  baseSha: string;
  /** Set if a merge is in progress in the worktree. */
  conflict: MergeConflict | null;
  /** Markdown paragraphs for the brief. */
  notes: string[];
  /** True if the files contain no change by the task. */
  matchesMain: boolean;
}

interface CheckoutResult {
  conflict: MergeConflict | null;
  /** True if the worktree was reused as it was, or the saved edits were reapplied. */
  keptPriorFiles: boolean;
}

/** Checks out the task's branch, including commits that the owner pushed, and runs the `before_attempt` steps. */
export async function prepareWorktree(attempt: AttemptContext, lease: CheckoutLease): Promise<PreparedWorktree> {
  const { job, git, partialRecord } = attempt;
  const tips = await inspectTaskBranch(attempt, lease.record.holder && lease.path);
  const { targetSha, mainSha, remoteSha } = tips;
  git.worktrees.removeWorktreeLocks(null, job.branch);
  const priorState = await saveAndInspectWorktree(attempt, lease, targetSha);
  const startPoint = await resolveStartPoint(attempt, tips);
  const { conflict, keptPriorFiles } = await checkOutAndMerge(attempt, lease, priorState, startPoint);
  lease.markLoaded(createAssignment(attempt, targetSha));
  await lease.installHooksAndCopies();

  const { startSha, rebuildNote } = startPoint;
  const tipSha = startSha === mainSha ? mainSha : ((await git.refs.resolveRef(toBranchRef(job.branch))) ?? startSha);
  const baseSha = await getMergeBase(git, mainSha, tipSha);
  partialRecord.base_sha = baseSha;
  partialRecord.start_base_sha = baseSha;
  const priorStateNotes = await buildPriorStateNotes(attempt, priorState, keptPriorFiles);
  const notes = rebuildNote ? [rebuildNote, ...priorStateNotes] : priorStateNotes;
  const matchesMain =
    !conflict &&
    mainSha === targetSha &&
    (priorState?.isClean ?? !keptPriorFiles) &&
    (tipSha === baseSha || (await git.history.listChangedPaths(baseSha, tipSha)).length === 0);
  return { mainSha, remoteTipSha: remoteSha, tipSha, baseSha, conflict, notes, matchesMain };
}

/** Checks out `startSha`, runs `pendingMerge`, and reapplies the uncommitted edits of the previous attempt. */
async function checkOutAndMerge(
  attempt: AttemptContext,
  lease: CheckoutLease,
  priorState: PriorWorktreeState | null,
  { targetSha, localSha, startSha, pendingMerge }: StartPoint,
): Promise<CheckoutResult> {
  const { job, git } = attempt;
  const isAtStart = priorState !== null && startSha === localSha;
  if (isAtStart && priorState.hasResumableMerge) {
    return { conflict: { sourceName: "main", paths: priorState.status.conflicts }, keptPriorFiles: true };
  }
  const canReuseFiles = isAtStart && (pendingMerge ? priorState.isClean : priorState.isUsable);
  if (!canReuseFiles) {
    // If a worker made the branch a symbolic ref, a checkout would move the branch that it points to.
    if (localSha) await git.refs.updateRefs([{ ref: toBranchRef(job.branch), to: localSha }]);
    await lease.checkOutTaskBranch(createAssignment(attempt, targetSha), startSha);
  }
  if (pendingMerge) {
    const paths = await lease.mergeCommit(pendingMerge.commit, pendingMerge.message);
    if (paths.length > 0) return { conflict: { sourceName: pendingMerge.sourceName, paths }, keptPriorFiles: false };
  }
  if (canReuseFiles) return { conflict: null, keptPriorFiles: true };
  const editsSha =
    priorState?.canReapplyEdits && priorState.savedWork?.hasUncommittedEdits
      ? priorState.savedWork.commit
      : job.uncommitted_edits_sha;
  return {
    conflict: null,
    keptPriorFiles: !!editsSha && (await git.worktrees.applySnapshot(lease.worktree, editsSha)),
  };
}

function createAssignment({ job }: AttemptContext, mainSha: string): TaskAssignment {
  return { task: job.task, attempt_id: job.attempt_id, branch: job.branch, main_sha: mainSha };
}
