import type { GitContext } from "../context.ts";
import { runWithFallback } from "../in-process.ts";
import { getObjectReader } from "../objects/reader.ts";
import { TreeWalker } from "../objects/trees.ts";
import { NO_GLOBAL_ATTRIBUTES_SETTING } from "../process/invocation.ts";
import { readGitOutput, runGit } from "../process/run-git.ts";
import type { Diff, DiffOptions, PathChange } from "./interface.ts";

export const RENAME_FLAGS = ["--find-renames", "-l1000"];

/** `git diff-tree` ignores the owner's display preferences. */
export const DIFF_TREE_ARGUMENTS = ["diff-tree", "-r", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none"];

export const buildDiffArguments = (flags: string[], fromCommit: string, toCommit: string): string[] => [
  ...DIFF_TREE_ARGUMENTS,
  ...flags,
  ...["--end-of-options", fromCommit, toCommit, "--"],
];

export const listChangedPaths = (
  context: GitContext,
  fromRevision: string,
  toRevision: string,
): Promise<PathChange[]> =>
  runWithFallback(context, {
    inProcess: async () => {
      const reader = getObjectReader(context);
      const [fromCommit, toCommit] = [await reader.readCommit(fromRevision), await reader.readCommit(toRevision)];
      return new TreeWalker(context).listChanges(fromCommit.tree, toCommit.tree);
    },
    withCommand: async () => {
      const output = await readGitOutput(
        context,
        buildDiffArguments(["--no-renames", "--name-status", "-z"], fromRevision, toRevision),
      );
      return [...output.matchAll(/(\w)\0([^\0]+)\0/g)].map(([, status, path = ""]) => ({
        path,
        kind: status === "A" ? "added" : status === "D" ? "deleted" : "modified",
      }));
    },
  });

export async function getDiff(
  context: GitContext,
  fromCommit: string,
  toCommit: string,
  { maxBytes = Number.POSITIVE_INFINITY, context: contextLines = 3 }: DiffOptions = {},
): Promise<Diff> {
  const args = buildDiffArguments(
    [...RENAME_FLAGS, `--unified=${contextLines}`, "--indent-heuristic"],
    fromCommit,
    toCommit,
  );
  const { stdoutBytes } = await runGit(context, args, { maxBytes, settings: [NO_GLOBAL_ATTRIBUTES_SETTING] });
  return decodeDiff(stdoutBytes, maxBytes);
}

export function decodeDiff(bytes: Buffer, maxBytes: number): Diff {
  const isTruncated = bytes.length > maxBytes;
  // With `stream`, the decoder omits an incomplete final character.
  return {
    text: new TextDecoder().decode(bytes.subarray(0, maxBytes), { stream: isTruncated }),
    truncated: isTruncated,
  };
}

export const getDiffStat = (context: GitContext, fromCommit: string, toCommit: string): Promise<string> =>
  readGitOutput(context, buildDiffArguments([...RENAME_FLAGS, "--stat=80"], fromCommit, toCommit), {
    settings: [NO_GLOBAL_ATTRIBUTES_SETTING],
  });
