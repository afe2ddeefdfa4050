// A worktree shares the owner's branches, so a worker's `git merge main` includes commits that the owner has not pushed.
import { toBranchRef } from "../git/index.ts";
import { listTargetBranches } from "../model/target-branch.ts";
import type { RewriteContext } from "./context.ts";

/**
 * Returns the newest commit of the owner's local main branch that `headSha` contains and the remote does not, or
 * `null` if there is none. `mainSha` and `remoteTipSha` are the remote's tips at the start of the attempt.
 */
export async function findUnpushedMainCommit(
  { job, git }: RewriteContext,
  { mainSha, remoteTipSha }: { mainSha: string; remoteTipSha: string | null },
  headSha: string,
): Promise<string | null> {
  const localMainSha = await git.refs.resolveRef(toBranchRef(job.config.repository.main_branch));
  if (!localMainSha || (await git.history.isAncestor(localMainSha, mainSha))) return null;
  const mergeBase = await git.history.findMergeBase(localMainSha, headSha);
  if (!mergeBase) return null;
  // The owner may have merged the task's pushed branch locally, or pushed main since the attempt started.
  if (await git.history.isReachableFromAny(mergeBase, [mainSha, remoteTipSha ?? mainSha])) return null;
  const currentTips = await git.remote.fetchBranches([...listTargetBranches(job.config, job.target), job.branch]);
  return (await git.history.isReachableFromAny(mergeBase, currentTips.values())) ? null : mergeBase;
}
