import type { Git } from "../git/index.ts";
import { ArcError } from "../model/errors.ts";
import type { Job } from "../model/jobs.ts";
import { type CheckoutClient, killOrphanedJobProcesses } from "./client.ts";
import { restoreSharedControlFiles } from "./control-file-baseline.ts";
import { restoreCheckoutControlFiles } from "./control-file-guard.ts";
import { readControlFileChanges } from "./control-file-restore.ts";
import { CheckoutLease } from "./lease.ts";
import {
  type CheckoutRecord,
  type LockedPoolEntry,
  listPoolEntries,
  lockEntryWithTimeout,
  POOL_NAMES,
} from "./pool.ts";

/**
 * Restores the control files and runs any pending teardown after `job` crashed and its processes have exited. Returns
 * the restored paths that are attributed to `job`, including those that another job restored. Idempotent.
 */
export async function recoverCrashedJob(job: Job, git: Git): Promise<{ restored: string[]; displaced: string | null }> {
  await restoreSharedControlFiles(job, git);
  const leasedEntries = POOL_NAMES.flatMap((pool) => listPoolEntries(job.host_paths, pool)).filter(
    ({ record }) => record.user?.token === job.token,
  );
  for (const { path } of leasedEntries) {
    // If another process holds the lock, that process performs the recovery.
    using entry = await lockEntryWithTimeout(path);
    if (entry) await recoverCrashedLease(entry, job, git);
  }
  const { paths, displaced } = readControlFileChanges({ id: job.token, dir: job.dir });
  return { restored: paths, displaced };
}

/** Ends the lease of `entry.record.user`, if that is set, and returns the updated record. `entry` stays locked. */
export async function recoverCrashedLease(
  entry: LockedPoolEntry,
  { token, host_paths, config }: CheckoutClient,
  git: Git,
): Promise<CheckoutRecord> {
  const { user, holder } = entry.record;
  if (!user) return entry.record;
  const lease = new CheckoutLease(entry, { ...user, host_paths, config }, git);
  await killOrphanedJobProcesses(user, token);
  await lease.importSandboxWork();
  try {
    await restoreCheckoutControlFiles(lease.client, git, entry.path);
  } catch {
    // Running git in this checkout is unsafe. Deleting the checkout also deletes its modified control files.
    lease.moveToRecoveryDirectory();
    await lease.deleteWorktree();
  }
  if (lease.isIntact()) git.worktrees.removeWorktreeLocks(lease.worktree, holder?.branch ?? null);
  await lease.runTeardownAndRelease();
  if (lease.hasUnrestoredControlFiles) {
    throw new ArcError("io", `the teardown in ${entry.path} changed git control files that arc cannot restore`);
  }
  return lease.record;
}
