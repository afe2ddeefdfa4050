import { existsSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { ArcError } from "../model/errors.ts";
import { tryReadFile } from "../system/files.ts";
import type { Repository } from "./types.ts";

/** Returns the repository that contains `startPath`, which may be in a linked worktree. Starts no process. */
export function findRepository(
  startPath: string,
  shouldSkip: (directory: string) => boolean = () => false,
): Repository {
  for (let directory = realpathSync(startPath); ; directory = dirname(directory)) {
    const gitDir = shouldSkip(directory) ? null : findGitDir(directory);
    if (gitDir) return resolveRepository(directory, gitDir);
    if (directory === dirname(directory)) {
      throw new ArcError(
        "io",
        `${startPath} is not in a git repository`,
        "change to a repository, or make one with git init",
      );
    }
  }
}

/** Returns the real path of the git directory that `directory/.git` is or names, or `null` if there is none. */
export function findGitDir(directory: string): string | null {
  const dotGit = join(directory, ".git");
  const isFile = statSync(dotGit, { throwIfNoEntry: false })?.isFile();
  const gitDir = isFile ? resolve(directory, readTrimmedText(dotGit)?.replace(/^gitdir: /, "") ?? "") : dotGit;
  return existsSync(join(gitDir, "HEAD")) ? realpathSync(gitDir) : null;
}

function resolveRepository(directory: string, gitDir: string): Repository {
  const commonDirLink = readTrimmedText(join(gitDir, "commondir"));
  if (commonDirLink === null) return { root: directory, commonDir: gitDir };
  const commonDir = realpathSync(resolve(gitDir, commonDirLink));
  if (basename(commonDir) === ".git") return { root: dirname(commonDir), commonDir };
  // A submodule sets `core.worktree`. A bare repository has no checkout, so its own or its parent directory is the root.
  const configuredRoot = /^[ \t]*worktree\s*=\s*(.+)$/m.exec(readTrimmedText(join(commonDir, "config")) ?? "")?.[1];
  if (configuredRoot) return { root: resolve(commonDir, configuredRoot), commonDir };
  return { root: findGitDir(dirname(commonDir)) === commonDir ? dirname(commonDir) : commonDir, commonDir };
}

const readTrimmedText = (path: string): string | null => tryReadFile(path)?.trimEnd() ?? null;
