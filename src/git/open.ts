import { setMaxListeners } from "node:events";
import type { Config } from "../model/config.ts";
import { createConfigOperations } from "./config/operations.ts";
import type { GitContext } from "./context.ts";
import { createControlFileOperations } from "./control-files/operations.ts";
import { createHistoryOperations } from "./history/operations.ts";
import type { Git } from "./interface.ts";
import { createPrivateDirOperations } from "./private-dir/operations.ts";
import { createRefOperations } from "./refs/operations.ts";
import { createRemoteOperations } from "./remote/operations.ts";
import type { GitOptions, Repository } from "./types.ts";
import { createWorktreeOperations } from "./worktrees/operations.ts";

/** Starts no process, reads no file and loads no library until the first call. The git config is then read once. */
export const openGit = (repository: Repository, options: GitOptions): Git =>
  createGit({ repository, options, cache: {} });

/** Opens `repository` with the back end, remote and timeout of `config`. */
export const createGitFromConfig = (repository: Repository, config: Config, overrides: Partial<GitOptions> = {}): Git =>
  openGit(repository, {
    backend: config.git.backend,
    remote: config.repository.remote,
    remoteTimeoutSecs: config.limits.git_remote_timeout_secs,
    ...overrides,
  });

function createGit(context: GitContext): Git {
  // Each running call adds an abort listener, and a train runs enough calls at once to trigger Node's leak warning.
  if (context.options.signal) setMaxListeners(0, context.options.signal);
  return {
    repository: context.repository,
    config: createConfigOperations(context),
    refs: createRefOperations(context),
    history: createHistoryOperations(context),
    remote: createRemoteOperations(context),
    worktrees: createWorktreeOperations(context),
    controlFiles: createControlFileOperations(context),
    privateDirs: createPrivateDirOperations(context),
    withOptions: (overrides) => createGit({ ...context, options: { ...context.options, ...overrides } }),
  };
}
