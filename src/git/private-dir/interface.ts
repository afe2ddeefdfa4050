import type { Worktree } from "../types.ts";

export interface CreatePrivateGitDirOptions {
  /** The refs whose names start with one of these are offered, besides remote-tracking refs and their tags. */
  extraRefPrefixes: string[];
  /** Points the worktree's `.git` file at the private directory, for a sandbox that cannot mount a file over it. */
  relinkWorktree: boolean;
}

export interface ImportPrivateGitDirOptions {
  /** Called for each stash entry, oldest first, and for each branch tip that neither HEAD nor its branch contains. */
  saveCommit(kind: "stash" | "branch", commit: string): Promise<unknown>;
  /** Where the directory is moved, without its config and hooks, if its commits are invalid. */
  recoveryPath: string;
}

export interface StandaloneGitDirOptions {
  /** The paths of the owner's object directories inside the sandbox. */
  objectDirectories: string[];
  /** Called when a commit cannot be applied to its ref. */
  writeNotice(text: string): void;
}

/** Disposal imports the directory, unless another sandbox uses it. */
export interface StandaloneGitDir extends AsyncDisposable {
  path: string;
}

/** The git directory that a sandbox uses in place of the owner's. A worktree has at most one. */
export interface GitPrivateDirs {
  /** Returns the directories that a standalone sandbox borrows from. `source` is the one that must appear at `path`. */
  listObjectDirectories(): Promise<{ path: string; source: string }[]>;
  /**
   * Creates the directory from the HEAD, index and pinned hooks of `worktree`, and adds their objects to the mirror,
   * which it borrows from. Does nothing if it exists.
   */
  createPrivateGitDir(worktree: Worktree, options: CreatePrivateGitDirOptions): Promise<void>;
  /**
   * Validates and copies the directory's objects and LFS objects to the owner's repository, applies its HEAD, index and
   * unfinished operation to `worktree`, moves the branch that `worktree` was on, and then discards the directory.
   * Returns the reason if its commits are invalid, and otherwise `null`. No sandboxed process may be running. Can be
   * repeated after a crash.
   */
  importPrivateGitDir(worktree: Worktree, options: ImportPrivateGitDirOptions): Promise<string | null>;
  /** Opens a directory for a `worktree` that the owner works in. Returns `null` if the repository has no commit. */
  openStandaloneGitDir(worktree: Worktree, options: StandaloneGitDirOptions): Promise<StandaloneGitDir | null>;
  /** Links `worktree` back to the owner's repository, and removes the directory. */
  discardPrivateGitDir(worktree: Worktree): void;
}
