import { existsSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { tryLstat } from "../../system/directories.ts";
import { ignoreNotFound, listDirectory } from "../../system/files.ts";
import type { GitContext } from "../context.ts";
import { FALL_BACK_TO_GIT, runWithFallback } from "../in-process.ts";
import { readGitOutput, splitRecords } from "../process/run-git.ts";
import { runGitWithLockRetry } from "../process/stale-locks.ts";
import { toBranchRef } from "../ref-names.ts";
import { readHead, readRef, writeRef } from "../refs/files.ts";
import { findGitDir } from "../repository-discovery.ts";
import type { Worktree } from "../types.ts";
import { getWorktreeGitDir } from "./lifecycle.ts";

export const getHeadCommit = (context: GitContext, worktree: Worktree): Promise<string> =>
  readGitOutput(context, ["rev-parse", "--verify", "HEAD"], { worktree });

/** Resolves `revision` in `worktree`, which has its own HEAD and operation refs. Returns `null` if it does not exist. */
export async function findCommit(context: GitContext, worktree: Worktree, revision: string): Promise<string | null> {
  const args = ["rev-parse", "-q", "--verify", "--end-of-options", revision];
  return (await readGitOutput(context, args, { worktree, acceptedExitCodes: [0, 1] })) || null;
}

/** Returns the commit at HEAD, and the full name of its branch or `null` if HEAD is detached. */
export const resolveWorktreeHead = (
  context: GitContext,
  worktree: Worktree,
): Promise<{ headCommit: string; branchRef: string | null }> =>
  runWithFallback(context, {
    inProcess: async () => {
      const head = await readHead(context, worktree.gitDir);
      const headCommit = "target" in head ? await readRef(context, head.target) : head.id;
      if (headCommit === null) throw FALL_BACK_TO_GIT;
      return { headCommit, branchRef: "target" in head ? head.target : null };
    },
    withCommand: async () => {
      const args = ["rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--"];
      const [headCommit = "", name = ""] = (await readGitOutput(context, args, { worktree })).split("\n");
      return { headCommit, branchRef: name.startsWith("refs/") ? name : null };
    },
  });

export const setHead = (context: GitContext, worktree: Worktree, branch: string | null): Promise<void> =>
  runWithFallback(context, {
    inProcess: async () => {
      const head = await readHead(context, worktree.gitDir);
      if (branch) return writeRef(context, worktree.gitDir, "HEAD", { target: toBranchRef(branch) });
      const id = "target" in head ? await readRef(context, head.target) : head.id;
      if (id === null) throw FALL_BACK_TO_GIT;
      return writeRef(context, worktree.gitDir, "HEAD", { id });
    },
    withCommand: async () => {
      const args = branch
        ? ["symbolic-ref", "HEAD", toBranchRef(branch)]
        : ["update-ref", "--no-deref", "HEAD", "HEAD"];
      await runGitWithLockRetry(context, args, { worktree });
    },
  });

export const listWorktreesOnBranch = (
  context: GitContext,
  branch: string,
  excludedPath: string | null,
): Promise<string[]> =>
  runWithFallback(context, {
    inProcess: async () => {
      if (await isAnyHeadOnBranch(context, branch, excludedPath)) throw FALL_BACK_TO_GIT;
      return [];
    },
    withCommand: async () => {
      const excludedRealPath = excludedPath && ignoreNotFound(() => realpathSync(excludedPath));
      return splitRecords(await readGitOutput(context, ["worktree", "list", "--porcelain", "-z"]), "\0\0")
        .map((record) => record.split("\0"))
        .filter((fields) => fields.includes(`branch ${toBranchRef(branch)}`))
        .map(([pathField = ""]) => pathField.slice("worktree ".length))
        .filter((path) => path !== excludedRealPath && existsSync(path) && !hasBrokenGitLink(path));
    },
  });

async function isAnyHeadOnBranch(context: GitContext, branch: string, excludedPath: string | null): Promise<boolean> {
  const { commonDir } = context.repository;
  const linkedGitDirs = listDirectory(join(commonDir, "worktrees")).map((name) => join(commonDir, "worktrees", name));
  // A worktree that was moved from `excludedPath` belongs to the owner, so it is not excluded.
  const excludedGitDir =
    excludedPath && tryLstat(join(excludedPath, ".git")) ? getWorktreeGitDir(commonDir, excludedPath) : null;
  for (const gitDir of [commonDir, ...linkedGitDirs]) {
    if (gitDir === excludedGitDir) continue;
    const head = await readHead(context, gitDir);
    if ("target" in head && head.target === toBranchRef(branch)) return true;
  }
  return false;
}

/** After the repository is moved, git still lists its linked worktrees but cannot run in them. */
const hasBrokenGitLink = (path: string): boolean =>
  tryLstat(join(path, ".git"))?.isFile() === true && findGitDir(path) === null;
