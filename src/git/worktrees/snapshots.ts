// Saves the uncommitted changes of a worktree as a commit, and applies them again.

import { copyFileSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { tryLstat, withTemporaryDirectory } from "../../system/directories.ts";
import { tryReadFile } from "../../system/files.ts";
import type { GitContext } from "../context.ts";
import { createCommit } from "../history/commits.ts";
import { mergeTrees } from "../history/merge-trees.ts";
import { getTreeId } from "../history/queries.ts";
import { getLfsEnvironment } from "../lfs.ts";
import { createGitError } from "../process/errors.ts";
import { readGitOutput, runGit } from "../process/run-git.ts";
import type { Worktree } from "../types.ts";
import { findCommit, getHeadCommit } from "./head.ts";
import { getIndexSummary } from "./index-summary.ts";
import { stageAllChanges, stagePaths } from "./staging.ts";
import { getStatus } from "./status.ts";

export function createSnapshot(context: GitContext, worktree: Worktree, message: string): Promise<string | null> {
  return withTemporaryDirectory(async (directory) => {
    const env = { ...(await getLfsEnvironment(context)), GIT_INDEX_FILE: join(directory, "index") };
    copyIndex(join(worktree.gitDir, "index"), env.GIT_INDEX_FILE);
    const { hiddenPaths } = await getIndexSummary(context, worktree);
    // A hidden path without a file is outside a sparse checkout, so it must not count as deleted.
    const input = hiddenPaths.filter((path) => tryLstat(join(worktree.path, path))).join("\0");
    for (const flag of input ? ["--no-skip-worktree", "--no-assume-unchanged"] : []) {
      await runGit(context, ["update-index", flag, "-z", "--stdin"], { worktree, env, input });
    }
    const [tree, head] = await Promise.all([
      stageAllChanges(context, worktree, env),
      // HEAD has no commit if its branch was deleted or created with `--orphan`.
      findCommit(context, worktree, "HEAD"),
    ]);
    const submoduleCommit = await commitSubmoduleFiles(context, worktree, {
      ...env,
      GIT_INDEX_FILE: join(directory, "submodules"),
    });
    const autostash = await findAutostash(context, worktree);
    if (head && !autostash && !submoduleCommit && tree === (await getTreeId(context, head))) return null;
    const parents = [head, submoduleCommit, autostash].filter((parent) => parent !== null);
    const snapshotCommit = await createCommit(context, { tree, parents, message, temporary: true });
    if (!autostash) return snapshotCommit;
    const merge = await mergeTrees(context, snapshotCommit, autostash, await getFirstParent(context, autostash));
    return merge.clean
      ? createCommit(context, { tree: merge.tree, parents, message, temporary: true })
      : snapshotCommit;
  });
}

export async function applySnapshot(context: GitContext, worktree: Worktree, snapshotCommit: string): Promise<boolean> {
  const env = await getLfsEnvironment(context);
  const head = await getHeadCommit(context, worktree);
  const merge = await mergeTrees(context, head, snapshotCommit, await getFirstParent(context, snapshotCommit));
  if (!merge.clean) return false;
  await runGit(context, ["update-index", "-q", "--ignore-submodules", "--refresh"], {
    worktree,
    env,
    acceptedExitCodes: [0, 1],
  });
  const result = await runGit(context, ["read-tree", "-m", "-u", head, merge.tree], {
    worktree,
    env,
    acceptedExitCodes: "any",
  });
  if (/would be (overwritten|removed)|not uptodate/.test(result.stderr)) return false;
  if (result.code !== 0) throw createGitError("read-tree", result);
  await runGit(context, ["read-tree", "--reset", head], { worktree, env });
  return true;
}

/** Returns the commit with the edits that an unfinished rebase or merge stashed, which no ref points to, or `null`. */
async function findAutostash(context: GitContext, worktree: Worktree): Promise<string | null> {
  const readStateFile = (name: string): string | null => tryReadFile(join(worktree.gitDir, name))?.trim() ?? null;
  const revision =
    readStateFile("rebase-merge/autostash") ||
    readStateFile("rebase-apply/autostash") ||
    (readStateFile("MERGE_HEAD") && "MERGE_AUTOSTASH");
  return revision ? findCommit(context, worktree, `${revision}^{commit}`) : null;
}

const getFirstParent = (context: GitContext, commit: string): Promise<string> =>
  readGitOutput(context, ["rev-parse", "--verify", `${commit}^`]);

/** Returns a commit with the files of the changed submodules, which a gitlink cannot store, or `null` if none changed. */
async function commitSubmoduleFiles(
  context: GitContext,
  worktree: Worktree,
  env: Record<string, string>,
): Promise<string | null> {
  const { submodules } = await getIndexSummary(context, worktree);
  if (submodules.size === 0) return null;
  const directories = (await getStatus(context, worktree)).dirty
    .filter((path) => submodules.has(path) && tryLstat(join(worktree.path, path))?.isDirectory())
    .map((path) => Buffer.from(`${path}/`).toString("latin1"));
  if (directories.length === 0) return null;
  const tree = await stagePaths(context, worktree, env, directories);
  return createCommit(context, { tree, parents: [], message: "Files of changed submodules", temporary: true });
}

/** Preserves the mtime, which git uses to detect files that changed in the instant when the index was written. */
export function copyIndex(sourcePath: string, targetPath: string): void {
  const stat = tryLstat(sourcePath);
  if (!stat?.isFile()) return;
  copyFileSync(sourcePath, targetPath);
  utimesSync(targetPath, stat.atime, Math.floor(stat.mtimeMs / 1000));
}
