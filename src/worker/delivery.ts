import { lstatSync } from "node:fs";
import { join } from "node:path";
import type { CheckoutLease } from "../checkouts/index.ts";
import { BRANCH_REF_PREFIX, toBranchRef, toTrackingRef, type Worktree, type WorktreeStatus } from "../git/index.ts";
import { isArcError } from "../model/errors.ts";
import { isStorePath } from "../model/jobs.ts";
import { MAX_QUESTION_LENGTH } from "../model/messages.ts";
import { abbreviateSha, truncateMiddle } from "../model/text.ts";
import { ignoreNotFound, readTail } from "../system/files.ts";
import { AttemptError, formatPathList } from "../task-branch/context.ts";
import { removeSecretsFromHistory } from "../task-branch/secrets.ts";
import { fetchRemoteTips, getMergeBase } from "../task-branch/tips.ts";
import { findUnpushedMainCommit } from "../task-branch/unpushed-commits.ts";
import type { AttemptContext } from "./context.ts";
import type { PreparedWorktree } from "./prepare.ts";
import { isReworkNoteIgnored } from "./rework-note.ts";

const MAX_MARKER_SCAN_BYTES = 16 * 2 ** 20;

/** Runs the delivery checks after a `completed` worker. Returns the commit to push, or throws an AttemptError. */
export async function validateDelivery(
  attempt: AttemptContext,
  lease: CheckoutLease,
  preparedWorktree: PreparedWorktree,
): Promise<string> {
  const { job, git, partialRecord } = attempt;
  const headSha = await ensureChangesCommitted(attempt, lease);
  if (!(await git.history.isAncestor(preparedWorktree.tipSha, headSha))) {
    const startName =
      preparedWorktree.tipSha === preparedWorktree.baseSha ? "its base" : "the tip that the attempt started on";
    throw createDeliveryError(
      `${job.branch} does not descend from ${startName} (${abbreviateSha(preparedWorktree.tipSha)}): its history was rewritten`,
    );
  }
  const unpushedSha = await findUnpushedMainCommit(attempt, preparedWorktree, headSha);
  if (unpushedSha) {
    // A `base_sha` that is not on main makes the next attempt rebuild the branch from the task's own change.
    partialRecord.base_sha = unpushedSha;
    const { main_branch, remote } = job.config.repository;
    throw createDeliveryError(
      `the worker merged the owner's local ${main_branch}, whose commit ${abbreviateSha(unpushedSha)} is not on ${remote}; ` +
        "arc publishes only the task's own work",
    );
  }
  const baseSha = await computeChangeBase(attempt, lease.worktree, preparedWorktree, headSha);
  partialRecord.base_sha = baseSha;

  const changes = await git.history.listChangedPaths(baseSha, headSha);
  if (changes.length === 0 && !job.allow_noop) {
    const cause =
      headSha === baseSha ? "the worker made no commit that main does not have" : "its commits change nothing";
    partialRecord.question = truncateMiddle(partialRecord.report?.trim() ?? "", MAX_QUESTION_LENGTH);
    throw createDeliveryError(`the task's own change is empty: ${cause}, and the task does not have allow_noop`);
  }
  const storePaths = changes.map(({ path }) => path).filter(isStorePath);
  if (storePaths.length > 0) {
    throw createDeliveryError(`the task's own change touches .radian/arc/: ${formatPathList(storePaths)}`);
  }
  if (await isReworkNoteIgnored(attempt, baseSha, headSha)) partialRecord.is_note_ignored = true;
  return removeSecretsFromHistory(attempt, lease.record.copied, preparedWorktree.remoteTipSha, {
    baseSha,
    headSha,
    changes,
  });
}

/** Returns the base of the task's own change, which excludes any commits that the worker pulled from a newer main. */
async function computeChangeBase(
  attempt: AttemptContext,
  worktree: Worktree,
  { mainSha, baseSha: startBaseSha }: PreparedWorktree,
  headSha: string,
): Promise<string> {
  const { git } = attempt;
  const baseSha = startBaseSha === mainSha ? mainSha : await getMergeBase(git, mainSha, headSha);
  const latestMainSha = await findLatestMainTip(attempt, worktree);
  if (!latestMainSha || latestMainSha === mainSha) return baseSha;
  const latestBaseSha = await git.history.findMergeBase(latestMainSha, headSha);
  if (!latestBaseSha || latestBaseSha === baseSha) return baseSha;
  return (await git.history.isAncestor(baseSha, latestBaseSha)) ? latestBaseSha : baseSha;
}

