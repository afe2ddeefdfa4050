// Gives a sandbox the cache of its checkout, in place of the owner's caches.
import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import * as z from "zod/mini";
import { listIntermediateDirectories, removeRecursively, tryLstat } from "../system/directories.ts";
import { listDirectory, parseJson } from "../system/files.ts";
import { isLinux } from "../system/native.ts";
import { TOOL_CACHES } from "./cache-stores.ts";
import { readOptionalText } from "./config-redaction.ts";
import { buildSandboxEnvironment } from "./environment.ts";
import { type AccessRule, createRules, resolveRealPath, type SandboxGrant } from "./policy.ts";
import type { CacheLocation, SandboxScope } from "./scope.ts";

/** `checkoutPath` is `<checkouts>/<pool>/<number>`. */
export function getCacheLocation(checkoutPath: string): CacheLocation {
  const directory = `${checkoutPath}.cache`;
  return {
    directory,
    visibleDirectory: isLinux ? resolveRealPath(join(checkoutPath, "../../cache-mount")) : directory,
  };
}

/** Creates the cache directory and its links. Grants nothing to a `scope` that is not one of arc's checkouts. */
export function createCacheGrant({ cache, worktree }: SandboxScope): SandboxGrant {
  if (!cache) return {};
  const { directory, visibleDirectory } = cache;
  for (const path of [directory, visibleDirectory]) mkdirSync(path, { recursive: true });
  const tools = Object.values(TOOL_CACHES);
  for (const [linkPath, targetPath] of tools.flatMap((tool) => Object.entries(tool.getLinks?.() ?? {})))
    createLinks(directory, linkPath, targetPath);
  for (const [path, ownerPath] of tools.flatMap((tool) => Object.entries(tool.getMergedFiles?.() ?? {})))
    mergeJsonFile(directory, path, ownerPath);
  const env = Object.fromEntries(
    tools
      .flatMap(({ variables }) => Object.entries(variables))
      .map(([name, path]) => [name, join(visibleDirectory, path)]),
  );
  const { MAVEN_OPTS: redactedOptions = "" } = buildSandboxEnvironment({ MAVEN_OPTS: process.env.MAVEN_OPTS }, []);
  env.MAVEN_OPTS = `${redactedOptions} -Dmaven.repo.local=${join(visibleDirectory, "maven/repository")}`.trim();
  // pnpm 10 and earlier read only this name, which npm warns about.
  if (usesPnpm(worktree)) env.npm_config_store_dir = join(visibleDirectory, "pnpm/store");
  if (!isLinux) return { env, rules: createRules("write", [directory]) };
  const rules: AccessRule[] = [{ path: visibleDirectory, access: "write", source: directory }];
  // Some installers ignore `XDG_CACHE_HOME`. The check prevents mounting a symlink that a program left in place of `xdg`.
  if (createParentDirectories(directory, "xdg/entry")) {
    env.XDG_CACHE_HOME = resolveRealPath(join(homedir(), ".cache"));
    rules.push({ path: env.XDG_CACHE_HOME, access: "write", source: join(directory, "xdg") });
  }
  return { env, rules };
}

export const usesPnpm = (checkoutPath: string): boolean =>
  ["pnpm-lock.yaml", "pnpm-workspace.yaml"].some((name) => existsSync(join(checkoutPath, name))) ||
  (tryLstat(join(checkoutPath, "package.json"))?.isFile() === true &&
    readFileSync(join(checkoutPath, "package.json"), "utf8").includes('"pnpm@'));

/** Links `linkPath` in `cacheDirectory` to `targetPath`, if that exists. Each `*` in both stands for every entry. */
function createLinks(cacheDirectory: string, linkPath: string, targetPath: string): void {
  if (linkPath.includes("*")) {
    const parentPath = targetPath.slice(0, targetPath.indexOf("*"));
    for (const name of listDirectory(parentPath).filter((entryName) => !/^\.|\*/.test(entryName))) {
      const substituteName = (path: string): string => path.replace("*", () => name);
      createLinks(cacheDirectory, substituteName(linkPath), substituteName(targetPath));
    }
  } else if (tryLstat(targetPath) && createParentDirectories(cacheDirectory, linkPath)) {
    if (!tryLstat(join(cacheDirectory, linkPath))) symlinkSync(targetPath, join(cacheDirectory, linkPath));
  }
}

const settingsSchema = z.record(z.string(), z.string());

/** Returns the properties of the JSON file at `path`, or `{}` if it is missing or invalid. */
const readSettings = (path: string): Record<string, string> =>
  settingsSchema.safeParse(parseJson(readOptionalText(path) ?? "")).data ?? {};

/** Sets the properties of `ownerPath` in the JSON file at `path` in `cacheDirectory`. Writes only if one differs. */
function mergeJsonFile(cacheDirectory: string, path: string, ownerPath: string): void {
  const ownerSettings = readSettings(ownerPath);
  if (Object.keys(ownerSettings).length === 0 || !createParentDirectories(cacheDirectory, path)) return;
  const cachePath = join(cacheDirectory, path);
  // A sandboxed program may have left a symlink at `cachePath`, which must be neither read nor written through.
  const settings = tryLstat(cachePath)?.isFile() ? readSettings(cachePath) : {};
  if (Object.entries(ownerSettings).every(([key, value]) => settings[key] === value)) return;
  removeRecursively(cachePath);
  writeFileSync(cachePath, JSON.stringify({ ...settings, ...ownerSettings }), { flag: "wx" });
}

/** Creates the parents of `path` in `cacheDirectory`. Returns false if one exists and is not a directory. */
function createParentDirectories(cacheDirectory: string, path: string): boolean {
  return listIntermediateDirectories(cacheDirectory, join(cacheDirectory, path)).every((directory) => {
    const stat = tryLstat(directory);
    if (!stat) mkdirSync(directory);
    return stat?.isDirectory() ?? true;
  });
}
