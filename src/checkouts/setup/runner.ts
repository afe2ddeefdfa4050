// Runs `checkouts.setup`, or reuses its last result if running it in a fresh clone would produce the same files.
import { join } from "node:path";
import { tryLstat } from "../../system/directories.ts";
import { CheckoutCache } from "../caches/checkout-cache.ts";
import type { ShellCommandResult } from "../shell-command.ts";
import type { SetupContext } from "./context.ts";
import { computeSetupKey, findChangedInput, toGlobs } from "./inputs.ts";
import { listOrphanedDirectories, restoreOutputs } from "./outputs.ts";
import { deleteSetupSnapshot, readSetupSnapshot, type SetupSnapshot } from "./snapshot.ts";
import { runAndTraceSetup } from "./traced-run.ts";

/** Returns the command that failed, or `null`. */
export async function runSetupIfStale(context: SetupContext): Promise<ShellCommandResult | null> {
  const { client, git, worktree, isPristine } = context;
  const key = computeSetupKey(client.config.checkouts, context.isSandboxed);
  const snapshot = readSetupSnapshot(worktree.path);
  const oldOutputs = isPristine ? (snapshot?.output_paths ?? []) : [];
  const orphanedDirectories = listOrphanedDirectories(worktree.path, oldOutputs);
  let prefix: SetupSnapshot | null = null;
  if (snapshot?.key === key) {
    const changedPath = orphanedDirectories[0] ?? (await findStalePath(context, snapshot));
    if (changedPath === null) return null;
    if (isPristine && orphanedDirectories.length === 0) prefix = await restorePrefix(context, oldOutputs);
    const subject = prefix ? "the last command of the setup" : "the setup";
    context.writeLogLine(`[arc: ${subject} runs again, because ${JSON.stringify(changedPath)} changed]`);
  }
  deleteSetupSnapshot(worktree.path);
  if (!prefix) await removeOutputs(context, oldOutputs, []);
  await git.worktrees.removeUntrackedPaths(worktree, { paths: orphanedDirectories });
  return runAndTraceSetup(context, key, prefix);
}

/**
 * Returns the checkout to its state before the last command of the setup, so that a build need not repeat the install.
 * Returns `null` if the earlier commands are stale too.
 */
async function restorePrefix(context: SetupContext, oldOutputs: string[]): Promise<SetupSnapshot | null> {
  const { client, worktree } = context;
  const prefix = readSetupSnapshot(worktree.path, "setup-prefix");
  if (!prefix) return null;
  await removeOutputs(context, oldOutputs, prefix.output_paths);
  if (context.isSandboxed) new CheckoutCache(client.host_paths, worktree.path).restore(new Map(prefix.cache_files));
  return (await findStalePath(context, prefix)) === null ? prefix : null;
}

/** Also removes the paths in `keep`. An installer only adds to what it finds, so a removed dependency would stay. */
const removeOutputs = (
  { client, git, worktree, copiedPaths }: SetupContext,
  outputPaths: string[],
  reusedPaths: string[],
): Promise<void> =>
  git.worktrees.removeUntrackedPaths(worktree, {
    paths: [...new Set(outputPaths).difference(new Set(reusedPaths))],
    globs: toGlobs(client.config.checkouts.keep.filter((pattern) => !pattern.startsWith("!"))),
    excludedPaths: [...copiedPaths, ...reusedPaths],
  });

/** Returns an input that changed or an output that cannot be restored, or `null` if `snapshot` is valid. */
const findStalePath = async (context: SetupContext, snapshot: SetupSnapshot): Promise<string | null> =>
  (await findChangedInput(context.worktree.path, context.client.config.checkouts, snapshot)) ??
  findDamagedOutput(context, snapshot);

/** A task that continues in its checkout keeps its changes to the outputs, unless it deleted one. */
async function findDamagedOutput(context: SetupContext, snapshot: SetupSnapshot): Promise<string | null> {
  const { git, worktree, client } = context;
  if (!context.isPristine) return findMissingPath(worktree.path, snapshot.output_paths);
  const cachePaths = snapshot.cache_files.map(([path]) => path);
  const cacheDirectory = new CheckoutCache(client.host_paths, worktree.path).directory;
  return findMissingPath(cacheDirectory, cachePaths) ?? restoreOutputs(git, worktree, snapshot);
}

const findMissingPath = (root: string, paths: string[]): string | null =>
  paths.find((path) => !tryLstat(join(root, path))) ?? null;
