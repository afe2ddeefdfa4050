// Creates a private git directory. It always stores its refs in files, whichever format the owner's repository uses.
import {
  copyFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  readlinkSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join, relative } from "node:path";
import { tryLstat } from "../../system/directories.ts";
import { listDirectory, serializeJson, writeAtomic, writeAtomicWithoutFsync } from "../../system/files.ts";
import { isWithinDirectory } from "../../system/paths.ts";
import { hasHuskyHooks } from "../config/husky.ts";
import { findLastSettingValue, type GitSetting, type GitSettings } from "../config/settings.ts";
import { loadGitSettings } from "../config/settings-loader.ts";
import type { GitContext } from "../context.ts";
import { getPinnedHooksDirectory } from "../control-files/pin.ts";
import { getFileVersion } from "../file-version.ts";
import { copyCryptKeys } from "../git-crypt.ts";
import { hasCommit } from "../history/queries.ts";
import { isObjectId } from "../ref-names.ts";
import type { Repository, Worktree } from "../types.ts";
import { getIgnoreFilePath } from "../worktrees/ignore-patterns.ts";
import { copyIndex } from "../worktrees/snapshots.ts";
import { formatPrivateConfig } from "./config.ts";
import type { CreatePrivateGitDirOptions } from "./interface.ts";
import {
  discardPrivateGitDir,
  getMirrorPaths,
  getPrivateGitPaths,
  type InitialState,
  OPERATION_FILE_PATTERN,
  type PrivateGitPaths,
  readInitialState,
  writeGitFile,
} from "./layout.ts";
import { updateMirror } from "./mirror.ts";
import { borrowObjects } from "./objects.ts";
import { listOfferedRefs, readOperationCommits, writePrivateRefs } from "./refs.ts";

export async function createPrivateGitDir(
  context: GitContext,
  worktree: Worktree,
  { extraRefPrefixes, relinkWorktree }: CreatePrivateGitDirOptions,
): Promise<void> {
  const { repository } = context;
  const paths = getPrivateGitPaths(repository.commonDir, worktree.gitDir);
  if (readInitialState(paths)) return;
  const [settings, refs] = await Promise.all([
    loadGitSettings(context),
    listOfferedRefs(context, worktree, extraRefPrefixes),
  ]);
  discardPrivateGitDir(repository.commonDir, worktree);
  const { gitDir } = paths;
  // The directory contains git-crypt keys.
  mkdirSync(gitDir, { recursive: true, mode: 0o700 });
  writePrivateRefs(gitDir, refs);
  copyWorktreeState(repository, worktree, gitDir);
  await updateMirror(context, {
    tips: [
      refs.headCommit,
      ...refs.values.values().filter(isObjectId),
      ...(await listOperationCommits(context, gitDir)),
    ],
    indexPath: join(gitDir, "index"),
  });
  borrowObjects(getMirrorPaths(repository.commonDir).objects, gitDir);
  // The `.git` file of each submodule names a directory under the worktree's `modules`.
  mkdirSync(join(worktree.gitDir, "modules"), { recursive: true });
  symlinkSync(join(worktree.gitDir, "modules"), join(gitDir, "modules"));
  copyHooks(repository, worktree, paths);
  writeFileSync(
    join(gitDir, "config"),
    formatPrivateConfig(settings, listPathSettings(repository, worktree, settings)),
  );
  writeGitFile(paths.gitFile, gitDir);

  const state: InitialState = {
    headCommit: refs.headCommit,
    branchRef: refs.branchRef,
    branchTips: refs.branchTips,
    indexVersion: getFileVersion(join(gitDir, "index")),
    isRelinked: relinkWorktree,
  };
  // Only a worktree on a branch has commits that must survive a power failure.
  (refs.branchRef ? writeAtomic : writeAtomicWithoutFsync)(paths.stateFile, serializeJson(state));
  if (relinkWorktree) writeGitFile(join(worktree.path, ".git"), gitDir);
}

/**
 * Returns the existing commits that an unfinished operation in `gitDir` refers to. An earlier sandbox may have named
 * them.
 */
