// The input and output types of `computeDecision`. All are plain data.

import type { JobLiveness } from "../jobs/launcher.ts";
import type { Backlog } from "../model/backlog.ts";
import type { LoopEvent } from "../model/events.ts";
import type { StackEntry } from "../model/jobs.ts";
import type { Plan } from "../model/plan.ts";
import type { JobRef, Usage } from "../model/record-fields.ts";
import type { AttemptFinished, GateRecord } from "../model/records.ts";
import type { RetryDelay } from "../model/retry-delay.ts";
import type { StageVerdict } from "../model/stages.ts";
import type { Task } from "../model/task.ts";
import type { Train } from "../model/train.ts";

export interface JobState extends JobLiveness {
  /** The job's result record, or `null` if there is none with the job's token. */
  attempt: AttemptFinished | null;
  gate: GateRecord | null;
  /** The error message if the job's record cannot be read. */
  readError: string | null;
  /** Set if the wrapper died after it started its worker. */
  execution: { base_sha: string } | null;
  /** The usage that the worker reported before its wrapper died without a record. */
  lastUsage?: Usage;
}

/** The tips of the remote's branches at `polledAt`. */
export interface RemoteView {
  polledAt: number;
  polledBranches: Set<string>;
  tips: Map<string, string>;
}

export interface LoopSnapshot extends Backlog {
  /** Maps the token of every job that a task waits for to the job's state. */
  jobs: Map<string, JobState>;
  /** Maps the id of each verified task to the current digest of its verdict files. */
  verdictDigests: Map<string, string>;
  /** The tokens of the trains that a live process is landing. */
  landingTrainTokens: Set<string>;
  /** The cooldowns that all of the user's repositories share, keyed by worker id. */
  sharedCooldowns?: Map<string, RetryDelay>;
  remote: RemoteView | null;
  /** Changes when the machine reboots. */
  bootId: string;
  /** A random prefix for the tokens of new jobs. */
  tokenSeed: string;
  /** Set by an owner's command. Only these tasks advance, and no task is claimed or approved automatically. */
  scope: Set<string> | null;
  /** Whether a new job may start. */
  mayLaunch: boolean;
  /** True while the loop shuts down. No operation that needs the remote is started. */
  stopping: boolean;
}

/** Starts a job after the records are written. */
export type LaunchEffect =
  | {
      kind: "attempt" | "verify";
      task: Task;
      job: JobRef;
      budgetUsd: number | null;
      stack?: StackEntry[];
      isBatched?: boolean;
    }
  | { kind: "train"; members: Task[]; job: JobRef };

export type Effect =
  | { kind: "emit"; event: LoopEvent }
  /** Runs before the records are written: kills a dead job's processes and restores the git control files. */
  | { kind: "recover"; job: JobRef; task: string }
  /** Part of the transaction: writes `start.json` for an attempt that runs no worker, or the `human` verdict. */
  | { kind: "open_attempt"; task: Task }
  | { kind: "approve"; task: Task }
  /** Part of the transaction: writes the `commands` verdict that a batch gave `task`. */
  | { kind: "batch_verdict"; task: Task; verdict: StageVerdict<"commands"> }
  | { kind: "follow_up"; plan: Plan }
  | { kind: "write_document"; id: string; text: string }
  | LaunchEffect
  /** Background operations, which start after the records are written. */
  | { kind: "land"; train: Train; push: boolean }
  | { kind: "stop"; job: JobRef; task: string }
  | { kind: "cleanup"; tasks: Task[] };

export interface Decision {
  /** The changed records. Each has the `revision` that it had in the snapshot. */
  tasks: Task[];
  plans: Plan[];
  trains: Train[];
  /** Trains whose records are deleted, because no task refers to them. */
  finishedTrains: Train[];
  /** Every intermediate version of `tasks`, in order, for the event log. */
  taskChanges: { task: Task; cause: string }[];
  /** The effects, in execution order. */
  effects: Effect[];
}
