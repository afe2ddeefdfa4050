import type { Git } from "../git/index.ts";
import type { AttemptJob } from "../model/jobs.ts";
import type { CheckoutClient } from "./client.ts";
import { restoreSharedControlFiles } from "./control-file-baseline.ts";
import { recoverCrashedLease } from "./crash-recovery.ts";
import { type Checkout, CheckoutLease } from "./lease.ts";
import { type LockedPoolEntry, lockAssignedEntry, lockAvailableEntry } from "./pool.ts";

/** Leases a checkout from the `gate` pool for the duration of `callback`, and then runs its teardown. */
export async function withGateCheckout<T>(
  client: CheckoutClient,
  git: Git,
  signal: AbortSignal,
  callback: (checkout: Checkout) => Promise<T>,
): Promise<T> {
  using lease = await acquireLease(lockAvailableEntry(client.host_paths, "gate"), client, git, signal);
  try {
    return await callback(lease);
  } finally {
    // Not part of the disposal, which would wrap a teardown error in a SuppressedError and lose its message.
    await lease.runTeardownAndRelease();
  }
}

/**
 * Leases the worktree that is assigned to `job.task`, or else the first available entry of the `work` pool. The caller
 * must call `runTeardownAndRelease` before it disposes of the lease.
 */
export async function acquireWorktreeLease(job: AttemptJob, git: Git, signal: AbortSignal): Promise<CheckoutLease> {
  const entry = (await lockAssignedEntry(job.host_paths, job.task)) ?? lockAvailableEntry(job.host_paths, "work");
  return acquireLease(entry, job, git, signal);
}

/**
 * Restores the shared git control files, cleans up after a crashed previous client, and writes `client.token` to the
 * checkout record. The lease takes ownership of the lock of `entry`, which is released on error.
 */
export async function acquireLease(
  entry: LockedPoolEntry,
  client: CheckoutClient,
  git: Git,
  signal?: AbortSignal,
): Promise<CheckoutLease> {
  using cleanupOnError = new DisposableStack();
  cleanupOnError.use(entry);
  await restoreSharedControlFiles(client, git);
  const record = await recoverCrashedLease(entry, client, git);
  const lease = new CheckoutLease({ ...entry, record }, client, git, signal);
  lease.registerClient();
  cleanupOnError.move();
  return lease;
}