async function listOperationCommits(context: GitContext, gitDir: string): Promise<string[]> {
  const commits: string[] = [];
  for (const commit of readOperationCommits(gitDir)) if (await hasCommit(context, commit)) commits.push(commit);
  return commits;
}

export function copyWorktreeState({ commonDir }: Repository, worktree: Worktree, gitDir: string): void {
  copyIndex(join(worktree.gitDir, "index"), join(gitDir, "index"));
  copyCryptKeys(worktree.gitDir, gitDir);
  mkdirSync(join(gitDir, "info"));
  for (const name of ["shallow", "info/exclude", "info/attributes"])
    copyIfExists(join(commonDir, name), join(gitDir, name));
  copyIfExists(getIgnoreFilePath(worktree), join(gitDir, "info/ignore"));
  for (const name of listDirectory(worktree.gitDir)) {
    if (OPERATION_FILE_PATTERN.test(name) && name !== "FETCH_HEAD") {
      cpSync(join(worktree.gitDir, name), join(gitDir, name), { recursive: true });
    }
  }
}

/** Copies the pinned hooks. The owner's files are hidden, so a symlink to one is redirected to `worktree` or copied. */
function copyHooks(repository: Repository, worktree: Worktree, { gitDir, linkedRoot }: PrivateGitPaths): void {
  const pinnedDirectory = getPinnedHooksDirectory(worktree.gitDir);
  const copyEntry = (sourcePath: string, targetPath: string): void => {
    const stat = tryLstat(sourcePath);
    if (stat?.isSymbolicLink()) {
      const linkTarget = readlinkSync(sourcePath);
      const trackedPath = relocateToWorktree(repository, worktree, linkTarget);
      if (isWithinDirectory(linkTarget, pinnedDirectory)) {
        symlinkSync(join(gitDir, "hooks", relative(pinnedDirectory, linkTarget)), targetPath);
      } else if (trackedPath && existsSync(trackedPath)) symlinkSync(trackedPath, targetPath);
      else copyIfExists(sourcePath, targetPath);
    } else if (stat?.isFile()) copyIfExists(sourcePath, targetPath);
    else {
      mkdirSync(targetPath);
      for (const name of listDirectory(sourcePath)) copyEntry(join(sourcePath, name), join(targetPath, name));
    }
  };
  copyEntry(pinnedDirectory, join(gitDir, "hooks"));
  if (!existsSync(pinnedDirectory)) return;
  for (const name of listDirectory(worktree.path)) {
    if (name !== ".git") symlinkSync(join(worktree.path, name), join(linkedRoot, name));
  }
}

/** Returns the settings that replace paths in the owner's checkout, which the sandbox hides. */
function listPathSettings(repository: Repository, worktree: Worktree, settings: GitSettings): GitSetting[] {
  const { gitDir } = getPrivateGitPaths(repository.commonDir, worktree.gitDir);
  const hooksPath = findLastSettingValue(settings, "core.hooksPath") ?? "";
  const isDefaultHooksPath = [".git/hooks", join(repository.commonDir, "hooks")].includes(hooksPath);
  const privateHooksPath = isDefaultHooksPath
    ? join(gitDir, "hooks")
    : relocateToWorktree(repository, worktree, hooksPath);
  return Object.entries({
    "core.hooksPath": hasHuskyHooks(repository, settings) ? "/dev/null" : privateHooksPath,
    "core.excludesFile": existsSync(join(gitDir, "info/ignore")) ? join(gitDir, "info/ignore") : null,
  }).flatMap(([key, value]) => (value ? { key, value } : []));
}

/** Returns the path in `worktree` that corresponds to `path`, or `null` if `path` is not in the owner's checkout. */
const relocateToWorktree = ({ root }: Repository, worktree: Worktree, path: string): string | null =>
  path.startsWith(`${root}/`) ? join(worktree.path, relative(root, path)) : null;

/** Copies the file that `sourcePath` is or links to, if there is one. */
function copyIfExists(sourcePath: string, targetPath: string): void {
  if (existsSync(sourcePath) && statSync(sourcePath).isFile()) copyFileSync(sourcePath, targetPath);
}
