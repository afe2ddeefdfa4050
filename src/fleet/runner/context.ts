import type { Launcher } from "../../jobs/launcher.ts";
import type { Project } from "../../store/project.ts";
import type { RedisConnection } from "../redis-connection.ts";

export interface RunnerIo {
  /** Aborts when the runner must accept no more jobs, and exit after the last one. */
  drainSignal: AbortSignal;
  /** Aborts when the runner must also stop its running jobs. */
  abortSignal: AbortSignal;
  logInfo(line: string): void;
  logWarning(line: string): void;
}

/** The state shared by all steps of a runner. `project` is the runner's clone, which need not be initialized. */
export interface RunnerContext extends RunnerIo {
  project: Project;
  name: string;
  remote: string;
  leaseMs: number;
  connection: RedisConnection;
  launcher: Launcher;
  /** Contains one job directory for each unfinished job. */
  jobsDir: string;
}
