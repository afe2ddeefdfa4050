// Gives a sandbox a private git directory, which borrows objects from the read-only mirror. The owner's is hidden.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { getMirrorPaths, getPrivateGitPaths, openGit } from "../git/index.ts";
import { getSavedRefName } from "../model/jobs.ts";
import { isLinux } from "../system/native.ts";
import { expandPath, isWithinDirectory } from "../system/paths.ts";
import { readOptionalText, redactConfig } from "./config-redaction.ts";
import { type AccessRule, createRules, getCheckoutRoot, removeOverriddenRules, type SandboxGrant } from "./policy.ts";
import type { SandboxScope } from "./scope.ts";

/**
 * Creates the private git directory of `scope.worktree`, unless an earlier sandbox left one, and returns the access that
 * it needs. The worktree's lease imports or discards it. Temporary files go in `runDirectory`.
 */
export async function createGitGrant(
  scope: SandboxScope,
  runDirectory: string,
  signal?: AbortSignal,
): Promise<SandboxGrant> {
  const { commonDir, remote = "origin", taskId } = scope;
  if (scope.standaloneGit) return {};
  if (scope.gitDir === commonDir) return { rules: listRedactedConfigRules(commonDir, runDirectory) };
  const repository = { root: getCheckoutRoot(scope.store), commonDir };
  const { privateDirs, config } = openGit(repository, { backend: "auto", remote, remoteTimeoutSecs: 0, signal });
  await privateDirs.createPrivateGitDir(
    { path: scope.worktree, gitDir: scope.gitDir },
    { extraRefPrefixes: taskId ? [getSavedRefName(`${taskId}-`)] : [], relinkWorktree: !isLinux },
  );
  const { gitDir, gitFile } = getPrivateGitPaths(commonDir, scope.gitDir);
  const mirror = getMirrorPaths(commonDir);
  const borrowedRules = createRules("read", [mirror.objects, mirror.lfsObjects]);
  const hooksPath = (await config.getSetting("core.hooksPath")) ?? "";
  const externalHooksPaths = [hooksPath]
    .filter((path) => /^[~/]/.test(path))
    .map((path) => expandPath(path, repository.root))
    .filter((path) => !isWithinDirectory(path, repository.root) && path !== "/dev/null");
  borrowedRules.push(...removeOverriddenRules(createRules("read", externalHooksPaths), scope));
  return {
    // With a mount, a git command that the owner runs in the worktree never loads the private config.
    rules: [...borrowedRules, ...(isLinux ? createMountRules(join(scope.worktree, ".git"), gitFile) : [])],
    env: { ARC_GIT_DIR: gitDir, ARC_GIT_COMMON_DIR: gitDir },
  };
}

/** Returns the rules of a standalone workspace that hide the credentials in its config, which needs a mount. */
function listRedactedConfigRules(commonDir: string, runDirectory: string): AccessRule[] {
  const text = isLinux ? readOptionalText(join(commonDir, "config")) : null;
  if (text === null) return [];
  const source = join(runDirectory, "repository.gitconfig");
  writeFileSync(source, redactConfig(text, "lines"));
  return createMountRules(join(commonDir, "config"), source);
}

const createMountRules = (path: string, source: string): AccessRule[] =>
  createRules("read", [path]).map((rule) => ({ ...rule, source }));
