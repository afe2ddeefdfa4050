import { ArcError } from "../../model/errors.ts";
import type { GitContext } from "../context.ts";
import { runWithFallback } from "../in-process.ts";
import { computeMergeBase, listCommonAncestors } from "../objects/graph.ts";
import { getObjectReader } from "../objects/reader.ts";
import { createGitError } from "../process/errors.ts";
import { NO_LAZY_FETCH_ENVIRONMENT } from "../process/invocation.ts";
import { readGitOutput, runGit, splitRecords } from "../process/run-git.ts";
import type { CommitSummary } from "./interface.ts";

export const hasCommit = (context: GitContext, commit: string): Promise<boolean> =>
  runWithFallback(context, {
    inProcess: async () => {
      await getObjectReader(context).assertObjectExists(commit, "commit");
      return true;
    },
    withCommand: async () => {
      const args = ["cat-file", "-t", "--", commit];
      const { code, stdout } = await runGit(context, args, {
        acceptedExitCodes: "any",
        env: NO_LAZY_FETCH_ENVIRONMENT,
      });
      if (code === null) throw new ArcError("io", `git cat-file was killed while reading ${commit}`);
      return stdout === "commit\n";
    },
  });

export const getTreeId = (context: GitContext, commit: string): Promise<string> =>
  runWithFallback(context, {
    inProcess: async () => (await getObjectReader(context).readCommit(commit)).tree,
    withCommand: () => readGitOutput(context, ["rev-parse", "--verify", "--end-of-options", `${commit}^{tree}`]),
  });

export const listFiles = async (context: GitContext, commit: string): Promise<string[]> =>
  splitRecords(await readGitOutput(context, ["ls-tree", "-r", "-z", "--name-only", "--full-tree", commit]));

export const findMergeBase = (context: GitContext, left: string, right: string): Promise<string | null> =>
  runWithFallback(context, {
    inProcess: () => computeMergeBase(context, left, right),
    withCommand: async () =>
      (await readGitOutput(context, ["merge-base", "--end-of-options", left, right], { acceptedExitCodes: [0, 1] })) ||
      null,
  });

export const isAncestor = (context: GitContext, ancestor: string, descendant: string): Promise<boolean> =>
  runWithFallback(context, {
    inProcess: async () => (await listCommonAncestors(context, ancestor, descendant)).includes(ancestor),
    withCommand: async () => {
      const args = ["merge-base", "--is-ancestor", "--end-of-options", ancestor, descendant];
      const result = await runGit(context, args, { acceptedExitCodes: "any", env: NO_LAZY_FETCH_ENVIRONMENT });
      if (result.code === 0 || result.code === 1) return result.code === 0;
      if (await hasCommit(context, ancestor)) throw createGitError("merge-base", result);
      return false;
    },
  });

export async function isReachableFromAny(
  context: GitContext,
  commit: string,
  tips: Iterable<string>,
): Promise<boolean> {
  for (const tip of new Set(tips)) if (await isAncestor(context, commit, tip)) return true;
  return false;
}

export async function listUnreachableCommits(
  context: GitContext,
  commits: string[],
  tip: string,
): Promise<Set<string>> {
  const input = `${[...new Set(commits), `^${tip}`].join("\n")}\n`;
  const options = { input, env: NO_LAZY_FETCH_ENVIRONMENT };
  return new Set(
    splitRecords(await readGitOutput(context, ["rev-list", "--ignore-missing", "--stdin"], options), "\n"),
  );
}

export async function listCommits(
  context: GitContext,
  fromCommit: string,
  toCommit: string,
  maxCount = -1,
): Promise<CommitSummary[]> {
  const args = ["rev-list", "--date-order", "--no-commit-header", "--format=%H %s", `--max-count=${maxCount}`];
  const lines = splitRecords(
    await readGitOutput(context, [...args, "--end-of-options", `${fromCommit}..${toCommit}`, "--"]),
    "\n",
  );
  return lines.map((line) => ({ sha: line.slice(0, line.indexOf(" ")), subject: line.slice(line.indexOf(" ") + 1) }));
}
