import type { BranchContext } from "../task-branch/context.ts";

/**
 * Returns true if `headSha` has the tree of `job.note_head_sha`, apart from the changes that it merged from main.
 * `baseSha` is its merge base with main.
 */
export async function isReworkNoteIgnored(
  { job, git }: BranchContext,
  baseSha: string,
  headSha: string,
): Promise<boolean> {
  const noteHeadSha = job.note_head_sha;
  if (!noteHeadSha || !(await git.history.hasCommit(noteHeadSha))) return false;
  const headTree = await git.history.getTreeId(headSha);
  if (headTree === (await git.history.getTreeId(noteHeadSha))) return true;
  if (!(await git.history.findMergeBase(noteHeadSha, baseSha))) return false;
  const merge = await git.history.mergeTrees(noteHeadSha, baseSha);
  return merge.clean && merge.tree === headTree;
}
