import { join } from "node:path";
import type { Git, GitOptions } from "../git/index.ts";
import type { Config } from "../model/config.ts";
import { ArcError, isArcError } from "../model/errors.ts";
import type { AttemptJob, Job } from "../model/jobs.ts";
import { findTargetTip, listTargetBranches } from "../model/target-branch.ts";

/** The remote's branch tips, as returned by a single fetch. */
export interface RemoteSnapshot {
  /** The tip of `job.target`, or of the main branch if the target does not exist. */
  mainSha: string;
  /** True if `job.target` does not exist on the remote. */
  createsTarget: boolean;
  branchTips: Map<string, string>;
}

/** Returns the option with which the loop and the jobs of the store at `storePath` share the remote's tips. */
export const getTipCacheOption = (storePath: string, config: Config): GitOptions["tipCache"] => ({
  path: join(storePath, "shared", "remote-tips.json"),
  branchPrefix: config.repository.branch_prefix,
});

/**
 * Fetches `job.target`, the main branch, `branches` and the branches in `job.stack`. Throws if neither of the first two
 * exists. With `listedAfter`, the tips may be those that another process listed after that time.
 */
export async function fetchRemoteSnapshot(
  { job: { config, target, stack = [] }, git }: { job: Pick<AttemptJob, "config" | "target" | "stack">; git: Git },
  branches: string[],
  listedAfter?: number,
): Promise<RemoteSnapshot> {
  const allBranches = [
    ...new Set([...listTargetBranches(config, target), ...branches, ...stack.map(({ branch }) => branch)]),
  ];
  const branchTips = await git.remote.fetchBranches(allBranches, { listedAfter });
  const mainSha = findTargetTip(config, target, branchTips);
  if (mainSha) return { mainSha, createsTarget: !branchTips.has(target), branchTips };
  const { remote, main_branch } = config.repository;
  throw new ArcError("io", `${remote} has no branch ${main_branch}`, "push it, or set repository.main_branch");
}

/**
 * Calls `check` with `job.tips_listed_after`. Cached tips may be outdated, so they never decide a failure: if `check`
 * throws, or `isFailure` accepts its result, it is called again without that time.
 */
export async function checkWithCachedTips<T>(
  { tips_listed_after, runner }: Job,
  check: (listedAfter?: number) => Promise<T>,
  isFailure: (result: T) => boolean = () => false,
): Promise<T> {
  // The cache of a fleet runner does not contain the pushes of the loop and the relay.
  if (tips_listed_after === undefined || runner) return check();
  try {
    const result = await check(tips_listed_after);
    if (!isFailure(result)) return result;
  } catch (error) {
    // Each call to an unreachable remote may take the whole timeout.
    if (isArcError(error, "unreachable")) throw error;
  }
  return check();
}
