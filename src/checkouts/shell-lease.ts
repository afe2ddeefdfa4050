// The checkouts that `shell` opens. Each is separate from the task's worktree, so an open shell never blocks an attempt.
import type { Git } from "../git/index.ts";
import { acquireLease } from "./acquire.ts";
import type { CheckoutClient } from "./client.ts";
import type { CheckoutLease } from "./lease.ts";
import { lockAvailableEntry } from "./pool.ts";
import { listCheckouts, removeCheckout } from "./release.ts";

const SHELL_HOLDER_SUFFIX = ".shell";

/** Returns the name to which a shell's checkout is assigned, so that its edits are saved even after a crash. */
export const getShellHolder = (taskId: string): string => `${taskId}${SHELL_HOLDER_SUFFIX}`;

export const isShellHolder = (holder: string | null): boolean => holder?.endsWith(SHELL_HOLDER_SUFFIX) ?? false;

/** Removes the checkouts of the shells of `taskId` whose process was killed. Returns the refs that hold their work. */
export async function recoverShellCheckouts(client: CheckoutClient, git: Git, taskId: string): Promise<string[]> {
  const savedRefs: string[] = [];
  for (const checkout of listCheckouts(client.host_paths)) {
    if (checkout.task !== getShellHolder(taskId) || checkout.inUse) continue;
    const { saved_ref } = await removeCheckout(client.host_paths, client.config, git, checkout);
    if (saved_ref) savedRefs.push(saved_ref);
  }
  return savedRefs;
}

/** Leases an unassigned worktree. The caller must call `runTeardownAndRelease` before it disposes of the lease. */
export const acquireShellLease = (client: CheckoutClient, git: Git): Promise<CheckoutLease> =>
  acquireLease(lockAvailableEntry(client.host_paths, "work"), client, git);
