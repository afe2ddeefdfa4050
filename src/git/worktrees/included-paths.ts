import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { WORKTREE_INCLUDE_FILE } from "../../model/jobs.ts";
import type { GitContext } from "../context.ts";
import { runGit, splitRecords } from "../process/run-git.ts";

/** A match inside installed packages is a file of some dependency, and a match in `.radian` is part of the store. */
const EXCLUDED_PATH_PATTERN = /(^|\/)(node_modules|\.venv)\/|^\.radian(\/|$)/;

/** Returns the intersection of the paths that `WORKTREE_INCLUDE_FILE` matches and those that git ignores. */
export async function listIncludedPaths(context: GitContext): Promise<string[]> {
  const includeFilePath = join(context.repository.root, WORKTREE_INCLUDE_FILE);
  if (!existsSync(includeFilePath)) return [];
  const matchedPaths = await listUntrackedMatches(context, `--exclude-from=${includeFilePath}`);
  const ignoredPaths = await listUntrackedMatches(context, "--exclude-standard");
  const includedPaths = new Set([
    ...[...matchedPaths].filter((path) => containsPathOrAncestor(ignoredPaths, path)),
    ...[...ignoredPaths].filter((path) => containsPathOrAncestor(matchedPaths, path)),
  ]);
  return [...includedPaths].filter((path) => !EXCLUDED_PATH_PATTERN.test(path));
}

const containsPathOrAncestor = (paths: Set<string>, path: string): boolean =>
  path !== "." && (paths.has(path) || containsPathOrAncestor(paths, dirname(path)));

/** Returns the untracked paths that match the patterns of `excludeOption`, without the contents of a matching directory. */
async function listUntrackedMatches(context: GitContext, excludeOption: string): Promise<Set<string>> {
  const { stdout } = await runGit(context, ["ls-files", "-z", "--others", "--ignored", "--directory", excludeOption]);
  const paths = new Set(splitRecords(stdout).map((path) => path.replace(/\/$/, "")));
  // Git also lists a directory that does not match if all its entries do.
  return paths.difference(new Set([...paths].map((path) => dirname(path))));
}
