import { chmodSync, lstatSync, mkdtempSync, rmSync, type Stats } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { getErrorCode } from "../model/errors.ts";
import { ignoreNotFound, listDirectory } from "./files.ts";

/** Returns the `lstat` of `path`, or `null` if `path` does not exist. */
export const tryLstat = (path: string): Stats | null =>
  ignoreNotFound(() => lstatSync(path, { throwIfNoEntry: false })) ?? null;

export const usesReftable = (commonDir: string): boolean => tryLstat(join(commonDir, "reftable")) !== null;

/** Removes `path` recursively, including read-only directories. Does nothing if `path` does not exist. */
export function removeRecursively(path: string): void {
  try {
    ignoreNotFound(() => rmSync(path, { recursive: true, force: true }));
  } catch (error) {
    if (!["EACCES", "EPERM", "ENOTEMPTY"].includes(getErrorCode(error) ?? "")) throw error;
    makeDirectoriesWritable(path);
    rmSync(path, { recursive: true, force: true });
  }
}

function makeDirectoriesWritable(path: string): void {
  if (!tryLstat(path)?.isDirectory()) return;
  chmodSync(path, 0o700);
  for (const name of listDirectory(path)) makeDirectoriesWritable(join(path, name));
}

/** Returns true if every path component between `base` and `path` is a directory, so that none is a symlink. */
export function hasOnlyDirectoryParents(base: string, path: string): boolean {
  return listIntermediateDirectories(base, path).every((directory) => tryLstat(directory)?.isDirectory());
}

/** Returns the directories between `base` and `path`, both exclusive, outermost first. */
export function listIntermediateDirectories(base: string, path: string): string[] {
  const segments = path.slice(base.length + 1).split("/");
  return segments.slice(0, -1).map((_, index) => join(base, ...segments.slice(0, index + 1)));
}

/** Calls `callback` with a new temporary directory, and then removes it even if it contains read-only directories. */
export async function withTemporaryDirectory<T>(callback: (directory: string) => Promise<T>): Promise<T> {
  const directory = mkdtempSync(join(tmpdir(), "arc-git-"));
  try {
    return await callback(directory);
  } finally {
    removeRecursively(directory);
  }
}
