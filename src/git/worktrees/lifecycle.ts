import { mkdirSync, readFileSync, realpathSync, renameSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { removeRecursively, tryLstat, usesReftable } from "../../system/directories.ts";
import { ignoreNotFound } from "../../system/files.ts";
import { computeSha256, generateToken } from "../../system/hash.ts";
import type { GitContext } from "../context.ts";
import { copyCryptKeys } from "../git-crypt.ts";
import { getLfsEnvironment } from "../lfs.ts";
import { discardPrivateGitDir } from "../private-dir/layout.ts";
import { runGit } from "../process/run-git.ts";
import { findGitDir } from "../repository-discovery.ts";
import type { Worktree } from "../types.ts";
import { checkoutSubmodules } from "./submodules.ts";

/** Derives the git directory from `path` alone, so it is known even if the worktree's files are missing or changed. */
export function getWorktreeGitDir(commonDir: string, path: string): string {
  const name = `arc-${basename(path).replace(/[^\w-]/g, "")}-${computeSha256(path).slice(0, 8)}`;
  return join(commonDir, "worktrees", name);
}

/**
 * Builds the git directory at a temporary path and renames it. `git worktree add` builds it at its final path, where
 * concurrent git commands fail on the partly written files.
 */
export async function addWorktree(context: GitContext, path: string, commit: string): Promise<Worktree> {
  const { commonDir } = context.repository;
  const gitDir = getWorktreeGitDir(commonDir, path);
  const temporaryGitDir = join(commonDir, "arc", "drafts", basename(gitDir));
  removeWorktree(context, path);
  removeRecursively(temporaryGitDir);
  for (const directory of [path, temporaryGitDir, dirname(gitDir)]) mkdirSync(directory, { recursive: true });
  writeFileSync(join(path, ".git"), `gitdir: ${gitDir}\n`);
  writeFileSync(join(temporaryGitDir, "gitdir"), `${join(realpathSync(path), ".git")}\n`);
  writeFileSync(join(temporaryGitDir, "commondir"), "../..\n");
  const isReftable = usesReftable(commonDir);
  writeFileSync(join(temporaryGitDir, "HEAD"), isReftable ? "ref: refs/heads/.invalid\n" : `${commit}\n`);
  if (isReftable) mkdirSync(join(temporaryGitDir, "reftable"));
  copyCryptKeys(commonDir, temporaryGitDir);
  renameSync(temporaryGitDir, gitDir);
  const worktree = { path, gitDir };
  try {
    if (isReftable) await runGit(context, ["update-ref", "--no-deref", "HEAD", commit], { worktree });
    await runGit(context, ["read-tree", "--reset", "-u", commit], { worktree, env: await getLfsEnvironment(context) });
    await checkoutSubmodules(context, worktree);
  } catch (error) {
    removeWorktree(context, path);
    throw error;
  }
  return worktree;
}

export function removeWorktree({ repository: { commonDir } }: GitContext, path: string): void {
  const gitDir = getWorktreeGitDir(commonDir, path);
  renameGitDirIfMoved(gitDir, path);
  // Git ignores a worktree without the `gitdir` file, so no command sees a partly removed one.
  removeRecursively(join(gitDir, "gitdir"));
  removeRecursively(gitDir);
  discardPrivateGitDir(commonDir, { path, gitDir });
  removeRecursively(path);
}

/** After `git worktree move`, `gitDir` belongs to a checkout of the owner's, so it gets a name that arc never uses. */
function renameGitDirIfMoved(gitDir: string, originalPath: string): void {
  const backlinkPath = join(gitDir, "gitdir");
  if (!tryLstat(backlinkPath)?.isFile()) return;
  const dotGit = resolve(gitDir, readFileSync(backlinkPath, "utf8").trim());
  const currentPath = dirname(dotGit);
  if (!tryLstat(dotGit)?.isFile() || findGitDir(currentPath) !== realpathSync(gitDir)) return;
  if (realpathSync(currentPath) === ignoreNotFound(() => realpathSync(originalPath))) return;
  const newGitDir = join(dirname(gitDir), `moved-${generateToken()}`);
  renameSync(gitDir, newGitDir);
  writeFileSync(dotGit, `gitdir: ${newGitDir}\n`);
}
