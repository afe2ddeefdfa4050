// Ignore patterns for one worktree. `info/exclude` is shared, so they replace the owner's `core.excludesFile` instead.

import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { tryReadFile } from "../../system/files.ts";
import { findLastSettingValue } from "../config/settings.ts";
import { loadGitSettings } from "../config/settings-loader.ts";
import type { GitContext } from "../context.ts";
import type { InvocationOptions } from "../process/invocation.ts";
import type { Worktree } from "../types.ts";

export const getIgnoreFilePath = ({ gitDir }: Worktree): string => join(gitDir, "arc", "ignore");

/** Returns `options` with `core.excludesFile` set to the ignore file of `options.worktree`, if that file exists. */
export function addIgnoreFileSetting(options: InvocationOptions): InvocationOptions {
  const ignoreFilePath = options.worktree && getIgnoreFilePath(options.worktree);
  if (!ignoreFilePath || !existsSync(ignoreFilePath)) return options;
  return { ...options, settings: [...(options.settings ?? []), `core.excludesFile=${ignoreFilePath}`] };
}

/** Returns the owner's global patterns followed by `patterns` and the literal `paths`, or "" if both lists are empty. */
export async function buildIgnoreFileContent(
  context: GitContext,
  paths: string[],
  patterns: string[],
): Promise<string> {
  if (paths.length + patterns.length === 0) return "";
  const configuredPath = findLastSettingValue(await loadGitSettings(context), "core.excludesFile");
  const globalPath =
    configuredPath?.replace(/^~\//, () => `${homedir()}/`) ??
    join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "git", "ignore");
  const globalPatterns = globalPath && tryReadFile(resolve(context.repository.root, globalPath));
  return `${[globalPatterns ?? "", ...patterns, ...paths.map(toLiteralPattern)].join("\n")}\n`;
}

/** Returns the ignore pattern that matches exactly `path`. */
export const toLiteralPattern = (path: string): string => `/${path.replace(/[*?[\\ ]/g, "\\$&").replaceAll("\n", "?")}`;