/** Returns the target's tracking ref. Fetches instead if the worker did, because a pull by URL updates no such ref. */
async function findLatestMainTip(attempt: AttemptContext, worktree: Worktree): Promise<string | null> {
  const { job, git } = attempt;
  try {
    if (git.worktrees.hasFetched(worktree)) return (await fetchRemoteTips(attempt)).mainSha;
  } catch (error) {
    // The push will fail with the same error, after recording the commit for a later push.
    if (!isArcError(error, "unreachable")) throw error;
  }
  return git.refs.resolveRef(toTrackingRef(job.config.repository.remote, job.target));
}

/**
 * Returns the tip of `job.branch`. Throws if HEAD is not on that branch or the worktree has uncommitted changes, unless
 * `worker.commit_dirty` allows committing them.
 */
async function ensureChangesCommitted({ job, git }: AttemptContext, lease: CheckoutLease): Promise<string> {
  const { worktree } = lease;
  git.worktrees.removeWorktreeLocks(worktree, job.branch);
  const status = await git.worktrees.getStatus(worktree);
  lease.saveIgnoredFiles(job.attempt_id, status);
  if (status.branch !== toBranchRef(job.branch) || status.head === null) {
    if (!(await git.refs.resolveRef(toBranchRef(job.branch)))) {
      throw createDeliveryError(`the branch ${job.branch} no longer exists`);
    }
    const headState = status.branch ? `on ${status.branch.replace(BRANCH_REF_PREFIX, "")}` : "detached";
    throw createDeliveryError(`the worktree HEAD is not on the branch ${job.branch}: it is ${headState}`);
  }
  const { operation, hiddenPaths, dirty: dirtyPaths } = status;
  const mayHideEdits = hiddenPaths.length > 0 && dirtyPaths.length === 0;
  if (mayHideEdits && (await git.worktrees.createSnapshot(worktree, "Check for hidden edits"))) {
    const pathList = formatPathList(hiddenPaths);
    throw createDeliveryError(`the worktree has uncommitted edits that index flags hide, among: ${pathList}`);
  }
  if (!operation && dirtyPaths.length === 0) return status.head;
  if (!job.config.worker.commit_dirty || !canCommitChanges(worktree, status)) throw createDirtyWorktreeError(status);

  const headSha = await git.worktrees.commitAllChanges(worktree, `${job.task}: ${job.title}`);
  // Edits inside a submodule remain after a commit in the superproject.
  const statusAfterCommit = await git.worktrees.getStatus(worktree);
  if (statusAfterCommit.dirty.length > 0) throw createDirtyWorktreeError(statusAfterCommit);
  return headSha;
}

/** Scans each of `conflicts` for markers, because a worker that cannot commit cannot run `git add` on them either. */
function canCommitChanges(worktree: Worktree, { operation, conflicts, hiddenPaths }: WorktreeStatus): boolean {
  const hasConflictMarkers = (path: string): boolean =>
    ignoreNotFound(() => lstatSync(path).isFile()) === true &&
    /^(<{7}|>{7}) /m.test(readTail(path, MAX_MARKER_SCAN_BYTES));
  if (hiddenPaths.length > 0 || (operation !== null && operation !== "merge")) return false;
  return !conflicts.some((path) => hasConflictMarkers(join(worktree.path, path)));
}

function describeUncommittedState({ operation, conflicts, dirty, unfetchableGitlinks }: WorktreeStatus): string {
  if (conflicts.length > 0) return `the worktree has uncommitted files with conflicts: ${formatPathList(conflicts)}`;
  if (operation) return `the worktree is in the middle of an uncommitted ${operation}`;
  if (unfetchableGitlinks.length > 0) {
    return (
      `the branch only links to a repository whose commit exists nowhere else: ${formatPathList(unfetchableGitlinks)}; ` +
      "commit the files themselves (git rm --cached the directory, remove its .git, git add it), " +
      "or link a submodule to a commit that was pushed"
    );
  }
  return `the worktree has uncommitted or untracked files: ${formatPathList(dirty)}`;
}

const createDirtyWorktreeError = (status: WorktreeStatus): AttemptError =>
  createDeliveryError(describeUncommittedState(status));

const createDeliveryError = (reason: string): AttemptError => new AttemptError("delivery", reason);
