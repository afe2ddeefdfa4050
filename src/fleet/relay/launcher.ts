import { existsSync, ftruncateSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { buildArcCommand } from "../../installation.ts";
import { isStopRequested, markStopRequested } from "../../jobs/job-directory.ts";
import type { JobLiveness, JobLocation, JobReservation, Launcher } from "../../jobs/launcher.ts";
import { ArcError } from "../../model/errors.ts";
import type { Job } from "../../model/jobs.ts";
import type { Project } from "../../store/project.ts";
import { pollUntil, sleep } from "../../system/clock.ts";
import { readProcessError, startDetachedProcess } from "../../system/detached-process.ts";
import { readTail } from "../../system/files.ts";
import { getFleetSecret } from "../../system/fleet-secrets.ts";
import { tryAcquireLock } from "../../system/lock.ts";
import { writePlacement } from "./job-files.ts";
import { RemoteJobRecordStore } from "./job-records.ts";

/** How long a pass waits for the first status of a new relay, so that a single `run` can report it. */
const RELAY_STARTUP_TIMEOUT_MS = 3000;
const STOP_POLL_INTERVAL_MS = 25;
const MAX_STATUS_BYTES = 64 * 1024;

/**
 * Runs each job on a fleet runner. This class only accesses files: a detached relay process sends the jobs and mirrors
 * their output. `localLauncher` handles jobs that started before the fleet was enabled.
 */
export class FleetLauncher implements Launcher {
  private readonly jobRecords: RemoteJobRecordStore;
  private readonly relayFiles: RemoteJobRecordStore["relayFiles"];
  private isRelayStarting = false;
  private hasRelayCrashed = false;

  constructor(
    private readonly project: Project,
    private readonly localLauncher: Launcher,
  ) {
    this.jobRecords = new RemoteJobRecordStore(project.store.paths);
    this.relayFiles = this.jobRecords.relayFiles;
  }

  async synchronize(): Promise<void> {
    if (!this.jobRecords.hasActiveJobs()) return;
    // Commands that do not use the fleet must work without the secret.
    if (process.env.ARC_FLEET_SECRET) await this.ensureRelay();
    await pollUntil(() => !this.isRelayStarting || existsSync(this.relayFiles.status), {
      timeoutMs: RELAY_STARTUP_TIMEOUT_MS,
      maxIntervalMs: 10,
    });
    this.isRelayStarting = false;
  }

  listStatusMessages(): string[] {
    if (!this.jobRecords.hasActiveJobs()) return [];
    return readTail(this.relayFiles.status, MAX_STATUS_BYTES).split("\n").filter(Boolean);
  }

  reserveJob(job: Job): JobReservation {
    getFleetSecret();
    const { release } = this.localLauncher.reserveJob(job);
    return { start: () => this.startRemoteJob(job).finally(release), release };
  }

  probeJob(job: JobLocation): JobLiveness {
    // Probe the lock first: `start` writes the record before it releases the lock, so one of the two is always seen.
    const liveness = this.localLauncher.probeJob(job);
    const record = this.jobRecords.read("active", job.token);
    if (record) return { ...liveness, alive: true, launched: record.runner !== null };
    return { ...liveness, stopped: isStopRequested(job) };
  }

  async stopJob(job: JobLocation): Promise<void> {
    await this.localLauncher.stopJob(job);
    if (!this.jobRecords.isActive(job.token)) return;
    markStopRequested(job);
    while (this.jobRecords.isActive(job.token)) {
      await this.ensureRelay();
      await sleep(STOP_POLL_INTERVAL_MS);
    }
  }

  recoverJob(job: JobLocation): ReturnType<Launcher["recoverJob"]> {
    return this.localLauncher.recoverJob(job);
  }

  /** Remote jobs need no subscription, because the relay writes the store's wake file. */
  watchJobs(listener: () => void): () => void {
    return this.localLauncher.watchJobs(listener);
  }

  private async startRemoteJob(job: Job): Promise<number> {
    writePlacement(job, null);
    const { token, dir } = job;
    this.jobRecords.write({
      token,
      dir,
      sent: false,
      runner: null,
      received_message_count: 0,
      sent_tip_sha: null,
      result: null,
      commits_imported: false,
    });
    await this.ensureRelay();
    // The lock file is empty while another process is starting the relay.
    const readRelayPid = (): number => Number(readFileSync(this.relayFiles.lock, "utf8"));
    return (await pollUntil(readRelayPid, { timeoutMs: RELAY_STARTUP_TIMEOUT_MS })) ?? process.pid;
  }

  /** Starts the relay unless it is running. Throws once if the relay that this launcher last started has failed. */
  private async ensureRelay(): Promise<void> {
    if (this.hasRelayCrashed) {
      this.hasRelayCrashed = false;
      const { message } = readProcessError(this.relayFiles.log);
      throw new ArcError("io", `the fleet's relay failed: ${message}`, "radian arc doctor");
    }
    using lock = tryAcquireLock(this.relayFiles.lock);
    if (!lock) return;
    getFleetSecret();
    ftruncateSync(lock.fd);
    rmSync(this.relayFiles.status, { force: true });
    const { pid } = await startDetachedProcess(buildArcCommand("relay"), {
      cwd: this.project.repository.root,
      lock,
      stderrPath: this.relayFiles.log,
      reportErrors: true,
      onExit: (exitCode) => {
        this.isRelayStarting = false;
        this.hasRelayCrashed = Boolean(exitCode);
      },
    });
    writeFileSync(lock.fd, String(pid));
    this.isRelayStarting = true;
  }
}
