import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { withTemporaryDirectory } from "../../system/directories.ts";
import type { GitContext } from "../context.ts";
import { FALL_BACK_TO_GIT, runWithFallback } from "../in-process.ts";
import { getLfsEnvironment } from "../lfs.ts";
import { computeMergeBase } from "../objects/graph.ts";
import { getObjectReader } from "../objects/reader.ts";
import { TreeWalker } from "../objects/trees.ts";
import { createGitError } from "../process/errors.ts";
import { type InvocationOptions, NO_GLOBAL_ATTRIBUTES_SETTING } from "../process/invocation.ts";
import { runGit, splitRecords } from "../process/run-git.ts";
import { createCommit } from "./commits.ts";
import type { TreeMergeResult } from "./interface.ts";
import { getTreeId } from "./queries.ts";

export const mergeTrees = (
  context: GitContext,
  ourCommit: string,
  theirCommit: string,
  base?: string,
): Promise<TreeMergeResult> =>
  runWithFallback(context, {
    inProcess: async () => ({ clean: true, tree: await mergeDisjointChanges(context, ourCommit, theirCommit, base) }),
    withCommand: () => runMergeTree(context, ourCommit, theirCommit, base),
  });

export async function isMergeEmpty(context: GitContext, ourCommit: string, theirCommit: string): Promise<boolean> {
  const merge = await mergeTrees(context, ourCommit, theirCommit);
  return merge.clean && merge.tree === (await getTreeId(context, ourCommit));
}

/** Returns the merged tree. Throws `FALL_BACK_TO_GIT` if the changes of `ourCommit` and `theirCommit` overlap. */
async function mergeDisjointChanges(
  context: GitContext,
  ourCommit: string,
  theirCommit: string,
  base?: string,
): Promise<string> {
  const mergeBase = base ?? (await computeMergeBase(context, ourCommit, theirCommit));
  if (mergeBase === null) throw FALL_BACK_TO_GIT;
  const reader = getObjectReader(context);
  const readTreeId = async (commit: string): Promise<string> => (await reader.readCommit(commit)).tree;
  const [baseTree, ourTree, theirTree] = await Promise.all([
    readTreeId(mergeBase),
    readTreeId(ourCommit),
    readTreeId(theirCommit),
  ]);
  if (baseTree === ourTree) return theirTree;
  if (baseTree === theirTree) return ourTree;
  return new TreeWalker(context).mergeTrees(baseTree, ourTree, theirTree);
}

async function runMergeTree(
  context: GitContext,
  ourCommit: string,
  theirCommit: string,
  base?: string,
): Promise<TreeMergeResult> {
  // Git before 2.40 has no `--merge-base`, but it finds `base` if that is the only parent of both sides.
  const sideCommits = await Promise.all(
    [ourCommit, theirCommit].map((sideCommit) => (base ? reparentCommit(context, sideCommit, base) : sideCommit)),
  );
  const args = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", "--end-of-options", ...sideCommits];
  const result = await withCommitAttributes(context, ourCommit, (invocationOptions) =>
    runGit(context, args, { ...invocationOptions, acceptedExitCodes: [0, 1] }),
  );
  const [tree, ...conflicts] = splitRecords(result.stdout);
  if (!tree) throw createGitError("merge-tree", result);
  return result.code === 0 ? { clean: true, tree } : { clean: false, conflicts };
}

/** Returns a temporary commit with the tree of `commit` and `parent` as its only parent. */
async function reparentCommit(context: GitContext, commit: string, parent: string): Promise<string> {
  const tree = await getTreeId(context, commit);
  return createCommit(context, { tree, parents: [parent], message: commit, temporary: true });
}

/**
 * Calls `runCommands` with options for a temporary work tree that has only the `.gitattributes` files of `commit`.
 * Git reads attributes from its work tree and runs merge drivers there.
 */
export function withCommitAttributes<T>(
  context: GitContext,
  commit: string,
  runCommands: (invocationOptions: InvocationOptions) => Promise<T>,
): Promise<T> {
  return withTemporaryDirectory(async (directory) => {
    const invocationOptions = {
      worktree: { path: join(directory, "tree"), gitDir: context.repository.commonDir },
      settings: [NO_GLOBAL_ATTRIBUTES_SETTING, `attr.tree=${commit}`],
      env: { ...(await getLfsEnvironment(context)), GIT_INDEX_FILE: join(directory, "index") },
    };
    mkdirSync(invocationOptions.worktree.path);
    // `git restore` exits with 1 if `commit` has no `.gitattributes` file.
    await runGit(context, ["restore", `--source=${commit}`, "--", ":(glob)**/.gitattributes"], {
      ...invocationOptions,
      acceptedExitCodes: [0, 1],
    });
    return runCommands(invocationOptions);
  });
}
