import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { Repository } from "../types.ts";
import { findLastSettingValue, type GitSettings } from "./settings.ts";

/**
 * Returns true if the owner's hooks source `_/husky.sh`, as those of husky 5 to 8 do. That file is not committed, and
 * `HUSKY=0` keeps an install from creating it, so in another worktree each of these hooks would fail.
 */
export function hasHuskyHooks({ root }: Repository, settings: GitSettings): boolean {
  const hooksPath = findLastSettingValue(settings, "core.hooksPath");
  return hooksPath !== null && existsSync(resolve(root, hooksPath, "_/husky.sh"));
}
