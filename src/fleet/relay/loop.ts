import { hostname } from "node:os";
import type { Git } from "../../git/index.ts";
import { readJobFile } from "../../jobs/job-directory.ts";
import { type ArcError, getErrorMessage, isArcError } from "../../model/errors.ts";
import { resolveJobQueue } from "../../model/flow.ts";
import { toSingleLine } from "../../model/text.ts";
import { writeAtomicWithoutFsync } from "../../system/files.ts";
import { generateToken } from "../../system/hash.ts";
import { type PresenceRecord, publishPresence, readPresenceRecords } from "../presence.ts";
import { deleteJobFromRedis, deleteTransferBranches } from "./cleanup.ts";
import { isReadyToProcess, type RelayContext, type RemoteJob, scheduleRetry } from "./context.ts";
import { enqueueJobRequest, prepareJobRequest } from "./job-dispatch.ts";
import type { RecordState } from "./job-records.ts";
import { failRemoteJob, hasStopTimedOut, pollJobLease } from "./lease-polling.ts";
import { receiveRunnerMessages } from "./message-receiver.ts";
import { collectJobResults } from "./result-collection.ts";
import { listUnservedQueues } from "./status.ts";

/** The interval between lease polls. It grows with the job count to limit the load on Redis. */
const LEASE_POLL_INTERVAL_MS = { base: 400, perJob: 4 };
const PRESENCE_TTL_MS = 30_000;
const MAX_BATCH_SIZE = 64;

/** Each iteration sends requests, polls leases, receives messages, collects results and cleans up. */
export class RelayLoop {
  private readonly id = generateToken();
  /** The git batches that run in the background, at most one per kind, so that a slow remote does not delay output. */
  private readonly runningBatchKinds = new Set<string>();
  private nextLeasePollAt = 0;
  private runners: PresenceRecord[] = [];
  private outageMessage: string | null = null;
  private evictionError: ArcError | null = null;
  private statusText: string | null = null;

  constructor(private readonly context: RelayContext) {
    this.loadJobRecords("closed");
  }

  /** Whether a git batch is running, or a runner still holds the lease of a closed job. */
  get hasPendingWork(): boolean {
    return (
      this.runningBatchKinds.size > 0 ||
      (!this.outageMessage && [...this.context.closedJobs.values()].some(({ leaseEndCause }) => !leaseEndCause))
    );
  }

  /** Returns `true` if more messages may be pending. */
  async runIteration(): Promise<boolean> {
    const { context } = this;
    this.loadJobRecords("active");
    const isLeasePollDue = Date.now() >= this.nextLeasePollAt;
    if (isLeasePollDue)
      this.nextLeasePollAt =
        Date.now() + LEASE_POLL_INTERVAL_MS.base + LEASE_POLL_INTERVAL_MS.perJob * context.activeJobs.size;
    const hasMoreMessages = await this.syncWithRedis(isLeasePollDue).catch((error) => this.recordOutage(error));
    for (const remoteJob of isLeasePollDue ? context.activeJobs.values() : []) {
      if (!remoteJob.isGitOperationRunning && hasStopTimedOut(remoteJob, this.outageMessage !== null))
        failRemoteJob(context, remoteJob);
    }
    const activeJobs = [...context.activeJobs.values()];
    const unpreparedJobs = activeJobs.filter(({ record, pendingRequest }) => !record.sent && !pendingRequest);
    this.startBatch("send", unpreparedJobs, async (_, remoteJobs) => {
      for (const remoteJob of remoteJobs) await prepareJobRequest(context, remoteJob);
    });
    const finishedJobs = activeJobs.filter(({ record }) => record.result);
    this.startBatch("collect", finishedJobs, (git, remoteJobs) => collectJobResults(context, git, remoteJobs));
    const releasedJobs = [...context.closedJobs.values()].filter(({ leaseEndCause }) => leaseEndCause);
    this.startBatch("cleanup", releasedJobs, (git, remoteJobs) => deleteTransferBranches(context, git, remoteJobs));
    this.writeStatusMessages(activeJobs);
    return hasMoreMessages;
  }

  private async syncWithRedis(isLeasePollDue: boolean): Promise<boolean> {
    const { context } = this;
    if (isLeasePollDue) await this.refreshPresence();
    else if (this.outageMessage) return false;
    if (isLeasePollDue || !this.evictionError) await this.enqueuePendingRequests();
    const dispatchedJobs = [...context.activeJobs.values()].filter(({ record }) => record.sent && !record.result);
    if (isLeasePollDue)
      await Promise.all(dispatchedJobs.map((remoteJob) => remoteJob.leaseEndCause || pollJobLease(context, remoteJob)));
    const jobsWithMessages = await receiveRunnerMessages(context, dispatchedJobs);
    for (const remoteJob of dispatchedJobs)
      if (remoteJob.leaseEndCause && !jobsWithMessages.has(remoteJob)) failRemoteJob(context, remoteJob);
    await Promise.all(
      [...context.closedJobs.values()].map(
        (remoteJob) => remoteJob.leaseEndCause || deleteJobFromRedis(context, remoteJob),
      ),
    );
    this.outageMessage = null;
    return jobsWithMessages.size > 0;
  }

