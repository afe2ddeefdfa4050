// Finds the files that a program read, from their access times. This works for every program, in or out of a sandbox.
import {
  lstatSync,
  lutimesSync,
  mkdtempDisposableSync,
  readdirSync,
  readFileSync,
  type Stats,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { tryLstat } from "../../system/directories.ts";
import { isLinux } from "../../system/native.ts";
import { walkCheckout } from "../file-tree.ts";

export interface AccessTrace {
  /** The paths that existed before the program started. */
  sourcePaths: string[];
  /** The files among `sourcePaths` that the setup read, changed or deleted. */
  accessedFiles: string[];
  /** The directories among `sourcePaths` that the setup listed. */
  listedDirectories: string[];
  /** The top-level paths that the setup created. */
  outputPaths: string[];
}

/**
 * Prepares the files of `checkoutPath`, and returns a function to call after the program has exited. If the file system
 * records no access times, as with `noatime`, every path counts as accessed. `earlierOutputPaths` count as outputs.
 */
export function startAccessTrace(checkoutPath: string, earlierOutputPaths: string[]): () => AccessTrace {
  const isRecorded = probeAccessTimes(checkoutPath);
  const sourcePaths: string[] = [];
  const earlierOutputs = new Set(earlierOutputPaths);
  walkCheckout(checkoutPath, (path) => !earlierOutputs.has(path) && sourcePaths.push(path) > 0);
  const initialStats = new Map(sourcePaths.map((path) => [path, resetAccessTime(join(checkoutPath, path))]));
  return () => {
    const trace: AccessTrace = { sourcePaths, accessedFiles: [], listedDirectories: [], outputPaths: [] };
    for (const [path, initialStat] of initialStats) {
      const stat = tryLstat(join(checkoutPath, path));
      const wasRead = stat?.atimeMs !== initialStat.atimeMs;
      if (initialStat.isDirectory()) {
        if (wasRead || !isRecorded.directories) trace.listedDirectories.push(path);
      } else if (wasRead || !isRecorded.files || stat.ctimeMs !== initialStat.ctimeMs) trace.accessedFiles.push(path);
    }
    walkCheckout(checkoutPath, (path) => {
      if (!initialStats.has(path)) trace.outputPaths.push(path);
      return initialStats.has(path);
    });
    return trace;
  };
}

/**
 * Ensures that the next read of `path` changes its atime, and returns its `lstat`. With `relatime`, Linux updates only an
 * atime that is not after the mtime. Such a file is left alone, because a new ctime makes git hash it again.
 */
function resetAccessTime(path: string): Stats {
  const stat = lstatSync(path);
  if (isLinux && stat.isFile() && stat.atimeMs <= stat.mtimeMs && stat.mtimeMs < Date.now() - CLOCK_TICK_MS)
    return stat;
  lutimesSync(path, 0, stat.mtimeMs / 1000);
  return lstatSync(path);
}

/** The coarsest resolution of Linux file times. A read within the same tick as a write leaves the atime unchanged. */
const CLOCK_TICK_MS = 10;

/** Tests whether the file system of `checkoutPath` updates the atime of files and of directories. */
function probeAccessTimes(checkoutPath: string): { files: boolean; directories: boolean } {
  using directory = mkdtempDisposableSync(`${checkoutPath}.probe-`);
  const filePath = join(directory.path, "file");
  writeFileSync(filePath, "probe");
  const isUpdatedBy = (readPath: (path: string) => unknown, path: string): boolean => {
    lutimesSync(path, 0, new Date());
    readPath(path);
    return lstatSync(path).atimeMs > 0;
  };
  return { files: isUpdatedBy(readFileSync, filePath), directories: isUpdatedBy(readdirSync, directory.path) };
}
