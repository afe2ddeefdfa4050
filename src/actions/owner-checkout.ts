// Warns when the owner's checkout differs from the remote: arc works from the remote and never modifies that checkout.
import { createGitFromConfig, type Git, openGit, type Repository, toBranchRef } from "../git/index.ts";
import type { Config } from "../model/config.ts";
import { formatCount, quoteShellArgument } from "../model/text.ts";

const INTERACTIVE_TIMEOUT_SECS = 15;

/**
 * Creates a `Git` whose remote timeout is at most `INTERACTIVE_TIMEOUT_SECS`. Without `config`, it uses the shell back
 * end and the remote `origin`.
 */
export function createGitWithShortTimeout(repository: Repository, config?: Config): Git {
  const remoteTimeoutSecs = Math.min(
    config?.limits.git_remote_timeout_secs || INTERACTIVE_TIMEOUT_SECS,
    INTERACTIVE_TIMEOUT_SECS,
  );
  return config
    ? createGitFromConfig(repository, config, { remoteTimeoutSecs })
    : openGit(repository, { backend: "shell", remote: "origin", remoteTimeoutSecs });
}

/**
 * Returns a warning if the local main branch has commits that are not reachable from `remoteTip`. Returns `null` if it
 * has none, or if `remoteTip` has not been fetched.
 */
export async function findUnpushedCommitsWarning(
  git: Git,
  config: Config,
  remoteTip: string,
): Promise<{ message: string; command: string } | null> {
  const { remote, main_branch: mainBranch } = config.repository;
  const localTip = await git.refs.resolveRef(toBranchRef(mainBranch));
  if (!localTip || localTip === remoteTip || !(await git.history.hasCommit(remoteTip))) return null;
  const { length: unpushedCount } = await git.history.listCommits(remoteTip, localTip);
  if (unpushedCount === 0) return null;
  const pullCommandPrefix = (await git.history.isAncestor(remoteTip, localTip))
    ? ""
    : `${formatGitCommand("pull --rebase", remote, mainBranch)} && `;
  return {
    message: `your ${mainBranch} has ${formatCount(unpushedCount, "commit")} that ${remote} lacks, and tasks start from ${remote}`,
    command: `${pullCommandPrefix}${formatGitCommand("push", remote, mainBranch)}`,
  };
}

export const formatGitCommand = (subcommand: string, remote: string, branch: string): string =>
  `git ${subcommand} ${quoteShellArgument(remote)} ${quoteShellArgument(branch)}`;
