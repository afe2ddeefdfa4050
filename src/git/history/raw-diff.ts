import type { GitContext } from "../context.ts";
import { runGit } from "../process/run-git.ts";

/** The number of bytes of a blob that a content check reads. */
export const MAX_BLOB_BYTES = 16 * 2 ** 20;

export interface FileVersion {
  mode: string;
  /** All zeros if the file does not exist. */
  id: string;
}

export interface RawChange {
  /** The commit that made the change, or an empty string if the diff compared two given commits. */
  commit: string;
  /** For a rename, the new path. */
  path: string;
  before: FileVersion;
  after: FileVersion;
}

const RAW_RECORD_PATTERN = /([0-9a-f]+)\0|:(\d+) (\d+) (\w+) (\w+) (?:R\d+\0[^\0]+|[A-Z])\0([^\0]+)\0/gy;

/** Parses the output of `git diff-tree --raw -z`, with or without `--stdin`. */
export function parseRawDiff(output: string): RawChange[] {
  const changes: RawChange[] = [];
  let commit = "";
  for (const match of output.matchAll(RAW_RECORD_PATTERN)) {
    const [, header, oldMode = "", newMode = "", oldId = "", newId = "", path = ""] = match;
    if (header) commit = header;
    else changes.push({ commit, path, before: { mode: oldMode, id: oldId }, after: { mode: newMode, id: newId } });
  }
  return changes;
}

export const isRegularFile = ({ mode }: FileVersion): boolean => mode.startsWith("100");

/** Returns about `MAX_BLOB_BYTES` of `version` at most, or an empty buffer if it is not a regular file. */
export async function readFileVersion(context: GitContext, version: FileVersion): Promise<Buffer> {
  if (!isRegularFile(version)) return Buffer.alloc(0);
  return (await runGit(context, ["cat-file", "blob", version.id], { maxBytes: MAX_BLOB_BYTES })).stdoutBytes;
}
