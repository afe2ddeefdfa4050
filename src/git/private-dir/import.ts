// Imports what a sandbox left in its private git directory. Every file there is untrusted.

import { chmodSync, cpSync, existsSync, mkdirSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { removeRecursively, tryLstat } from "../../system/directories.ts";
import { listDirectory } from "../../system/files.ts";
import type { GitContext } from "../context.ts";
import { getFileVersion } from "../file-version.ts";
import { hasCommit, isReachableFromAny } from "../history/queries.ts";
import { formatIsolatedConfig } from "../process/isolated-git-dir.ts";
import { runGit } from "../process/run-git.ts";
import { runGitWithLockRetry } from "../process/stale-locks.ts";
import { isObjectId } from "../ref-names.ts";
import { resolveRef, updateRefs } from "../refs/operations.ts";
import type { Worktree } from "../types.ts";
import { removeWorktreeLocks } from "../worktrees/checkout.ts";
import { copyIndex } from "../worktrees/snapshots.ts";
import type { ImportPrivateGitDirOptions } from "./interface.ts";
import {
  discardPrivateGitDir,
  getPrivateGitPaths,
  type InitialState,
  OPERATION_FILE_PATTERN,
  OPERATION_REFS,
  type PrivateGitPaths,
  readInitialState,
  restoreGitFile,
} from "./layout.ts";
import { importLfsObjects } from "./lfs-objects.ts";
import { InvalidObjectsError, PrivateObjectStore } from "./objects.ts";
import { type PrivateRefs, readPrivateFile, readPrivateRefs } from "./refs.ts";

export interface ImportSession extends ImportPrivateGitDirOptions {
  context: GitContext;
  worktree: Worktree;
  paths: PrivateGitPaths;
  state: InitialState;
  refs: PrivateRefs;
}

export async function importPrivateGitDir(
  context: GitContext,
  worktree: Worktree,
  options: ImportPrivateGitDirOptions,
): Promise<string | null> {
  const paths = getPrivateGitPaths(context.repository.commonDir, worktree.gitDir);
  const state = readInitialState(paths);
  if (!state) {
    // Version 0.1.0 keeps only a stash in the container, which a killed wrapper has not saved.
    await saveStash(context, readPrivateRefs(paths.container), options);
    discardPrivateGitDir(context.repository.commonDir, worktree);
    return null;
  }
  restoreGitFile(worktree, state);
  const rejection = await runImport({ ...options, context, worktree, paths, state }, importContents);
  discardPrivateGitDir(context.repository.commonDir, worktree);
  return rejection;
}

/** Makes the directory safe to read, and calls `applyChanges`. Returns the reason if its commits are invalid. */
export async function runImport(
  session: Omit<ImportSession, "refs">,
  applyChanges: (session: ImportSession) => Promise<void>,
): Promise<string | null> {
  const { gitDir } = session.paths;
  removeSpecialFiles(gitDir);
  mkdirSync(gitDir, { recursive: true });
  try {
    await applyChanges({ ...session, refs: readPrivateRefs(gitDir) });
    return null;
  } catch (error) {
    if (!(error instanceof InvalidObjectsError)) throw error;
    copyForRecovery(gitDir, session.state, session.recoveryPath);
    return error.message;
  }
}

async function importContents(session: ImportSession): Promise<void> {
  const { context, worktree, paths, state, refs, saveCommit } = session;
  const isIndexChanged = getFileVersion(join(paths.gitDir, "index")) !== state.indexVersion;
  const branchTip = refs.branches.get(state.branchRef ?? "") ?? null;
  const mainCommits = [...new Set([refs.headCommit, branchTip])].filter((commit) => commit !== null);
  const sideTips = [...new Set(refs.branches.values()).difference(new Set([...state.branchTips, ...mainCommits]))];
  const sideCommits = [...sideTips, ...refs.stashCommits, ...refs.operationCommits];

  const isIndexValid = await importObjects(session, mainCommits, sideCommits, isIndexChanged);
  await importLfsObjects(context, paths.gitDir);
  await saveStash(context, refs, session);
  for (const commit of sideTips) {
    if (!(await hasCommit(context, commit))) continue;
    if (!(await isReachableFromAny(context, commit, mainCommits))) await saveCommit("branch", commit);
  }
  const isBranchUpdated = await updateBranch(session, branchTip);
  // The owner may have removed the worktree while the sandbox ran.
  if (!existsSync(join(worktree.gitDir, "HEAD")) || !existsSync(worktree.path)) return;
  removeWorktreeLocks(context, worktree, null);
  await updateHead(session, isBranchUpdated);
  if (isIndexChanged) await replaceIndex(session, isIndexValid);
  await replaceOperationState(session);
}

async function saveStash(context: GitContext, refs: PrivateRefs, options: ImportPrivateGitDirOptions): Promise<void> {
  for (const commit of refs.stashCommits)
    if (await hasCommit(context, commit)) await options.saveCommit("stash", commit);
}

/**
 * Imports the objects of `mainCommits`, and throws if they are invalid. An invalid index or side commit, as a killed
 * git can leave, is skipped. Returns false if the index was.
 */
export async function importObjects(
  { context, paths, state }: ImportSession,
  mainCommits: string[],
  sideCommits: string[],
  includeIndex: boolean,
): Promise<boolean> {
  const baseCommit = state.headCommit;
  const newCommits = mainCommits.filter((commit) => commit !== baseCommit);
  if (newCommits.length + sideCommits.length === 0 && !includeIndex) return true;
  const store = new PrivateObjectStore(context, paths, baseCommit);
  const tryImport = (commits: string[], withIndex: boolean): Promise<boolean> =>
    store.importObjects({ commits, baseCommit, includeIndex: withIndex }).then(
      () => true,
      (error: unknown) => (error instanceof InvalidObjectsError ? false : Promise.reject(error)),
    );
  let isIndexValid = await tryImport([...newCommits, ...sideCommits], includeIndex);
  if (!isIndexValid) {
    await store.importObjects({ commits: newCommits, baseCommit, includeIndex: false });
    for (const commit of sideCommits) await tryImport([commit], false);
    isIndexValid = await tryImport([], includeIndex);
  }
  for (const commit of newCommits) {
    if (!(await hasCommit(context, commit))) throw new InvalidObjectsError(`${commit} is not a commit`);
  }
  return isIndexValid;
}

/** Moves the worktree's branch to `tip`. Returns false if the sandbox deleted it, or the owner also moved it. */
async function updateBranch({ context, state, refs, saveCommit }: ImportSession, tip: string | null): Promise<boolean> {
  if (!state.branchRef || !tip) return false;
  const currentTip = await resolveRef(context, state.branchRef);
  if (tip === state.headCommit) return currentTip !== null;
  if (currentTip === state.headCommit)
    await updateRefs(context, [{ ref: state.branchRef, to: tip, expected: currentTip }]);
  else if (currentTip !== tip) {
    if (tip !== refs.headCommit) await saveCommit("branch", tip);
    return false;
  }
  return true;
}

/** Detaches HEAD, unless the sandbox left it on the worktree's branch. No other branch exists outside the sandbox. */
async function updateHead({ context, worktree, state, refs }: ImportSession, isBranchUpdated: boolean): Promise<void> {
  const commit = refs.headCommit ?? state.headCommit;
  const isUnchanged = state.branchRef
    ? isBranchUpdated && refs.headRef === state.branchRef
    : commit === state.headCommit;
  if (!isUnchanged) await runGitWithLockRetry(context, ["update-ref", "--no-deref", "HEAD", commit], { worktree });
}

/** Replaces the worktree's index with the private one, or with the tree of HEAD if that is invalid or missing. */
export async function replaceIndex({ context, worktree, paths }: ImportSession, isValid: boolean): Promise<void> {
  const sourcePath = join(paths.gitDir, "index");
  const lockPath = join(worktree.gitDir, "index.lock");
  if (isValid && tryLstat(sourcePath)?.isFile()) {
    copyIndex(sourcePath, lockPath);
    renameSync(lockPath, join(worktree.gitDir, "index"));
  } else await runGit(context, ["read-tree", "HEAD"], { worktree });
}

export async function replaceOperationState({ context, worktree, paths }: ImportSession): Promise<void> {
  const listOperationFiles = (gitDir: string): string[] =>
    listDirectory(gitDir).filter((name) => OPERATION_FILE_PATTERN.test(name));
  for (const name of listOperationFiles(worktree.gitDir)) {
    // `hasFetched` covers every sandbox since the last checkout.
    if (name !== "FETCH_HEAD") removeRecursively(join(worktree.gitDir, name));
  }
  for (const name of listOperationFiles(paths.gitDir)) {
    if (name === "FETCH_HEAD") writeFileSync(join(worktree.gitDir, name), "");
    else cpSync(join(paths.gitDir, name), join(worktree.gitDir, name), { recursive: true });
  }
  for (const ref of OPERATION_REFS) {
    const commit = readPrivateFile(paths.gitDir, ref);
    if (isObjectId(commit) && (await hasCommit(context, commit))) {
      await runGitWithLockRetry(context, ["update-ref", "--no-deref", ref, commit], { worktree });
    }
  }
}

/** Removes every symlink, FIFO, socket and device at or under `path`, and makes the remaining entries accessible. */
function removeSpecialFiles(path: string): void {
  const stat = tryLstat(path);
  if (!stat) return;
  if (!stat.isDirectory() && !stat.isFile()) {
    removeRecursively(path);
    return;
  }
  const requiredMode = stat.isDirectory() ? 0o700 : 0o400;
  if ((stat.mode & requiredMode) !== requiredMode) chmodSync(path, stat.mode | requiredMode);
  if (stat.isDirectory()) for (const name of listDirectory(path)) removeSpecialFiles(join(path, name));
}

/** Copies `gitDir` to `recoveryPath`, without the files that would make git run a program there. */
function copyForRecovery(gitDir: string, { headCommit }: InitialState, recoveryPath: string): void {
  for (const name of ["config", "commondir", "hooks", "git-crypt"]) removeRecursively(join(gitDir, name));
  writeFileSync(join(gitDir, "config"), formatIsolatedConfig(headCommit));
  removeRecursively(recoveryPath);
  cpSync(gitDir, recoveryPath, { recursive: true });
}
