import { rmSync } from "node:fs";
import { dirname, join, resolve, sep } from "node:path";
import { pollUntil } from "../../system/clock.ts";
import { tryLstat } from "../../system/directories.ts";
import { listDirectory } from "../../system/files.ts";
import type { GitContext } from "../context.ts";
import { createGitError } from "./errors.ts";
import { type GitResult, type RunGitOptions, runGit } from "./run-git.ts";

/** Git holds a ref lock for milliseconds, so a lock of this age belongs to a process that was killed. */
const STALE_LOCK_AGE_MS = 5000;
const MAX_ATTEMPTS = 20;

/**
 * Runs a command that updates refs in `gitDir`. If it fails on a lock, waits until that is released or stale, and
 * retries.
 */
export async function runGitWithLockRetry(
  context: GitContext,
  args: string[],
  options: RunGitOptions = {},
  gitDir: string | null = context.repository.commonDir,
): Promise<GitResult> {
  const { signal } = context.options;
  for (let attemptNumber = 1; ; attemptNumber++) {
    const result = await runGit(context, args, { ...options, acceptedExitCodes: "any" });
    const lockPaths =
      result.code === 0 || !gitDir || attemptNumber === MAX_ATTEMPTS ? [] : parseLockPaths(result.stderr, gitDir);
    if (lockPaths.length === 0) {
      if (result.code === 0 || options.acceptedExitCodes === "any") return result;
      throw createGitError(args[0], result);
    }
    await Promise.all(
      lockPaths.map((path) => pollUntil(() => removeLockIfStale(path), { timeoutMs: STALE_LOCK_AGE_MS, signal })),
    );
    // Git reports only the first lock that it encounters, and a killed command leaves one for each of its refs.
    for (const path of lockPaths) if (path.includes(`${sep}refs${sep}`)) removeStaleLocks(dirname(path));
  }
}

/** Removes the stale lock files under the ref `directory`, recursively. */
export function removeStaleLocks(directory: string): void {
  for (const name of listDirectory(directory)) {
    const path = join(directory, name);
    if (name.endsWith(".lock")) removeLockIfStale(path);
    else if (tryLstat(path)?.isDirectory()) removeStaleLocks(path);
  }
}

function parseLockPaths(stderr: string, gitDir: string): string[] {
  if (/cannot lock references/.test(stderr)) return [join(gitDir, "reftable", "tables.list.lock")];
  const matches = stderr.matchAll(/[Uu]nable to create (?:file |')(.+(?:\.lock|packed-refs\.new))'?: File exists/g);
  return [...matches].map(([, path = ""]) => resolve(path)).filter((path) => path.startsWith(gitDir + sep));
}

/** Returns true if `lockPath` does not exist afterwards. */
function removeLockIfStale(lockPath: string): boolean {
  const stat = tryLstat(lockPath);
  const isStale = stat !== null && Math.abs(Date.now() - stat.mtimeMs) > STALE_LOCK_AGE_MS;
  if (isStale) rmSync(lockPath, { force: true });
  return !stat || isStale;
}
