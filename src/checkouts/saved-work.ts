// Saves work that is on no branch under `refs/arc/saved/`. An existing saved ref is never overwritten.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { type Git, toBranchRef, type Worktree, type WorktreeStatus } from "../git/index.ts";
import { getSavedRefName, type HostPaths } from "../model/jobs.ts";
import { replaceWithCopy } from "./copied-paths.ts";

export interface SavedWork {
  ref: string;
  commit: string;
  /** True if `commit` is a snapshot of uncommitted edits on top of HEAD; false if it is HEAD itself. */
  hasUncommittedEdits: boolean;
}

/** Saves the uncommitted edits in `worktree`, and commits that are not on `branch`. Returns `null` if it has neither. */
export async function saveWork(
  git: Git,
  worktree: Worktree,
  status: WorktreeStatus,
  { attemptId, branch, recoveryDirectory }: { attemptId: string; branch: string; recoveryDirectory: string },
): Promise<SavedWork | null> {
  const mayHaveEdits =
    status.operation !== null || status.dirty.length + status.conflicts.length + status.hiddenPaths.length > 0;
  const message = `Uncommitted work of ${attemptId}`;
  const snapshotSha = mayHaveEdits ? await git.worktrees.createSnapshot(worktree, message) : null;
  copyNestedRepositories(worktree, status.dirty, recoveryDirectory);
  const commit = snapshotSha ?? (await findHeadOutsideBranch(git, status, branch));
  if (!commit) return null;
  const isEquivalent = async (savedSha: string): Promise<boolean> =>
    snapshotSha !== null &&
    (await git.history.getTreeId(savedSha)) === (await git.history.getTreeId(snapshotSha)) &&
    (status.head === null || (await git.history.isAncestor(status.head, savedSha)));
  const ref = await saveCommit(git, getSavedRefName(attemptId), commit, isEquivalent);
  return { ref, commit, hasUncommittedEdits: snapshotSha !== null };
}

/**
 * Returns the first ref of `baseName`, `baseName.2`, ... that is unused, points to `commit`, or satisfies
 * `isEquivalent`. An unused ref is created at `commit`.
 */
export async function saveCommit(
  git: Git,
  baseName: string,
  commit: string,
  isEquivalent?: (savedSha: string) => Promise<boolean>,
): Promise<string> {
  for (let suffix = 1; ; suffix++) {
    const ref = suffix === 1 ? baseName : `${baseName}.${suffix}`;
    const savedSha = await git.refs.resolveRef(ref);
    if (savedSha === null) await git.refs.updateRefs([{ ref, to: commit, expected: null }]);
    if (savedSha === null || savedSha === commit || (await isEquivalent?.(savedSha))) return ref;
  }
}

/** Returns the directory for the files of `attemptId` that cannot be saved in a commit. */
export const getRecoveryDirectory = (hostPaths: HostPaths, attemptId: string): string =>
  join(hostPaths.checkouts, "rescued", attemptId);

/** Returns `status.head` if it is not reachable from `branch`, otherwise `null`. */
async function findHeadOutsideBranch(git: Git, status: WorktreeStatus, branch: string): Promise<string | null> {
  if (status.head === null || status.branch === toBranchRef(branch)) return null;
  const tipSha = await git.refs.resolveRef(toBranchRef(branch));
  return tipSha !== null && (await git.history.isAncestor(status.head, tipSha)) ? null : status.head;
}

/** Copies each submodule or nested repository in `dirtyPaths`, because a snapshot records only its HEAD. */
function copyNestedRepositories(worktree: Worktree, dirtyPaths: string[], recoveryDirectory: string): void {
  for (const path of dirtyPaths) {
    const sourcePath = join(worktree.path, path);
    if (existsSync(join(sourcePath, ".git"))) replaceWithCopy(sourcePath, join(recoveryDirectory, path));
  }
}
