import { type CheckoutLease, saveCommit } from "../checkouts/index.ts";
import { toBranchRef } from "../git/index.ts";
import { getSavedRefName } from "../model/jobs.ts";
import { isWaitResult } from "../model/records.ts";
import type { AttemptContext, AttemptResult } from "./context.ts";
import type { PreparedWorktree } from "./prepare.ts";

/**
 * Saves the work of a failed attempt, or returns an unneeded worktree to the pool, and then runs the teardown. Ignores
 * the attempt's limits. `preparedWorktree` is `null` if `prepareWorktree` threw.
 */
export async function finalizeWorktree(
  attempt: AttemptContext,
  lease: CheckoutLease,
  preparedWorktree: PreparedWorktree | null,
  ending: AttemptResult["ending"],
): Promise<void> {
  if (lease.hasUnrestoredControlFiles) return;
  lease.ignoreAbortSignal();
  const { holder, loaded } = lease.record;
  const { job, partialRecord } = attempt;
  const isDelivered = ending === "delivered";
  try {
    // Retries an import that failed after the worker exited.
    await lease.importSandboxWork();
    if (holder && (!loaded || (isDelivered && job.release_worktree))) await lease.returnToPool();
    else if (preparedWorktree && !isDelivered && lease.isIntact()) {
      const hasWork = await saveUndeliveredWork(attempt, lease, preparedWorktree);
      // Some agents can resume a session only in the directory where it started.
      if (!hasWork && !job.session.resume && isWaitResult({ ...partialRecord, ending })) await lease.returnToPool();
    }
  } finally {
    await lease.runTeardownAndRelease();
  }
}

/** Returns true if the task has commits, uncommitted edits or ignored files of its own in the worktree. */
async function saveUndeliveredWork(
  { job, partialRecord }: AttemptContext,
  lease: CheckoutLease,
  { mainSha, baseSha, tipSha: startSha, matchesMain }: PreparedWorktree,
): Promise<boolean> {
  const { git } = lease;
  const { status, savedWork, hasIgnoredFiles } = await lease.saveWork(job.attempt_id, job.branch);
  let savedRef = savedWork?.ref;
  // The owner could not check out a branch while the worker left it checked out here.
  if (status.head && status.branch && status.branch !== toBranchRef(job.branch)) {
    await git.worktrees.setHead(lease.worktree, null);
  }
  const tipSha = await git.refs.resolveRef(toBranchRef(job.branch));
  // If the worker reset or deleted its branch, the commits of earlier attempts need a ref.
  if (startSha !== baseSha && !(tipSha && (await git.history.isAncestor(startSha, tipSha)))) {
    const startRef = await saveCommit(git, getSavedRefName(job.attempt_id), startSha);
    savedRef ??= startRef;
  }
  partialRecord.saved_ref = savedRef ?? partialRecord.saved_ref;
  // The merge base has changed if the worker committed a merge of main.
  if (tipSha && baseSha !== mainSha && partialRecord.base_sha === baseSha) {
    partialRecord.base_sha = (await git.history.findMergeBase(mainSha, tipSha)) ?? baseSha;
  }
  // With `matchesMain`, `startSha` has only merges of main.
  const hasCommits = tipSha !== (matchesMain ? startSha : baseSha);
  return hasCommits || hasIgnoredFiles || savedRef !== undefined;
}
