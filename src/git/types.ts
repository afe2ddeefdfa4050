export type GitBackend = "auto" | "shell" | "isomorphic";

export interface Repository {
  /** The path of the main checkout. */
  root: string;
  commonDir: string;
}

/** A linked worktree, as arc recorded it. Neither path is ever read back from a file that a worker can write. */
export interface Worktree {
  path: string;
  gitDir: string;
}

export interface GitOptions {
  backend: GitBackend;
  /** The name of the remote. */
  remote: string;
  /** The timeout of each fetch, push and ls-remote. 0 disables it. */
  remoteTimeoutSecs: number;
  /** The file in which processes share the remote's tips. It covers every branch that starts with `branchPrefix`. */
  tipCache?: { path: string; branchPrefix: string };
  /** Terminates the running call and its descendant processes, and makes later calls fail. */
  signal?: AbortSignal;
  /** Added to the environment of every git process. */
  env?: Record<string, string>;
}
