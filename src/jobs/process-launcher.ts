import { EventEmitter } from "node:events";
import { createGitFromConfig } from "../git/index.ts";
import type { Job } from "../model/jobs.ts";
import { pollUntil } from "../system/clock.ts";
import { killTaggedProcesses, signalProcess } from "../system/processes.ts";
import {
  isJobLocked,
  isStopRequested,
  markStopRequested,
  readJobFile,
  readJobProcessId,
  wasJobAccepted,
  wasJobLaunched,
  wasJobLaunchedBeforeReboot,
  writeJobProcessId,
} from "./job-directory.ts";
import type { JobLiveness, JobLocation, JobReservation, Launcher } from "./launcher.ts";
import { JobProcessPool } from "./process-pool.ts";
import { enqueueGateJob } from "./stage-queue.ts";

/** How long `stopJob` waits for a job to start. A gate signalled before its first record counts as a launch failure. */
const STARTUP_TIMEOUT_MS = 3000;
/** Added to the grace period of a wrapper, which checks the control files and saves the work after its worker exits. */
const WRAPPER_SHUTDOWN_TIMEOUT_MS = 30_000;
const KILL_TIMEOUT_MS = 3000;

/** Runs each job in a detached process on this machine. */
export class ProcessLauncher implements Launcher {
  private readonly jobEndEmitter = new EventEmitter();
  private readonly processPool = new JobProcessPool(() => this.jobEndEmitter.emit("end"));

  reserveJob(job: Job): JobReservation {
    const reservation = this.processPool.reserveProcess(job);
    return {
      release: reservation.release,
      async start() {
        if (job.kind !== "attempt") enqueueGateJob(job);
        const pid = await reservation.start();
        writeJobProcessId(job, pid);
        return pid;
      },
    };
  }

  probeJob(job: JobLocation): JobLiveness {
    const isAlive = isJobLocked(job) || this.processPool.isJobStarting(job.token);
    return {
      alive: isAlive,
      launched: wasJobLaunched(job),
      stopped: isStopRequested(job),
      rebooted: !isAlive && wasJobLaunchedBeforeReboot(job),
    };
  }

  async stopJob(location: JobLocation): Promise<void> {
    const hasExited = (): boolean => !isJobLocked(location);
    const job = hasExited() ? null : readJobFile(location);
    if (!job) return;
    markStopRequested(job);
    const hasStarted = (): boolean => readJobProcessId(job) !== null && (job.kind === "attempt" || wasJobAccepted(job));
    await pollUntil(() => hasExited() || hasStarted(), { timeoutMs: STARTUP_TIMEOUT_MS });
    const processId = readJobProcessId(job);
    // The process accepts no further job once the stop request exists, but it may already be running another one.
    if (hasExited()) return;
    if (processId) signalProcess(processId, "SIGTERM");
    const timeoutMs =
      job.config.limits.cancel_grace_secs * 1000 + (job.kind === "attempt" ? WRAPPER_SHUTDOWN_TIMEOUT_MS : 0);
    if (await pollUntil(hasExited, { timeoutMs })) return;
    if (processId) signalProcess(processId, "SIGKILL");
    await killTaggedProcesses(job.token);
    await pollUntil(hasExited, { timeoutMs: KILL_TIMEOUT_MS });
  }

  async recoverJob(location: JobLocation): ReturnType<Launcher["recoverJob"]> {
    await killTaggedProcesses(location.token);
    const job = readJobFile(location);
    if (!job) return { restored: [], displaced: null };
    const { recoverCrashedJob } = await import("../checkouts/index.ts");
    return recoverCrashedJob(job, createGitFromConfig(job.host_paths, job.config));
  }

  watchJobs(listener: () => void): () => void {
    this.jobEndEmitter.on("end", listener);
    return () => {
      this.jobEndEmitter.off("end", listener);
      this.processPool.killIdleProcesses();
    };
  }
}
