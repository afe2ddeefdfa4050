// The kernel lock on `runner.lock` ensures that only one loop runs. The mtime of `state/heartbeat` is that loop's
// heartbeat.

import { ftruncateSync, rmSync, statSync, utimesSync, writeSync } from "node:fs";
import * as z from "zod/mini";
import { ArcError } from "../model/errors.ts";
import { serializeJson, tryReadFile, tryReadRecord, writeAtomicWithoutFsync } from "../system/files.ts";
import { tryAcquireLock } from "../system/lock.ts";
import {
  getBootId,
  identifyProcess,
  isProcessAlive,
  type ProcessId,
  processIdSchema,
} from "../system/process-table.ts";
import { type LoopOutage, readLoopOutages, recordOutageEnd } from "./loop-outages.ts";
import type { StorePaths } from "./paths.ts";

const HEARTBEAT_INTERVAL_MS = 5000;
const HEARTBEAT_TIMEOUT_MS = 6 * HEARTBEAT_INTERVAL_MS;

export interface LoopLock {
  /** Starts the heartbeat of a long-running loop, so that `findLoopProcess` can detect that it is unresponsive. */
  startHeartbeat(): Promise<void>;
  release(): void;
}

export interface LoopProcess extends ProcessId {
  /** True if the process is alive but its heartbeat has stopped. */
  frozen: boolean;
}

/** The content of `state/runner.json`, which a loop deletes when it exits. Its mtime is when that loop was last alive. */
const loopIdentitySchema = z.extend(processIdSchema, { boot_id: z.optional(z.string()) });

const getHeartbeatPath = (paths: StorePaths): string => `${paths.root}/state/heartbeat`;
const getIdentityPath = (paths: StorePaths): string => `${paths.root}/state/runner.json`;

/** Throws a `locked` error immediately if another process holds the lock. */
export function acquireLoopLock(paths: StorePaths): LoopLock {
  const lock = tryAcquireLock(paths.loopLock);
  if (!lock) {
    const pid = tryReadFile(paths.loopLock)?.trim();
    throw new ArcError(
      "locked",
      `another loop${pid ? ` (pid ${pid})` : ""} holds runner.lock`,
      "leave it to do the work, or end it with: radian arc stop",
    );
  }
  ftruncateSync(lock.fd);
  writeSync(lock.fd, `${process.pid}\n`, 0);
  const clearHeartbeat = (): void => rmSync(getHeartbeatPath(paths), { recursive: true, force: true });
  clearHeartbeat();
  recordOutageEnd(paths, findKilledLoopOutage(paths));
  writeAtomicWithoutFsync(
    getIdentityPath(paths),
    serializeJson({ schema_version: 1, ...identifyProcess(process.pid), boot_id: getBootId() }),
  );
  let stopHeartbeat: (() => void) | undefined;
  // The heartbeat cannot serve as this time, because its library deletes it on a fatal signal such as SIGHUP.
  const identityTimer = setInterval(touchFile, HEARTBEAT_INTERVAL_MS, getIdentityPath(paths)).unref();
  let isLocked = true;
  return {
    async startHeartbeat() {
      if (stopHeartbeat) return;
      const { lockSync } = await import("proper-lockfile");
      const options = {
        lockfilePath: getHeartbeatPath(paths),
        stale: HEARTBEAT_TIMEOUT_MS,
        update: HEARTBEAT_INTERVAL_MS,
        realpath: false,
      };
      // The kernel lock is authoritative, so a heartbeat that became stale during a system suspend is restarted.
      const restartHeartbeat = (): void => {
        clearHeartbeat();
        stopHeartbeat = lockSync(paths.loopLock, { ...options, onCompromised: restartHeartbeat });
      };
      restartHeartbeat();
    },
    release() {
      if (!isLocked) return;
      isLocked = false;
      stopHeartbeat?.();
      clearInterval(identityTimer);
      rmSync(getIdentityPath(paths), { force: true });
      lock.release();
    },
  };
}

/** Returns the running loop, or `null`. It never acquires the lock, so it cannot make a starting loop exit. */
export function findLoopProcess(paths: StorePaths): LoopProcess | null {
  const processId = tryReadRecord(getIdentityPath(paths), processIdSchema);
  if (!processId || !isProcessAlive(processId)) return null;
  const lastHeartbeatMs = statSync(getHeartbeatPath(paths), { throwIfNoEntry: false })?.mtimeMs;
  return { ...processId, frozen: lastHeartbeatMs !== undefined && Date.now() - lastHeartbeatMs > HEARTBEAT_TIMEOUT_MS };
}

/** Returns the periods in which no loop ran after one had ended early, oldest first. */
export const listLoopOutages = (paths: StorePaths): LoopOutage[] => readLoopOutages(paths, findKilledLoopOutage(paths));

/** Returns `null` unless the last loop has exited without releasing its lock. */
function findKilledLoopOutage(paths: StorePaths): LoopOutage | null {
  const identity = tryReadRecord(getIdentityPath(paths), loopIdentitySchema);
  if (!identity || isProcessAlive(identity)) return null;
  // A loop that exited normally after `identity` was read has deleted the file.
  const started_at = statSync(getIdentityPath(paths), { throwIfNoEntry: false })?.mtime.toISOString();
  const { boot_id } = identity;
  return started_at ? { cause: "killed", error: null, started_at, ended_at: null, boot_id, has_rebooted: false } : null;
}

function touchFile(path: string): void {
  try {
    utimesSync(path, new Date(), new Date());
  } catch {
    // A stale mtime only makes a later outage appear longer.
  }
}
