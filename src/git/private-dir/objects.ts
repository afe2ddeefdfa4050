// Lends objects to a private git directory, and imports the objects that a sandbox added there.
import { copyFileSync, existsSync, mkdirSync, readFileSync, realpathSync, renameSync, statSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { getErrorCode } from "../../model/errors.ts";
import { removeRecursively, tryLstat } from "../../system/directories.ts";
import { ignoreNotFound, writeAtomicWithoutFsync } from "../../system/files.ts";
import type { GitContext } from "../context.ts";
import { getLfsObjectDirectory } from "../lfs.ts";
import { createGitError, isSystemFailure } from "../process/errors.ts";
import { initializeIsolatedGitDir } from "../process/isolated-git-dir.ts";
import { isPartialClone, type RunGitOptions, runGit, splitRecords } from "../process/run-git.ts";
import type { PrivateGitPaths } from "./layout.ts";

/** A larger pack is stored as it is. A smaller one is unpacked, so that attempts do not accumulate packs. */
const MAX_UNPACKED_BYTES = 2 ** 20;

/** Git refused to read or accept the objects of a private git directory. */
export class InvalidObjectsError extends Error {}

export interface ObjectSelection {
  commits: string[];
  /** A commit of the owner's repository, at which the history walk stops. */
  baseCommit: string;
  /** Also selects the objects that the private index refers to. */
  includeIndex: boolean;
}

/** Makes `objectDirectory` the only alternate of `gitDir`. */
export function borrowObjects(objectDirectory: string, gitDir: string): void {
  if (!tryLstat(join(gitDir, "objects"))?.isDirectory()) removeRecursively(join(gitDir, "objects"));
  removeRecursively(join(gitDir, "objects/info"));
  writeAtomicWithoutFsync(join(gitDir, "objects/info/alternates"), `${objectDirectory}\n`);
}

/** Returns the owner's object directory, its alternates, recursively, and the owner's LFS objects. */
export async function listObjectDirectories(context: GitContext): Promise<{ path: string; source: string }[]> {
  const { commonDir } = context.repository;
  const directories = new Set([join(commonDir, "objects")]);
  for (const directory of directories) {
    const alternates = ignoreNotFound(() => readFileSync(join(directory, "info/alternates"), "utf8")) ?? "";
    for (const line of splitRecords(alternates, "\n")) {
      if (!line.startsWith("#") && existsSync(resolve(realpathSync(directory), line))) {
        directories.add(resolve(realpathSync(directory), line));
      }
    }
  }
  return [
    ...Array.from(directories, (path) => ({ path, source: path })),
    // git-lfs searches beside each alternate.
    { path: join(commonDir, "lfs/objects"), source: await getLfsObjectDirectory(context) },
  ];
}

/** Reads the objects of a private git directory through a separate git directory, which has no settings or hooks. */
export class PrivateObjectStore {
  private readonly context: GitContext;
  private readonly packDirectory: string;
  private readonly gitOptions: RunGitOptions;

  /** `paths.gitDir` must contain only directories and regular files. `baseCommit` determines the object format. */
  constructor(context: GitContext, paths: PrivateGitPaths, baseCommit: string) {
    const { commonDir } = context.repository;
    const gitDir = join(paths.container, "import");
    this.context = context;
    this.packDirectory = gitDir;
    this.gitOptions = {
      worktree: { path: gitDir, gitDir, commonDir: gitDir },
      env: { GIT_OBJECT_DIRECTORY: join(paths.gitDir, "objects"), GIT_INDEX_FILE: join(paths.gitDir, "index") },
      settings: ["core.multiPackIndex=false", "pack.packSizeLimit=0"],
    };
    removeRecursively(gitDir);
    mkdirSync(gitDir);
    initializeIsolatedGitDir(gitDir, baseCommit);
    ignoreNotFound(() => copyFileSync(join(commonDir, "shallow"), join(gitDir, "shallow")));
    // An alternate that the sandbox added could name any repository that this user can read.
    borrowObjects(join(commonDir, "objects"), paths.gitDir);
  }

  /**
   * Copies the selected objects that the owner's repository lacks. Git recomputes each id, and checks each object's
   * format and references. Throws an `InvalidObjectsError` if a check fails.
   */
  async importObjects({ commits, baseCommit, includeIndex }: ObjectSelection): Promise<void> {
    const { repository } = this.context;
    const args = ["pack-objects", "-q", "--revs", "--local", "--non-empty", "--delta-base-offset"];
    if (includeIndex) args.push("--indexed-objects");
    if (isPartialClone(repository)) args.push("--missing=allow-any");
    const packPrefix = join(this.packDirectory, "pack");
    const input = [...commits, `^${baseCommit}`].map((revision) => `${revision}\n`).join("");
    const packId = await this.runCheckedGit([...args, packPrefix], { ...this.gitOptions, input });
    if (!packId) return;
    const packPath = `${packPrefix}-${packId}`;
    if (statSync(`${packPath}.pack`).size <= MAX_UNPACKED_BYTES) {
      await this.runCheckedGit(["unpack-objects", "-q", "--strict"], { input: readFileSync(`${packPath}.pack`) });
      return;
    }
    for (const extension of [".idx", ".rev"]) removeRecursively(packPath + extension);
    await this.runCheckedGit(["index-pack", "--strict", `${packPath}.pack`], {});
    const targetDirectory = join(repository.commonDir, "objects/pack");
    mkdirSync(targetDirectory, { recursive: true });
    // Git ignores a pack until its index exists.
    for (const path of [`${packPath}.pack`, `${packPath}.idx`]) moveFile(path, join(targetDirectory, basename(path)));
  }

  private async runCheckedGit(args: string[], options: RunGitOptions): Promise<string> {
    const result = await runGit(this.context, args, { ...options, acceptedExitCodes: "any" });
    if (result.code === 0) return result.stdout.trim();
    const error = createGitError(args[0], result);
    throw isSystemFailure(result) ? error : new InvalidObjectsError(error.message);
  }
}

/** Moves `sourcePath` to `targetPath`, which appears atomically even if it is on another file system. */
export function moveFile(sourcePath: string, targetPath: string): void {
  try {
    renameSync(sourcePath, targetPath);
  } catch (error) {
    if (getErrorCode(error) !== "EXDEV") throw error;
    copyFileSync(sourcePath, `${targetPath}.tmp`);
    renameSync(`${targetPath}.tmp`, targetPath);
  }
}
