// The shared cache of a repository: a sequence of immutable layers, which no sandbox can access. A layer appears by one
// rename, so no reader sees a partly copied package.
import { constants, copyFileSync, mkdirSync, readlinkSync, renameSync, symlinkSync, utimesSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Git } from "../../git/index.ts";
import type { HostPaths } from "../../model/jobs.ts";
import { removeRecursively, tryLstat } from "../../system/directories.ts";
import { ignoreNotFound, listDirectory } from "../../system/files.ts";
import { generateToken } from "../../system/hash.ts";

const MAX_PENDING_LAYERS = 16;
const MAX_PENDING_AGE_MS = 24 * 60 * 60 * 1000;
const MAX_INSPECTED_COMMITS = 100;

export const getSharedCacheDirectory = (hostPaths: HostPaths): string => join(hostPaths.checkouts, "caches");

const getLayerRoot = (hostPaths: HostPaths, state: "published" | "pending" | "partial"): string =>
  join(getSharedCacheDirectory(hostPaths), state);

/** Returns a unique name that sorts by creation time. */
const generateLayerName = (): string => `${Date.now()}-${generateToken()}`;

const listLayerPaths = (layerRoot: string): string[] =>
  listDirectory(layerRoot)
    .sort()
    .map((name) => join(layerRoot, name));

/** Returns the directories of the published layers, oldest first. A later layer overrides an earlier one. */
export const listPublishedLayers = (hostPaths: HostPaths): string[] =>
  listLayerPaths(getLayerRoot(hostPaths, "published"));

/** The tree whose code wrote a pending layer, and the tip of main at that time. */
export interface LayerOrigin {
  tree: string;
  mainSha: string;
}

/**
 * Copies `paths` from `sourceRoot` to a new layer, and returns its directory. With `origin`, the layer is pending: nothing
 * reads it until `publishLandedLayers` finds `origin.tree` on main.
 */
export function createLayer(hostPaths: HostPaths, sourceRoot: string, paths: string[], origin?: LayerOrigin): string {
  const name = origin ? [generateLayerName(), origin.tree, origin.mainSha].join(".") : generateLayerName();
  const partialPath = join(getLayerRoot(hostPaths, "partial"), name);
  for (const path of paths) copyCacheFile(join(sourceRoot, path), join(partialPath, path));
  const layerPath = join(getLayerRoot(hostPaths, origin ? "pending" : "published"), name);
  moveLayer(partialPath, layerPath);
  return layerPath;
}

/** Publishes each pending layer whose tree has become a tree of main, and deletes those that have expired. */
export async function publishLandedLayers(
  hostPaths: HostPaths,
  git: Git,
  getMainSha: () => Promise<string>,
): Promise<void> {
  const pendingRoot = getLayerRoot(hostPaths, "pending");
  const names = listDirectory(pendingRoot).sort();
  for (const [index, name] of names.entries()) {
    const [, tree = "", baseSha = ""] = name.split(".");
    if (await hasLanded(git, { tree, mainSha: baseSha }, await getMainSha())) {
      moveLayer(join(pendingRoot, name), join(getLayerRoot(hostPaths, "published"), generateLayerName()));
    } else if (
      index < names.length - MAX_PENDING_LAYERS ||
      Number.parseInt(name, 10) < Date.now() - MAX_PENDING_AGE_MS
    ) {
      // Moved first, so that another process cannot publish a partly deleted layer.
      const partialPath = join(getLayerRoot(hostPaths, "partial"), generateLayerName());
      moveLayer(join(pendingRoot, name), partialPath);
      removeRecursively(partialPath);
    }
  }
}

/** Moves the directory first, so that an interrupted removal leaves no partial layer. No checkout may be in use. */
export function removeSharedCache(hostPaths: HostPaths): void {
  const removedPath = `${getSharedCacheDirectory(hostPaths)}.removed`;
  removeRecursively(removedPath);
  moveLayer(getSharedCacheDirectory(hostPaths), removedPath);
  removeRecursively(removedPath);
}

/** Copies a file or a symlink. Keeps the mtime, by which Cargo and pnpm decide whether a file has changed. */
export function copyCacheFile(sourcePath: string, destinationPath: string): void {
  const stat = tryLstat(sourcePath);
  mkdirSync(dirname(destinationPath), { recursive: true });
  if (stat?.isSymbolicLink()) symlinkSync(readlinkSync(sourcePath), destinationPath);
  else if (stat?.isFile()) {
    copyFileSync(sourcePath, destinationPath, constants.COPYFILE_FICLONE | constants.COPYFILE_EXCL);
    utimesSync(destinationPath, stat.atimeMs / 1000, stat.mtimeMs / 1000);
  }
}

async function hasLanded(git: Git, origin: LayerOrigin, mainSha: string): Promise<boolean> {
  if (!(await git.history.hasCommit(origin.mainSha))) return false;
  const newCommits = await git.history.listCommits(origin.mainSha, mainSha, MAX_INSPECTED_COMMITS);
  for (const { sha } of [{ sha: origin.mainSha }, ...newCommits])
    if ((await git.history.getTreeId(sha)) === origin.tree) return true;
  return false;
}

/** Does nothing if another process has moved `sourcePath`. */
function moveLayer(sourcePath: string, destinationPath: string): void {
  mkdirSync(dirname(destinationPath), { recursive: true });
  ignoreNotFound(() => renameSync(sourcePath, destinationPath));
}
