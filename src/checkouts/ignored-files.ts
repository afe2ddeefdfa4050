// Keeps a copy of the ignored files that a task wrote. They may hold secrets, so they are never stored in a commit.
import { basename, join, matchesGlob } from "node:path";
import { removeRecursively } from "../system/directories.ts";
import { isWithinDirectory } from "../system/paths.ts";
import { replaceWithCopy } from "./copied-paths.ts";
import { BLOCK_BYTES, measureSize, walkPaths } from "./file-tree.ts";
import { toGlobs } from "./setup/inputs.ts";
import { readSetupSnapshot } from "./setup/snapshot.ts";
import { writeUnsavedPaths } from "./unsaved-files.ts";

/** Bounds the copy for one attempt. */
const MAX_SAVED_BYTES = 2 ** 22;
const TOOL_DIRECTORY_PATTERN = /^(node_modules|__pycache__|\.?venv|\.\w*cache|\.gradle|\.tox)$/;
/** Matches the conventional names of the directories and files that a build or a test run creates. */
const BUILD_OUTPUT_PATTERN =
  /^(dist|_?build|target|obj|coverage|htmlcov|\.(next|nuxt|svelte-kit|turbo|nyc_output))$|\.(o|a|so|dylib|class|pyc|map|tsbuildinfo|egg-info)$/;

export interface IgnoredFileSelection {
  ignoredPaths: string[];
  /** The paths that were copied from the owner's checkout. */
  copiedPaths: string[];
  /** The patterns of `checkouts.keep`. */
  keepPatterns: string[];
}

/** A file, or a directory of build output, which is saved as a whole or not at all. */
interface IgnoredEntry {
  path: string;
  /** The element of `ignoredPaths` that contains `path`. */
  ignoredPath: string;
  sizeBytes: number;
  isBuildOutput: boolean;
}

/**
 * Copies the files in `ignoredPaths` from `checkoutPath` to `outputDirectory`, up to `MAX_SAVED_BYTES`: the smallest first,
 * and build output last. Records the remaining paths, except build output. Omits the paths that arc, the setup or a
 * package manager can create again. Returns `false` if no path remains.
 */
export function saveIgnoredFiles(
  checkoutPath: string,
  outputDirectory: string,
  selection: IgnoredFileSelection,
): boolean {
  const entries = listIgnoredEntries(checkoutPath, selection).sort(
    (a, b) => Number(a.isBuildOutput) - Number(b.isBuildOutput) || a.sizeBytes - b.sizeBytes,
  );
  if (entries.length === 0) return false;
  // An earlier copy may contain a symlink, which a later one must not follow.
  removeRecursively(outputDirectory);
  const unsavedBytesByPath = new Map<string, number>();
  let remainingBytes = MAX_SAVED_BYTES;
  for (const { path, ignoredPath, sizeBytes, isBuildOutput } of entries) {
    const allocatedBytes = Math.max(sizeBytes, BLOCK_BYTES);
    if (allocatedBytes <= remainingBytes && tryCopy(join(checkoutPath, path), join(outputDirectory, path)))
      remainingBytes -= allocatedBytes;
    else if (!isBuildOutput)
      unsavedBytesByPath.set(ignoredPath, (unsavedBytesByPath.get(ignoredPath) ?? 0) + sizeBytes);
  }
  writeUnsavedPaths(
    outputDirectory,
    Array.from(unsavedBytesByPath, ([path, size_bytes]) => ({ path, size_bytes })),
  );
  return true;
}

function listIgnoredEntries(
  checkoutPath: string,
  { ignoredPaths, copiedPaths, keepPatterns }: IgnoredFileSelection,
): IgnoredEntry[] {
  const keepGlobs = toGlobs(keepPatterns);
  const isInstalled = (path: string): boolean =>
    TOOL_DIRECTORY_PATTERN.test(basename(path)) || keepGlobs.some((glob) => matchesGlob(path, glob));
  const candidatePaths = ignoredPaths.filter((path) => !isInstalled(path));
  if (candidatePaths.length === 0) return [];
  const reproduciblePaths = [...copiedPaths, ...(readSetupSnapshot(checkoutPath)?.output_paths ?? [])];
  const entries: IgnoredEntry[] = [];
  for (const ignoredPath of candidatePaths) {
    walkPaths(checkoutPath, [ignoredPath], (path, stat) => {
      if (stat.isDirectory() && isInstalled(path)) return false;
      if (reproduciblePaths.some((parentPath) => isWithinDirectory(path, parentPath))) return false;
      const isBuildOutput = BUILD_OUTPUT_PATTERN.test(basename(path));
      if (stat.isDirectory() && !isBuildOutput) return true;
      const sizeBytes = isBuildOutput ? measureSize(checkoutPath, path, MAX_SAVED_BYTES) : stat.size;
      entries.push({ path, ignoredPath, sizeBytes, isBuildOutput });
      return false;
    });
  }
  return entries;
}

/** Returns false on an error, because an unreadable file must not fail the delivery or the release of the worktree. */
function tryCopy(sourcePath: string, destinationPath: string): boolean {
  try {
    replaceWithCopy(sourcePath, destinationPath);
    return true;
  } catch {
    return false;
  }
}
