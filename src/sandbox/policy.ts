// Builds the file access rules that both sandbox back ends enforce.

import { existsSync, mkdirSync, realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { getPrivateGitPaths } from "../git/index.ts";
import type { Config } from "../model/config.ts";
import type { SandboxDenial } from "../model/sandbox-denial.ts";
import { listDirectory } from "../system/files.ts";
import { isLinux } from "../system/native.ts";
import { expandPath, isWithinDirectory } from "../system/paths.ts";
import { getLoginCopyDirectory, getSessionDirectory, SESSIONS_DIRECTORY_NAME } from "./agent-directories.ts";
import {
  getCooldownDirectory,
  listContainerSocketPaths,
  listCredentialPaths,
  listPrivateDirectories,
  listSystemSecretPaths,
  SYSTEM_PATHS,
} from "./known-paths.ts";
import type { SandboxProxy } from "./network/proxy.ts";
import type { AgentDirectory, SandboxScope } from "./scope.ts";

/**
 * `private`: a directory that contains only the entries that other rules add, and whose changes are discarded.
 * `temporary`: an entry that is omitted from a private directory, so that the program can recreate it.
 */
export type AccessMode = "read" | "write" | "hidden" | "private" | "temporary";

export interface AccessRule {
  path: string;
  access: AccessMode;
  /** The host path to mount at `path`. Defaults to `path`. */
  source?: string;
  /** Keeps the existing files from being changed or removed. Only macOS enforces it. */
  isAppendOnly?: boolean;
  /** If set, `path` is a symlink with this target. Its parent must be a private directory. */
  linkTarget?: string;
  /** The paths that resolve to `path` through symlinks, which are recreated in the sandbox. */
  aliases?: string[];
}

/** Access that a sandbox has in addition to the defaults. */
export interface SandboxGrant {
  /** The rules that override the default rule for the same path. */
  rules?: AccessRule[];
  /** Variables to set. The allow-list does not apply to them. */
  env?: NodeJS.ProcessEnv;
  /** The names of variables to inherit. `*` matches any characters. */
  variables?: string[];
  /** The names of variables that the program's shell commands do not inherit, unless every sandbox does. */
  programOnlyVariables?: string[];
  /** Patterns in the syntax of `sandbox.allow_hosts`. */
  hosts?: string[];
  /** Patterns of hosts whose denial is expected, and is not recorded. */
  unreportedHosts?: string[];
}

/** The sandbox settings that depend on the program, in addition to its `SandboxScope`. */
export interface SandboxOptions {
  readOnly?: boolean;
  agentDirectories?: AgentDirectory[];
  grants?: SandboxGrant[];
  /** Aborts the preparation, which copies the repository's history on first use. */
  signal?: AbortSignal;
}

export interface SandboxedCommand {
  argv: string[];
  env: NodeJS.ProcessEnv;
  terminate?: (pid: number, signal: NodeJS.Signals) => void;
  /** Records the denials that explain the error messages in `output`, and returns every denial of the command. */
  collectDenials(output?: string): SandboxDenial[];
  dispose(): void;
}

/** A complete sandbox policy, as a back end enforces it. */
export interface SandboxPolicy {
  rules: AccessRule[];
  env: NodeJS.ProcessEnv;
  /** `null` if the network is open. */
  proxy: SandboxProxy | null;
  /** A host directory that is deleted after the command exits. */
  runDirectory: string;
}

export interface SandboxBackend {
  wrapCommand(argv: string[], policy: SandboxPolicy): Pick<SandboxedCommand, "argv" | "env" | "terminate">;
  /** A command that exits with 0 if the sandbox can start. */
  probeCommand: string[];
  getSetupHint(isMissing: boolean): string;
}

/** Returns the access rules for `scope`, outermost path first. The last rule that contains a path applies to it. */
export function buildAccessRules(
  scope: SandboxScope,
  { readOnly = false, agentDirectories = [], grants = [] }: SandboxOptions,
): AccessRule[] {
  const { worktree, store, settings } = scope;
  const worktreeAccess = readOnly ? "read" : "write";
  const writablePaths = listWritablePaths(store, settings);
  return sortAccessRules([
    ...createRules("read", SYSTEM_PATHS),
    // The repository and the other checkouts may be inside a system directory.
    ...createRules("hidden", ["/", getCheckoutRoot(store), dirname(worktree), ...listSystemSecretPaths()]),
    ...createRules("hidden", listDeniedPaths(store, settings)),
    ...createRules("private", listPrivateDirectories()),
    ...agentDirectories.filter(({ path }) => !writablePaths.includes(path)).flatMap(buildAgentDirectoryRules),
    ...agentDirectories.flatMap((directory) => buildAgentOverlayRules(directory, scope)),
    ...listGitRules(scope, worktreeAccess),
    ...grants.flatMap(({ rules = [] }) => rules),
    ...createRules("read", expandSettingPaths(store, settings.readable)),
    // Standalone `radian exec` can write to the owner's checkout, where the shared config holds this policy.
    ...createRules(
      "read",
      [`${store}.toml`].filter((path) => isWithinDirectory(path, worktree) && existsSync(path)),
    ),
    ...createRules("write", writablePaths),
    ...createRules(worktreeAccess, [worktree]),
    ...createRules("hidden", listExplicitlyHiddenPaths(scope)),
    ...createRules("read", findExposedCooldownDirectory(scope)),
  ]);
}

/**
 * Returns the directory of the shared cooldowns if the worktree or `sandbox.writable` contains it. It is created, because
 * a rule for a missing path would not prevent the sandbox from creating it.
 */
function findExposedCooldownDirectory({ store, settings, worktree }: SandboxScope): string[] {
  const directory = resolveRealPath(getCooldownDirectory());
  const writablePaths = [worktree, ...listWritablePaths(store, settings)].map(resolveRealPath);
  if (!writablePaths.some((path) => isWithinDirectory(directory, path))) return [];
  mkdirSync(directory, { recursive: true });
  return [directory];
}

/** A worktree sees only its private git directory and its submodules. A standalone workspace without one uses its own. */
function listGitRules({ worktree, gitDir, commonDir, standaloneGit }: SandboxScope, access: AccessMode): AccessRule[] {
  if (standaloneGit) {
    const { path, source, readOnlyRules } = standaloneGit;
    return [...createRules("hidden", [commonDir]), { path, access, source }, ...readOnlyRules];
  }
  if (gitDir === commonDir) {
    const controlPaths = ["config", "hooks", "info", "objects/info"].map((name) => join(commonDir, name));
    return [
      ...createRules(access, [commonDir]),
      // On Linux, a workspace uses its own git directory only until its first commit.
      ...createRules(access, isLinux ? [] : [join(commonDir, "objects")]).map((rule) => ({
        ...rule,
        isAppendOnly: true,
      })),
      ...createRules("read", controlPaths),
      // Without its log, `git stash pop` cannot take the owner's entry.
      ...createRules("hidden", [join(commonDir, "logs/refs/stash")]),
    ];
  }
  const privatePaths = getPrivateGitPaths(commonDir, gitDir);
  return [
    ...createRules("hidden", [commonDir]),
    ...createRules("read", [join(worktree, ".git"), privatePaths.linkedRoot]),
    // On macOS an earlier sandbox can replace one of these with a symlink, so the last component is not resolved.
    ...[privatePaths.gitDir, join(gitDir, "modules")].map((path) => ({ path: resolveParentPath(path), access })),
  ];
}

/**
 * Returns the paths that the sandbox hides: `storeDirectory`, credentials, container sockets and `settings.deny_read`.
 */
export function listDeniedPaths(storeDirectory: string, settings: Config["sandbox"]): string[] {
  const allowedPaths = listWritablePaths(storeDirectory, settings).map(resolveRealPath);
  const socketPaths = listContainerSocketPaths().filter((path) => !allowedPaths.includes(resolveRealPath(path)));
  return [
    ...new Set([
      storeDirectory,
      ...listCredentialPaths(),
      ...socketPaths,
      ...expandSettingPaths(storeDirectory, settings.deny_read),
    ]),
  ];
}

export function getAccessMode(sortedRules: AccessRule[], path: string): AccessMode {
  const realPath = resolveParentPath(path);
  return sortedRules.findLast((rule) => isWithinDirectory(realPath, rule.path))?.access ?? "hidden";
}

/** Returns true if `path` is absent from the sandbox, and neither the store nor `deny_read` is the cause. */
export function isHiddenByDefault(sortedRules: AccessRule[], scope: SandboxScope, path: string): boolean {
  const realPath = resolveRealPath(path);
  return (
    ["hidden", "private"].includes(getAccessMode(sortedRules, realPath)) &&
    !sortedRules.some((rule) => rule.access !== "hidden" && isWithinDirectory(rule.path, realPath)) &&
    ![...listExplicitlyHiddenPaths(scope), "/dev", "/proc"].some((directory) => isWithinDirectory(realPath, directory))
  );
}

/** Removes the automatic `rules` that would override the owner's `deny_read` or `writable` for an enclosing path. */
export function removeOverriddenRules(rules: AccessRule[], scope: SandboxScope): AccessRule[] {
  const hiddenPaths = listExplicitlyHiddenPaths(scope);
  const writablePaths = listWritablePaths(scope.store, scope.settings).map(resolveRealPath);
  return rules.filter(({ path, access, source }) => {
    const overridingPaths = access === "read" && !source ? [...hiddenPaths, ...writablePaths] : hiddenPaths;
    return !overridingPaths.some((directory) => isWithinDirectory(path, directory));
  });
}

const listExplicitlyHiddenPaths = ({ store, settings }: SandboxScope): string[] =>
  [store, ...expandSettingPaths(store, settings.deny_read)].map(resolveRealPath);

export const createRules = (access: AccessMode, paths: string[]): AccessRule[] =>
  paths.map((alias) => {
    const path = resolveRealPath(alias);
    return path === alias ? { path, access } : { path, access, aliases: [alias] };
  });

/** Sorts `rules` by path, outermost first. If several rules have the same path, only the last is kept. */
export function sortAccessRules(rules: AccessRule[]): AccessRule[] {
  return Array.from(Map.groupBy(rules, ({ path }) => path).values(), (group) => {
    const aliases = [...new Set(group.flatMap(({ aliases = [] }) => aliases))];
    return { ...(group.at(-1) as AccessRule), ...(aliases.length > 0 && { aliases }) };
  }).sort((a, b) => a.path.length - b.path.length);
}

/** Resolves the symlinks in the longest existing prefix of `path`. */
export function resolveRealPath(path: string): string {
  return existsSync(path) ? realpathSync.native(path) : resolveParentPath(path);
}

/** Resolves the symlinks in every component of `path` except the last. */
function resolveParentPath(path: string): string {
  return join(resolveRealPath(dirname(path)), basename(path));
}

function buildAgentDirectoryRules({
  path,
  persistentEntries,
  temporaryEntries,
  sessionEntries,
  loginFiles = [],
}: AgentDirectory): AccessRule[] {
  if (persistentEntries.includes("./")) return createRules("write", [path]);
  const directory = resolveRealPath(path);
  // The session directory replaces the whole directory, and has its own login symlinks.
  if (sessionEntries?.includes("."))
    return createRules(
      "write",
      persistentEntries.map((name) => resolve(directory, name)),
    );
  const entryNames = listDirectory(directory);
  const databaseNames = entryNames.filter((name) => /\.(sqlite|db)(-\w+)?$/.test(name));
  const createEntryRules = (access: AccessMode, names: string[]): AccessRule[] =>
    names.map((name) => ({ path: join(directory, name), access }));
  return [
    ...createRules("private", [path]),
    ...createEntryRules("read", entryNames),
    ...createEntryRules("temporary", temporaryEntries),
    ...loginFiles.map(
      (name): AccessRule => ({
        path: join(directory, name),
        access: "read",
        linkTarget: join(getLoginCopyDirectory(directory), name),
      }),
    ),
    // The databases contain the owner's sessions. Seatbelt would make a temporary entry writable.
    ...createEntryRules(isLinux ? "temporary" : "hidden", [SESSIONS_DIRECTORY_NAME, ...databaseNames]),
    ...createRules(
      "write",
      persistentEntries.map((name) => resolve(directory, name)),
    ),
  ];
}

/** Returns the rules that keep an agent from the owner's sessions, and from changing what the owner's agent executes. */
function buildAgentOverlayRules(
  { path, privateEntries = [], sessionEntries = [], loginFiles }: AgentDirectory,
  scope: SandboxScope,
): AccessRule[] {
  return [
    ...sessionEntries.flatMap((name) =>
      createRules("write", [join(path, name)]).map((rule) => ({
        ...rule,
        source: getSessionDirectory(path, name, scope),
      })),
    ),
    ...createRules(
      "private",
      privateEntries.map((name) => join(path, name)),
    ),
    ...createRules("write", loginFiles ? [getLoginCopyDirectory(path)] : []),
  ];
}

export const getCheckoutRoot = (storeDirectory: string): string => dirname(dirname(storeDirectory));

/** Resolves the `paths` of a `[sandbox]` setting. A relative path starts at the owner's checkout. */
export const expandSettingPaths = (storeDirectory: string, paths: string[]): string[] =>
  paths.map((path) => expandPath(path, getCheckoutRoot(storeDirectory)));

export const listWritablePaths = (storeDirectory: string, settings: Config["sandbox"]): string[] =>
  expandSettingPaths(storeDirectory, settings.writable);
