// A stacked task builds on a commit that stands in for main: main with the changes of its unmerged predecessors.
import type { Git } from "../git/index.ts";
import { formatStackBaseMessage, isStackBaseMessage } from "../model/commit-message.ts";
import type { AttemptJob, StackEntry, VerifyJob } from "../model/jobs.ts";

/**
 * Returns a commit whose tree is `mainSha` with the own change of each task in `job.stack`, or `null` if those conflict
 * or a head no longer exists. It descends from `job.base_sha`, so that merging it into the task's branch replaces the
 * earlier version of each predecessor, even one that was rebuilt, squashed or dropped. Returns `mainSha` for a task
 * that is not stacked.
 */
export async function resolveStackBase(
  { job, git }: { job: AttemptJob | VerifyJob; git: Git },
  mainSha: string,
): Promise<string | null> {
  if (!job.stack) return mainSha;
  const tree = await applyPredecessors(git, mainSha, job.stack);
  if (!tree) return null;
  const previousBase = job.base_sha && (await git.history.hasCommit(job.base_sha)) ? job.base_sha : null;
  const heads = job.stack.map(({ head_sha }) => head_sha);
  for (const commit of [heads.at(-1) ?? mainSha, ...(previousBase ? [previousBase] : [])]) {
    const hasSameTree = (await git.history.getTreeId(commit)) === tree;
    if (hasSameTree && (!previousBase || (await git.history.isAncestor(previousBase, commit)))) return commit;
  }
  const parents = previousBase ? [previousBase] : [];
  for (const commit of [...heads.toReversed(), mainSha])
    if (!(await git.history.isReachableFromAny(commit, parents))) parents.push(commit);
  const message = formatStackBaseMessage(job.task);
  return git.history.createCommit({ tree, parents, message, temporary: job.kind === "verify" });
}

/** Returns the resulting tree, or `null` on a conflict or a missing commit. */
async function applyPredecessors({ history }: Git, mainSha: string, stack: StackEntry[]): Promise<string | null> {
  let tipSha = mainSha;
  for (const { task, base_sha, head_sha } of stack) {
    if (!(await history.hasCommit(head_sha))) return null;
    const merge = await history.mergeTrees(tipSha, head_sha, base_sha);
    if (!merge.clean) return null;
    tipSha =
      merge.tree === (await history.getTreeId(head_sha))
        ? head_sha
        : await history.createCommit({ tree: merge.tree, parents: [tipSha], message: task, temporary: true });
  }
  return history.getTreeId(tipSha);
}

/** Whether `baseSha` has a commit that `tipSha` lacks, other than those that `resolveStackBase` created. */
export async function hasUnlandedCommits({ history }: Git, baseSha: string, tipSha: string): Promise<boolean> {
  if (await history.isAncestor(baseSha, tipSha)) return false;
  return (await history.listCommitDetails(tipSha, baseSha)).some(({ message }) => !isStackBaseMessage(message));
}
