export interface LocalRefUpdate {
  ref: string;
  /** `null` deletes the ref. */
  to: string | null;
  /** The required current value. `null` requires that the ref does not exist, and `undefined` skips the check. */
  expected?: string | null;
}

/** The refs of the local repository. */
export interface GitRefs {
  /** Returns the branch of the owner's checkout, or `null` if its HEAD is detached. */
  getCurrentBranch(): Promise<string | null>;
  /** Returns the object id of `ref`, or `null` if it does not exist. */
  resolveRef(ref: string): Promise<string | null>;
  /** Maps the full name of each ref under `prefix`, which ends in `/`, to its object id. */
  listRefs(prefix: string): Promise<Map<string, string>>;
  /** Creates, moves or deletes refs. Throws and changes none if one differs from its `expected` value. */
  updateRefs(updates: LocalRefUpdate[]): Promise<void>;
  /** Returns the commits in the reflog of `ref`, newest first. */
  listReflogCommits(ref: string): Promise<string[]>;
  /** Removes stale lock files of the refs that arc writes, in this repository and in a remote on the same machine. */
  removeStaleRefLocks(branchPrefix: string): Promise<void>;
}
