// Lends the owner's LFS objects to sandboxes, and imports those that a sandbox added.
import { createHash, hash } from "node:crypto";
import {
  constants,
  copyFileSync,
  createReadStream,
  existsSync,
  linkSync,
  mkdirSync,
  renameSync,
  statSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import type { GitContext } from "../context.ts";
import { listFilesRecursively } from "../control-files/reader.ts";
import { getLfsObjectDirectory } from "../lfs.ts";
import { type RunGitOptions, readGitOutput } from "../process/run-git.ts";
import { getObjectFormat, isObjectId } from "../ref-names.ts";
import { moveFile } from "./objects.ts";

const listLfsObjectPaths = (directory: string): string[] =>
  listFilesRecursively(directory).filter((path) => /^[0-9a-f]{64}$/.test(basename(path)));

const getLfsObjectPath = (directory: string, id: string): string => join(directory, id.slice(0, 2), id.slice(2, 4), id);

/**
 * Adds each of the owner's LFS objects to `targetDirectory` if the repository that `gitOptions` selects has its pointer
 * file. `commit` determines the object format.
 */
export async function linkLfsObjects(
  context: GitContext,
  targetDirectory: string,
  commit: string,
  gitOptions: RunGitOptions,
): Promise<void> {
  const sourcePaths = listLfsObjectPaths(await getLfsObjectDirectory(context)).filter(
    (path) => !existsSync(getLfsObjectPath(targetDirectory, basename(path))),
  );
  if (sourcePaths.length === 0) return;
  const input = sourcePaths.map((path) => `${computePointerBlobId(path, getObjectFormat(commit))}\n`).join("");
  const output = await readGitOutput(context, ["cat-file", "--batch-check=%(objectname)"], { ...gitOptions, input });
  const outputLines = output.split("\n");
  for (const sourcePath of sourcePaths.filter((_, index) => isObjectId(outputLines[index] ?? ""))) {
    const targetPath = getLfsObjectPath(targetDirectory, basename(sourcePath));
    mkdirSync(dirname(targetPath), { recursive: true });
    try {
      linkSync(sourcePath, targetPath);
    } catch {
      // `lfs.storage` is on another file system, or this one has no hard links.
      copyFileSync(sourcePath, `${targetPath}.tmp`, constants.COPYFILE_FICLONE);
      renameSync(`${targetPath}.tmp`, targetPath);
    }
  }
}

/** Returns the blob id of the pointer file for the LFS object at `path`. The specification allows only this encoding. */
function computePointerBlobId(path: string, objectFormat: string): string {
  const pointer = `version https://git-lfs.github.com/spec/v1\noid sha256:${basename(path)}\nsize ${statSync(path).size}\n`;
  return hash(objectFormat, `blob ${pointer.length}\0${pointer}`);
}

/**
 * Moves each LFS object of `gitDir` whose content matches its name to the owner's storage, unless it exists there.
 * `gitDir` must contain only directories and regular files.
 */
export async function importLfsObjects(context: GitContext, gitDir: string): Promise<void> {
  for (const sourcePath of listLfsObjectPaths(join(gitDir, "lfs/objects"))) {
    const id = basename(sourcePath);
    const targetPath = getLfsObjectPath(await getLfsObjectDirectory(context), id);
    if (existsSync(targetPath)) continue;
    const contentHash = createHash("sha256");
    await pipeline(createReadStream(sourcePath), contentHash);
    if (contentHash.digest("hex") !== id) continue;
    mkdirSync(dirname(targetPath), { recursive: true });
    moveFile(sourcePath, targetPath);
  }
}
