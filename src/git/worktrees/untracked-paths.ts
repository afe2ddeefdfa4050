import type { GitContext } from "../context.ts";
import { runGit } from "../process/run-git.ts";
import type { Worktree } from "../types.ts";
import { toLiteralPattern } from "./ignore-patterns.ts";
import type { UntrackedPathSelection } from "./interface.ts";

/** Keeps the command line under the system's limit. */
const MAX_PATHSPECS_PER_CALL = 500;

export async function removeUntrackedPaths(
  context: GitContext,
  worktree: Worktree,
  { paths = [], globs = [], excludedPaths = [] }: UntrackedPathSelection,
): Promise<void> {
  // Together with a glob, git would delete the files of a literal directory and leave the directory.
  const pathspecLists = [
    paths.map((path) => `:(literal)${path}`),
    globs.flatMap((glob) => [`:(glob)${glob}`, `:(glob)${glob}/**`]),
  ];
  const flags = ["-q", "-ffdx", ...excludedPaths.map((path) => `--exclude=${toLiteralPattern(path)}`)];
  for (const pathspecs of pathspecLists) {
    for (let start = 0; start < pathspecs.length; start += MAX_PATHSPECS_PER_CALL) {
      const batch = pathspecs.slice(start, start + MAX_PATHSPECS_PER_CALL);
      await runGit(context, ["clean", ...flags, "--", ...batch], { worktree });
    }
  }
}
