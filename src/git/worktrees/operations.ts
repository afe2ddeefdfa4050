import type { GitContext } from "../context.ts";
import { checkoutCommit, hasFetched, removeWorktreeLocks } from "./checkout.ts";
import { commitAllChanges, mergeCommit } from "./commits.ts";
import { listWorktreesOnBranch, setHead } from "./head.ts";
import { listIncludedPaths } from "./included-paths.ts";
import type { GitWorktrees } from "./interface.ts";
import { addWorktree, removeWorktree } from "./lifecycle.ts";
import { applySnapshot, createSnapshot } from "./snapshots.ts";
import { getStatus } from "./status.ts";
import { removeUntrackedPaths } from "./untracked-paths.ts";

export const createWorktreeOperations = (context: GitContext): GitWorktrees => ({
  addWorktree: (path, commit) => addWorktree(context, path, commit),
  removeWorktree: async (path) => removeWorktree(context, path),
  checkoutCommit: (worktree, commit, options) => checkoutCommit(context, worktree, commit, options),
  removeUntrackedPaths: (worktree, selection) => removeUntrackedPaths(context, worktree, selection),
  listIncludedPaths: () => listIncludedPaths(context),
  listWorktreesOnBranch: (branch, excludedPath) => listWorktreesOnBranch(context, branch, excludedPath),
  setHead: (worktree, branch) => setHead(context, worktree, branch),
  hasFetched,
  getStatus: (worktree) => getStatus(context, worktree),
  mergeCommit: (worktree, commit, message) => mergeCommit(context, worktree, commit, message),
  commitAllChanges: (worktree, message) => commitAllChanges(context, worktree, message),
  createSnapshot: (worktree, message) => createSnapshot(context, worktree, message),
  applySnapshot: (worktree, snapshotCommit) => applySnapshot(context, worktree, snapshotCommit),
  removeWorktreeLocks: (worktree, branch) => removeWorktreeLocks(context, worktree, branch),
});
