import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { listDirectory, writeAtomicWithoutFsync } from "../system/files.ts";
import { computeSha256 } from "../system/hash.ts";
import { findLastSettingValue, type GitSettings, quoteConfigValue } from "./config/settings.ts";
import { loadGitSettings } from "./config/settings-loader.ts";
import type { GitContext } from "./context.ts";
import { type GitResult, runGit } from "./process/run-git.ts";

/**
 * Returns the environment for a command that may start git-lfs, which installs hooks and writes settings unasked. It
 * does both through `git config`, which `GIT_CONFIG` redirects to a private file that includes the owner's files.
 */
export async function getLfsEnvironment(context: GitContext): Promise<Record<string, string>> {
  const settings = await loadGitSettings(context);
  return settings.some(({ key }) => key.startsWith("filter.lfs.")) ? preparePrivateConfig(context, settings) : {};
}

export async function getLfsObjectDirectory(context: GitContext): Promise<string> {
  const storagePath = findLastSettingValue(await loadGitSettings(context), "lfs.storage") ?? "lfs";
  return resolve(context.repository.commonDir, storagePath, "objects");
}

/** Uploads the LFS objects of `commits`, as git-lfs's pre-push hook would. Returns `null` if there are none. */
export async function uploadLfsObjects(context: GitContext, commits: string[]): Promise<GitResult | null> {
  const settings = await loadGitSettings(context);
  if (commits.length === 0 || listDirectory(await getLfsObjectDirectory(context)).length === 0) return null;
  return runGit(context, ["lfs", "push", context.options.remote, ...commits], {
    env: preparePrivateConfig(context, settings),
    isRemote: true,
    acceptedExitCodes: "any",
  });
}

/** Writes the private config file if it is missing, and returns the environment that selects it. */
function preparePrivateConfig({ repository }: GitContext, settings: GitSettings): Record<string, string> {
  const configFiles = new Set(settings.flatMap(({ file }) => (file ? resolve(repository.root, file) : [])));
  const includeLines = [...configFiles].map((file) => `\tpath = ${quoteConfigValue(file)}\n`).join("");
  const path = join(repository.commonDir, "arc", `lfs-${computeSha256(includeLines).slice(0, 12)}.config`);
  if (!existsSync(path)) writeAtomicWithoutFsync(path, `[include]\n${includeLines}[core]\n\thooksPath = /dev/null\n`);
  return { GIT_CONFIG: path };
}
