// The relay process, which exchanges all jobs with Redis for the owner. It runs while jobs are active, even without a
// loop.

import { fstatSync, statSync } from "node:fs";
import { ArcError } from "../../model/errors.ts";
import type { Project } from "../../store/project.ts";
import { sleep } from "../../system/clock.ts";
import { INHERITED_LOCK_FD } from "../../system/detached-process.ts";
import { eraseFleetSecrets } from "../../system/fleet-secrets.ts";
import { createFileLock, type FileLock, tryAcquireLock } from "../../system/lock.ts";
import { RelayContext } from "./context.ts";
import { RemoteJobRecordStore } from "./job-records.ts";
import { failRemoteJob } from "./lease-polling.ts";
import { RelayLoop } from "./loop.ts";
import { openRedisConnection } from "./status.ts";

const POLL_INTERVAL_MS = 50;
/** How long the relay stays alive without jobs, because another job usually follows. */
const IDLE_TIMEOUT_MS = 1000;

/** Resolves when no job is active, or when `fleet.url` changes. */
export async function runRelay(project: Project): Promise<void> {
  const { config } = project.store.readConfig();
  const { url } = config.fleet;
  if (!url) return;
  const jobRecords = new RemoteJobRecordStore(project.store.paths);
  const shouldContinue = inheritLock(jobRecords);
  const context = new RelayContext(project, await openRedisConnection(project, config, url), jobRecords);
  eraseFleetSecrets();
  const relayLoop = new RelayLoop(context);
  for (let lastActiveAt = Date.now(); Date.now() - lastActiveAt < IDLE_TIMEOUT_MS || shouldContinue();) {
    const hasMoreMessages = await relayLoop.runIteration();
    if (context.activeJobs.size > 0 || relayLoop.hasPendingWork) lastActiveAt = Date.now();
    const currentUrl = readFleetUrl(project, url);
    // If `fleet.url` was removed, the loop has already restarted these tasks locally.
    if (!currentUrl)
      for (const remoteJob of context.activeJobs.values())
        if (!remoteJob.isGitOperationRunning) failRemoteJob(context, remoteJob);
    if (currentUrl && currentUrl !== url && !relayLoop.hasPendingWork) break;
    if (!hasMoreMessages) await sleep(POLL_INTERVAL_MS);
  }
  await context.closeQueues();
  context.connection.redis.disconnect();
}

/**
 * Returns a function that releases the inherited lock, and reacquires it if a job was added while it was held. That
 * function returns whether the relay must continue.
 */
function inheritLock(jobRecords: RemoteJobRecordStore): () => boolean {
  const path = jobRecords.relayFiles.lock;
  if (fstatSync(INHERITED_LOCK_FD).ino !== statSync(path, { throwIfNoEntry: false })?.ino) {
    throw new ArcError(
      "usage",
      "the relay must be started by the loop, which passes it the relay lock",
      "radian arc serve",
    );
  }
  let lock: FileLock | null = createFileLock(INHERITED_LOCK_FD);
  return () => {
    lock?.release();
    lock = jobRecords.hasActiveJobs() ? tryAcquireLock(path) : null;
    return lock !== null;
  };
}

/** Returns `fleet.url`, or `fallbackUrl` if the config is invalid, as it may be during an edit. */
function readFleetUrl({ store }: Project, fallbackUrl: string): string | undefined {
  try {
    return store.readConfig().config.fleet.url;
  } catch {
    return fallbackUrl;
  }
}
