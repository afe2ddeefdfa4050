// The private git directory of a checkout that the owner works in. It has all of the owner's branches and tags, and its
// import updates them, but deletes none. Concurrent sandboxes share one directory, which the last to exit imports.

import { copyFileSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { ArcError } from "../../model/errors.ts";
import { getSavedRefName } from "../../model/jobs.ts";
import { ignoreNotFound, listDirectory, serializeJson, writeAtomic } from "../../system/files.ts";
import { computeSha256, generateToken } from "../../system/hash.ts";
import { isLockHeld, tryAcquireLock, withLock } from "../../system/lock.ts";
import { loadGitSettings } from "../config/settings-loader.ts";
import type { GitContext } from "../context.ts";
import { getFileVersion } from "../file-version.ts";
import { readGitOutput, runGit } from "../process/run-git.ts";
import { BRANCH_REF_PREFIX } from "../ref-names.ts";
import { resolveRef } from "../refs/operations.ts";
import type { Worktree } from "../types.ts";
import { findCommit, listWorktreesOnBranch, resolveWorktreeHead } from "../worktrees/head.ts";
import { formatPrivateConfig } from "./config.ts";
import { copyWorktreeState } from "./create.ts";
import { type ImportSession, importObjects, replaceIndex, replaceOperationState, runImport } from "./import.ts";
import type { StandaloneGitDir, StandaloneGitDirOptions } from "./interface.ts";
import {
  getPrivateGitPaths,
  type InitialState,
  type PrivateGitPaths,
  readInitialState,
  removeContainer,
} from "./layout.ts";
import { importLfsObjects } from "./lfs-objects.ts";
import { listRefValues, readPrivateRefValues, writePrivateRefs } from "./refs.ts";

export async function openStandaloneGitDir(
  context: GitContext,
  worktree: Worktree,
  { objectDirectories, writeNotice }: StandaloneGitDirOptions,
): Promise<StandaloneGitDir | null> {
  if (!(await findCommit(context, worktree, "HEAD"))) {
    if ((await listRefValues(context, ["refs"])).size === 0) return null;
    throw new ArcError("refused", `the branch of ${worktree.path} has no commit`, "commit first, or add --no-sandbox");
  }
  // The suffix keeps the directory apart from that of a task in the same worktree.
  const paths = getPrivateGitPaths(context.repository.commonDir, `${worktree.gitDir}.exec`);
  const lockDirectory = `${paths.container}.locks`;
  const userLockPath = join(lockDirectory, "users", generateToken());
  const withDirectoryLock = <T>(callback: () => Promise<T>): Promise<T> =>
    withLock(join(lockDirectory, "lock"), callback);
  const importIfUnused = async (): Promise<void> => {
    const userLockPaths = listDirectory(join(lockDirectory, "users")).map((name) => join(lockDirectory, "users", name));
    if (userLockPaths.some(isLockHeld)) return;
    for (const path of userLockPaths) rmSync(path);
    await importStandaloneGitDir(context, worktree, paths, writeNotice);
  };
  const userLock = await withDirectoryLock(async () => {
    // A killed process leaves its directory.
    await importIfUnused();
    if (!readInitialState(paths)) await createStandaloneGitDir(context, worktree, paths, objectDirectories);
    return tryAcquireLock(userLockPath);
  });
  return {
    path: paths.gitDir,
    [Symbol.asyncDispose]: () =>
      withDirectoryLock(() => {
        userLock?.release();
        return importIfUnused();
      }),
  };
}

/** Omits the stat data, which any `git status` rewrites. */
const computeIndexDigest = async (context: GitContext, worktree: Worktree): Promise<string> =>
  computeSha256((await runGit(context, ["ls-files", "--stage", "-z"], { worktree })).stdoutBytes);

/** Returns true if the owner's index changed since the directory was created, other than by an interrupted import. */
async function hasOwnerStagedChanges({ context, worktree, paths, state }: ImportSession): Promise<boolean> {
  if (state.ownerIndexDigest === (await computeIndexDigest(context, worktree))) return false;
  const readIndex = (gitDir: string): Buffer | null => ignoreNotFound(() => readFileSync(join(gitDir, "index")));
  return !isDeepStrictEqual(readIndex(worktree.gitDir), readIndex(paths.gitDir));
}

async function createStandaloneGitDir(
  context: GitContext,
  worktree: Worktree,
  paths: PrivateGitPaths,
  objectDirectories: string[],
): Promise<void> {
  const { gitDir } = paths;
  const [settings, values, head, ownerIndexDigest] = await Promise.all([
    loadGitSettings(context),
    listRefValues(context, ["refs/heads", "refs/remotes", "refs/tags"]),
    resolveWorktreeHead(context, worktree),
    computeIndexDigest(context, worktree),
  ]);
  removeContainer(paths);
  for (const name of ["objects/info", "hooks", "modules"])
    mkdirSync(join(gitDir, name), { recursive: true, mode: 0o700 });
  writeFileSync(join(gitDir, "objects/info/alternates"), objectDirectories.map((path) => `${path}\n`).join(""));
  writePrivateRefs(gitDir, { ...head, values });
  copyWorktreeState(context.repository, worktree, gitDir);
  for (const name of listDirectory(worktree.gitDir))
    if (name.startsWith("sharedindex.")) copyFileSync(join(worktree.gitDir, name), join(gitDir, name));
  writeFileSync(join(gitDir, "config"), formatPrivateConfig(settings, []));
  const state: InitialState = {
    ...head,
    branchTips: [],
    refValues: [...values],
    ownerIndexDigest,
    indexVersion: getFileVersion(join(gitDir, "index")),
    isRelinked: false,
  };
  writeAtomic(paths.stateFile, serializeJson(state));
}

async function importStandaloneGitDir(
  context: GitContext,
  worktree: Worktree,
  paths: PrivateGitPaths,
  writeNotice: (text: string) => void,
): Promise<void> {
  const state = readInitialState(paths);
  if (!state) return;
  const recoveryPath = `${paths.container}.${generateToken()}.git`;
  const saveCommit = async (kind: "stash" | "branch", id: string): Promise<void> => {
    if (kind === "stash") {
      await runGit(context, ["stash", "store", "-m", "radian exec", id], { worktree, acceptedExitCodes: "any" });
      return;
    }
    const ref = getSavedRefName(`exec-${id.slice(0, 12)}`);
    await runGit(context, ["update-ref", ref, id]);
    writeNotice(`the agent's commit conflicts with a change of yours, and is saved as ${ref}`);
  };
  const rejection = await runImport({ context, worktree, paths, state, recoveryPath, saveCommit }, applyChanges);
  removeContainer(paths);
  if (rejection) writeNotice(`the agent's commits cannot be imported: ${rejection}; they are saved in ${recoveryPath}`);
}

async function applyChanges(session: ImportSession): Promise<void> {
  const { context, worktree, paths, state, refs, saveCommit } = session;
  const initialValues = new Map(state.refValues);
  const changedRefs = [...refs.branches, ...readPrivateRefValues(paths.gitDir, "refs/tags")].filter(
    ([ref, id]) => initialValues.get(ref) !== id,
  );
  const headCommit = refs.headCommit ?? state.headCommit;
  const isIndexChanged = getFileVersion(join(paths.gitDir, "index")) !== state.indexVersion;
  const sideIds = [...changedRefs.map(([, id]) => id), ...refs.stashCommits, ...refs.operationCommits];
  const isIndexValid = await importObjects(session, [headCommit], sideIds, isIndexChanged);
  await importLfsObjects(context, paths.gitDir);
  for (const commit of refs.stashCommits) await saveCommit("stash", commit);

  const ownerHead = await resolveWorktreeHead(context, worktree);
  // The second commit is the owner's after an interrupted import.
  const isCheckoutUnchanged =
    [state.headCommit, headCommit].includes(ownerHead.headCommit) &&
    [state.branchRef, refs.headRef].includes(ownerHead.branchRef) &&
    !(await hasOwnerStagedChanges(session));
  for (const [ref, id] of changedRefs) {
    if ((await runGit(context, ["cat-file", "-e", id], { acceptedExitCodes: "any" })).code !== 0) continue;
    const isUpdated = await tryUpdateRef(
      context,
      ref,
      initialValues.get(ref),
      id,
      isCheckoutUnchanged ? worktree.path : null,
    );
    if (!isUpdated) await saveCommit("branch", id);
  }
  if (!isCheckoutUnchanged) {
    if (refs.headRef === null && headCommit !== state.headCommit) await saveCommit("branch", headCommit);
    return;
  }
  const { headRef } = refs;
  if (headRef && refs.branches.has(headRef) && (await resolveRef(context, headRef)) === headCommit) {
    if (headRef !== ownerHead.branchRef) await readGitOutput(context, ["symbolic-ref", "HEAD", headRef], { worktree });
  } else if (refs.headCommit) await runGit(context, ["update-ref", "--no-deref", "HEAD", headCommit], { worktree });
  // If the private index is missing or invalid, the owner's is kept for as long as it matches HEAD.
  const hasIndex = isIndexValid && existsSync(join(paths.gitDir, "index"));
  if (isIndexChanged && (hasIndex || headCommit !== state.headCommit)) await replaceIndex(session, isIndexValid);
  await replaceOperationState(session);
}

/**
 * Sets `ref` to `id`, with a reflog entry. Returns false if `ref` is not at `initialId`, is an existing tag, or is
 * checked out in a worktree other than `worktreePath`.
 */
async function tryUpdateRef(
  context: GitContext,
  ref: string,
  initialId: string | undefined,
  id: string,
  worktreePath: string | null,
): Promise<boolean> {
  if (initialId) {
    if (!ref.startsWith(BRANCH_REF_PREFIX)) return false;
    if ((await listWorktreesOnBranch(context, ref.slice(BRANCH_REF_PREFIX.length), worktreePath)).length > 0)
      return false;
  }
  const args = ["update-ref", "--no-deref", "--create-reflog", "-m", "radian exec", ref, id, initialId ?? ""];
  if ((await runGit(context, args, { acceptedExitCodes: "any" })).code === 0) return true;
  return (
    (await runGit(context, ["show-ref", "--verify", "--hash", ref], { acceptedExitCodes: "any" })).stdout.trim() === id
  );
}
