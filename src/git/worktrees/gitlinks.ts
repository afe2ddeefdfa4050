// A commit stores a nested repository as a gitlink. A worker controls that repository's config, so git never runs in it.
import { join } from "node:path";
import { tryLstat } from "../../system/directories.ts";
import { listDirectory, readTail } from "../../system/files.ts";
import { parseSetting } from "../config/settings.ts";
import type { GitContext } from "../context.ts";
import { readGitOutput, splitRecords } from "../process/run-git.ts";
import { findGitDir } from "../repository-discovery.ts";

const MAX_REFLOG_BYTES = 2 ** 20;

/** Returns the paths of the `gitlinks` that point to an unpushed commit, or to a repository that is not a submodule. */
export async function findUnfetchableGitlinks(
  context: GitContext,
  root: string,
  gitlinks: ReadonlyMap<string, string>,
): Promise<string[]> {
  const unfetchablePaths: string[] = [];
  for (const [path, commit] of gitlinks) {
    const gitDir = tryLstat(join(root, path))?.isDirectory() ? findGitDir(join(root, path)) : null;
    if (!gitDir) continue;
    const isEmbedded = tryLstat(join(root, path, ".git"))?.isDirectory();
    if (isUnpushed(gitDir, commit) || (isEmbedded && !(await listSubmodulePaths(context, root)).includes(path))) {
      unfetchablePaths.push(path);
    }
  }
  return unfetchablePaths;
}

function isUnpushed(gitDir: string, commit: string): boolean {
  const creationPattern = new RegExp(`^\\w+ ${commit} .*\\t(commit|cherry-pick|revert|.*: Merge made)`, "m");
  if (!creationPattern.test(readReflogs(join(gitDir, "logs/HEAD")))) return false;
  return !readReflogs(join(gitDir, "logs/refs/remotes")).includes(commit);
}

/** Returns the text of the reflog at `path`, or of all reflogs under it if it is a directory. */
function readReflogs(path: string): string {
  const stat = tryLstat(path);
  if (stat?.isFile()) return readTail(path, MAX_REFLOG_BYTES);
  return (stat?.isDirectory() ? listDirectory(path) : []).map((name) => readReflogs(join(path, name))).join("");
}

async function listSubmodulePaths(context: GitContext, root: string): Promise<string[]> {
  const gitmodulesPath = join(root, ".gitmodules");
  if (!tryLstat(gitmodulesPath)?.isFile()) return [];
  const args = ["config", "--file", gitmodulesPath, "--no-includes", "-z", "--get-regexp", "^submodule\\..*\\.path$"];
  const output = await readGitOutput(context, args, { worktree: null, acceptedExitCodes: "any" });
  return splitRecords(output).map((record) => parseSetting(record).value);
}
