// The launcher's side of the wrapper and gate processes. Starting Node costs more than a short job, so a process stays
// idle briefly after a successful job and is reused for the next job with the same command.

import type { ChildProcess } from "node:child_process";
import { mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { buildArcCommand } from "../installation.ts";
import { ArcError } from "../model/errors.ts";
import { getJobFilePath, getJobSidecarPath, type Job } from "../model/jobs.ts";
import { startDetachedProcess } from "../system/detached-process.ts";
import { getEnvironmentWithoutFleetSecrets } from "../system/fleet-secrets.ts";
import type { FileLock } from "../system/lock.ts";
import { isLockHeld, tryAcquireLock } from "../system/lock.ts";
import { isStopRequested, revokeJobLaunch, serializeJob, wasJobAccepted } from "./job-directory.ts";
import type { JobReservation } from "./launcher.ts";

const IDLE_TIMEOUT_MS = 5000;
/**
 * A job mostly waits for child processes, so mid-tier compilation and parallel garbage collection cost more CPU time
 * than they save. A small heap also makes each spawn cheaper.
 */
const V8_FLAGS = ["--no-maglev", "--single-threaded-gc", "--max-semi-space-size=2"];

/** After this many processes in a row were killed at startup, the kill counts against the job. */
const MAX_STARTUP_KILLS = 5;

type Command = "work" | "gate";

/** An idle process that holds the lock on `lockPath`. Renaming that file to a job file makes the job alive. */
interface IdleProcess {
  child: ChildProcess;
  command: Command;
  lockPath: string;
  timer: NodeJS.Timeout;
}

const getJobCommand = (job: Job): Command => (job.kind === "attempt" ? "work" : "gate");
const getIdleLockPath = (finishedJob: Job): string => getJobSidecarPath(finishedJob, "next");

export class JobProcessPool {
  /** The latest job of each process that is not known to be idle. */
  private readonly jobsByProcess = new Map<ChildProcess, Job>();
  private readonly idleProcesses = new Set<IdleProcess>();
  private readonly startupKillCounts = { work: 0, gate: 0 };

  /** `onJobEnd` is called after each job. If it returns `false`, no more jobs follow and the process is not reused. */
  constructor(private readonly onJobEnd: () => boolean) {}

  /** Writes the job file, locked either by an idle process or by this process until it spawns a new one. */
  reserveProcess(job: Job): JobReservation {
    const command = getJobCommand(job);
    // The caller can see that a job has ended before the event loop delivers the message of its process.
    for (const [child, previousJob] of this.jobsByProcess)
      if (isLockHeld(getIdleLockPath(previousJob))) this.addIdleProcess(child, previousJob);
    const idleProcess = [...this.idleProcesses].findLast(
      (candidate) => candidate.command === command && isLockHeld(candidate.lockPath),
    );
    return idleProcess ? this.reuseIdleProcess(idleProcess, job) : this.reserveNewProcess(command, job);
  }

  /**
   * Returns true if a process has been given the job `token` and has not accepted it. A killed process releases its
   * lock before `handleProcessExit` runs.
   */
  isJobStarting(token: string): boolean {
    return this.jobsByProcess.values().some((job) => job.token === token && !wasJobAccepted(job));
  }

  killIdleProcesses(): void {
    for (const idleProcess of this.idleProcesses) this.killIdleProcess(idleProcess);
  }

  private reuseIdleProcess(idleProcess: IdleProcess, job: Job): JobReservation {
    const { child, lockPath, timer } = idleProcess;
    writeFileSync(lockPath, serializeJob(job));
    mkdirSync(dirname(getJobFilePath(job)), { recursive: true });
    renameSync(lockPath, getJobFilePath(job));
    clearTimeout(timer);
    this.idleProcesses.delete(idleProcess);
    this.jobsByProcess.set(child, job);
    let isStarted = false;
    const start = (): Promise<number> =>
      new Promise((resolve, reject) => {
        isStarted = true;
        child.send(getJobFilePath(job), (error) => (error ? reject(error) : resolve(child.pid as number)));
      });
    return {
      // If the idle process has been killed, start a new one.
      start: () =>
        start().catch(() => {
          this.jobsByProcess.delete(child);
          return this.reserveNewProcess(idleProcess.command, job).start();
        }),
      release: () => void (isStarted || this.killIdleProcess(idleProcess)),
    };
  }

  private reserveNewProcess(command: Command, job: Job): JobReservation {
    const lock = tryAcquireLock(getJobFilePath(job));
    if (!lock) throw new ArcError("locked", `another process holds ${getJobFilePath(job)}`);
    try {
      writeFileSync(lock.fd, serializeJob(job));
    } catch (error) {
      lock.release();
      throw error;
    }
    return { start: () => this.spawnProcess(command, job, lock).finally(lock.release), release: lock.release };
  }

  private async spawnProcess(command: Command, job: Job, lock: FileLock): Promise<number> {
    const argv = buildArcCommand(command, getJobFilePath(job)).toSpliced(1, 0, ...V8_FLAGS);
    const child = await startDetachedProcess(argv, {
      cwd: job.host_paths.store,
      env: getEnvironmentWithoutFleetSecrets(),
      lock,
      stderrPath: getJobSidecarPath(job, "log"),
      ipc: true,
      onExit: this.onJobEnd,
    });
    this.jobsByProcess.set(child, job);
    child.prependOnceListener("exit", (_, signal) => this.handleProcessExit(child, signal));
    child.on("message", (lockPath) => {
      const latestJob = this.jobsByProcess.get(child);
      // `reserveProcess` may already have found the process idle, and given it another job.
      if (latestJob && lockPath === getIdleLockPath(latestJob)) this.addIdleProcess(child, latestJob);
      if (!this.onJobEnd()) this.killIdleProcesses();
    });
    return child.pid;
  }

  /** A process that is killed before it accepts its job never had that job. One that exits by itself has failed it. */
  private handleProcessExit(child: ChildProcess, signal: NodeJS.Signals | null): void {
    const job = this.jobsByProcess.get(child);
    this.jobsByProcess.delete(child);
    if (!job) return;
    const command = getJobCommand(job);
    const wasKilled = signal === "SIGKILL" || signal === "SIGTERM";
    if (wasJobAccepted(job)) this.startupKillCounts[command] = 0;
    else if (wasKilled && !isStopRequested(job) && ++this.startupKillCounts[command] <= MAX_STARTUP_KILLS)
      revokeJobLaunch(job);
  }

  private addIdleProcess(child: ChildProcess, finishedJob: Job): void {
    this.jobsByProcess.delete(child);
    this.startupKillCounts[getJobCommand(finishedJob)] = 0;
    const timer = setTimeout(() => this.killIdleProcess(idleProcess), IDLE_TIMEOUT_MS).unref();
    const idleProcess = { child, command: getJobCommand(finishedJob), lockPath: getIdleLockPath(finishedJob), timer };
    this.idleProcesses.add(idleProcess);
  }

  private killIdleProcess(idleProcess: IdleProcess): void {
    clearTimeout(idleProcess.timer);
    this.idleProcesses.delete(idleProcess);
    idleProcess.child.kill("SIGKILL");
    rmSync(idleProcess.lockPath, { force: true });
  }
}
