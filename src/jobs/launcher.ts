import type { Job } from "../model/jobs.ts";

/** Identifies a job by its token and the absolute path of its job directory. */
export interface JobLocation {
  token: string;
  dir: string;
}

export interface JobLiveness {
  alive: boolean;
  /** `false` if the reserving process exited before calling `start`, or if the job's process was killed at startup. */
  launched: boolean;
  /** Whether any process called `stopJob` for this job. */
  stopped: boolean;
  /** True if the job is not alive and the machine has rebooted since its launch. */
  rebooted?: boolean;
}

export interface JobReservation {
  /** Starts the job. Returns the pid of the local process that runs or relays it. */
  start(): Promise<number>;
  /** Cancels the reservation. Does nothing after `start`. */
  release(): void;
}

/** The interface through which the loop runs wrappers and gates. */
export interface Launcher {
  /** Called before the jobs are probed, so that a remote launcher can connect and refresh their state. */
  synchronize?(): Promise<void>;
  /** Returns messages for the loop's summary about delays that no task record shows. */
  listStatusMessages?(): string[];
  /** Writes and locks the job file, so that `probeJob` reports the job as alive even before `start` is called. */
  reserveJob(job: Job): JobReservation;
  probeJob(job: JobLocation): JobLiveness;
  /** Requests termination, kills the job after the grace period, and resolves once it has exited. */
  stopJob(job: JobLocation): Promise<void>;
  /** Kills the remaining processes of a job that has exited, and restores the git control files. */
  recoverJob(job: JobLocation): Promise<{ restored: string[]; displaced: string | null }>;
  /** Calls `listener` whenever a job may have exited. Returns a function that unsubscribes. */
  watchJobs(listener: () => void): () => void;
}
