// Detects expired leases. A lease is BullMQ's job lock, and removing the job revokes it permanently.

import { isStopRequested, markStopRequested } from "../../jobs/job-directory.ts";
import { resolveJobQueue } from "../../model/flow.ts";
import { getBullJobId } from "../protocol.ts";
import { RESULT_RETENTION_MS } from "../redis-connection.ts";
import type { RelayContext, RemoteJob } from "./context.ts";
import { writeFailedAttempt } from "./job-files.ts";

/** Added to the grace period, for the wrapper to save its work and the runner to push it. */
const STOP_TIMEOUT_MS = 60_000;

export async function pollJobLease(context: RelayContext, remoteJob: RemoteJob): Promise<void> {
  const queue = context.getQueue(remoteJob.job);
  const id = getBullJobId(remoteJob.job.token);
  const shouldStop = isStopRequested(remoteJob.job);
  if (shouldStop) await requestJobStop(context, remoteJob);
  const state = await queue.getJobState(id);
  const isQueued = state === "waiting" && remoteJob.record.runner === null && !shouldStop;
  if (state === "unknown") remoteJob.leaseEndCause = "redis";
  // `remove` returns 1 unless a worker holds the job's lock.
  else if (!isQueued && (await queue.remove(id)) === 1)
    remoteJob.leaseEndCause = remoteJob.hasObservedOutage ? "redis" : "runner";
  else remoteJob.hasObservedOutage = false;
}

export async function requestJobStop({ connection }: RelayContext, { job }: RemoteJob): Promise<void> {
  await connection.redis.set(
    connection.getStopKey(job.token),
    connection.authenticator.signMessage(["stop", job.token], true),
    "PX",
    RESULT_RETENTION_MS,
  );
}

/** Returns whether to abandon a job with a stop request: it is unreachable, or the timeout elapsed. */
export function hasStopTimedOut(remoteJob: RemoteJob, isRedisUnreachable: boolean): boolean {
  if (!isStopRequested(remoteJob.job)) return false;
  const { job, record, retryState } = remoteJob;
  remoteJob.stopObservedAt ??= Date.now();
  if (record.result) return retryState !== undefined && retryState.retryAt > remoteJob.stopObservedAt;
  const timeoutMs = job.config.limits.cancel_grace_secs * 1000 + STOP_TIMEOUT_MS;
  return !record.sent || isRedisUnreachable || Date.now() - remoteJob.stopObservedAt > timeoutMs;
}

/**
 * Closes a job that will return no result. Writes no record for a gate: the loop counts it as crashed if it had
 * started.
 */
export function failRemoteJob(context: RelayContext, remoteJob: RemoteJob): void {
  const { job, record, leaseEndCause } = remoteJob;
  const runnerLabel = record.runner ? `runner ${record.runner}` : "the runner";
  const reasons = {
    runner: `${runnerLabel} exited or disconnected, and the lease of job ${job.token} expired`,
    redis: `job ${job.token} is missing from queue ${resolveJobQueue(job)}, or its lease expired while Redis at ${context.connection.address} was unreachable`,
  };
  const reason =
    leaseEndCause && !isStopRequested(remoteJob.job) ? reasons[leaseEndCause] : "terminated: the attempt was stopped";
  if (leaseEndCause === "redis") markStopRequested(job);
  if (job.kind === "attempt") writeFailedAttempt(job, reason);
  context.closeJob(remoteJob);
}
