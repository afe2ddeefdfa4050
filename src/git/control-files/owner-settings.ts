// Owner settings are the `branch.*` settings that the owner's ordinary git commands write to the shared config.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { withTemporaryDirectory } from "../../system/directories.ts";
import { type GitSetting, listRemoteNames, listSettingValues, parseSetting } from "../config/settings.ts";
import type { GitContext } from "../context.ts";
import { runGit, splitRecords } from "../process/run-git.ts";

/** The content of the shared config in the snapshot and now. */
export interface ConfigComparison {
  recorded: Buffer;
  current: Buffer;
  branchPrefix: string;
}

interface PartitionedSettings {
  ownerSettings: GitSetting[];
  guardedSettings: GitSetting[];
}

export async function hasOnlyOwnerSettingChanges(context: GitContext, comparison: ConfigComparison): Promise<boolean> {
  const partitions = await partitionSettings(context, comparison);
  if (!partitions) return false;
  const { recorded, current } = partitions;
  return (
    !isDeepStrictEqual(recorded.ownerSettings, current.ownerSettings) &&
    isDeepStrictEqual(recorded.guardedSettings, current.guardedSettings)
  );
}

/** Returns `comparison.recorded` with the owner settings of `comparison.current`. */
export async function mergeOwnerSettings(context: GitContext, comparison: ConfigComparison): Promise<Buffer> {
  const partitions = await partitionSettings(context, comparison);
  if (!partitions) return comparison.recorded;
  const [oldSettings, newSettings] = [partitions.recorded.ownerSettings, partitions.current.ownerSettings];
  const isTampered = (key: string): boolean => listSettingValues(partitions.current.guardedSettings, key).length > 0;
  const changedKeys = [...new Set([...oldSettings, ...newSettings].map(({ key }) => key))].filter(
    (key) =>
      !isTampered(key) && !isDeepStrictEqual(listSettingValues(oldSettings, key), listSettingValues(newSettings, key)),
  );
  return withTemporaryDirectory(async (directory) => {
    const configPath = join(directory, "config");
    const editConfig = (...args: string[]): Promise<unknown> =>
      runGit(context, ["config", "--file", configPath, ...args], { worktree: null, acceptedExitCodes: [0, 5] });
    writeFileSync(configPath, comparison.recorded);
    for (const key of changedKeys) {
      await editConfig("--unset-all", key);
      for (const value of listSettingValues(newSettings, key)) await editConfig("--add", key, value);
    }
    return readFileSync(configPath);
  });
}

/** Returns `null` if git cannot parse either config. */
async function partitionSettings(
  context: GitContext,
  comparison: ConfigComparison,
): Promise<{ recorded: PartitionedSettings; current: PartitionedSettings } | null> {
  const [recordedSettings, currentSettings] = await Promise.all([
    parseConfig(context, comparison.recorded),
    parseConfig(context, comparison.current),
  ]);
  if (!recordedSettings || !currentSettings) return null;
  const knownRemotes = [".", ...listRemoteNames(recordedSettings)];
  const isOwnerSetting = ({ key, value }: GitSetting): boolean => {
    const [, branch, name] = /^branch\.(.+)\.([^.]+)$/.exec(key) ?? [];
    if (branch === undefined || branch.startsWith(comparison.branchPrefix) || name === "mergeoptions") return false;
    return name === "remote" || name === "pushremote" ? knownRemotes.includes(value) : true;
  };
  const partitionList = (settings: GitSetting[]): PartitionedSettings => ({
    ownerSettings: settings.filter(isOwnerSetting),
    guardedSettings: settings.filter((setting) => !isOwnerSetting(setting)),
  });
  return { recorded: partitionList(recordedSettings), current: partitionList(currentSettings) };
}

/** Has git parse `content` outside any repository, without applying it. Returns `null` if it is invalid. */
async function parseConfig(context: GitContext, content: Buffer): Promise<GitSetting[] | null> {
  const args = ["config", "--file", "-", "--no-includes", "--list", "-z"];
  const { code, stdout } = await runGit(context, args, { worktree: null, input: content, acceptedExitCodes: "any" });
  return code === 0 ? splitRecords(stdout).map(parseSetting) : null;
}
