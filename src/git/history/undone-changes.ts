import { writeFileSync } from "node:fs";
import { join, posix } from "node:path";
import { withTemporaryDirectory } from "../../system/directories.ts";
import type { GitContext } from "../context.ts";
import { readGitOutput, runGit, splitRecords } from "../process/run-git.ts";
import { buildDiffArguments } from "./diff.ts";
import type { UndoneChange } from "./interface.ts";
import { mergeTrees } from "./merge-trees.ts";
import { findMergeBase, isAncestor } from "./queries.ts";
import {
  type FileVersion,
  isRegularFile,
  MAX_BLOB_BYTES,
  parseRawDiff,
  type RawChange,
  readFileVersion,
} from "./raw-diff.ts";

const RAW_FLAGS = ["--raw", "-z", "--no-renames"];
/** Each comparison takes four or more git processes. Beyond this number, only exact restorations are detected. */
const MAX_FILE_MERGES = 100;

/** A merge in the task's history that conflicted. */
interface MergeConflict {
  /** The parent that has the task's own edits. */
  taskCommit: string;
  mergeBase: string;
}

export async function findUndoneChanges(
  context: GitContext,
  sinceCommit: string,
  base: string,
  head: string,
): Promise<UndoneChange[]> {
  const mainChangesByPath = Map.groupBy(await listFirstParentChanges(context, sinceCommit, base), ({ path }) => path);
  const headChanges = parseRawDiff((await runGit(context, buildDiffArguments(RAW_FLAGS, base, head))).stdout);
  const overlappingChanges = headChanges.filter(({ path }) => mainChangesByPath.has(path));
  if (overlappingChanges.length === 0) return [];
  const conflictsByPath = await indexMergeConflicts(context, base, head);
  const undoneChanges: UndoneChange[] = [];
  let mergeCount = 0;
  for (const change of overlappingChanges) {
    if (isMovedFile(change, headChanges)) continue;
    const conflict = conflictsByPath.get(change.path);
    for (const { commit, before: earlierVersion } of mainChangesByPath.get(change.path) ?? []) {
      const isRestored =
        !conflict && earlierVersion.id === change.after.id && earlierVersion.mode === change.after.mode;
      const canMerge =
        earlierVersion.id !== change.before.id && [earlierVersion, change.before, change.after].every(isRegularFile);
      if (
        isRestored ||
        (canMerge &&
          mergeCount++ < MAX_FILE_MERGES &&
          (await containsRestoration(context, change, earlierVersion, conflict)))
      ) {
        undoneChanges.push({ path: change.path, commit });
        break;
      }
    }
  }
  return undoneChanges;
}

/** Returns the changes of each first-parent commit in `fromCommit..toCommit`, oldest first. */
async function listFirstParentChanges(context: GitContext, fromCommit: string, toCommit: string): Promise<RawChange[]> {
  const commits = await listCommitsWithParents(context, ["--first-parent", "--reverse"], fromCommit, toCommit);
  const input = commits.map((ids) => `${ids.slice(0, 2).join(" ")}\n`).join("");
  const args = ["diff-tree", "--stdin", "-r", "--ignore-submodules=none", ...RAW_FLAGS];
  return parseRawDiff((await runGit(context, args, { input })).stdout);
}

/** Repeats each merge in `base..head`, and maps each path that conflicts to the last merge in which it does. */
async function indexMergeConflicts(
  context: GitContext,
  base: string,
  head: string,
): Promise<Map<string, MergeConflict>> {
  const conflictsByPath = new Map<string, MergeConflict>();
  const merges = await listCommitsWithParents(context, ["--merges", "--topo-order", "--reverse"], base, head);
  for (const [, firstParent = "", secondParent = ""] of merges) {
    const merge = await mergeTrees(context, firstParent, secondParent);
    if (merge.clean) continue;
    const taskCommit = (await isAncestor(context, firstParent, base)) ? secondParent : firstParent;
    const mergeBase = (await findMergeBase(context, taskCommit, base)) ?? taskCommit;
    for (const path of merge.conflicts) conflictsByPath.set(path, { taskCommit, mergeBase });
  }
  return conflictsByPath;
}

/** Returns `[commit, ...parents]` for each commit in `fromCommit..toCommit` that `flags` select. */
async function listCommitsWithParents(
  context: GitContext,
  flags: string[],
  fromCommit: string,
  toCommit: string,
): Promise<string[][]> {
  const args = ["rev-list", "--parents", ...flags, "--end-of-options", `${fromCommit}..${toCommit}`, "--"];
  return splitRecords(await readGitOutput(context, args), "\n").map((line) => line.split(" "));
}

/** Returns true if `change` deletes a file that `changes` add in another directory, with the same name and content. */
const isMovedFile = ({ path, before, after }: RawChange, changes: RawChange[]): boolean =>
  !isRegularFile(after) &&
  changes.some(
    (otherChange) => otherChange.after.id === before.id && posix.basename(otherChange.path) === posix.basename(path),
  );

/**
 * Returns true if `change` already contains every hunk that leads from `change.before` back to `earlierVersion`. The hunks
 * that overlap the task's side of `conflict` are excluded, because a worker may resolve those in any way.
 */
async function containsRestoration(
  context: GitContext,
  change: RawChange,
  earlierVersion: FileVersion,
  conflict: MergeConflict | undefined,
): Promise<boolean> {
  const readMainVersion = async (version: FileVersion): Promise<Buffer | null> => {
    const content = await readFileVersion(context, version);
    return conflict ? applyTaskEdits(context, conflict, change.path, content) : content;
  };
  const [headContent, mainContent, earlierContent] = await Promise.all([
    readFileVersion(context, change.after),
    readMainVersion(change.before),
    readMainVersion(earlierVersion),
  ]);
  if (!mainContent || !earlierContent || mainContent.equals(earlierContent)) return false;
  return (await mergeContents(context, [headContent, mainContent, earlierContent]))?.equals(headContent) === true;
}

/**
 * Merges the task's edits of `path` into `content`, preferring them in a conflict. Returns `null` if that is
 * impossible.
 */
async function applyTaskEdits(
  context: GitContext,
  { taskCommit, mergeBase }: MergeConflict,
  path: string,
  content: Buffer,
): Promise<Buffer | null> {
  const readBlob = async (commit: string): Promise<Buffer | null> => {
    const options = { maxBytes: MAX_BLOB_BYTES, acceptedExitCodes: "any" } as const;
    const { code, stdoutBytes } = await runGit(context, ["cat-file", "blob", `${commit}:${path}`], options);
    return code === 0 ? stdoutBytes : null;
  };
  const [taskContent, baseContent] = await Promise.all([readBlob(taskCommit), readBlob(mergeBase)]);
  return taskContent && baseContent && mergeContents(context, [taskContent, baseContent, content], ["--ours"]);
}

/** Returns the result of a three-way merge, or `null` if it conflicts or the contents are binary. */
function mergeContents(
  context: GitContext,
  contents: [ours: Buffer, base: Buffer, theirs: Buffer],
  flags: string[] = [],
): Promise<Buffer | null> {
  return withTemporaryDirectory(async (directory) => {
    const paths = contents.map((content, index) => {
      const path = join(directory, String(index));
      writeFileSync(path, content);
      return path;
    });
    // Unlike `mergeTrees`, `git merge-file` ignores merge drivers, of which `union` would hide a conflict.
    const { code, stdoutBytes } = await runGit(context, ["merge-file", "--stdout", ...flags, ...paths], {
      acceptedExitCodes: "any",
    });
    return code === 0 ? stdoutBytes : null;
  });
}
