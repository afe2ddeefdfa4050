import { type Job as BullJob, UnrecoverableError, Worker } from "bullmq";
import { validateReviewer, validateWorker } from "../../loop/flow-validation.ts";
import { getErrorMessage, isArcError } from "../../model/errors.ts";
import { getJobWorker } from "../../model/flow.ts";
import type { Job } from "../../model/jobs.ts";
import { getSavedRefName } from "../../model/jobs.ts";
import { sleep } from "../../system/clock.ts";
import { getQueueName, type JobRequest, jobRequestSchema } from "../protocol.ts";
import { createLocalJob, sweepRunnerClone } from "./clone.ts";
import type { RunnerContext } from "./context.ts";
import { createFailureResult, runLeasedJob } from "./job.ts";
import { JobLease } from "./job-lease.ts";

/** How long a runner pauses a queue after rejecting a job, so that other runners receive its jobs. */
const PAUSE_DURATION_MS = 60_000;
const SWEEP_INTERVAL_MS = 3600_000;
const CLOSE_POLL_INTERVAL_MS = 2000;

/** The BullMQ workers of a runner, and the leases of their jobs. */
export class QueueConsumers {
  readonly leases = new Map<string, JobLease>();
  /** Maps the name of each paused queue to the reason. */
  readonly pauseReasons = new Map<string, string>();
  private readonly workers: Worker[];
  private readonly seenJobIds = new Set<string>();
  /** The latest attempt by task id. Attempts of one task share a branch, so they must not overlap. */
  private readonly attemptsByTask = new Map<string, Promise<unknown>>();
  private nextSweepAt = 0;

  constructor(
    private readonly runner: RunnerContext,
    queues: string[],
    concurrency: number,
  ) {
    const queueNames = queues.flatMap((queue) => [getQueueName(queue, "attempt"), getQueueName(queue, "verify")]);
    this.workers = queueNames.map((queueName) => this.createWorker(queueName, concurrency));
  }

  /** Stops accepting jobs, and resolves when the running ones have finished. */
  async drain(): Promise<void> {
    const closePromise = Promise.all(this.workers.map((worker) => worker.close())).then(() => true);
    // `close` never resolves while Redis is unreachable, so also poll the lease count.
    const pollIsIdle = (): Promise<boolean> => sleep(CLOSE_POLL_INTERVAL_MS).then(() => this.leases.size === 0);
    while (!(await Promise.race([closePromise, pollIsIdle()])));
  }

  private createWorker(queueName: string, concurrency: number): Worker {
    const { connection, leaseMs, name } = this.runner;
    const worker: Worker = new Worker(queueName, (bullJob) => this.processBullJob(worker, bullJob), {
      connection: connection.workerConnectionOptions,
      prefix: connection.authenticator.keyPrefix,
      name,
      concurrency,
      lockDuration: leaseMs,
      lockRenewTime: leaseMs / 4,
      // The owner's loop decides whether to retry, so BullMQ must never restart a job.
      skipStalledCheck: true,
      maxStartedAttempts: 1,
      runRetryDelay: 500,
      skipVersionCheck: true,
    });
    return (
      worker
        .on("locksRenewed", ({ jobIds }) => jobIds.map((id) => this.leases.get(id)?.resetExpiryTimer()))
        .on("lockRenewalFailed", (jobIds) => jobIds.map((id) => this.leases.get(id)?.markLost()))
        // The heartbeat in `serveQueues` reports an outage once.
        .on("error", () => undefined)
    );
  }

  private async processBullJob(worker: Worker, bullJob: BullJob): Promise<void> {
    const { runner } = this;
    const id = bullJob.id ?? "";
    const request = runner.connection.authenticator.verifyMessage(
      ["job", worker.name, id],
      bullJob.data,
      jobRequestSchema,
    );
    if (!request || this.seenJobIds.has(id)) {
      const cause = request
        ? `this runner has already processed ${id}`
        : "it is not signed with this runner's ARC_FLEET_SECRET";
      runner.logWarning(`refused a job in ${worker.name}: ${cause}`);
      throw new UnrecoverableError(cause);
    }
    this.seenJobIds.add(id);
    const lease = new JobLease(runner, bullJob, request.job.token);
    const label = formatJobLabel(request.job);
    this.leases.set(id, lease);
    try {
      await this.runSeriallyPerTask(request.job, () => this.runJobRequest(worker, request, lease));
    } catch (error) {
      const recoveryHint =
        request.job.kind === "attempt" ? `; its work is saved in this clone under ${getSavedRefName("")}` : "";
      runner.logWarning(`${label} was aborted: ${getErrorMessage(error)}${recoveryHint}`);
      if (lease.lostSignal.aborted)
        await runner.connection.redis.del(runner.connection.getOutputKey(request.job.token)).catch(() => undefined);
      throw error;
    } finally {
      lease.release();
      this.leases.delete(id);
    }
  }

  private async runJobRequest(worker: Worker, request: JobRequest, lease: JobLease): Promise<void> {
    const { runner } = this;
    const job = createLocalJob(runner, request);
    const label = formatJobLabel(job);
    try {
      if (job.kind === "attempt") await validateWorker(null, job.config, getJobWorker(job).flow);
      if (job.kind === "verify") await validateReviewer(job.config, job.flow);
    } catch (error) {
      if (!isArcError(error, "refused")) throw error;
      runner.logWarning(`refused ${label}: ${error.message}${error.hint ? ` (${error.hint})` : ""}`);
      await this.pauseWorker(worker, error.message);
      return lease.sendMessage(createFailureResult(`on the runner ${runner.name}, ${error.message}`, true));
    }
    runner.logInfo(`${label} started`);
    const { failure, stopped } = await runLeasedJob(runner, job, request, lease);
    runner.logInfo(`${label} ${stopped ? "stopped" : failure ? `failed: ${failure}` : "finished"}`);
    if (Date.now() < this.nextSweepAt) return;
    this.nextSweepAt = Date.now() + SWEEP_INTERVAL_MS;
    await sweepRunnerClone(runner, job).catch((error) =>
      runner.logWarning(`cannot clean up this clone: ${getErrorMessage(error)}`),
    );
  }

  private async pauseWorker(worker: Worker, reason: string): Promise<void> {
    if (this.pauseReasons.has(worker.name)) return;
    this.pauseReasons.set(worker.name, reason);
    await worker.pause(true);
    void sleep(PAUSE_DURATION_MS, this.runner.drainSignal).then(() => {
      this.pauseReasons.delete(worker.name);
      return this.runner.drainSignal.aborted ? undefined : worker.resume();
    });
  }

  /**
   * Serializes the attempts of a task: after reconnecting, a runner may receive the next while it stops the previous.
   */
  private async runSeriallyPerTask(job: Job, runJob: () => Promise<void>): Promise<void> {
    if (job.kind !== "attempt") return runJob();
    const attemptPromise = (this.attemptsByTask.get(job.task) ?? Promise.resolve()).then(runJob, runJob);
    this.attemptsByTask.set(job.task, attemptPromise);
    await attemptPromise.finally(
      () => this.attemptsByTask.get(job.task) === attemptPromise && this.attemptsByTask.delete(job.task),
    );
  }
}

function formatJobLabel(job: Job): string {
  if (job.kind === "train") return `train of ${job.members.map(({ task }) => task).join(", ")}`;
  return job.kind === "attempt" ? job.attempt_id : `${job.attempt_id} verify`;
}
