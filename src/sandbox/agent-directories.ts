// Where sandboxed agents keep their login, and their sessions, which are apart from the owner's and other tasks'.
import { appendFileSync, mkdirSync, renameSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { removeRecursively, tryLstat } from "../system/directories.ts";
import { computeSha256, generateToken } from "../system/hash.ts";
import { isLinux } from "../system/native.ts";
import type { AgentDirectory, SandboxScope } from "./scope.ts";

export const SESSIONS_DIRECTORY_NAME = "arc-sessions";
export const LOGIN_COPY_DIRECTORY_NAME = "arc-login";

/** Returns the directory in `agentPath` for the sandboxed sessions of the repository at `commonDir`. */
export const getSessionRoot = (agentPath: string, commonDir: string): string =>
  join(agentPath, SESSIONS_DIRECTORY_NAME, computeSha256(commonDir).slice(0, 16));

/**
 * Returns the host directory that an agent in `scope` sees as `entryName` in `agentPath`. That is the owner's own entry
 * without a sandbox, and on macOS, which has no mounts.
 */
export const getSessionDirectory = (agentPath: string, entryName: string, scope: SandboxScope | null): string =>
  scope && isLinux
    ? join(getSessionRoot(agentPath, scope.commonDir), scope.sessionGroup ?? "exec", entryName)
    : join(agentPath, entryName);

/** Returns the directory of the sandboxes' copies of the login files in `agentPath`. */
export const getLoginCopyDirectory = (agentPath: string): string => join(agentPath, LOGIN_COPY_DIRECTORY_NAME);

/** Creates the entries that the access rules for `directories` refer to, which must exist before the sandbox starts. */
export function prepareAgentDirectories(directories: AgentDirectory[], scope: SandboxScope): void {
  for (const { path, persistentEntries, privateEntries = [], sessionEntries = [], loginFiles = [] } of directories) {
    for (const directory of [
      path,
      ...[...privateEntries, ...persistentEntries.filter((name) => name.endsWith("/"))].map((name) => join(path, name)),
      ...sessionEntries.map((name) => getSessionDirectory(path, name, scope)),
    ])
      mkdirSync(directory, { recursive: true, mode: 0o700 });
    for (const name of persistentEntries) if (name.endsWith(".lock")) appendFileSync(join(path, name), "");
    if (!sessionEntries.includes(".")) continue;
    for (const name of loginFiles)
      replaceWithSymlink(join(getSessionDirectory(path, ".", scope), name), join(getLoginCopyDirectory(path), name));
  }
}

/** Replaces a file or a symlink atomically, because another sandbox may be reading `path`. */
function replaceWithSymlink(path: string, target: string): void {
  if (tryLstat(path)?.isDirectory()) removeRecursively(path);
  const temporaryPath = `${path}.${generateToken()}.tmp`;
  symlinkSync(target, temporaryPath);
  renameSync(temporaryPath, path);
}
