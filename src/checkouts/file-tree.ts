// Detects changes to a directory tree from `lstat` results, without reading any file.
import { chmodSync, lstatSync, readdirSync, type Stats } from "node:fs";
import { join } from "node:path";
import * as z from "zod/mini";
import { tryLstat } from "../system/directories.ts";

/** Maps a relative path to its fingerprint. Stored as a list of pairs, because `__proto__` is a valid file name. */
export type FileManifest = Map<string, string>;
export const manifestEntriesSchema = z.array(z.tuple([z.string(), z.string()]));

/** Called for a directory before its entries, which are skipped if the result is false. */
type EntryVisitor = (path: string, stat: Stats) => boolean;

/**
 * Calls `visitEntry` for each of `paths` that exists in `root`, and for its descendants. Follows no symlink among them.
 */
export function walkPaths(root: string, paths: Iterable<string>, visitEntry: EntryVisitor): void {
  for (const path of paths) {
    const stat = tryLstat(join(root, path));
    if (!stat || !visitEntry(path, stat) || !stat.isDirectory()) continue;
    const entryPaths = listEntries(join(root, path)).map((name) => `${path}/${name}`);
    walkPaths(root, entryPaths, visitEntry);
  }
}

/** Calls `visitEntry` for each path in `checkoutPath`, except `.git`. */
export function walkCheckout(checkoutPath: string, visitEntry: EntryVisitor): void {
  const names = listEntries(checkoutPath).filter((name) => name !== ".git");
  walkPaths(checkoutPath, names, visitEntry);
}

/** Includes the ctime of a file, which changes with every write and which no program can set. */
export const getFingerprint = (stat: Stats): string =>
  stat.isDirectory() ? `directory:${stat.mode}` : `${stat.ino}:${stat.size}:${stat.ctimeMs}`;

export function createManifest(root: string, paths: Iterable<string>): FileManifest {
  const manifest: FileManifest = new Map();
  walkPaths(root, paths, (path, stat) => {
    manifest.set(path, getFingerprint(stat));
    return true;
  });
  return manifest;
}

/** The smallest size that an entry counts as, so that a limit on the size also bounds the number of entries. */
export const BLOCK_BYTES = 2 ** 12;

/** Returns the size of `path` and its descendants, or any number above `maxBytes` if it exceeds that. */
export function measureSize(root: string, path: string, maxBytes: number): number {
  let sizeBytes = 0;
  walkPaths(root, [path], (_path, stat) => {
    sizeBytes += Math.max(stat.size, BLOCK_BYTES);
    return sizeBytes <= maxBytes;
  });
  return sizeBytes;
}

/** Restores the owner's permissions on `directory` if a program removed them. */
function listEntries(directory: string): string[] {
  try {
    return readdirSync(directory);
  } catch {
    chmodSync(directory, lstatSync(directory).mode | 0o700);
    return readdirSync(directory);
  }
}
