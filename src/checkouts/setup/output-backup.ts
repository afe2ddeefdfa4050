// Keeps a copy of the outputs of a setup that are not in `keep`, such as a `dist` that the tests build again.
import { cpSync } from "node:fs";
import { join, matchesGlob } from "node:path";
import type { Git, Worktree } from "../../git/index.ts";
import { hasOnlyDirectoryParents, removeRecursively, tryLstat } from "../../system/directories.ts";
import { isWithinDirectory } from "../../system/paths.ts";
import { createManifest, type FileManifest, getFingerprint, measureSize } from "../file-tree.ts";
import { toGlobs } from "./inputs.ts";
import { getOutputBackupDirectory, type SetupSnapshot } from "./snapshot.ts";

/** Copying more than this after each setup could cost more than it saves. */
const MAX_BACKUP_BYTES = 2 ** 25;

/** Build tools compare modification times, so a copy has those of its source. */
const copyOutput = (sourceRoot: string, destinationRoot: string, path: string): void =>
  cpSync(join(sourceRoot, path), join(destinationRoot, path), {
    recursive: true,
    verbatimSymlinks: true,
    preserveTimestamps: true,
  });

/** Copies those `outputPaths` that `keepPatterns` do not match and that fit the limit. Returns the manifest of the copy. */
export function backUpOutputs(checkoutPath: string, outputPaths: string[], keepPatterns: string[]): FileManifest {
  const backupDirectory = getOutputBackupDirectory(checkoutPath);
  const keepGlobs = toGlobs(keepPatterns);
  const copiedPaths: string[] = [];
  let remainingBytes = MAX_BACKUP_BYTES;
  try {
    for (const path of outputPaths.filter((outputPath) => !keepGlobs.some((glob) => matchesGlob(outputPath, glob)))) {
      const sizeBytes = measureSize(checkoutPath, path, remainingBytes);
      if (sizeBytes > remainingBytes) continue;
      remainingBytes -= sizeBytes;
      copyOutput(checkoutPath, backupDirectory, path);
      copiedPaths.push(path);
    }
    return createManifest(backupDirectory, copiedPaths);
  } catch {
    // An output that cannot be copied, such as a socket, only means that the setup runs again after a change.
    removeRecursively(backupDirectory);
    return new Map();
  }
}

/**
 * Replaces each output that contains one of `changedPaths` with its copy. Returns false if one has no intact copy, or if
 * the commit tracks a file in it.
 */
export async function restoreOutputBackups(
  git: Git,
  worktree: Worktree,
  { output_paths, backup_files = [] }: SetupSnapshot,
  changedPaths: string[],
): Promise<boolean> {
  const backupDirectory = getOutputBackupDirectory(worktree.path);
  const backupFiles = new Map(backup_files);
  const isIntact = ([path, fingerprint]: [string, string]): boolean => {
    const stat = tryLstat(join(backupDirectory, path));
    return stat !== null && getFingerprint(stat) === fingerprint;
  };
  if (!changedPaths.every((path) => backupFiles.has(path)) || !backup_files.every(isIntact)) return false;
  const paths = output_paths.filter((output) => changedPaths.some((path) => isWithinDirectory(path, output)));
  if (!paths.every((path) => hasOnlyDirectoryParents(worktree.path, join(worktree.path, path)))) return false;
  await git.worktrees.removeUntrackedPaths(worktree, { paths });
  if (paths.some((path) => tryLstat(join(worktree.path, path)))) return false;
  for (const path of paths) copyOutput(backupDirectory, worktree.path, path);
  return true;
}
