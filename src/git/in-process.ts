// The `auto` and `isomorphic` back ends run cheap operations in process, and the others as git commands.
import { isSettingEnabled } from "./config/settings.ts";
import { loadGitSettings } from "./config/settings-loader.ts";
import type { GitContext } from "./context.ts";
import { createGitAbortError } from "./process/errors.ts";

/** Thrown by an in-process operation whose result would be expensive to compute, or could differ from git's. */
export const FALL_BACK_TO_GIT = Symbol("fall back to git");

/** Returns the result of `inProcess`, or of `withCommand` if that throws `FALL_BACK_TO_GIT` or the back end is `shell`. */
export async function runWithFallback<T>(
  { options }: GitContext,
  { inProcess, withCommand }: { inProcess: () => Promise<T>; withCommand: () => Promise<T> },
): Promise<T> {
  if (options.backend === "shell") return withCommand();
  if (options.signal?.aborted) throw createGitAbortError("call");
  try {
    return await inProcess();
  } catch (error) {
    if (error !== FALL_BACK_TO_GIT) throw error;
    return withCommand();
  }
}

type IsomorphicModule = typeof import("./isomorphic/main.ts");
let isomorphicModule: Promise<IsomorphicModule> | undefined;

export function loadIsomorphicModule(): Promise<IsomorphicModule> {
  isomorphicModule ??= import("./isomorphic/main.ts");
  return isomorphicModule;
}

/** Calls isomorphic-git. Any error becomes `FALL_BACK_TO_GIT`, so that git either succeeds or reports the cause. */
export async function callIsomorphicGit<T>(call: (library: IsomorphicModule) => Promise<T>): Promise<T> {
  return call(await loadIsomorphicModule()).catch(() => Promise.reject(FALL_BACK_TO_GIT));
}

/** Settings under which a new file needs special permissions, an fsync or a second hash, which only git provides. */
const WRITE_SETTINGS = [
  "core.sharedRepository",
  "core.fsync",
  "core.fsyncObjectFiles",
  "extensions.compatObjectFormat",
];

/** Throws `FALL_BACK_TO_GIT` if the repository's settings do not allow isomorphic-git to write objects and refs. */
export async function assertWritableInProcess(context: GitContext): Promise<void> {
  const settings = await loadGitSettings(context);
  if (WRITE_SETTINGS.some((key) => isSettingEnabled(settings, key))) throw FALL_BACK_TO_GIT;
}
