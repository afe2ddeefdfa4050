// Reads and replaces the files of a commit without a checkout.
import { join } from "node:path";
import { withTemporaryDirectory } from "../../system/directories.ts";
import type { GitContext } from "../context.ts";
import { runWithFallback } from "../in-process.ts";
import { DIRECTORY_MODE, OBJECT_TYPES_BY_MODE } from "../objects/formats.ts";
import { getObjectReader } from "../objects/reader.ts";
import { readGitOutput, runGit, splitRecords } from "../process/run-git.ts";
import type { CommitFile, FileReplacement } from "./interface.ts";

const MAX_FILE_BYTES = 1024 * 1024;
const REGULAR_FILE_MODE = "100644";
const EXECUTABLE_FILE_MODE = "100755";
const SYMLINK_MODE = "120000";

interface FileEntry {
  mode: string;
  id: string;
}

export async function readFile(
  context: GitContext,
  commit: string,
  path: string,
  maxBytes = MAX_FILE_BYTES,
): Promise<CommitFile | null> {
  const entry = await findFileEntry(context, commit, path);
  if (!entry || OBJECT_TYPES_BY_MODE.get(entry.mode) !== "blob") return null;
  const bytes = await runWithFallback(context, {
    inProcess: () => getObjectReader(context).readBlob(entry.id),
    withCommand: async () => (await runGit(context, ["cat-file", "blob", entry.id], { maxBytes })).stdoutBytes,
  });
  return {
    id: entry.id,
    text: bytes.toString("utf8", 0, maxBytes),
    truncated: bytes.length > maxBytes,
    isSymlink: entry.mode === SYMLINK_MODE,
  };
}

/** Returns `null` if `path` is missing or a directory. */
async function findFileEntry(context: GitContext, commit: string, path: string): Promise<FileEntry | null> {
  if (path.includes("\0") || path.split("/").some((name) => /^\.{0,2}$/.test(name))) return null;
  const entry = await runWithFallback<FileEntry | undefined>(context, {
    inProcess: async () => {
      const reader = getObjectReader(context);
      let currentEntry: FileEntry | undefined = { mode: "40000", id: (await reader.readCommit(commit)).tree };
      for (const name of Buffer.from(path).toString("latin1").split("/")) {
        if (!currentEntry || OBJECT_TYPES_BY_MODE.get(currentEntry.mode) !== "tree") return undefined;
        currentEntry = (await reader.readTree(currentEntry.id)).find((child) => child.name === name);
      }
      return currentEntry;
    },
    withCommand: async () => {
      const args = ["ls-tree", "-z", "--full-tree", commit, "--", `:(literal)${path}`];
      const [mode, , id] = splitRecords(await readGitOutput(context, args))[0]?.split(/\s/) ?? [];
      return mode && id ? { mode, id } : undefined;
    },
  });
  // `git ls-tree` pads the mode with a zero.
  return entry && Number(entry.mode) !== Number(DIRECTORY_MODE) ? entry : null;
}

export async function replaceFiles(
  context: GitContext,
  commit: string,
  replacements: FileReplacement[],
): Promise<string> {
  const records: string[] = [];
  for (const replacement of replacements) {
    const entry = await resolveReplacement(context, commit, replacement);
    records.push(`${entry?.mode ?? 0} ${entry?.id ?? "0".repeat(commit.length)}\t${replacement.path}\0`);
  }
  return withTemporaryDirectory(async (directory) => {
    const options = {
      env: { GIT_INDEX_FILE: join(directory, "index") },
      settings: ["core.splitIndex=false", "index.sparse=false"],
    };
    await runGit(context, ["read-tree", commit], options);
    await runGit(context, ["update-index", "-z", "--index-info"], { ...options, input: records.join("") });
    return readGitOutput(context, ["write-tree", "--missing-ok"], options);
  });
}

async function resolveReplacement(
  context: GitContext,
  commit: string,
  replacement: FileReplacement,
): Promise<FileEntry | null> {
  if ("sourceCommit" in replacement) return findFileEntry(context, replacement.sourceCommit, replacement.path);
  const id = await readGitOutput(context, ["hash-object", "-w", "--stdin"], { input: replacement.text });
  const isExecutable = (await findFileEntry(context, commit, replacement.path))?.mode === EXECUTABLE_FILE_MODE;
  return { mode: isExecutable ? EXECUTABLE_FILE_MODE : REGULAR_FILE_MODE, id };
}
