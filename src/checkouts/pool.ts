// The numbered checkouts of a repository. Each has a lock file and a record in its parent directory, outside any sandbox.
import { existsSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod/mini";
import { ArcError } from "../model/errors.ts";
import type { HostPaths } from "../model/jobs.ts";
import { pollUntil } from "../system/clock.ts";
import { listDirectory, tryReadRecord } from "../system/files.ts";
import { tryAcquireLock } from "../system/lock.ts";

const LOCK_TIMEOUT_MS = 2000;

export const POOL_NAMES = ["work", "gate"] as const;
export type PoolName = (typeof POOL_NAMES)[number];

const taskAssignmentSchema = z.object({
  task: z.string(),
  attempt_id: z.string(),
  branch: z.string(),
  /** The tip of main when `attempt_id` started. */
  main_sha: z.string(),
});
export type TaskAssignment = z.output<typeof taskAssignmentSchema>;

const checkoutRecordSchema = z.object({
  schema_version: z.literal(1),
  /** `null` until the worktree has been completely created. */
  git_dir: z.nullable(z.string()),
  /** The task that the checkout stays assigned to between attempts. */
  holder: z.nullable(taskAssignmentSchema),
  /** True if the files are the work of `holder`. False while arc replaces them, when they may be discarded. */
  loaded: z.boolean(),
  /** The job that holds the lock. If this is set and the lock is free, that job crashed. */
  user: z.nullable(z.object({ token: z.string(), dir: z.string(), flow: z.nullable(z.string()) })),
  /** The `ARC_SLOT` for the pending teardown, or `null` if no teardown is pending. */
  teardown_slot: z.nullable(z.int()),
  /** The paths that were copied for `checkouts.copy`. */
  copied: z.array(z.string()),
});
export type CheckoutRecord = z.output<typeof checkoutRecordSchema>;

const INITIAL_RECORD: CheckoutRecord = {
  schema_version: 1,
  git_dir: null,
  holder: null,
  loaded: false,
  user: null,
  teardown_slot: null,
  copied: [],
};

export interface PoolEntry {
  path: string;
  record: CheckoutRecord;
}

/** A pool entry whose lock this process holds. Disposal releases the lock, and is idempotent. */
export interface LockedPoolEntry extends PoolEntry, Disposable {}

export const getCheckoutRecordPath = (path: string): string => `${path}.json`;
export const getCheckoutLockPath = (path: string): string => `${path}.lock`;

/** Lists the checkouts of `pool` that have a valid record, in numeric order. */
export function listPoolEntries(hostPaths: HostPaths, pool: PoolName): PoolEntry[] {
  const poolDirectory = join(hostPaths.checkouts, pool);
  return listDirectory(poolDirectory)
    .flatMap((fileName) => /^(\d+)\.json$/.exec(fileName)?.[1] ?? [])
    .sort((a, b) => Number(a) - Number(b))
    .flatMap((entryName) => {
      const path = join(poolDirectory, entryName);
      const record = readCheckoutRecord(path);
      return record ? [{ path, record }] : [];
    });
}

export const findAssignedEntry = (hostPaths: HostPaths, taskId: string): PoolEntry | null =>
  listPoolEntries(hostPaths, "work").find(({ record }) => record.holder?.task === taskId) ?? null;

/** Locks the worktree that is assigned to `taskId`. Returns `null` if there is none; throws if it stays locked. */
export async function lockAssignedEntry(hostPaths: HostPaths, taskId: string): Promise<LockedPoolEntry | null> {
  const path = findAssignedEntry(hostPaths, taskId)?.path;
  if (!path) return null;
  const entry = await lockEntryWithTimeout(path);
  if (!entry) {
    throw new ArcError("locked", `another process holds the worktree lock of ${taskId}: ${getCheckoutLockPath(path)}`);
  }
  if (entry.record.holder?.task === taskId) return entry;
  entry[Symbol.dispose]();
  return null;
}

/** Locks the first entry of `pool` that is neither assigned nor locked. Its directory may not exist yet. */
export function lockAvailableEntry(hostPaths: HostPaths, pool: PoolName): LockedPoolEntry {
  for (let entryNumber = 1; ; entryNumber++) {
    const path = join(hostPaths.checkouts, pool, String(entryNumber));
    const entry = readCheckoutRecord(path)?.holder ? null : tryLockEntry(path);
    if (entry && !entry.record.holder) return entry;
    entry?.[Symbol.dispose]();
  }
}

/** Retries `tryLockEntry` for `LOCK_TIMEOUT_MS`, because another process may be probing or about to release the lock. */
export const lockEntryWithTimeout = (path: string): Promise<LockedPoolEntry | null> =>
  pollUntil(() => tryLockEntry(path), { timeoutMs: LOCK_TIMEOUT_MS });

/** Returns `null` if the checkout is locked, or if `path` exists without a valid record and so may contain unsaved work. */
export function tryLockEntry(path: string): LockedPoolEntry | null {
  const lock = tryAcquireLock(getCheckoutLockPath(path));
  if (!lock) return null;
  const record = readCheckoutRecord(path) ?? (existsSync(path) ? null : INITIAL_RECORD);
  if (!record) lock.release();
  return record && { path, record, [Symbol.dispose]: lock.release };
}

/** Returns `null` if the record is missing or invalid. Most writes skip fsync, so a power failure can leave it empty. */
export const readCheckoutRecord = (path: string): CheckoutRecord | null =>
  tryReadRecord(getCheckoutRecordPath(path), checkoutRecordSchema);
