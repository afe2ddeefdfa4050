import type { Git } from "../git/index.ts";
import type { ReviewedRange } from "../model/owner-review.ts";

export interface ReviewBaseline {
  /** The commit that the task's current files are compared with. */
  commit: string;
  /**
   * The paths whose reviewed change conflicts with the new base. `commit` omits their change, so a diff shows all of
   * it.
   */
  conflicts: string[];
}

/**
 * Applies the change of `reviewedRange` to `baseSha`, the task's current base, so that a diff from the result omits
 * what the task has merged from its target since. Returns `null` if that is not possible.
 */
export async function createReviewBaseline(
  { history }: Git,
  reviewedRange: ReviewedRange,
  baseSha: string,
): Promise<ReviewBaseline | null> {
  const { base_sha: reviewedBase, head_sha: reviewedHead } = reviewedRange;
  if (!(await history.hasCommit(reviewedHead)) || !(await history.hasCommit(reviewedBase))) return null;
  if (reviewedBase === baseSha) return { commit: reviewedHead, conflicts: [] };
  const commitTree = (tree: string, parent: string): Promise<string> =>
    history.createCommit({ tree, parents: [parent], message: "The reviewed change", temporary: true });

  let merge = await history.mergeTrees(baseSha, reviewedHead, reviewedBase);
  const conflicts = merge.clean ? [] : merge.conflicts;
  if (conflicts.length > 0) {
    const replacements = conflicts.map((path) => ({ path, sourceCommit: reviewedBase }));
    const partialHead = await commitTree(await history.replaceFiles(reviewedHead, replacements), reviewedBase);
    merge = await history.mergeTrees(baseSha, partialHead, reviewedBase);
  }
  return merge.clean ? { commit: await commitTree(merge.tree, baseSha), conflicts } : null;
}
