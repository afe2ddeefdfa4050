import type { Config } from "../model/config.ts";
import { MAX_BYTES } from "../model/limits.ts";
import { readText } from "../system/files.ts";
import type { StorePaths } from "./paths.ts";

/**
 * Returns `config` with this clone's id in `branch_prefix`, as in `work-3fa9c1/`, or unchanged if it has no id. Task
 * ids repeat between clones, so clones that share a config and a remote would otherwise overwrite each other's branches.
 */
export function applyCloneId(paths: StorePaths, config: Config): Config {
  const cloneId = readText(paths.cloneId, MAX_BYTES.config)?.match(/\w+/)?.[0];
  if (!cloneId) return config;
  const branch_prefix = config.repository.branch_prefix.replace(/\/|$/, `-${cloneId}/`);
  return { ...config, repository: { ...config.repository, branch_prefix } };
}
