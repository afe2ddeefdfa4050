// Shares the remote's branch tips between processes: the latest listing, and the pushes that succeeded since it began.
import * as z from "zod/mini";
import { pollUntil } from "../../system/clock.ts";
import { tryReadRecord, writeAtomicWithoutFsync } from "../../system/files.ts";
import { tryAcquireLock } from "../../system/lock.ts";
import type { GitContext } from "../context.ts";
import { toBranchRef } from "../ref-names.ts";
import type { BranchTips } from "./interface.ts";
import { selectBranchTips, type Transport } from "./transport.ts";

/** The maximum age of a cached listing, which bounds the delay before an external push is detected. */
const MAX_LISTING_AGE_MS = 5000;
/** A push detects a task branch that was created since the listing, so the absence of one stays valid for longer. */
const MAX_ABSENCE_AGE_MS = 60_000;
/** A suspended process may hold the lock indefinitely. */
const LOCK_TIMEOUT_MS = 200;

const cacheSchema = z.object({
  remote: z.string(),
  /** When the listing was requested, in epoch milliseconds. */
  listed_at: z.number(),
  /** The branches that the listing was requested for. It also covers every name that `branch_prefix` can clash with. */
  branches: z.array(z.string()),
  branch_prefix: z.string(),
  tips: z.array(z.tuple([z.string(), z.string()])),
  /** Oldest first. A `to` of `null` is a deletion. */
  pushes: z.array(z.object({ branch: z.string(), to: z.nullable(z.string()), finished_at: z.number() })),
});

type TipCache = z.output<typeof cacheSchema>;

/**
 * Returns the cached tips of `branches`. Returns `null` unless the listing covers all of them and was requested after
 * `listedAfter`, in epoch milliseconds, and the listing or a push has recently confirmed each.
 */
export function readCachedTips(context: GitContext, branches: string[], listedAfter: number): BranchTips | null {
  const cache = readCache(context);
  if (!cache || cache.listed_at <= listedAfter) return null;
  if (!branches.every((branch) => isBranchCovered(cache, branch))) return null;
  const tips: BranchTips = new Map(cache.tips);
  for (const { branch, to } of cache.pushes) {
    if (to) tips.set(branch, to);
    else tips.delete(branch);
  }
  const isConfirmed = (branch: string): boolean => {
    const isAbsentTaskBranch = !tips.has(branch) && isBranchCovered({ ...cache, branches: [] }, branch);
    return (
      isRecent(cache.listed_at, isAbsentTaskBranch ? MAX_ABSENCE_AGE_MS : MAX_LISTING_AGE_MS) ||
      cache.pushes.some((push) => push.branch === branch && isRecent(push.finished_at))
    );
  };
  return isRecent(cache.listed_at, MAX_ABSENCE_AGE_MS) && branches.every(isConfirmed)
    ? selectBranchTips(branches, tips)
    : null;
}

/** Asks the remote for the tips of `branches`, and caches its answer. */
export async function listAndCacheTips(
  context: GitContext,
  transport: Transport,
  branches: string[],
): Promise<BranchTips> {
  const { remote, tipCache } = context.options;
  // Throws if a name is invalid.
  branches.forEach(toBranchRef);
  const listed_at = Date.now();
  const allTips = await transport.listAllTips();
  await updateCache(context, (previousCache) => {
    if (previousCache && previousCache.listed_at > listed_at && isRecent(previousCache.listed_at)) return null;
    const coverage = { branches, branch_prefix: tipCache?.branchPrefix ?? "" };
    const tips = [...allTips].filter(([branch]) => isBranchCovered(coverage, branch));
    // The remote may have answered before it applied a push that finished after the request.
    const pushes = (previousCache?.pushes ?? []).filter(
      ({ finished_at }) => finished_at >= listed_at && isRecent(finished_at),
    );
    return { remote, listed_at, ...coverage, tips, pushes };
  });
  return selectBranchTips(branches, allTips);
}

/** Records `updates`, which the remote has accepted. */
export function cachePushedTips(context: GitContext, updates: { branch: string; to: string | null }[]): Promise<void> {
  const pushes = updates.map(({ branch, to }) => ({ branch, to, finished_at: Date.now() }));
  return updateCache(context, (cache) => cache && { ...cache, pushes: [...cache.pushes, ...pushes] });
}

/** A `time` in the future was recorded before the clock was set back. */
const isRecent = (time: number, maxAgeMs = MAX_LISTING_AGE_MS): boolean =>
  time <= Date.now() && Date.now() - time < maxAgeMs;

const isBranchCovered = (
  { branches, branch_prefix }: Pick<TipCache, "branches" | "branch_prefix">,
  branch: string,
): boolean => branch.startsWith(branch_prefix) || branch_prefix.startsWith(`${branch}/`) || branches.includes(branch);

function readCache({ options: { remote, tipCache } }: GitContext): TipCache | null {
  try {
    const cache = tipCache ? tryReadRecord(tipCache.path, cacheSchema) : null;
    return cache?.remote === remote ? cache : null;
  } catch {
    return null;
  }
}

/**
 * Replaces the cache with the result of `update`, unless that is `null`. Ignores errors: a lost update has the effect
 * of a push by someone else.
 */
async function updateCache(context: GitContext, update: (cache: TipCache | null) => TipCache | null): Promise<void> {
  const path = context.options.tipCache?.path;
  if (!path) return;
  try {
    using lock = await pollUntil(() => tryAcquireLock(`${path}.lock`), { timeoutMs: LOCK_TIMEOUT_MS });
    const cache = lock && update(readCache(context));
    if (cache) writeAtomicWithoutFsync(path, JSON.stringify(cache));
  } catch {
    // The remote call has succeeded, and its result must reach the caller.
  }
}
