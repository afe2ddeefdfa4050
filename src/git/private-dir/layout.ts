// The files of a private git directory. A sandbox can write only `gitDir`, so the other paths are trusted.
import { basename, join } from "node:path";
import * as z from "zod/mini";
import { removeRecursively, tryLstat } from "../../system/directories.ts";
import { listDirectory, tryReadRecord, writeAtomicWithoutFsync } from "../../system/files.ts";
import type { Worktree } from "../types.ts";

export interface PrivateGitPaths {
  /** Contains all the other paths. */
  container: string;
  /** The parent of `gitDir`. It links to the worktree's entries, for a hook that runs `$(dirname $0)/../../script`. */
  linkedRoot: string;
  gitDir: string;
  /** A `.git` file that names `gitDir`. */
  gitFile: string;
  /** The `InitialState`. It is written last and removed first, so `gitDir` is complete if it exists. */
  stateFile: string;
}

const initialStateSchema = z.object({
  headCommit: z.string(),
  /** The full name of the branch that HEAD was on. */
  branchRef: z.nullable(z.string()),
  /** The tip of every local branch. */
  branchTips: z.array(z.string()),
  /** The name and value of every ref of a standalone directory. */
  refValues: z.optional(z.array(z.tuple([z.string(), z.string()]))),
  /** A digest of the entries in the owner's index, for a standalone directory. */
  ownerIndexDigest: z.optional(z.string()),
  indexVersion: z.string(),
  isRelinked: z.boolean(),
});
export type InitialState = z.output<typeof initialStateSchema>;

/** Matches the entries of a git directory that record a fetch, or an unfinished merge, rebase, cherry-pick or bisect. */
export const OPERATION_FILE_PATTERN =
  /^(FETCH_HEAD|MERGE_(HEAD|MSG|MODE)|SQUASH_MSG|BISECT_[A-Z_]+|rebase-merge|rebase-apply|sequencer)$/;

/** The markers of an unfinished operation that git stores as refs, which are not files in a reftable repository. */
export const OPERATION_REFS = ["CHERRY_PICK_HEAD", "REVERT_HEAD", "MERGE_AUTOSTASH"];

const getContainerRoot = (commonDir: string): string => join(commonDir, "arc", "private");

/** Returns the directories with commits of a standalone sandbox that is running, was killed, or failed its import. */
export const listUnimportedDirectories = (commonDir: string): string[] =>
  listDirectory(getContainerRoot(commonDir))
    .filter((name) => /\.exec(\.\w+\.git)?$/.test(name))
    .map((name) => join(getContainerRoot(commonDir), name));

export function getPrivateGitPaths(commonDir: string, worktreeGitDir: string): PrivateGitPaths {
  const container = join(getContainerRoot(commonDir), basename(worktreeGitDir));
  return {
    container,
    linkedRoot: join(container, "root"),
    gitDir: join(container, "root", ".git"),
    gitFile: join(container, "gitfile"),
    stateFile: join(container, "state.json"),
  };
}

/** The files of the repository's mirror; see `updateMirror`. A sandbox can read only `objects` and `lfsObjects`. */
export interface MirrorPaths {
  gitDir: string;
  objects: string;
  packs: string;
  /** git-lfs searches this path beside each alternate. */
  lfsObjects: string;
  /** Names history that the packs contain, so it must be removed before them. */
  stateFile: string;
  /** Its name does not end in `.lock`, which marks a stale file of git. */
  lock: string;
}

export function getMirrorPaths(commonDir: string): MirrorPaths {
  const gitDir = join(commonDir, "arc", "mirror");
  return {
    gitDir,
    objects: join(gitDir, "objects"),
    packs: join(gitDir, "objects/pack"),
    lfsObjects: join(gitDir, "lfs/objects"),
    stateFile: join(gitDir, "state.json"),
    lock: `${gitDir}-lock`,
  };
}

/** Returns `null` if there is no complete private git directory at `paths`. */
export const readInitialState = (paths: PrivateGitPaths): InitialState | null =>
  tryReadRecord(paths.stateFile, initialStateSchema);

export const writeGitFile = (path: string, gitDir: string): void =>
  writeAtomicWithoutFsync(path, `gitdir: ${gitDir}\n`);

/** Restores the `.git` file of `worktree`, if `state` records that it was replaced. */
export function restoreGitFile(worktree: Worktree, state: InitialState | null): void {
  const path = join(worktree.path, ".git");
  if (state?.isRelinked && tryLstat(path)?.isFile()) writeGitFile(path, worktree.gitDir);
}

export function discardPrivateGitDir(commonDir: string, worktree: Worktree): void {
  const paths = getPrivateGitPaths(commonDir, worktree.gitDir);
  restoreGitFile(worktree, readInitialState(paths));
  removeContainer(paths);
}

export function removeContainer(paths: PrivateGitPaths): void {
  removeRecursively(paths.stateFile);
  removeRecursively(paths.container);
}
