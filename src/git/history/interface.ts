export interface CommitSummary {
  sha: string;
  subject: string;
}

export interface CommitDetails {
  sha: string;
  parents: string[];
  message: string;
}

export interface UndoneChange {
  path: string;
  /** The oldest commit whose change to `path` is undone. */
  commit: string;
}

export interface PathChange {
  path: string;
  /** A rename is one deletion and one addition. */
  kind: "added" | "modified" | "deleted";
}

export interface DiffOptions {
  maxBytes?: number;
  /** The number of context lines around each hunk. The default is 3. */
  context?: number;
}

export interface CommitRange {
  fromCommit: string;
  toCommit: string;
}

export interface Diff {
  text: string;
  truncated: boolean;
}

export interface CommitFile {
  /** The blob id. */
  id: string;
  /** The first `maxBytes` of the content, by default 1 MiB. For a symbolic link, its target. */
  text: string;
  truncated: boolean;
  isSymlink: boolean;
}

/** The new content of `path`: `text`, or the file in `sourceCommit`. If that commit lacks it, `path` is deleted. */
export type FileReplacement = { path: string } & ({ text: string } | { sourceCommit: string });

export type TreeMergeResult = { clean: true; tree: string } | { clean: false; conflicts: string[] };

export interface CreateCommitOptions {
  tree: string;
  parents: string[];
  message: string;
  /** The commit whose author and author date the new commit gets. */
  authorSourceCommit?: string;
  /** For a commit that never lands: it gets arc's identity and is never signed. */
  temporary?: boolean;
}

/** Commits and trees. No method needs a checkout or moves a ref. */
export interface GitHistory {
  hasCommit(commit: string): Promise<boolean>;
  /** Returns true if `commit` was created with `temporary`, as every result of `createSnapshot` is. */
  isTemporaryCommit(commit: string): Promise<boolean>;
  getTreeId(commit: string): Promise<string>;
  /** Returns the path of every file in `commit`. */
  listFiles(commit: string): Promise<string[]>;
  /** Returns `null` if `path` is not a file in `commit`. */
  readFile(commit: string, path: string, maxBytes?: number): Promise<CommitFile | null>;
  /** Writes the tree of `commit` with `replacements` applied, and returns its id. */
  replaceFiles(commit: string, replacements: FileReplacement[]): Promise<string>;
  /** Returns `null` if the commits have no common ancestor. */
  findMergeBase(left: string, right: string): Promise<string | null>;
  /** Returns true for equal commits, and false if `ancestor` is not in this repository. */
  isAncestor(ancestor: string, descendant: string): Promise<boolean>;
  /** Returns true if `commit` is one of `tips`, or an ancestor of one. */
  isReachableFromAny(commit: string, tips: Iterable<string>): Promise<boolean>;
  /** Returns those of `commits` and their ancestors that `tip` does not contain. Ignores a commit that is missing. */
  listUnreachableCommits(commits: string[], tip: string): Promise<Set<string>>;
  /** Returns at most `maxCount` commits of `fromCommit..toCommit`, newest first. */
  listCommits(fromCommit: string, toCommit: string, maxCount?: number): Promise<CommitSummary[]>;
  getCommitDetails(commit: string): Promise<CommitDetails>;
  /** Returns the commits of `fromCommit..toCommit`, oldest first. */
  listCommitDetails(fromCommit: string, toCommit: string): Promise<CommitDetails[]>;
  /**
   * Returns the paths of the text files that have more conflict markers in `toCommit` than in `fromCommit`. Follows
   * renames.
   */
  findAddedConflictMarkers(fromCommit: string, toCommit: string): Promise<string[]>;
  /**
   * Returns the paths in which `base..head` restores content from before a first-parent commit of `sinceCommit..base`,
   * alone or beside other edits. Disregards the hunks that conflicted in a merge in `base..head`.
   */
  findUndoneChanges(sinceCommit: string, base: string, head: string): Promise<UndoneChange[]>;
  listChangedPaths(fromCommit: string, toCommit: string): Promise<PathChange[]>;
  /**
   * Returns the changed paths of `toCommit` that git-crypt should have encrypted: each new file with the git-crypt
   * attribute, and each file that was encrypted in `fromCommit`, at the same path or moved with the same name or
   * content.
   */
  findUnencryptedPaths(fromCommit: string, toCommit: string): Promise<string[]>;
  /** Returns a unified diff. Stops reading at `options.maxBytes`, and never truncates within a character. */
  getDiff(fromCommit: string, toCommit: string, options?: DiffOptions): Promise<Diff>;
  /** Returns what `getDiff` does for each of `ranges`, which must hold full ids of existing commits. */
  listDiffs(ranges: CommitRange[], maxBytes: number): Promise<Diff[]>;
  getDiffStat(fromCommit: string, toCommit: string): Promise<string>;
  /**
   * Merges two commits under the attributes of `ourCommit`. With `base`, applies only what `theirCommit` changed since
   * that commit. `conflicts` may be empty for a conflict over a renamed directory.
   */
  mergeTrees(ourCommit: string, theirCommit: string, base?: string): Promise<TreeMergeResult>;
  /** Returns true if merging `theirCommit` is clean and leaves the tree of `ourCommit` unchanged. */
  isMergeEmpty(ourCommit: string, theirCommit: string): Promise<boolean>;
  /** Returns the id of the new commit. It is signed if `commit.gpgSign` is set, unless it is `temporary`. */
  createCommit(options: CreateCommitOptions): Promise<string>;
  /** Returns the ids of the objects that are stored as individual files. */
  listLooseObjects(): string[];
  /** Moves `objectIds` into a new pack, whether or not they are reachable. */
  packLooseObjects(objectIds: string[]): Promise<void>;
}
