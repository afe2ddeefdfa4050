// A path need not be valid UTF-8, so the paths in this file are Latin-1 strings with one character for each byte.
import { join } from "node:path";
import { listIntermediateDirectories, tryLstat } from "../../system/directories.ts";
import type { GitContext } from "../context.ts";
import { readGitOutput, runGit, splitRecords } from "../process/run-git.ts";
import type { Worktree } from "../types.ts";
import { readPorcelainStatus } from "./porcelain-status.ts";

/** Stages every change and returns the tree id. `git add -A` would also run git inside each submodule. */
export async function stageAllChanges(
  context: GitContext,
  worktree: Worktree,
  env: Record<string, string>,
): Promise<string> {
  const { unstagedPaths } = await readPorcelainStatus(context, { worktree, env }, "latin1");
  return stagePaths(context, worktree, env, unstagedPaths);
}

/** Stages `paths` and returns the tree id. A path that ends in `/` is a nested repository, whose files are staged. */
export async function stagePaths(
  context: GitContext,
  worktree: Worktree,
  env: Record<string, string>,
  paths: string[],
): Promise<string> {
  const filePaths = await expandNestedRepositories(context, worktree, paths);
  // Git refuses to read a path whose parent directory has become a symlink.
  const { removed = [], present = [] } = Object.groupBy(filePaths, (path) =>
    hasSymlinkParent(worktree.path, decodePath(path)) ? "removed" : "present",
  );
  const updateIndex = async (flags: string[], selectedPaths: string[]): Promise<void> => {
    if (selectedPaths.length === 0) return;
    const input = Buffer.from(selectedPaths.join("\0"), "latin1");
    await runGit(context, ["update-index", ...flags, "-z", "--stdin"], { worktree, env, input });
  };
  await updateIndex(["--force-remove"], removed);
  await updateIndex(["--add", "--remove", "--replace"], present);
  return readGitOutput(context, ["write-tree"], { worktree, env });
}

const decodePath = (path: string): string => Buffer.from(path, "latin1").toString();

const hasSymlinkParent = (root: string, path: string): boolean =>
  listIntermediateDirectories(root, join(root, path)).some((directory) => tryLstat(directory)?.isSymbolicLink());

/** Git lists an untracked repository as one directory. Returns `paths` with each of those replaced by its files. */
async function expandNestedRepositories(context: GitContext, worktree: Worktree, paths: string[]): Promise<string[]> {
  const filePaths = paths.filter((path) => !path.endsWith("/"));
  for (const directory of paths.filter((path) => path.endsWith("/"))) {
    const nestedWorktree = { ...worktree, path: join(worktree.path, decodePath(directory)) };
    const { stdoutBytes } = await runGit(context, ["ls-files", "-z", "--others", "--exclude-standard"], {
      worktree: nestedWorktree,
      env: { GIT_INDEX_FILE: join(worktree.gitDir, "no-index") },
    });
    const nestedPaths = await expandNestedRepositories(
      context,
      nestedWorktree,
      splitRecords(stdoutBytes.toString("latin1")),
    );
    for (const path of nestedPaths) filePaths.push(directory + path);
  }
  return filePaths;
}
