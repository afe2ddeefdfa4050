import { readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { ArcError } from "../../model/errors.ts";
import { removeRecursively, tryLstat, usesReftable } from "../../system/directories.ts";
import { ignoreNotFound, listDirectory } from "../../system/files.ts";
import type { GitContext } from "../context.ts";
import { type ControlFileState, readControlFileState } from "../control-files/reader.ts";
import { grantOwnerAccess } from "../control-files/restore.ts";
import { copyCryptKeys } from "../git-crypt.ts";
import { getLfsEnvironment } from "../lfs.ts";
import { discardPrivateGitDir } from "../private-dir/layout.ts";
import { runGit } from "../process/run-git.ts";
import { runGitWithLockRetry } from "../process/stale-locks.ts";
import { toBranchRef } from "../ref-names.ts";
import { getCurrentBranch, updateRefs } from "../refs/operations.ts";
import type { Worktree } from "../types.ts";
import { getIndexSummary, type IndexSummary } from "./index-summary.ts";
import type { CheckoutOptions } from "./interface.ts";
import { checkoutSubmodules } from "./submodules.ts";

/** The state files of a fetch or an unfinished rebase, cherry-pick or bisect, which a forced checkout does not remove. */
const STATE_FILE_PATTERN = /^(FETCH_HEAD|rebase-merge|rebase-apply|sequencer|BISECT_\w+|MERGE_AUTOSTASH)$/;

export async function checkoutCommit(
  context: GitContext,
  worktree: Worktree,
  commit: string,
  { branch, keep = [] }: CheckoutOptions = {},
): Promise<void> {
  const { commonDir } = context.repository;
  if (branch) await prepareBranchForReset(context, branch);
  const [env, index] = await Promise.all([getLfsEnvironment(context), getIndexSummary(context, worktree)]);
  removeWorktreeLocks(context, worktree, null);
  const obsoleteFiles = listDirectory(worktree.gitDir).filter((name) => STATE_FILE_PATTERN.test(name));
  // Without the index, git rewrites every file.
  if (copyCryptKeys(commonDir, worktree.gitDir) || index.hiddenPaths.length > 0) obsoleteFiles.push("index");
  for (const name of obsoleteFiles) removeRecursively(join(worktree.gitDir, name));
  discardPrivateGitDir(commonDir, worktree);
  resetTrackedDirectories(worktree, index);
  const headFlags = branch ? ["--no-track", "--ignore-other-worktrees", "-B", branch] : ["--detach"];
  const runCheckout = (): Promise<unknown> =>
    runGitWithLockRetry(context, ["checkout", "-q", "-f", ...headFlags, commit, "--"], { worktree, env });
  const attributeFiles = readAttributeFiles(worktree, index);
  await runCheckout();
  await runGit(context, ["clean", "-q", "-ffdx", ...keep.map((pattern) => `--exclude=${pattern}`)], { worktree });
  // Git applies changed attributes, such as `eol` and `filter`, only to the files that it writes.
  if (!isDeepStrictEqual(readAttributeFiles(worktree, index), attributeFiles)) {
    removeRecursively(join(worktree.gitDir, "index"));
    await runCheckout();
  }
  await checkoutSubmodules(context, worktree);
}

/**
 * Undoes the changes that neither `git checkout` nor `git clean` detects: a `.git` entry in a tracked directory, the
 * files in a gitlink, and a directory's lost permissions. Follows no symlink.
 */
function resetTrackedDirectories(worktree: Worktree, { directories, submodules }: IndexSummary): void {
  const existingDirectories = new Set(["."]);
  for (const directory of [...directories, ...submodules.keys()]) {
    const path = join(worktree.path, directory);
    if (!existingDirectories.has(dirname(directory)) || !tryLstat(path)?.isDirectory()) continue;
    existingDirectories.add(directory);
    grantOwnerAccess(path);
    removeRecursively(submodules.has(directory) ? path : join(path, ".git"));
  }
}

/** Returns the state of the `.gitattributes` file in the root and in each of `directories`. */
const readAttributeFiles = (worktree: Worktree, { directories }: IndexSummary): (ControlFileState | null)[] =>
  [".", ...directories].map((directory) => readControlFileState(join(worktree.path, directory, ".gitattributes")));

/** Ensures that resetting `branch` moves neither the owner's HEAD nor the target of a symbolic ref that a worker made. */
async function prepareBranchForReset(context: GitContext, branch: string): Promise<void> {
  const { root, commonDir } = context.repository;
  const ref = toBranchRef(branch);
  if (branch === (await getCurrentBranch(context))) {
    throw new ArcError("refused", `the branch ${branch} is checked out in ${root}`, "switch to another branch there");
  }
  const stat = tryLstat(join(commonDir, ref));
  const isSymbolic = usesReftable(commonDir)
    ? (await runGit(context, ["symbolic-ref", "-q", ref], { acceptedExitCodes: [0, 1] })).code === 0
    : stat?.isSymbolicLink() || (stat?.isFile() && readFileSync(join(commonDir, ref), "utf8").startsWith("ref:"));
  if (isSymbolic) await updateRefs(context, [{ ref, to: null }]);
}

export const hasFetched = ({ gitDir }: Worktree): boolean => tryLstat(join(gitDir, "FETCH_HEAD")) !== null;

export function removeWorktreeLocks(
  { repository }: GitContext,
  worktree: Worktree | null,
  branch: string | null,
): void {
  const paths = worktree ? listLockFiles(worktree.gitDir) : [];
  if (branch) paths.push(join(repository.commonDir, `${toBranchRef(branch)}.lock`));
  for (const path of paths) ignoreNotFound(() => rmSync(path, { force: true, recursive: true }));
}

const listLockFiles = (gitDir: string): string[] =>
  [gitDir, join(gitDir, "reftable")]
    .flatMap((directory) => listDirectory(directory).map((name) => join(directory, name)))
    .filter((path) => path.endsWith(".lock"));
