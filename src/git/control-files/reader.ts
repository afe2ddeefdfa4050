// Lists and reads the control files. It follows no symlink and opens no special file.
import { closeSync, constants, fstatSync, openSync, readdirSync, readlinkSync, readSync } from "node:fs";
import { join } from "node:path";
import { getErrorCode, getErrorMessage } from "../../model/errors.ts";
import { formatMebibytes, MAX_BYTES } from "../../model/limits.ts";
import { tryLstat } from "../../system/directories.ts";
import type { Repository, Worktree } from "../types.ts";
import type { ControlFileEntry } from "./interface.ts";

export type ControlFileState = ControlFileEntry | { kind: "unusable"; reason: string };

/** Matches `info/refs` and the temporary file through which `git gc` writes it. */
const INFO_REFS_PATTERN = /^refs(_\w{6})?$/;

/** An install may rewrite a worktree's pinned hooks. Only that job runs them, and the next job gets a new copy. */
const PINNED_HOOKS_PATTERN = /^hooks$/;

export const decodeContent = ({ base64 }: { base64: string }): Buffer => Buffer.from(base64, "base64");

/** Returns the state of each existing control file of `worktree`, or of the shared ones if it is `null`. */
export function readControlFiles({ commonDir }: Repository, worktree: Worktree | null): Map<string, ControlFileState> {
  const gitDir = worktree?.gitDir ?? commonDir;
  const paths = worktree
    ? [
        join(worktree.path, ".git"),
        join(gitDir, "commondir"),
        join(gitDir, "gitdir"),
        ...listFilesRecursively(join(gitDir, "arc"), PINNED_HOOKS_PATTERN),
      ]
    : [
        join(gitDir, "config"),
        join(gitDir, "commondir"),
        ...listFilesRecursively(join(gitDir, "hooks")),
        ...listFilesRecursively(join(gitDir, "info"), INFO_REFS_PATTERN),
      ];
  const states = new Map<string, ControlFileState>();
  for (const path of [
    ...paths,
    join(gitDir, "config.worktree"),
    ...listSubmoduleControlFiles(join(gitDir, "modules")),
  ]) {
    const state = readControlFileState(path);
    if (state) states.set(path, state);
  }
  return states;
}

/** Returns the configs and hooks of the git directories under a `modules` directory. A module name may contain `/`. */
export function listSubmoduleControlFiles(directory: string): string[] {
  const names = tryListDirectory(directory);
  if (!names) return [directory];
  const isGitDir = names.includes("HEAD") && !isDirectory(join(directory, "HEAD"));
  return names.flatMap((name) => {
    const path = join(directory, name);
    if (/^(config|config\.worktree|commondir)$/.test(name) && (isGitDir || !isDirectory(path))) return [path];
    if (!isGitDir) return isDirectory(path) || mayBeSymlink(path) ? listSubmoduleControlFiles(path) : [];
    if (name === "hooks") return listFilesRecursively(path);
    return name === "modules" ? listSubmoduleControlFiles(path) : [];
  });
}

/** Returns `null` if `path` does not exist. */
export function readControlFileState(path: string): ControlFileState | null {
  try {
    const stat = tryLstat(path);
    if (!stat) return null;
    if (stat.isSymbolicLink()) return { kind: "symlink", target: readlinkSync(path) };
    return stat.isFile() ? readRegularFile(path) : { kind: "unusable", reason: "is not a regular file" };
  } catch (error) {
    if (getErrorCode(error) === "ENOENT") return null;
    return { kind: "unusable", reason: `cannot be read: ${getErrorMessage(error)}` };
  }
}

function readRegularFile(path: string): ControlFileState {
  const fd = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    const { size, mode } = fstatSync(fd);
    const maxBytes = MAX_BYTES.controlFile;
    if (size > maxBytes) return { kind: "unusable", reason: `is larger than ${formatMebibytes(maxBytes)}` };
    const buffer = Buffer.allocUnsafe(size);
    return { kind: "file", mode: mode & 0o7777, base64: buffer.toString("base64", 0, readSync(fd, buffer)) };
  } finally {
    closeSync(fd);
  }
}

/**
 * Returns the files under `path`, without its direct children that match `excludedPattern`. Returns `[path]` if that
 * is not a readable directory.
 */
export function listFilesRecursively(path: string, excludedPattern?: RegExp): string[] {
  const names = tryListDirectory(path)?.filter((name) => !excludedPattern?.test(name));
  return names ? names.flatMap((name) => listFilesRecursively(join(path, name))) : [path];
}

const tryListDirectory = (path: string): string[] | null =>
  ignoreErrors(() => (tryLstat(path)?.isDirectory() ? readdirSync(path) : null));
const isDirectory = (path: string): boolean => ignoreErrors(() => tryLstat(path)?.isDirectory()) ?? false;
const mayBeSymlink = (path: string): boolean => ignoreErrors(() => tryLstat(path)?.isSymbolicLink()) ?? true;

/**
 * Returns `null` if `readValue` throws. An inaccessible path is still listed, and `readControlFileState` reports the
 * cause.
 */
function ignoreErrors<T>(readValue: () => T): T | null {
  try {
    return readValue();
  } catch {
    return null;
  }
}
