// Makes the commands of a checkout find its own programs and tool versions, where `PATH` has those of the owner's checkout.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { quoteShellArgument } from "../model/text.ts";
import { relocatePath } from "./build-directories.ts";

const TOOL_VERSION_FILES = [
  ".tool-versions",
  "mise.toml",
  ".mise.toml",
  ".config/mise.toml",
  ".config/mise/config.toml",
  ".mise/config.toml",
  "mise/config.toml",
];

/**
 * Returns shell code that puts the directories for `checkoutPath` before those of `searchPath`, or "" if there are none. A
 * task controls what they run, so they must not be in the environment that starts the sandbox. `ownerRoot` is the checkout
 * whose `PATH` entries are replaced with their counterparts, or `null` to replace none.
 */
export function buildProgramPathPrefix(searchPath: string, checkoutPath: string, ownerRoot: string | null): string {
  const entries = searchPath.split(":");
  const counterparts = entries.flatMap((path) => {
    const relocatedPath = ownerRoot ? relocatePath(path, ownerRoot, checkoutPath) : path;
    return relocatedPath === path ? [] : [relocatedPath];
  });
  const directories = [...counterparts, ...listShimDirectories(entries, checkoutPath)];
  return directories.length > 0 ? `PATH=${quoteShellArgument(directories.join(":"))}:$PATH; ` : "";
}

/**
 * mise and asdf put the versions that the owner's checkout selects on `PATH`. Their shims select the versions, and for mise
 * the variables, of the directory in which they run.
 */
function listShimDirectories(searchPaths: string[], checkoutPath: string): string[] {
  const dataDirectories = new Set(searchPaths.flatMap((path) => /^\/.+?(?=\/installs\/)/.exec(path) ?? []));
  if (dataDirectories.size === 0 || !TOOL_VERSION_FILES.some((name) => existsSync(join(checkoutPath, name)))) return [];
  return Array.from(dataDirectories, (path) => join(path, "shims")).filter((path) => existsSync(path));
}
