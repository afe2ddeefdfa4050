// Runs the classifier on two commits of the gate's repository.
import type { CommitFile, Git } from "../../git/index.ts";
import { getKeyCommands, resolveFlow } from "../../model/flow.ts";
import type { Submission } from "../../model/jobs.ts";
import type { GateContext } from "../context.ts";
import type { Classification } from "./classifier.ts";
import type { TreeReader } from "./tree-reader.ts";

/** Returns a reader that reads each file of `commit` once. */
export function createTreeReader({ history }: Git, commit: string): TreeReader {
  const filesByPath = new Map<string, Promise<CommitFile | null>>();
  let paths: Promise<string[]> | undefined;
  const readCachedFile = (path: string): Promise<CommitFile | null> =>
    filesByPath.getOrInsertComputed(path, () => history.readFile(commit, path));
  return {
    listFiles: () => (paths ??= history.listFiles(commit)),
    async readFile(path) {
      const file = await readCachedFile(path);
      // The blob id stands for the omitted text, so that a change in that text is still a difference.
      return file && (file.truncated ? `${file.text}\n${file.id}` : file.text);
    },
    isSymlink: async (path) => (await readCachedFile(path))?.isSymlink ?? false,
  };
}

/**
 * Classifies the change of `submission` as it lands: `commit` is `baseCommit` with only that change added. A revert has
 * no findings, because it restores tests and commands that main already had.
 */
export async function classifySubmission(
  { job, git }: GateContext,
  submission: Submission,
  baseCommit: string,
  commit: string,
): Promise<Classification> {
  const changedPaths = submission.reverts ? [] : await git.history.listChangedPaths(baseCommit, commit);
  const { profile } = resolveFlow(job.config, job.flow);
  const commands = [...profile.commands, ...getKeyCommands(profile)];
  const checks = (job.kind === "verify" && job.checks) || [];
  // A new file matters only if a command could load it, so the classifier's bundle is often not needed without one.
  const hasCommands = commands.length + checks.length > 0;
  if (!changedPaths.some(({ kind }) => hasCommands || kind !== "added")) return { changes: [], originalFiles: [] };
  const { classifyTestChanges } = await import("./classifier.ts");
  return classifyTestChanges(
    { base: createTreeReader(git, baseCommit), head: createTreeReader(git, commit), changedPaths },
    { commands, checks, setup: job.config.checkouts.setup },
  );
}
