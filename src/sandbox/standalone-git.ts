// Mounts a private git directory over that of a standalone workspace.

import { basename, dirname, join, relative } from "node:path";
import { findGitDir, openGit } from "../git/index.ts";
import { isLinux } from "../system/native.ts";
import { isWithinDirectory } from "../system/paths.ts";
import { type AccessRule, createRules, getCheckoutRoot, resolveRealPath } from "./policy.ts";
import type { SandboxScope } from "./scope.ts";

/** Where the owner's objects appear, because the private directory covers their own path. */
const BORROWED_DIRECTORY = "/tmp/.arc-git";

/**
 * Returns `scope` with a private git directory for the checkout at `checkoutPath`. Disposal imports the directory. Returns
 * `null` for a repository without commits, and on macOS, which has no mounts.
 */
export async function openStandaloneGit(
  scope: SandboxScope,
  checkoutPath: string,
  writeNotice: (text: string) => void,
): Promise<({ scope: SandboxScope } & AsyncDisposable) | null> {
  const { commonDir } = scope;
  const gitDir = isLinux ? findGitDir(checkoutPath) : null;
  if (!gitDir) return null;
  const repository = { root: getCheckoutRoot(scope.store), commonDir };
  const { privateDirs } = openGit(repository, { backend: "auto", remote: "origin", remoteTimeoutSecs: 0 });
  const borrowedRules = (await privateDirs.listObjectDirectories()).map(
    ({ path, source }): AccessRule => ({
      path: isWithinDirectory(path, commonDir) ? join(BORROWED_DIRECTORY, relative(commonDir, path)) : path,
      access: "read",
      source: resolveRealPath(source),
    }),
  );
  const objectDirectories = borrowedRules.map(({ path }) => path).filter((path) => basename(dirname(path)) !== "lfs");
  const privateDir = await privateDirs.openStandaloneGitDir(
    { path: checkoutPath, gitDir },
    { objectDirectories, writeNotice },
  );
  if (!privateDir) return null;
  const readOnlyRules: AccessRule[] = [
    ...borrowedRules,
    ...createRules("read", gitDir === resolveRealPath(join(checkoutPath, ".git")) ? [] : [join(checkoutPath, ".git")]),
    { path: join(gitDir, "hooks"), access: "read", source: resolveRealPath(join(commonDir, "hooks")) },
    { path: join(gitDir, "modules"), access: "read", source: resolveRealPath(join(gitDir, "modules")) },
  ];
  return {
    scope: { ...scope, standaloneGit: { path: gitDir, source: privateDir.path, readOnlyRules } },
    [Symbol.asyncDispose]: privateDir[Symbol.asyncDispose],
  };
}
