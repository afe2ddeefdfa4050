import type { GitConfig } from "./config/interface.ts";
import type { GitControlFiles } from "./control-files/interface.ts";
import type { GitHistory } from "./history/interface.ts";
import type { GitPrivateDirs } from "./private-dir/interface.ts";
import type { GitRefs } from "./refs/interface.ts";
import type { GitRemote } from "./remote/interface.ts";
import type { GitOptions, Repository } from "./types.ts";
import type { GitWorktrees } from "./worktrees/interface.ts";

/**
 * The only way in which the rest of arc accesses git. A `commit` is always a full object id, and a `ref` a full name.
 * A failed call throws an `ArcError` with git's message, of kind `unreachable` if the remote did not respond.
 */
export interface Git {
  readonly repository: Repository;
  readonly config: GitConfig;
  readonly refs: GitRefs;
  readonly history: GitHistory;
  readonly remote: GitRemote;
  readonly worktrees: GitWorktrees;
  readonly controlFiles: GitControlFiles;
  readonly privateDirs: GitPrivateDirs;
  /** Returns a `Git` for the same repository with `options` overridden. Both share one cache. */
  withOptions(options: Partial<GitOptions>): Git;
}
