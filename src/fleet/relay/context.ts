import { Queue } from "bullmq";
import { createGitFromConfig, type Git } from "../../git/index.ts";
import { resolveJobQueue } from "../../model/flow.ts";
import type { Job } from "../../model/jobs.ts";
import type { Project } from "../../store/project.ts";
import { getQueueName, type JobRequest } from "../protocol.ts";
import type { RedisConnection } from "../redis-connection.ts";
import type { RemoteJobRecord, RemoteJobRecordStore } from "./job-records.ts";

/** A job that the relay tracks: its stored record, and state that is kept only in memory. */
export interface RemoteJob {
  job: Job;
  record: RemoteJobRecord;
  /** The request that has been prepared but not yet enqueued. */
  pendingRequest?: JobRequest;
  /** Set once no runner holds the lease. The relay reads all remaining messages before it fails the job. */
  leaseEndCause?: "runner" | "redis";
  /**
   * Whether Redis was unreachable since the last successful poll, so that an expired lease is not blamed on the runner.
   */
  hasObservedOutage?: boolean;
  stopObservedAt?: number;
  isGitOperationRunning?: boolean;
  /** Why the job is blocked, and the earliest time of the next retry, in milliseconds since the epoch. */
  retryState?: { reason: string; retryAt: number };
}

const RETRY_DELAY_MS = 2000;

/** The state shared by all steps of the relay. */
export class RelayContext {
  readonly activeJobs = new Map<string, RemoteJob>();
  readonly closedJobs = new Map<string, RemoteJob>();
  private readonly queues = new Map<string, Queue>();

  constructor(
    readonly project: Project,
    readonly connection: RedisConnection,
    readonly jobRecords: RemoteJobRecordStore,
  ) {}

  createGit({ config }: Job): Git {
    return createGitFromConfig(this.project.repository, config);
  }

  getQueue(job: Job): Queue {
    const queueName = getQueueName(resolveJobQueue(job), job.kind);
    const { redis: connection, authenticator } = this.connection;
    const options = { connection, prefix: authenticator.keyPrefix, skipVersionCheck: true, skipWaitingForReady: true };
    const queue = this.queues.get(queueName) ?? new Queue(queueName, options).on("error", () => undefined);
    this.queues.set(queueName, queue);
    return queue;
  }

  /** Closes and discards the cached queues, because a `Queue` created during an outage never recovers. */
  async closeQueues(): Promise<void> {
    const queues = [...this.queues.values()];
    this.queues.clear();
    await Promise.allSettled(queues.map((queue) => queue.close()));
  }

  updateJobRecord(remoteJob: RemoteJob, changes: Partial<RemoteJobRecord>): void {
    remoteJob.record = { ...remoteJob.record, ...changes };
    this.jobRecords.write(remoteJob.record);
  }

  /** After this call, the loop sees the job as exited and further messages from its runner are ignored. */
  closeJob(remoteJob: RemoteJob): void {
    this.jobRecords.close(remoteJob.record);
    this.activeJobs.delete(remoteJob.job.token);
    this.closedJobs.set(remoteJob.job.token, { job: remoteJob.job, record: remoteJob.record });
  }
}

export const isReadyToProcess = ({ isGitOperationRunning, retryState }: RemoteJob): boolean =>
  !isGitOperationRunning && (retryState?.retryAt ?? 0) <= Date.now();

export function scheduleRetry(remoteJob: RemoteJob, reason: string): void {
  remoteJob.retryState = { reason, retryAt: Date.now() + RETRY_DELAY_MS };
}
