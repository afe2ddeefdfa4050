import type { Worktree } from "../types.ts";

export interface WorktreeStatus {
  /** The full ref name of the branch, or `null` if HEAD is detached. */
  branch: string | null;
  head: string | null;
  /** Staged, unstaged and untracked paths, and dirty submodules. Excludes ignored files. */
  dirty: string[];
  /** The `dirty` paths that are gitlinks to a commit which no other clone could fetch. */
  unfetchableGitlinks: string[];
  conflicts: string[];
  /** The untracked paths that match an ignore pattern, without the contents of a matching directory. */
  ignoredPaths: string[];
  /** The operation in progress. */
  operation: "merge" | "rebase" | "cherry-pick" | "revert" | "bisect" | null;
  /** Paths with the skip-worktree or assume-unchanged flag, which hides an edit from `git status`. */
  hiddenPaths: string[];
}

export interface CheckoutOptions {
  /** The branch to create or move, and attach HEAD to. Without it, HEAD is detached. */
  branch?: string;
  /** Ignore patterns for the untracked paths that are not removed. */
  keep?: string[];
}

export interface UntrackedPathSelection {
  paths?: string[];
  globs?: string[];
  excludedPaths?: string[];
}

/** The linked worktrees that arc creates. */
export interface GitWorktrees {
  /** Creates a worktree detached at `commit`, replacing anything at `path`. May run concurrently with other calls. */
  addWorktree(path: string, commit: string): Promise<Worktree>;
  /** Removes the directory `path` and its git directory, in whatever state they are. */
  removeWorktree(path: string): Promise<void>;
  /** Makes the files of `worktree` equal the tree of `commit`, including submodules and LFS files. */
  checkoutCommit(worktree: Worktree, commit: string, options?: CheckoutOptions): Promise<void>;
  /** Removes the untracked files, ignored or not, that `selection` matches. Never removes a tracked file. */
  removeUntrackedPaths(worktree: Worktree, selection: UntrackedPathSelection): Promise<void>;
  /** Returns the paths in the owner's checkout that git ignores and that match its `.worktreeinclude`. */
  listIncludedPaths(): Promise<string[]>;
  /** Returns the paths of the checkouts, other than `excludedPath`, in which `branch` is checked out. */
  listWorktreesOnBranch(branch: string, excludedPath: string | null): Promise<string[]>;
  /** Attaches HEAD to `branch`, or detaches it at its commit if `branch` is `null`. Changes no tracked file. */
  setHead(worktree: Worktree, branch: string | null): Promise<void>;
  /** Returns true if a fetch or a pull ran in `worktree` after the last `checkoutCommit`. */
  hasFetched(worktree: Worktree): boolean;
  getStatus(worktree: Worktree): Promise<WorktreeStatus>;
  /** Runs `git merge --no-ff`. Returns the conflicted paths, and leaves the merge in progress if there are any. */
  mergeCommit(worktree: Worktree, commit: string, message: string): Promise<string[]>;
  /** Commits every file that is not ignored, concluding a merge in progress. Returns the commit at HEAD. */
  commitAllChanges(worktree: Worktree, message: string): Promise<string>;
  /**
   * Returns a new commit on top of HEAD with the current files, including hidden edits and untracked files, or `null`
   * if they equal HEAD. Changes neither the index, HEAD nor a file, and takes none of git's locks. The files of changed
   * submodules are in a second parent. An autostash is the last parent, and is merged into the tree unless it conflicts.
   */
  createSnapshot(worktree: Worktree, message: string): Promise<string | null>;
  /**
   * Applies the edits of `snapshotCommit` as uncommitted changes. Returns false and changes nothing if they conflict.
   */
  applySnapshot(worktree: Worktree, snapshotCommit: string): Promise<boolean>;
  /** Removes the lock files of `worktree` and `branch`. The caller must ensure that no process uses them. */
  removeWorktreeLocks(worktree: Worktree | null, branch: string | null): void;
}
