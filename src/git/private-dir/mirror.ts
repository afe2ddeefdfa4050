// The object store that the sandboxes of tasks borrow. It has only the objects that were offered to a sandbox, whereas
// the owner's store also has unpushed commits, stashes and staged files, which git can list without a ref.
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod/mini";
import { removeRecursively } from "../../system/directories.ts";
import { ignoreNotFound, listDirectory, tryReadRecord, writeAtomicWithoutFsync } from "../../system/files.ts";
import { withLock } from "../../system/lock.ts";
import { quoteConfigValue } from "../config/settings.ts";
import type { GitContext } from "../context.ts";
import { initializeIsolatedGitDir } from "../process/isolated-git-dir.ts";
import { isPartialClone, type RunGitOptions, runGit } from "../process/run-git.ts";
import { getMirrorPaths, type MirrorPaths } from "./layout.ts";
import { linkLfsObjects } from "./lfs-objects.ts";

/** Each update adds a pack, and git searches the packs one by one. */
const MAX_PACK_COUNT = 40;
/** The number of earlier tips to remember, so that the history of another task's branch is not walked again. */
const MAX_EARLIER_TIPS = 50;

const mirrorStateSchema = z.object({
  /** The objects whose history the mirror contains, down to the commits in `shallowCommits`. */
  tips: z.array(z.string()),
  /** The content of the repository's `shallow` file. */
  shallowCommits: z.string(),
});

export interface MirrorSelection {
  /** The objects to add with their history. The first is a commit. */
  tips: [string, ...string[]];
  /** An index file whose objects are added. */
  indexPath: string;
}

/** Copies the selected objects that the mirror lacks from the owner's repository. The first call copies the history. */
export function updateMirror(context: GitContext, selection: MirrorSelection): Promise<void> {
  const paths = getMirrorPaths(context.repository.commonDir);
  const gitOptions: RunGitOptions = {
    worktree: { path: paths.gitDir, gitDir: paths.gitDir, commonDir: paths.gitDir },
    settings: ["pack.packSizeLimit=0"],
  };
  const update = async (): Promise<void> => {
    await copyObjects(context, paths, selection, gitOptions);
    await linkLfsObjects(context, paths.lfsObjects, selection.tips[0], gitOptions);
    if (listPackNames(paths).length > MAX_PACK_COUNT)
      await runGit(context, ["repack", "-q", "-d", "-n", "--geometric=2", "--window=0"], gitOptions);
  };
  return withLock(paths.lock, update, { timeoutMs: Number.POSITIVE_INFINITY, signal: context.options.signal });
}

async function copyObjects(
  context: GitContext,
  paths: MirrorPaths,
  { tips, indexPath }: MirrorSelection,
  gitOptions: RunGitOptions,
): Promise<void> {
  const { commonDir } = context.repository;
  const state = tryReadRecord(paths.stateFile, mirrorStateSchema);
  mkdirSync(paths.packs, { recursive: true, mode: 0o700 });
  // Repeated for each update, because a power failure can leave these files empty.
  initializeIsolatedGitDir(paths.gitDir, tips[0]);
  // A killed git leaves its temporary files.
  for (const name of listDirectory(paths.packs)) if (/^\.?tmp/.test(name)) removeRecursively(join(paths.packs, name));
  const shallowCommits = ignoreNotFound(() => readFileSync(join(commonDir, "shallow"), "utf8")) ?? "";
  const shallowPath = join(paths.gitDir, "shallow");
  if (shallowCommits) writeAtomicWithoutFsync(shallowPath, shallowCommits);
  else removeRecursively(shallowPath);
  const earlierTips = state?.shallowCommits === shallowCommits ? state.tips : [];
  const revisions = [...tips, ...earlierTips.map((id) => `^${id}`)];
  await packObjects(context, paths, existsSync(indexPath) ? ["--indexed-objects"] : [], {
    ...gitOptions,
    env: { GIT_ALTERNATE_OBJECT_DIRECTORIES: quoteConfigValue(join(commonDir, "objects")), GIT_INDEX_FILE: indexPath },
    input: revisions.map((revision) => `${revision}\n`).join(""),
  });
  const recordedTips = [...new Set([...tips, ...earlierTips])].slice(0, tips.length + MAX_EARLIER_TIPS);
  writeAtomicWithoutFsync(paths.stateFile, JSON.stringify({ tips: recordedTips, shallowCommits }));
}

/** Packs the objects that `selectionArgs` and the revisions in `gitOptions.input` select, unless a pack has them. */
async function packObjects(
  context: GitContext,
  paths: MirrorPaths,
  selectionArgs: string[],
  gitOptions: RunGitOptions,
): Promise<void> {
  const packArgs = [
    ...["pack-objects", "-q", "--non-empty", "--delta-base-offset", "--window=0", join(paths.packs, "pack")],
    ...listPackNames(paths).map((name) => `--keep-pack=${name}`),
  ];
  if (!isPartialClone(context.repository)) {
    await runGit(context, [...packArgs, "--revs", ...selectionArgs], gitOptions);
    return;
  }
  // Unlike `pack-objects`, `rev-list` can skip a missing tree.
  const listArgs = ["rev-list", "--objects", "--no-object-names", "--missing=allow-any", "--stdin", ...selectionArgs];
  const { stdoutBytes } = await runGit(context, listArgs, gitOptions);
  await runGit(context, packArgs, { ...gitOptions, input: stdoutBytes });
}

const listPackNames = (paths: MirrorPaths): string[] =>
  listDirectory(paths.packs).filter((name) => name.endsWith(".pack"));
