import { dirname, join, resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { removeRecursively } from "../../system/directories.ts";
import { isWithinDirectory } from "../../system/paths.ts";
import { hasHuskyHooks } from "../config/husky.ts";
import { findLastSettingValue, quoteConfigValue } from "../config/settings.ts";
import { loadGitSettings } from "../config/settings-loader.ts";
import type { GitContext } from "../context.ts";
import { getGitEnvironment } from "../context.ts";
import type { Worktree } from "../types.ts";
import { buildIgnoreFileContent, getIgnoreFilePath } from "../worktrees/ignore-patterns.ts";
import type { ControlFileEntry, ControlFileSnapshot, PinControlFilesOptions } from "./interface.ts";
import { listFilesRecursively, readControlFileState } from "./reader.ts";
import { ensureParentDirectories, writeControlFile } from "./restore.ts";

/** Returns the directory with the worktree's copy of the snapshotted hooks, which no other worker can write. */
export const getPinnedHooksDirectory = (gitDir: string): string => join(gitDir, "arc", "hooks");

export async function pinControlFiles(
  context: GitContext,
  worktree: Worktree,
  sharedSnapshot: ControlFileSnapshot,
  { disableSigning, ignoredPaths = [], keepPatterns = [] }: PinControlFilesOptions,
): Promise<Record<string, string>> {
  const pinnedDirectory = join(worktree.gitDir, "arc");
  const configPath = join(pinnedDirectory, "config");
  const hooksDirectory = getPinnedHooksDirectory(worktree.gitDir);
  const settings = await loadGitSettings(context);
  const setsHooksPath = findLastSettingValue(settings, "core.hooksPath") === null;
  const ignoreText = await buildIgnoreFileContent(context, ignoredPaths, keepPatterns);
  const configText = [
    "[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n",
    setsHooksPath ? `[core]\n\thooksPath = ${quoteConfigValue(hooksDirectory)}\n` : "",
    hasHuskyHooks(context.repository, settings) ? "[core]\n\thooksPath = /dev/null\n" : "",
    ignoreText ? `[core]\n\texcludesFile = ${quoteConfigValue(getIgnoreFilePath(worktree))}\n` : "",
    disableSigning ? "[commit]\n\tgpgSign = false\n[tag]\n\tgpgSign = false\n" : "",
  ].join("");
  const sharedHooksDirectory = join(context.repository.commonDir, "hooks");
  const expectedFiles = new Map(listHookCopies(sharedSnapshot, sharedHooksDirectory, hooksDirectory));
  expectedFiles.set(configPath, createTextEntry(configText));
  if (ignoreText) expectedFiles.set(getIgnoreFilePath(worktree), createTextEntry(ignoreText));

  for (const path of listFilesRecursively(pinnedDirectory)) if (!expectedFiles.has(path)) removeRecursively(path);
  for (const [path, entry] of expectedFiles) {
    ensureParentDirectories(worktree.gitDir, path, { create: true });
    if (!isDeepStrictEqual(readControlFileState(path), entry)) writeControlFile(path, entry);
  }

  const settingCount = Number(getGitEnvironment(context).GIT_CONFIG_COUNT) || 0;
  return {
    GIT_CONFIG_COUNT: String(settingCount + 1),
    [`GIT_CONFIG_KEY_${settingCount}`]: `includeIf.gitdir:${worktree.gitDir.replace(/[*?[\\]/g, "\\$&")}.path`,
    [`GIT_CONFIG_VALUE_${settingCount}`]: configPath,
  };
}

/** Returns the snapshot's hooks under `sourceDirectory`, with their paths and symlinks moved to `targetDirectory`. */
function listHookCopies(
  { files }: ControlFileSnapshot,
  sourceDirectory: string,
  targetDirectory: string,
): [string, ControlFileEntry][] {
  const relocatePath = (path: string): string =>
    isWithinDirectory(path, sourceDirectory) ? targetDirectory + path.slice(sourceDirectory.length) : path;
  return Object.entries(files)
    .filter(([path]) => isWithinDirectory(path, sourceDirectory) && !path.endsWith(".sample"))
    .map(([path, entry]) => [
      relocatePath(path),
      entry.kind === "symlink" ? { ...entry, target: relocatePath(resolve(dirname(path), entry.target)) } : entry,
    ]);
}

const createTextEntry = (text: string): ControlFileEntry => ({
  kind: "file",
  mode: 0o644,
  base64: Buffer.from(text).toString("base64"),
});
