import { appendFileSync, closeSync, rmSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { appendGateActivity } from "../jobs/gate-activity.ts";
import { isStopRequested, readJobFileAt, readJobProcessId, writeJobProcessId } from "../jobs/job-directory.ts";
import { ArcError, formatErrorLines, getExitCode, toArcError } from "../model/errors.ts";
import { getJobFilePath, getJobSidecarPath, type Job } from "../model/jobs.ts";
import { StorePaths } from "../store/paths.ts";
import { INHERITED_LOCK_FD } from "../system/detached-process.ts";
import { retryWhileDiskFull } from "../system/disk-space.ts";
import { tryAcquireLock } from "../system/lock.ts";
import { tagChildProcesses } from "../system/processes.ts";
import { createInterruptSignal, reportError } from "./terminal.ts";

type Command = "work" | "gate";

/** A process with a larger resident set spawns children slowly, so it exits instead of being reused. */
const MAX_REUSABLE_RSS_BYTES = 120 * 1024 * 1024;

/**
 * The entry point of a wrapper (`work`) or gate process. Runs the job at `path`, then any jobs received over IPC, and
 * calls `onJobEnd` after each of them.
 */
export async function main(command: Command, [path]: string[], onJobEnd: () => void): Promise<number> {
  const signal = createInterruptSignal();
  const inheritedEnvironment = { ...process.env };
  let releaseLock = (): void => void (process.send && closeSync(INHERITED_LOCK_FD));
  let job: Job | null = null;
  // Stderr is redirected to the first job's log, so write the crash of a later job to that job's log.
  process.on("uncaughtExceptionMonitor", (error) => {
    if (job && getJobFilePath(job) !== path) appendFileSync(getJobSidecarPath(job, "log"), `${error.stack}\n`);
  });
  try {
    for (job = readJob(command, path); ;) {
      tagChildProcesses(job.token, inheritedEnvironment);
      await runJob(job, signal);
      releaseLock();
      onJobEnd();
      // Release the lock before checking for a stop request: `stopJob` writes the request, then signals only a locked
      // job.
      const isReusable = !signal.aborted && !isStopRequested(job) && process.memoryUsage.rss() < MAX_REUSABLE_RSS_BYTES;
      const lock = isReusable && process.connected ? tryAcquireLock(getJobSidecarPath(job, "next")) : null;
      const nextJobPromise = lock && waitForNextJob(getJobSidecarPath(job, "next"), signal);
      const { wakeFile } = new StorePaths(job.host_paths.store);
      await retryWhileDiskFull(writeFileSync.bind(null, wakeFile, job.token), signal);
      const nextPath = await nextJobPromise;
      if (!lock || !nextPath) return 0;
      releaseLock = lock.release;
      job = readJob(command, nextPath);
      process.title = `radian arc ${command} ${basename(job.dir)}`;
    }
  } catch (error) {
    if (!job) return reportError(error);
    appendFileSync(getJobSidecarPath(job, "log"), `${formatErrorLines(toArcError(error)).join("\n")}\n`);
    return getExitCode(toArcError(error));
  } finally {
    if (process.connected) process.disconnect?.();
  }
}

function readJob(command: Command, path: string | undefined): Job {
  const job = path ? readJobFileAt(path) : null;
  if (job && (job.kind === "attempt") === (command === "work")) return job;
  throw new ArcError("usage", `${command} takes a job that the loop wrote`, "radian arc start TASK");
}

async function runJob(job: Job, signal: AbortSignal): Promise<void> {
  // The launcher also writes the pid, but may exit before it does, or find the disk full.
  if (!readJobProcessId(job)) await retryWhileDiskFull(() => writeJobProcessId(job, process.pid), signal);
  // Stop if the runner exits, because nothing else can cancel the job or collect its result.
  if (job.runner) setInterval(() => process.ppid !== job.runner?.pid && process.emit("SIGTERM"), 500).unref();
  if (job.kind === "attempt") return (await import("../worker/attempt.ts")).runAttempt(job, signal);
  appendGateActivity(job, "running");
  try {
    await (await import("../gate/run.ts")).runGate(job, signal);
  } finally {
    appendGateActivity(job, "finished");
  }
}

/**
 * Sends the locked `lockPath` to the launcher. Returns the path of the next job file, or `null` on disconnect or abort.
 */
function waitForNextJob(lockPath: string, signal: AbortSignal): Promise<string | null> {
  return new Promise((resolve) => {
    const finishWaiting = (path: unknown): void => {
      process.off("message", finishWaiting).off("disconnect", finishWaiting);
      signal.removeEventListener("abort", finishWaiting);
      if (typeof path !== "string") rmSync(lockPath, { force: true });
      resolve(typeof path === "string" ? path : null);
    };
    process.on("message", finishWaiting).on("disconnect", finishWaiting);
    signal.addEventListener("abort", finishWaiting);
    process.send?.(lockPath, (error: Error | null) => error && finishWaiting(null));
  });
}
