// A team's config is committed next to the store, whose `config.toml` is a symlink to it. With a tracked file inside the
// store, `git clean -x` would delete the plans, and a pull would overwrite a member's own config.
import { existsSync, readFileSync, readlinkSync, renameSync, symlinkSync } from "node:fs";
import { relative } from "node:path";
import { ArcError } from "../../model/errors.ts";
import { readConfig } from "../../store/config-file.ts";
import { createStore, isStoreInitialized } from "../../store/initialization.ts";
import type { StorePaths } from "../../store/paths.ts";
import { tryLstat } from "../../system/directories.ts";
import { writeAtomic } from "../../system/files.ts";
import { generateToken } from "../../system/hash.ts";
import { CONFIG_SCHEMA_FILE_NAME } from "./config-schema.ts";

const CLONE_ID_LENGTH = 6;

export const usesSharedConfig = (paths: StorePaths): boolean =>
  existsSync(paths.sharedConfig) && tryLstat(paths.config)?.isSymbolicLink() === true;

/** Throws if the config is a symlink to a missing file, so that `init` does not replace it with a new config. */
export function assertConfigLinkResolves(paths: StorePaths): void {
  if (existsSync(paths.config) || !tryLstat(paths.config)) return;
  throw new ArcError(
    "refused",
    `${paths.config} is a symlink to ${readlinkSync(paths.config)}, which does not exist`,
    "restore that file or switch to a branch that has it; for a new config, delete the symlink and run radian arc init",
  );
}

/** Validates the shared config and links the store to it. A new store gets an id, which makes its branches unique. */
export function acceptSharedConfig(paths: StorePaths): void {
  readConfig(paths.sharedConfig);
  if (!isStoreInitialized(paths)) {
    createStore(paths);
    writeAtomic(paths.cloneId, generateToken().slice(0, CLONE_ID_LENGTH));
  }
  linkSharedConfig(paths);
}

/**
 * Moves the store's config to the shared path. If a shared config exists already, it is used instead, and the return
 * value is the path at which the store's config is saved. Otherwise returns `null`.
 */
export function trackConfig(paths: StorePaths): string | null {
  if (usesSharedConfig(paths)) return null;
  const { config, text } = readConfig(paths.config);
  if (existsSync(paths.sharedConfig)) {
    readConfig(paths.sharedConfig);
    const backupPath = `${paths.config}.${Date.now()}.bak`;
    writeAtomic(backupPath, readFileSync(paths.config));
    linkSharedConfig(paths);
    return backupPath;
  }
  if (config.fleet.url && new URL(config.fleet.url).password) {
    throw new ArcError(
      "refused",
      `fleet.url in ${paths.config} contains a password, which must not be committed`,
      "remove the password from the URL, or keep the config untracked",
    );
  }
  writeAtomic(
    paths.sharedConfig,
    text.replace(`#:schema ./${CONFIG_SCHEMA_FILE_NAME}`, `#:schema ./arc/${CONFIG_SCHEMA_FILE_NAME}`),
  );
  linkSharedConfig(paths);
  return null;
}

/** Uses a rename, so that a running loop never finds the config missing. */
function linkSharedConfig(paths: StorePaths): void {
  const temporaryPath = `${paths.config}.${generateToken()}.tmp`;
  symlinkSync(relative(paths.root, paths.sharedConfig), temporaryPath);
  renameSync(temporaryPath, paths.config);
}
