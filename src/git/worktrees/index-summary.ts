import { join } from "node:path";
import type { GitContext } from "../context.ts";
import { getFileVersion } from "../file-version.ts";
import type { InvocationOptions } from "../process/invocation.ts";
import { readGitOutput } from "../process/run-git.ts";
import type { Worktree } from "../types.ts";

/** The facts in the index that `git status` does not report. */
export interface IndexSummary {
  /** Paths with the skip-worktree or assume-unchanged flag. */
  readonly hiddenPaths: readonly string[];
  /** Maps the path of each gitlink to its commit. */
  readonly submodules: ReadonlyMap<string, string>;
  /** The directories that contain an entry. Each follows its parent. */
  readonly directories: ReadonlySet<string>;
}

/** Matches a record of `git ls-files -v --stage -z` that is hidden or a gitlink, and captures its five fields. */
const SPECIAL_ENTRY_PATTERN = /\0(?=[Sa-z]|. 160000)(.) (\d+) (\w+) (\d)\t([^\0]*)/g;

/** Matches the rest of a record from the tab before its path, and captures that path up to its last slash. */
const PARENT_DIRECTORY_PATTERN = /\t([^\0]*\/)?[^\0]*/g;

/** The latest summary by git directory. The checkout of a job usually finds the index as the previous job left it. */
const cachedSummaries = new Map<string, { indexVersion: string; summary: IndexSummary }>();

/** Returns the summary of the index of `worktree`. Starts git only if the index file changed since the last call. */
export async function getIndexSummary(context: GitContext, worktree: Worktree): Promise<IndexSummary> {
  const indexVersion = getFileVersion(join(worktree.gitDir, "index"));
  const cacheEntry = cachedSummaries.get(worktree.gitDir);
  if (cacheEntry?.indexVersion === indexVersion) return cacheEntry.summary;
  const summary = await readIndexSummary(context, { worktree });
  cachedSummaries.set(worktree.gitDir, { indexVersion, summary });
  return summary;
}

export async function readIndexSummary(
  context: GitContext,
  invocationOptions: InvocationOptions,
): Promise<IndexSummary> {
  const output = await readGitOutput(context, ["ls-files", "-z", "-v", "--stage"], invocationOptions);
  const hiddenPaths: string[] = [];
  const submodules = new Map<string, string>();
  for (const [, flag = "", mode, id = "", stage, path = ""] of `\0${output}`.matchAll(SPECIAL_ENTRY_PATTERN)) {
    if (/[Sa-z]/.test(flag)) hiddenPaths.push(path);
    if (mode === "160000" && stage === "0") submodules.set(path, id);
  }
  const directories = new Set<string>();
  for (const parent of new Set(output.matchAll(PARENT_DIRECTORY_PATTERN).map(([, path = ""]) => path)))
    for (const { index } of parent.matchAll(/\//g)) directories.add(parent.slice(0, index));
  return { hiddenPaths, submodules, directories };
}
