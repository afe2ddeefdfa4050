// Merging and committing in a worktree.

import { rmSync } from "node:fs";
import { join } from "node:path";
import { tryReadFile } from "../../system/files.ts";
import type { GitContext } from "../context.ts";
import { createCommit, normalizeCommitMessage } from "../history/commits.ts";
import { getTreeId } from "../history/queries.ts";
import { getLfsEnvironment } from "../lfs.ts";
import { createGitError } from "../process/errors.ts";
import { type GitResult, readGitOutput, runGit, splitRecords } from "../process/run-git.ts";
import { runGitWithLockRetry } from "../process/stale-locks.ts";
import { parseBranchRef } from "../ref-names.ts";
import type { Worktree } from "../types.ts";
import { getHeadCommit } from "./head.ts";
import { getIndexSummary } from "./index-summary.ts";
import { readPorcelainStatus } from "./porcelain-status.ts";
import { stageAllChanges } from "./staging.ts";
import { checkoutSubmodules } from "./submodules.ts";

const MERGE_FLAGS = [
  ...["-q", "--no-ff", "--no-edit", "--no-log", "--no-stat", "--no-autostash", "--no-verify-signatures"],
  ...["--strategy=ort", "--cleanup=whitespace"],
];

export async function mergeCommit(
  context: GitContext,
  worktree: Worktree,
  commit: string,
  message: string,
): Promise<string[]> {
  const env = await getLfsEnvironment(context);
  const headRef = await readGitOutput(context, ["symbolic-ref", "-q", "HEAD"], { worktree, acceptedExitCodes: [0, 1] });
  const { submodules: previousSubmodules } = await getIndexSummary(context, worktree);
  const runMerge = (): Promise<GitResult> =>
    runGit(context, ["merge", ...MERGE_FLAGS, "-m", normalizeCommitMessage(message), commit], {
      worktree,
      env,
      settings: [`branch.${parseBranchRef(headRef) ?? "HEAD"}.mergeOptions=`, "diff.algorithm=histogram"],
      acceptedExitCodes: "any",
    });
  let result = await runMerge();
  if (/would be overwritten/.test(result.stderr)) {
    // Git refuses to overwrite a file that it falsely reports as modified, but it writes a missing one.
    const { falselyModifiedPaths } = await readPorcelainStatus(context, { worktree, env });
    const blockingPaths = falselyModifiedPaths.filter((path) => result.stderr.includes(`\t${path}\n`));
    for (const path of blockingPaths) rmSync(join(worktree.path, path));
    if (blockingPaths.length > 0) result = await runMerge();
  }
  const conflicts = result.code === 1 ? (await readPorcelainStatus(context, { worktree, env })).conflicts : [];
  // If git cannot determine where a directory was renamed to, it stops with a conflict but no path to resolve.
  const hasPathlessConflict = result.code === 1 && conflicts.length === 0 && /^CONFLICT /m.test(result.stdout);
  if (result.code !== 0 && conflicts.length === 0 && !hasPathlessConflict) throw createGitError("merge", result);
  await checkoutSubmodules(
    context,
    worktree,
    (path, submoduleCommit) => previousSubmodules.get(path) !== submoduleCommit,
  );
  if (hasPathlessConflict) await commitAllChanges(context, worktree, message);
  return conflicts;
}

export async function commitAllChanges(context: GitContext, worktree: Worktree, message: string): Promise<string> {
  const tree = await stageAllChanges(context, worktree, await getLfsEnvironment(context));
  const head = await getHeadCommit(context, worktree);
  const mergeHeadText = tryReadFile(join(worktree.gitDir, "MERGE_HEAD")) ?? "";
  const mergeHeads = splitRecords(mergeHeadText, "\n");
  if (mergeHeads.length === 0 && tree === (await getTreeId(context, head))) return head;
  const commit = await createCommit(context, { tree, parents: [head, ...mergeHeads], message });
  await runGitWithLockRetry(context, ["update-ref", "HEAD", commit, head], { worktree });
  if (mergeHeads.length > 0) await runGit(context, ["merge", "--quit"], { worktree });
  return commit;
}
