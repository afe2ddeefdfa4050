// Returns the outputs of a setup to the state in which it left them.
import { dirname, join } from "node:path";
import type { Git, Worktree } from "../../git/index.ts";
import { listIntermediateDirectories, tryLstat } from "../../system/directories.ts";
import { createManifest, getFingerprint, walkPaths } from "../file-tree.ts";
import { restoreOutputBackups } from "./output-backup.ts";
import { type SetupSnapshot, writeSetupSnapshot } from "./snapshot.ts";

/**
 * Removes what later programs added to the outputs of `snapshot`, and restores from the backup what they modified or
 * deleted. Returns a path that has no backup or that the commit tracks, or `null` if the outputs are as the setup left
 * them.
 */
export async function restoreOutputs(git: Git, worktree: Worktree, snapshot: SetupSnapshot): Promise<string | null> {
  const unverifiedFiles = new Map(snapshot.outputs);
  const addedPaths: string[] = [];
  walkPaths(worktree.path, snapshot.output_paths, (path, stat) => {
    const expectedFingerprint = unverifiedFiles.get(path);
    if (expectedFingerprint === undefined) addedPaths.push(path);
    return expectedFingerprint === getFingerprint(stat) && unverifiedFiles.delete(path);
  });
  const changedPaths = [...unverifiedFiles.keys()];
  const [changedPath] = changedPaths;
  if (changedPath !== undefined && !(await restoreOutputBackups(git, worktree, snapshot, changedPaths)))
    return changedPath;
  await git.worktrees.removeUntrackedPaths(worktree, { paths: addedPaths });
  const trackedPath = addedPaths.find((path) => tryLstat(join(worktree.path, path)));
  if (trackedPath !== undefined) return trackedPath;
  if (changedPath !== undefined)
    writeSetupSnapshot(worktree.path, {
      ...snapshot,
      outputs: [...createManifest(worktree.path, snapshot.output_paths)],
    });
  return null;
}

/**
 * Returns the outermost directories that the commit does not have, and that remain only because they contain
 * `outputPaths`.
 */
export function listOrphanedDirectories(checkoutPath: string, outputPaths: string[]): string[] {
  const outputs = new Set(outputPaths);
  const parents = new Set(outputPaths.flatMap((path) => listIntermediateDirectories("", `/${path}`)));
  const directories = [...parents].filter((parent) => {
    let hasSourceFile = false;
    walkPaths(checkoutPath, [parent], (path, stat) => {
      if (outputs.has(path)) return false;
      hasSourceFile ||= !stat.isDirectory();
      return !hasSourceFile;
    });
    return !hasSourceFile;
  });
  return directories.filter((path) => !directories.includes(dirname(path)));
}
