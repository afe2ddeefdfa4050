// isomorphic-git writes files in place and ignores git's locks, so each call gets a file system that allows only the
// accesses it needs. The functions are synchronous inside, because the thread pool costs more than these small reads.
import { lstatSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { PromiseFsClient } from "isomorphic-git";
import { generateToken } from "../../system/hash.ts";

const NOT_FOUND_ERROR = Object.assign(new Error("no such file"), { code: "ENOENT" });
const rejectAsNotFound = (): Promise<never> => Promise.reject(NOT_FOUND_ERROR);
const ignoreCall = async (): Promise<void> => undefined;

/** Returns a file system that has no files and discards writes, except for the functions in `overrides`. */
export const createFileSystem = (overrides: Partial<PromiseFsClient["promises"]>): PromiseFsClient => ({
  promises: {
    readFile: rejectAsNotFound,
    readdir: rejectAsNotFound,
    readlink: rejectAsNotFound,
    stat: rejectAsNotFound,
    lstat: rejectAsNotFound,
    writeFile: ignoreCall,
    mkdir: ignoreCall,
    unlink: ignoreCall,
    rmdir: ignoreCall,
    symlink: ignoreCall,
    ...overrides,
  },
});

/** Returns true if `path` is a regular file of at most `maxBytes`. Reading a FIFO or a device could block forever. */
export function isSmallFile(path: string, maxBytes: number): boolean {
  const stat = lstatSync(path, { throwIfNoEntry: false });
  return stat?.isFile() === true && stat.size <= maxBytes;
}

/** Returns a `readFile` that treats a path as missing unless `isReadable` accepts it. */
export const createFilteredReader =
  (isReadable: (path: string) => boolean) =>
  // isomorphic-git calls `readFile` without arguments to detect a promise-based file system.
  async (path?: string, options: { encoding?: "utf8" } = {}): Promise<Buffer | string | null> =>
    path && isReadable(path) ? readFileSync(path, options) : null;

/** Writes a loose object, a pack or a pack index atomically. */
export function writeObjectFile(path: string, content: Uint8Array, { flush }: { flush: boolean }): void {
  // `git gc` removes leftover files with this prefix.
  const temporaryPath = join(dirname(path), `tmp_obj_${generateToken()}`);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(temporaryPath, content, { mode: 0o444, flush });
  renameSync(temporaryPath, path);
}