  /** Sends nothing to a server that may evict keys. The results of jobs that were sent earlier are still collected. */
  private async enqueuePendingRequests(): Promise<void> {
    const { context } = this;
    const hasPendingRequest = context.activeJobs.values().some(({ pendingRequest }) => pendingRequest);
    this.evictionError = hasPendingRequest ? await context.connection.findEvictionError() : null;
    if (!hasPendingRequest || this.evictionError) return;
    for (const remoteJob of context.activeJobs.values())
      if (remoteJob.pendingRequest) await enqueueJobRequest(context, remoteJob, remoteJob.pendingRequest);
  }

  private async refreshPresence(): Promise<void> {
    const { connection, activeJobs } = this.context;
    const queues = [...new Set([...activeJobs.values()].map(({ job }) => resolveJobQueue(job)))];
    const presence = {
      role: "owner",
      name: hostname(),
      queues,
      concurrency: 0,
      jobs: activeJobs.size,
      resting: null,
    } as const;
    await publishPresence(connection, this.id, presence, PRESENCE_TTL_MS);
    this.runners = await readPresenceRecords(connection, "runner");
  }

  private async recordOutage(error: unknown): Promise<false> {
    const isLocalError = isArcError(error) || (error as { path?: string }).path !== undefined;
    this.outageMessage = isLocalError ? getErrorMessage(error) : this.context.connection.translateError(error).message;
    for (const remoteJob of this.context.activeJobs.values()) remoteJob.hasObservedOutage = true;
    await this.context.closeQueues();
    return false;
  }

  /** Deletes a record that a system crash left unreadable. The loop then starts its task again. */
  private loadJobRecords(state: RecordState): void {
    const { jobRecords, activeJobs, closedJobs } = this.context;
    const remoteJobs = state === "active" ? activeJobs : closedJobs;
    jobRecords.migrateRecords(state);
    for (const token of jobRecords.listTokens(state).filter((listedToken) => !remoteJobs.has(listedToken))) {
      const record = jobRecords.read(state, token);
      const job = record && readJobFile(record);
      if (record && job) remoteJobs.set(token, { job, record });
      else jobRecords.remove(state, token);
    }
  }

  private startBatch(
    kind: string,
    candidates: RemoteJob[],
    processBatch: (git: Git, remoteJobs: RemoteJob[]) => Promise<void>,
  ): void {
    const remoteJobs = candidates.filter(isReadyToProcess).slice(0, MAX_BATCH_SIZE);
    const [firstJob] = remoteJobs;
    if (!firstJob || this.runningBatchKinds.has(kind)) return;
    this.runningBatchKinds.add(kind);
    for (const remoteJob of remoteJobs) {
      remoteJob.isGitOperationRunning = true;
      remoteJob.retryState = undefined;
    }
    processBatch(this.context.createGit(firstJob.job), remoteJobs)
      .catch((error) => remoteJobs.map((remoteJob) => scheduleRetry(remoteJob, getErrorMessage(error))))
      .finally(() => {
        for (const remoteJob of remoteJobs) remoteJob.isGitOperationRunning = false;
        this.runningBatchKinds.delete(kind);
      });
  }

  private writeStatusMessages(activeJobs: RemoteJob[]): void {
    const { connection, jobRecords } = this.context;
    const pendingQueues = activeJobs
      .filter(({ record }) => record.runner === null)
      .map(({ job }) => resolveJobQueue(job));
    const retryMessages = new Set(
      activeJobs.flatMap(({ retryState }) => (retryState ? `a job is blocked: ${retryState.reason}` : [])),
    );
    const problems = this.evictionError
      ? [this.evictionError]
      : listUnservedQueues(connection, this.runners, pendingQueues);
    const messages = this.outageMessage
      ? [`${this.outageMessage}; jobs are blocked until it recovers`]
      : problems.map(({ message, hint }) => `${message}; ${hint}`);
    const statusText = [...messages, ...retryMessages]
      .map((message) => `fleet: ${toSingleLine(message, 1000)}\n`)
      .join("");
    if (statusText === this.statusText) return;
    this.statusText = statusText;
    writeAtomicWithoutFsync(jobRecords.relayFiles.status, statusText);
    jobRecords.wakeLoop();
  }
}
