// Inspects the changes that an earlier attempt, or the owner, left in the task's worktree.
import type { CheckoutLease, SavedWork } from "../checkouts/index.ts";
import { toBranchRef, type WorktreeStatus } from "../git/index.ts";
import { formatCodeBlock } from "../model/text.ts";
import { formatPathList } from "../task-branch/context.ts";
import { listSavedRefs } from "../task-branch/rebuild.ts";
import type { AttemptContext } from "./context.ts";

const UNCOMMITTED_WORK_NOTE = "The worktree has uncommitted work from before this attempt. Commit it or discard it.";
const MAX_LISTED_PATHS = 200;

export interface PriorWorktreeState {
  status: WorktreeStatus;
  savedWork: SavedWork | null;
  /** True if a merge is in progress that the next worker can complete. */
  hasResumableMerge: boolean;
  /** True if HEAD is on the task's branch with no operation or conflict, so a snapshot of the edits can be reapplied. */
  canReapplyEdits: boolean;
  /** True if a worker can continue in the worktree without a new checkout. */
  isUsable: boolean;
  /** True if a merge can run in the worktree without a new checkout. */
  isClean: boolean;
}

/** Saves any work that is not on the task's branch. Returns `null` if the worktree has no usable files of the task. */
export async function saveAndInspectWorktree(
  { job, git, partialRecord }: AttemptContext,
  lease: CheckoutLease,
  mainSha: string,
): Promise<PriorWorktreeState | null> {
  const { holder, loaded } = lease.record;
  if (!holder || !loaded) return null;
  await lease.importSandboxWork();
  if (!lease.isIntact()) return null;
  const { status, savedWork } = await lease.saveWork(holder.attempt_id, job.branch);
  partialRecord.saved_ref = savedWork?.ref ?? null;
  const isOnBranch = status.branch === toBranchRef(job.branch) && status.head !== null;
  const canReapplyEdits = isOnBranch && status.operation === null && status.conflicts.length === 0;
  const isUsable = canReapplyEdits && status.hiddenPaths.length === 0;
  // Completing a merge of `holder.main_sha` after main was rewound would reintroduce the removed commits.
  // The base of a stacked task is a different commit in each attempt.
  const hasResumableMerge =
    isOnBranch &&
    !job.stack &&
    status.operation === "merge" &&
    status.hiddenPaths.length === 0 &&
    (await git.history.isAncestor(holder.main_sha, mainSha));
  const isClean = isUsable && status.dirty.length === 0;
  return { status, savedWork, hasResumableMerge, canReapplyEdits, isUsable, isClean };
}

/**
 * Returns paragraphs for the brief that describe `priorState`. Also lists the task's earlier saved refs, because a
 * crash may have prevented one from being reapplied.
 */
export async function buildPriorStateNotes(
  attempt: AttemptContext,
  priorState: PriorWorktreeState | null,
  isInWorktree: boolean,
): Promise<string[]> {
  if (attempt.job.attempt === 1) return [];
  const earlierRefs = (await listSavedRefs(attempt))
    .filter(({ ref, isRewound }) => !isRewound && ref !== priorState?.savedWork?.ref)
    .map(({ ref }) => ref);
  return [
    ...(priorState?.savedWork ? [describeSavedWork(priorState.status, priorState.savedWork, isInWorktree)] : []),
    ...(isInWorktree && !priorState ? [UNCOMMITTED_WORK_NOTE] : []),
    ...(earlierRefs.length > 0
      ? [`Work of earlier attempts that is not on the branch is saved as: ${formatPathList(earlierRefs)}.`]
      : []),
  ];
}

function describeSavedWork(
  { dirty, hiddenPaths, operation }: WorktreeStatus,
  { ref }: SavedWork,
  isInWorktree: boolean,
): string {
  const paths = [...new Set([...dirty, ...hiddenPaths])];
  const pathBlock = paths.length > 0 ? `\n\n${formatCodeBlock(formatPathList(paths, MAX_LISTED_PATHS, "\n"))}` : "";
  if (isInWorktree) return `${UNCOMMITTED_WORK_NOTE} A copy is saved as \`${ref}\`.${pathBlock}`;
  const operationClause = operation ? ` during a ${operation}` : "";
  return (
    `Work that was not committed to the branch${operationClause} is not in the worktree: it is saved as \`${ref}\`. ` +
    `View it with \`git show ${ref}\`, and reapply what is still needed.${pathBlock}`
  );
}
