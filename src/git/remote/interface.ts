export interface RefUpdate {
  branch: string;
  /** `null` deletes the branch. */
  to: string | null;
  /** The required current tip on the remote. `null` requires that the branch does not exist there. */
  expected: string | null;
}

/** `stale`: the remote's tip differs from `expected`. `refused`: the remote rejected the update with `message`. */
export type PushResult = { status: "ok" } | { status: "stale" } | { status: "refused"; message: string };

/** Maps a branch name to its commit. A branch that does not exist on the remote has no entry. */
export type BranchTips = Map<string, string>;

/** The remote that `GitOptions.remote` names. */
export interface GitRemote {
  /** Returns the names of all configured remotes. */
  listRemotes(): Promise<string[]>;
  /** Returns the fetch URL. Applies `insteadOf` only to a shorthand such as `gh:owner/name`, and not to reach a mirror. */
  getUrl(): Promise<string>;
  /** Creates a bare repository at `path` that contains `branch`, and adds it as the remote. */
  addLocalRemote(path: string, branch: string): Promise<void>;
  /** Removes the remote from the config, with its tracking refs. */
  removeRemote(): Promise<void>;
  /** Returns the branch that the remote's HEAD points to, or `null` if that branch does not exist. */
  getDefaultBranch(): Promise<string | null>;
  listRemoteTips(branches: string[]): Promise<BranchTips>;
  /**
   * Downloads the history of `branches` and returns their tips. Moves no ref of the owner's, and may run concurrently.
   * With `listedAfter`, in epoch milliseconds, the tips may come from a later listing in `GitOptions.tipCache`.
   */
  fetchBranches(branches: string[], options?: { listedAfter?: number }): Promise<BranchTips>;
  /** Uploads LFS objects, then pushes. Returns one result for each of `updates`. */
  pushBranches(updates: RefUpdate[], options?: { dryRun?: boolean }): Promise<PushResult[]>;
}
