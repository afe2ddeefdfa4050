import { cpSync, existsSync, lstatSync, realpathSync } from "node:fs";
import { basename, dirname, isAbsolute, join, normalize, sep } from "node:path";
import type { Git } from "../git/index.ts";
import { ArcError } from "../model/errors.ts";
import { removeRecursively } from "../system/directories.ts";
import { ignoreNotFound } from "../system/files.ts";
import { computeSha256 } from "../system/hash.ts";
import type { CheckoutClient } from "./client.ts";
import { createManifest } from "./file-tree.ts";
import { relocateInstalledPackages } from "./relocate-packages.ts";

type CopySource = Pick<CheckoutClient, "host_paths" | "config">;

/**
 * Lists the results of `expandCopyPatterns` to copy into `checkoutPath`. Paths in `previouslyCopiedPaths` are replaced; any
 * other existing path is part of the commit, and is skipped.
 */
export async function listPathsToCopy(
  client: CheckoutClient,
  git: Git,
  checkoutPath: string,
  previouslyCopiedPaths: string[],
): Promise<string[]> {
  return (await expandCopyPatterns(client, git)).filter((path) => {
    const destinationPath = join(checkoutPath, path);
    return (
      resolvesInsideCheckout(checkoutPath, destinationPath) &&
      (previouslyCopiedPaths.includes(path) || !ignoreNotFound(() => lstatSync(destinationPath)))
    );
  });
}

/** Returns the relative paths that match `checkouts.copy` or `.worktreeinclude` in the owner's checkout. */
export async function expandCopyPatterns(client: CopySource, git: Git): Promise<string[]> {
  // A dangling symlink has no content to copy.
  const includedPaths = (await git.worktrees.listIncludedPaths()).filter((path) =>
    existsSync(join(client.host_paths.root, path)),
  );
  return [...new Set([...(await listConfiguredPaths(client)), ...includedPaths])];
}

/** Returns a hash that changes with every write to a file that is copied from the owner's checkout. Reads no file. */
export async function computeCopiedFilesDigest(client: CopySource, git: Git): Promise<string> {
  const manifests = (await expandCopyPatterns(client, git)).sort().map((path) => {
    const sourcePath = ignoreNotFound(() => realpathSync(join(client.host_paths.root, path)));
    return [path, sourcePath && [...createManifest(dirname(sourcePath), [basename(sourcePath)])]];
  });
  return computeSha256(JSON.stringify(manifests));
}

async function listConfiguredPaths({ host_paths, config }: CopySource): Promise<string[]> {
  const patterns = config.checkouts.copy;
  if (patterns.length === 0) return [];
  const externalPattern = patterns.find((pattern) => isAbsolute(pattern) || normalize(pattern).split(sep)[0] === "..");
  if (externalPattern) {
    throw new ArcError(
      "refused",
      `checkouts.copy names ${externalPattern}, outside the repository`,
      "give a path inside it",
    );
  }
  const { globSync } = await import("tinyglobby");
  const options = { cwd: host_paths.root, dot: true, onlyFiles: false, expandDirectories: false };
  const globMatches = globSync(patterns, { ...options, ignore: ["**/.git", "**/.git/**", ".radian/**"] });
  const matchedPaths = [...patterns.filter((pattern) => existsSync(join(host_paths.root, pattern))), ...globMatches];
  return [...new Set(matchedPaths.map((path) => normalize(path).replace(/\/$/, "")))];
}

/** Copies `paths` from the owner's checkout to `checkoutPath`. */
export function copyIntoCheckout({ host_paths }: CheckoutClient, checkoutPath: string, paths: string[]): void {
  for (const path of paths) {
    const destinationPath = join(checkoutPath, path);
    // Checked again, because a directory copied earlier in this loop may contain a symlink.
    if (!resolvesInsideCheckout(checkoutPath, destinationPath)) continue;
    replaceWithCopy(realpathSync(join(host_paths.root, path)), destinationPath);
    relocateInstalledPackages(host_paths.root, checkoutPath, [path]);
  }
}

/**
 * Removes `paths` from `checkoutPath`. A copy that matches `checkouts.keep` would otherwise be mistaken for a file of
 * the next commit.
 */
export function removeCopiedPaths(checkoutPath: string, paths: string[]): void {
  for (const destinationPath of paths.map((path) => join(checkoutPath, path)))
    if (resolvesInsideCheckout(checkoutPath, destinationPath)) removeRecursively(destinationPath);
}

/**
 * Replaces `destinationPath` with a recursive copy of `sourcePath`. Skips sockets and FIFOs, which belong to processes
 * running at the source.
 */
export function replaceWithCopy(sourcePath: string, destinationPath: string): void {
  const isCopyable = (path: string): boolean => {
    const stat = lstatSync(path);
    return !stat.isSocket() && !stat.isFIFO();
  };
  removeRecursively(destinationPath);
  cpSync(sourcePath, destinationPath, { recursive: true, verbatimSymlinks: true, filter: isCopyable });
}

/**
 * Returns false if a symlink among the parents of `path` resolves outside `checkoutPath`. A commit can contain such a
 * symlink.
 */
function resolvesInsideCheckout(checkoutPath: string, path: string): boolean {
  let existingParent = dirname(path);
  while (!ignoreNotFound(() => lstatSync(existingParent))) existingParent = dirname(existingParent);
  const realParent = ignoreNotFound(() => realpathSync(existingParent));
  return realParent !== null && `${realParent}${sep}`.startsWith(`${realpathSync(checkoutPath)}${sep}`);
}
