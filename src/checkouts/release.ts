// Operations on checkouts that run outside a job: listing, releasing and removing them.
import { rmSync } from "node:fs";
import { join } from "node:path";
import type { Git, Worktree } from "../git/index.ts";
import type { Config } from "../model/config.ts";
import type { HostPaths } from "../model/jobs.ts";
import { generateToken } from "../system/hash.ts";
import { isLockHeld } from "../system/lock.ts";
import { acquireLease } from "./acquire.ts";
import { CheckoutCache } from "./caches/checkout-cache.ts";
import type { CheckoutClient } from "./client.ts";
import type { CheckoutLease } from "./lease.ts";
import {
  findAssignedEntry,
  getCheckoutLockPath,
  getCheckoutRecordPath,
  listPoolEntries,
  lockAssignedEntry,
  POOL_NAMES,
  type PoolName,
  tryLockEntry,
} from "./pool.ts";

export interface CheckoutInfo {
  pool: PoolName;
  path: string;
  /** The id of the task that the checkout is assigned to. */
  task: string | null;
  inUse: boolean;
}

/** Saves the uncommitted work of `task` and returns its worktree to the pool. Does not call `git` if it has none. */
export async function releaseTaskWorktree(
  hostPaths: HostPaths,
  config: Config,
  git: Git,
  task: { id: string; attempt_id: string | null; branch: string },
): Promise<{ saved_ref: string | null }> {
  const entry = await lockAssignedEntry(hostPaths, task.id);
  if (!entry) return { saved_ref: null };
  using lease = await acquireLease(entry, createMaintenanceClient(hostPaths, config), git);
  const savedRef = await saveAssignedTaskWork(lease, task.attempt_id);
  await lease.returnToPool();
  await lease.runTeardownAndRelease();
  return { saved_ref: savedRef };
}

export function findTaskWorktree(hostPaths: HostPaths, taskId: string): Worktree | null {
  const entry = findAssignedEntry(hostPaths, taskId);
  return entry?.record.git_dir && entry.record.loaded ? { path: entry.path, gitDir: entry.record.git_dir } : null;
}

/** Returns `ARC_STATE_DIR`, which is outside the worktree and the store and is shared by all attempts of `taskId`. */
export const getTaskStateDirectory = (hostPaths: HostPaths, taskId: string): string =>
  join(hostPaths.checkouts, "state", taskId);

export const listCheckouts = (hostPaths: HostPaths): CheckoutInfo[] =>
  POOL_NAMES.flatMap((pool) =>
    listPoolEntries(hostPaths, pool).map(({ path, record }) => ({
      pool,
      path,
      task: record.holder?.task ?? null,
      inUse: isLockHeld(getCheckoutLockPath(path)),
    })),
  );

/** Saves the work in the checkout at `path` and removes it, unless it is locked or no longer assigned to `task`. */
export async function removeCheckout(
  hostPaths: HostPaths,
  config: Config,
  git: Git,
  { path, task }: Pick<CheckoutInfo, "path" | "task">,
): Promise<{ removed: boolean; saved_ref: string | null }> {
  using entry = tryLockEntry(path);
  if (!entry || (entry.record.holder?.task ?? null) !== task) return { removed: false, saved_ref: null };
  using lease = await acquireLease(entry, createMaintenanceClient(hostPaths, config), git);
  const savedRef = await saveAssignedTaskWork(lease, null);
  await lease.deleteWorktree();
  new CheckoutCache(hostPaths, path).remove();
  rmSync(getCheckoutRecordPath(path));
  return { removed: true, saved_ref: savedRef };
}

/** Returns the saved ref, if any. `attemptId` names the ref, and defaults to the last attempt in the checkout. */
async function saveAssignedTaskWork(lease: CheckoutLease, attemptId: string | null): Promise<string | null> {
  const { holder, loaded } = lease.record;
  if (!holder || !loaded) return null;
  await lease.importSandboxWork();
  if (!lease.isIntact()) {
    lease.moveToRecoveryDirectory();
    return null;
  }
  const { savedWork } = await lease.saveWork(attemptId ?? holder.attempt_id, holder.branch);
  return savedWork?.ref ?? null;
}

const createMaintenanceClient = (hostPaths: HostPaths, config: Config): CheckoutClient => ({
  token: generateToken(),
  dir: hostPaths.checkouts,
  host_paths: hostPaths,
  config,
  flow: null,
});
