import { join, resolve } from "node:path";
import type { GitContext } from "../context.ts";
import { getGitEnvironment } from "../context.ts";
import { getFileVersion } from "../file-version.ts";
import { readGitOutput, splitRecords } from "../process/run-git.ts";
import { type GitSettings, parseSetting } from "./settings.ts";

/** The variables that select git's executable, config files and extra settings. */
const CONFIG_VARIABLE_PATTERN = /^(PATH$|HOME$|XDG_CONFIG_HOME$|GIT_CONFIG_)/;

/** The latest settings by common directory. A process that runs many jobs reuses them while `version` is unchanged. */
const sharedSettings = new Map<string, { version: string; settings: GitSettings }>();

/** Returns the owner's settings. They are read once for each `context.cache`. */
export function loadGitSettings(context: GitContext): Promise<GitSettings> {
  const { cache } = context;
  cache.settings ??= loadSharedSettings(context).catch((error: unknown) => {
    cache.settings = undefined;
    throw error;
  });
  return cache.settings;
}

async function loadSharedSettings(context: GitContext): Promise<GitSettings> {
  const { root, commonDir } = context.repository;
  const env = getGitEnvironment(context);
  const previousSettings = sharedSettings.get(commonDir);
  const listOriginPaths = (settings: GitSettings): string[] =>
    settings.flatMap(({ file }) => (file ? resolve(root, file) : []));
  // The path of the system config depends on git's installation, so it may be known only from an earlier result.
  const paths = new Set([
    ...listDefaultConfigPaths(commonDir, env),
    ...listOriginPaths(previousSettings?.settings ?? []),
  ]);
  const variables = Object.entries(env).filter(([name]) => CONFIG_VARIABLE_PATTERN.test(name));
  const version = JSON.stringify([variables, [...paths].map(getFileVersion)]);
  if (previousSettings?.version === version) return previousSettings.settings;

  const settings = await readSettings(context);
  // An include can be conditional or name a missing file, so `version` would not cover it.
  const isReusable =
    !settings.some(({ key }) => /^include(if)?\./.test(key)) &&
    listOriginPaths(settings).every((path) => paths.has(path));
  sharedSettings.set(commonDir, { version: isReusable ? version : "", settings });
  return settings;
}

function listDefaultConfigPaths(commonDir: string, env: NodeJS.ProcessEnv): string[] {
  const { HOME = "/", XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL, GIT_CONFIG_SYSTEM } = env;
  return [
    GIT_CONFIG_SYSTEM ?? "/etc/gitconfig",
    GIT_CONFIG_GLOBAL ?? join(HOME, ".gitconfig"),
    join(XDG_CONFIG_HOME || join(HOME, ".config"), "git", "config"),
    join(commonDir, "config"),
    join(commonDir, "config.worktree"),
  ];
}

async function readSettings(context: GitContext): Promise<GitSettings> {
  const args = ["config", "--list", "-z", "--show-origin"];
  const records = splitRecords(await readGitOutput(context, args, { omitSettings: true }));
  const settings: GitSettings = [];
  for (let index = 0; index < records.length; index += 2) {
    const [origin = "", record = ""] = records.slice(index, index + 2);
    settings.push({ ...parseSetting(record), file: origin.startsWith("file:") ? origin.slice("file:".length) : null });
  }
  return settings;
}
