// Selects what survives when a checkout is reset for another commit.
import { type Git, toLiteralPattern, type Worktree } from "../../git/index.ts";
import type { Config } from "../../model/config.ts";
import { isWithinDirectory } from "../../system/paths.ts";
import { deleteSetupSnapshot, readSetupSnapshot, type SetupSnapshot } from "./snapshot.ts";

/** Returns the snapshot of the last setup if another task may reuse it, and otherwise deletes it. */
export function takeReusableSnapshot(checkoutPath: string, { setup }: Config["checkouts"]): SetupSnapshot | null {
  const snapshot = readSetupSnapshot(checkoutPath);
  if (setup.length > 0 && snapshot?.key && snapshot.is_pristine) return snapshot;
  deleteSetupSnapshot(checkoutPath);
  return null;
}

/** Returns the ignore patterns of the untracked paths that stay in a gate's checkout: only the outputs of the setup. */
export const listGateKeepPatterns = (snapshot: SetupSnapshot | null): string[] =>
  snapshot?.output_paths.map(toLiteralPattern) ?? [];

/**
 * Returns the same for a worker's worktree. It gives no verdict, so the builds in `keep` stay too. An output that git does
 * not ignore is removed, because it may be part of a task's work.
 */
export async function listWorkerKeepPatterns(
  git: Git,
  worktree: Worktree,
  { setup, keep }: Config["checkouts"],
  snapshot: SetupSnapshot | null,
): Promise<string[]> {
  if (!snapshot) return setup.length > 0 ? [] : keep;
  const { dirty } = await git.worktrees.getStatus(worktree);
  const isIgnored = (path: string): boolean => !dirty.some((dirtyPath) => isWithinDirectory(dirtyPath, path));
  return [...keep, ...snapshot.output_paths.filter(isIgnored).map(toLiteralPattern)];
}
