// Fetch and push, composed from the operations of a `Transport`.
import { isDeepStrictEqual } from "node:util";
import { isArcError } from "../../model/errors.ts";
import type { GitContext } from "../context.ts";
import { uploadLfsObjects } from "../lfs.ts";
import { GitTimeoutError } from "../process/errors.ts";
import { getFetchedTipRef, toBranchRef, toTrackingRef } from "../ref-names.ts";
import { resolveRef, updateRefs } from "../refs/operations.ts";
import type { BranchTips, PushResult, RefUpdate } from "./interface.ts";
import { classifyPushFailure } from "./push.ts";
import { cachePushedTips, listAndCacheTips, readCachedTips } from "./tip-cache.ts";
import type { Transport } from "./transport.ts";

const MAX_FETCH_ATTEMPTS = 5;

export async function fetchBranches(
  context: GitContext,
  transport: Transport,
  branches: string[],
  listedAfter = Number.POSITIVE_INFINITY,
): Promise<BranchTips> {
  let tips = readCachedTips(context, branches, listedAfter) ?? (await listAndCacheTips(context, transport, branches));
  for (let attemptNumber = 1; ; attemptNumber++) {
    try {
      await downloadMissingTips(context, transport, tips);
      break;
    } catch (error) {
      const isRetryable = isArcError(error, "unreachable") && !(error instanceof GitTimeoutError);
      if (!isRetryable || attemptNumber === MAX_FETCH_ATTEMPTS) throw error;
      // A remote may refuse to send a commit that is no longer a branch tip.
      const previousTips = tips;
      tips = await listAndCacheTips(context, transport, branches);
      if (isDeepStrictEqual(tips, previousTips)) throw error;
    }
  }
  const missingBranches = branches.filter((branch) => !tips.has(branch));
  await deleteFetchedTipRefs(context, missingBranches);
  return tips;
}

export async function pushBranches(
  context: GitContext,
  transport: Transport,
  updates: RefUpdate[],
  dryRun: boolean,
): Promise<PushResult[]> {
  if (updates.length === 0) return [];
  const lfsResult = await uploadLfsObjects(context, dryRun ? [] : updates.flatMap(({ to }) => to ?? []));
  if (lfsResult && lfsResult.code !== 0) return updates.map(() => classifyPushFailure(context, "lfs push", lfsResult));
  const results = await transport.pushRefUpdates(updates, dryRun);
  const appliedUpdates = updates.filter((_, index) => !dryRun && results[index]?.status === "ok");
  await cachePushedTips(context, appliedUpdates);
  const deletedBranches = appliedUpdates.filter(({ to }) => to === null).map(({ branch }) => branch);
  await deleteFetchedTipRefs(context, deletedBranches);
  return results;
}

/** Downloads the `tips` that no local ref points to. Only a ref guarantees that a commit's history is complete. */
async function downloadMissingTips(context: GitContext, transport: Transport, tips: BranchTips): Promise<void> {
  const { remote } = context.options;
  const missingTips: BranchTips = new Map();
  for (const [branch, tip] of tips) {
    const candidateRefs = [toTrackingRef(remote, branch), getFetchedTipRef(remote, branch), toBranchRef(branch)];
    if (!(await isAnyRefAt(context, candidateRefs, tip))) missingTips.set(branch, tip);
  }
  if (missingTips.size === 0) return;
  await transport.downloadCommits(missingTips);
  const updates = [...missingTips].map(([branch, newTip]) => ({ ref: getFetchedTipRef(remote, branch), to: newTip }));
  // Locking refs in sorted order prevents a deadlock between two calls.
  updates.sort((left, right) => (left.ref < right.ref ? -1 : 1));
  await updateRefs(context, updates);
}

async function isAnyRefAt(context: GitContext, refs: string[], commit: string): Promise<boolean> {
  for (const ref of refs) if ((await resolveRef(context, ref)) === commit) return true;
  return false;
}

async function deleteFetchedTipRefs(context: GitContext, branches: string[]): Promise<void> {
  const refs = [...new Set(branches)].map((branch) => getFetchedTipRef(context.options.remote, branch)).sort();
  const tips = await Promise.all(refs.map((ref) => resolveRef(context, ref)));
  const deletions = refs.filter((_, index) => tips[index]).map((ref) => ({ ref, to: null }));
  await updateRefs(context, deletions);
}
