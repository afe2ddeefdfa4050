// Every key is optional, so a truncated config.toml is valid and would land work untested. A backup detects the
// truncation.

import type { Config } from "../model/config.ts";
import { ArcError } from "../model/errors.ts";
import { getKeyCommands, hasFlow, listFlowNames, resolveFlow } from "../model/flow.ts";
import { MAX_BYTES } from "../model/limits.ts";
import { readText, writeAtomicWithoutFsync } from "../system/files.ts";
import { parseConfig } from "./config-file.ts";
import type { StorePaths } from "./paths.ts";

/** Throws if `text` is a prefix of the backup and a flow that had test commands in the backup has none in `config`. */
export function assertConfigNotTruncated(paths: StorePaths, text: string, config: Config): void {
  const untestedFlows = listFlowNames(config).filter((flowName) => !hasTestCommands(config, flowName));
  const backupText = untestedFlows.length > 0 ? readConfigBackup(paths) : null;
  const currentText = removeRedisCredentials(text);
  if (!backupText || backupText === currentText || !backupText.trimStart().startsWith(currentText.trim())) return;
  const backupConfig = parseConfig(backupText, paths.configBackup);
  if (!untestedFlows.some((flowName) => hasFlow(backupConfig, flowName) && hasTestCommands(backupConfig, flowName)))
    return;
  throw new ArcError(
    "refused",
    `${paths.config} is ${text.trim() ? "truncated" : "empty"}: it lacks the test commands of ${paths.configBackup}`,
    `copy ${paths.configBackup} over it; to land work untested, write commands = [] in its gate profile`,
  );
}

/** The backup has mode 0600, because the shell commands in the config may contain secrets. */
export function writeConfigBackup(paths: StorePaths, text: string): void {
  const backupText = removeRedisCredentials(text);
  if (readConfigBackup(paths) !== backupText) writeAtomicWithoutFsync(paths.configBackup, backupText, 0o600);
}

/** Removes the credentials from `fleet.url`, so that they are stored only in config.toml. */
const removeRedisCredentials = (text: string): string =>
  text.replace(/(\burl"?\s*=\s*["']+rediss?:\/\/)[^\s/]*@/gi, "$1");

const readConfigBackup = (paths: StorePaths): string | null => readText(paths.configBackup, MAX_BYTES.config);

const hasTestCommands = (config: Config, flowName: string | null): boolean => {
  const { profile } = resolveFlow(config, flowName);
  return profile.commands.length + getKeyCommands(profile).length > 0;
};
