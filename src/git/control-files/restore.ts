import { chmodSync, mkdirSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { ArcError, getErrorMessage } from "../../model/errors.ts";
import { listIntermediateDirectories, removeRecursively, tryLstat } from "../../system/directories.ts";
import { generateToken } from "../../system/hash.ts";
import { isWithinDirectory } from "../../system/paths.ts";
import type { GitContext } from "../context.ts";
import type { ControlFileEntry, ControlFileSnapshot, RestoreControlFilesOptions } from "./interface.ts";
import { mergeOwnerSettings } from "./owner-settings.ts";
import { decodeContent, readControlFileState, readControlFiles } from "./reader.ts";

/** Tries to restore each of `changedPaths`, then throws one error that lists all failures. */
export async function restoreControlFiles(
  context: GitContext,
  snapshot: ControlFileSnapshot,
  changedPaths: string[],
  { branchPrefix, backupDirectory }: RestoreControlFilesOptions,
): Promise<void> {
  const { commonDir } = context.repository;
  const { files } = snapshot;
  const paths = expandUnreadableDirectories(context, snapshot, changedPaths);
  const failures: string[] = [];
  // New paths are removed first, because one may be a symlink that replaced the directory of a recorded file.
  for (const path of [...paths.filter((path) => !files[path]), ...paths.filter((path) => files[path])]) {
    try {
      const baseDirectory = path.startsWith(`${commonDir}/`) ? commonDir : dirname(path);
      const entry = files[path];
      if (!ensureParentDirectories(baseDirectory, path, { create: entry !== undefined })) continue;
      backUpFile(path, join(backupDirectory, relative(baseDirectory, path)));
      if (!entry) removeRecursively(path);
      else if (path !== join(commonDir, "config")) writeControlFile(path, entry);
      else writeControlFile(path, await addCurrentOwnerSettings(context, path, entry, branchPrefix));
    } catch (error) {
      failures.push(`${path}: ${getErrorMessage(error)}`);
    }
  }
  context.cache.settings = undefined;
  if (failures.length === 0) return;
  throw new ArcError("io", `cannot restore ${failures.join("; ")}`, "restore these files manually before running git");
}

/**
 * Makes each unreadable directory in `paths` accessible, and replaces it in the result with the changed files under it.
 * Such a directory may contain a submodule's history, so it must not be removed as a whole.
 */
function expandUnreadableDirectories(context: GitContext, snapshot: ControlFileSnapshot, paths: string[]): string[] {
  const directories = paths.filter((path) => !snapshot.files[path] && grantOwnerAccess(path));
  if (directories.length === 0) return paths;
  const nestedPaths = [...readControlFiles(context.repository, snapshot.worktree)]
    .filter(([path, state]) => !isDeepStrictEqual(state, snapshot.files[path]))
    .map(([path]) => path)
    .filter((path) => directories.some((directory) => isWithinDirectory(path, directory)));
  const otherPaths = paths.filter((path) => !directories.includes(path));
  return expandUnreadableDirectories(context, snapshot, [...new Set([...otherPaths, ...nestedPaths])]);
}

/** Adds `u+rwx` if `path` is a directory. Returns true if that changed its mode. */
export function grantOwnerAccess(path: string): boolean {
  try {
    const stat = tryLstat(path);
    if (!stat?.isDirectory() || (stat.mode & 0o700) === 0o700) return false;
    chmodSync(path, stat.mode | 0o700);
    return true;
  } catch {
    // Restoring `path` fails later, and reports the cause.
    return false;
  }
}

/** Replaces `path` atomically, so that git never finds the file missing. */
export function writeControlFile(path: string, entry: ControlFileEntry): void {
  const temporaryPath = join(dirname(path), `.${basename(path)}.${generateToken()}.tmp`);
  try {
    if (entry.kind === "symlink") symlinkSync(entry.target, temporaryPath);
    else {
      writeFileSync(temporaryPath, decodeContent(entry), { flag: "wx", mode: 0o600, flush: true });
      chmodSync(temporaryPath, entry.mode);
    }
    if (tryLstat(path)?.isDirectory()) removeRecursively(path);
    renameSync(temporaryPath, path);
  } finally {
    removeRecursively(temporaryPath);
  }
}

/**
 * Makes every parent of `path` below `baseDirectory` a writable directory. A parent that is missing or not a directory
 * is replaced if `create` is set, and otherwise makes this return false.
 */
export function ensureParentDirectories(baseDirectory: string, path: string, { create }: { create: boolean }): boolean {
  for (const directory of listIntermediateDirectories(baseDirectory, path)) {
    if (tryLstat(directory)?.isDirectory()) grantOwnerAccess(directory);
    else if (create) {
      removeRecursively(directory);
      mkdirSync(directory);
    } else return false;
  }
  return true;
}

/** Writes a non-executable copy of `path` to `backupPath`. A symlink is saved as its target, and a directory is moved. */
function backUpFile(path: string, backupPath: string): void {
  const state = readControlFileState(path);
  if (!state || (state.kind === "unusable" && !tryLstat(path)?.isDirectory())) return;
  try {
    mkdirSync(dirname(backupPath), { recursive: true });
    if (state.kind === "unusable") renameSync(path, `${backupPath}.folder`);
    else if (state.kind === "symlink") writeFileSync(`${backupPath}.symlink`, state.target);
    else writeFileSync(backupPath, decodeContent(state), { mode: 0o600 });
  } catch {
    // A full disk must not prevent the removal of a worker's hook.
  }
}

async function addCurrentOwnerSettings(
  context: GitContext,
  configPath: string,
  entry: ControlFileEntry,
  branchPrefix: string,
): Promise<ControlFileEntry> {
  const state = readControlFileState(configPath);
  if (entry.kind !== "file" || state?.kind !== "file") return entry;
  const content = await mergeOwnerSettings(context, {
    recorded: decodeContent(entry),
    current: decodeContent(state),
    branchPrefix,
  });
  return { ...entry, base64: content.toString("base64") };
}
