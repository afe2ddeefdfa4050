import { dirname, join } from "node:path";
import { loadGitSettings } from "../config/settings-loader.ts";
import type { GitContext } from "../context.ts";
import { assertWritableInProcess, FALL_BACK_TO_GIT, runWithFallback } from "../in-process.ts";
import { readGitOutput, splitRecords } from "../process/run-git.ts";
import { removeStaleLocks, runGitWithLockRetry } from "../process/stale-locks.ts";
import { ARC_REF_PREFIX, FETCHED_REF_PREFIX, parseBranchRef, toBranchRef, toTrackingRef } from "../ref-names.ts";
import { findLocalRemoteGitDir } from "../remote/urls.ts";
import { readHead, readRef, writeRef } from "./files.ts";
import type { GitRefs, LocalRefUpdate } from "./interface.ts";

export const createRefOperations = (context: GitContext): GitRefs => ({
  getCurrentBranch: () => getCurrentBranch(context),
  resolveRef: (ref) => resolveRef(context, ref),
  listRefs: (prefix) => listRefs(context, prefix),
  updateRefs: (updates) => updateRefs(context, updates),
  listReflogCommits: (ref) => listReflogCommits(context, ref),
  removeStaleRefLocks: (branchPrefix) => removeStaleRefLocks(context, branchPrefix),
});

export const getCurrentBranch = (context: GitContext): Promise<string | null> =>
  runWithFallback(context, {
    inProcess: async () => {
      const head = await readHead(context, context.repository.commonDir);
      return "target" in head ? parseBranchRef(head.target) : null;
    },
    withCommand: async () =>
      parseBranchRef(await readGitOutput(context, ["symbolic-ref", "-q", "HEAD"], { acceptedExitCodes: [0, 1] })),
  });

export const resolveRef = (context: GitContext, ref: string): Promise<string | null> =>
  runWithFallback(context, {
    inProcess: () => readRef(context, ref),
    withCommand: async () => {
      const args = ["rev-parse", "-q", "--verify", "--end-of-options", ref];
      return (await readGitOutput(context, args, { acceptedExitCodes: [0, 1] })) || null;
    },
  });

export async function listRefs(context: GitContext, prefix: string): Promise<Map<string, string>> {
  return parseRefList(
    await readGitOutput(context, ["for-each-ref", "--format=%(objectname)%09%(refname)", "--", prefix]),
  );
}

/** Parses lines of the form `<id>\t<ref>` into a map from ref to id. */
export const parseRefList = (text: string): Map<string, string> =>
  new Map(splitRecords(text, "\n").map((line) => line.split("\t").reverse() as [string, string]));

export async function updateRefs(context: GitContext, updates: LocalRefUpdate[]): Promise<void> {
  if (updates.length === 0) return;
  await runWithFallback(context, {
    inProcess: () => writeFetchedTipRefs(context, updates),
    withCommand: async () => {
      const input = updates.map(formatUpdateInstruction).join("");
      // `--no-deref`, because a worker can make its branch a symbolic ref to one of the owner's.
      await runGitWithLockRetry(context, ["update-ref", "--no-deref", "-z", "--stdin"], { input });
    },
  });
}

/** Other updates need what isomorphic-git lacks: a reflog, a compare-and-swap, or a locked rewrite of `packed-refs`. */
async function writeFetchedTipRefs(context: GitContext, updates: LocalRefUpdate[]): Promise<void> {
  const writes = updates.map(({ ref, to, expected }) => {
    if (!ref.startsWith(FETCHED_REF_PREFIX) || to === null || expected !== undefined) throw FALL_BACK_TO_GIT;
    return { ref, id: to };
  });
  await assertWritableInProcess(context);
  for (const { ref, id } of writes) await writeRef(context, context.repository.commonDir, ref, { id });
}

function formatUpdateInstruction({ ref, to, expected }: LocalRefUpdate): string {
  if (expected === null) return to === null ? `verify ${ref}\0\0` : `create ${ref}\0${to}\0`;
  return to === null ? `delete ${ref}\0${expected ?? ""}\0` : `update ${ref}\0${to}\0${expected ?? ""}\0`;
}

async function listReflogCommits(context: GitContext, ref: string): Promise<string[]> {
  const args = ["rev-list", "--walk-reflogs", "--ignore-missing", "--end-of-options", ref, "--"];
  return splitRecords(await readGitOutput(context, args), "\n");
}

async function removeStaleRefLocks(context: GitContext, branchPrefix: string): Promise<void> {
  const { repository, options } = context;
  // A reftable stores all refs in one directory, where a killed compaction leaves a lock for each table.
  const branchDirectories = [dirname(toBranchRef(`${branchPrefix}task`)), "reftable"];
  for (const directory of [ARC_REF_PREFIX, ...branchDirectories, toTrackingRef(options.remote, "")]) {
    removeStaleLocks(join(repository.commonDir, directory));
  }
  const remoteGitDir = findLocalRemoteGitDir(context, await loadGitSettings(context));
  if (remoteGitDir) for (const directory of branchDirectories) removeStaleLocks(join(remoteGitDir, directory));
}
