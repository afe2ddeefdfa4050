import { posix } from "node:path";
import type { PathChange } from "../../git/index.ts";
import { listIntermediateDirectories } from "../../system/directories.ts";

const MAX_SYMLINK_DEPTH = 8;

/** Reads the files of one commit. Paths are relative to the repository root. */
export interface TreeReader {
  listFiles(): Promise<string[]>;
  /** Returns the target of a symlink, and `null` if `path` is not a file. */
  readFile(path: string): Promise<string | null>;
  isSymlink(path: string): Promise<boolean>;
}

/** A task's own change: the trees without and with it, and the paths that differ. */
export interface TreeComparison {
  base: TreeReader;
  head: TreeReader;
  changedPaths: PathChange[];
}

/** Reads `path` as a command would. A symlink that leads to no file of `tree` yields its target. */
export async function readThroughSymlinks(tree: TreeReader, path: string, depth = 0): Promise<string | null> {
  const source = await tree.readFile(path);
  if (depth === MAX_SYMLINK_DEPTH) return source;
  for (const linkPath of source === null ? listIntermediateDirectories("", `/${path}`) : [path]) {
    if (!(await tree.isSymlink(linkPath))) continue;
    const target = (await tree.readFile(linkPath)) ?? "";
    const resolvedPath = posix.join(posix.dirname(linkPath), target, path.slice(linkPath.length));
    return (await readThroughSymlinks(tree, resolvedPath, depth + 1)) ?? source;
  }
  return source;
}
