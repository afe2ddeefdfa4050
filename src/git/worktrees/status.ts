import { existsSync } from "node:fs";
import { join } from "node:path";
import { usesReftable } from "../../system/directories.ts";
import type { GitContext } from "../context.ts";
import { getLfsEnvironment } from "../lfs.ts";
import type { Worktree } from "../types.ts";
import { findUnfetchableGitlinks } from "./gitlinks.ts";
import { findCommit } from "./head.ts";
import { getIndexSummary } from "./index-summary.ts";
import type { WorktreeStatus } from "./interface.ts";
import { readPorcelainStatus } from "./porcelain-status.ts";
import { listDirtySubmodules } from "./submodules.ts";

/** The file in a git directory that marks each operation in progress, in order of precedence. */
const OPERATION_MARKERS = [
  ["rebase-merge", "rebase"],
  ["rebase-apply", "rebase"],
  ["MERGE_HEAD", "merge"],
  ["CHERRY_PICK_HEAD", "cherry-pick"],
  ["REVERT_HEAD", "revert"],
  ["sequencer", "cherry-pick"],
  ["BISECT_LOG", "bisect"],
] as const;

export async function getStatus(context: GitContext, worktree: Worktree): Promise<WorktreeStatus> {
  const env = await getLfsEnvironment(context);
  const [{ branch, head, dirty, conflicts, ignoredPaths }, { hiddenPaths, submodules }, operation] = await Promise.all([
    readPorcelainStatus(context, { worktree, env }),
    getIndexSummary(context, worktree),
    findOperationInProgress(context, worktree),
  ]);
  const unfetchableGitlinks = await findUnfetchableGitlinks(context, worktree.path, submodules);
  const dirtySubmodules = await listDirtySubmodules(context, worktree.path, submodules);
  return {
    branch,
    head,
    dirty: [...new Set([...dirty, ...unfetchableGitlinks, ...dirtySubmodules])],
    conflicts,
    ignoredPaths,
    unfetchableGitlinks,
    operation,
    hiddenPaths: [...hiddenPaths],
  };
}

async function findOperationInProgress(context: GitContext, worktree: Worktree): Promise<WorktreeStatus["operation"]> {
  for (const [marker, operation] of OPERATION_MARKERS) {
    if (existsSync(join(worktree.gitDir, marker))) return operation;
    const isInReftable = /^(CHERRY_PICK|REVERT)_HEAD$/.test(marker) && usesReftable(context.repository.commonDir);
    if (isInReftable && (await findCommit(context, worktree, marker))) return operation;
  }
  return null;
}
