import type { Git } from "../git/index.ts";
import type { CommandRun } from "../model/command-run.ts";
import type { GateJob } from "../model/jobs.ts";
import type { AgentOutageCause, Usage } from "../model/records.ts";

import type { DiskSpaceMonitor } from "../system/disk-space.ts";
import type { PassCache } from "./pass-cache.ts";

/** The state that the steps of one gate share. */
export interface GateContext<Job extends GateJob = GateJob> {
  job: Job;
  git: Git;
  signal: AbortSignal;
  passCache: PassCache;
  usageRecorder: UsageRecorder;
  /** Receives each run that passed only on a retry. */
  onFlakyRun?(run: CommandRun): void;
  /** Consulted before a failure is attributed to the tested commit. */
  diskMonitor?: DiskSpaceMonitor;
}

export interface UsageRecorder {
  /** The total usage of this gate's reviewer runs. */
  usage: Usage;
  /** Writes `spend` to the `running` record, so that the task is charged for it if the gate crashes. */
  saveUsage(spend: Usage): void;
}

/** Thrown if the gate cannot run with these inputs: the branch moved, or the profile has an unknown stage. */
export class GateRefusedError extends Error {
  constructor(
    reason: string,
    readonly branchMoved: boolean,
  ) {
    super(reason);
  }
}

/** Thrown if the reviewer is rate limited, not logged in or down. No verdict is written. */
export class ReviewerUnavailableError extends Error {
  constructor(
    reason: string,
    readonly outcome: AgentOutageCause,
    readonly retryAt: string | null,
  ) {
    super(reason);
  }
}
