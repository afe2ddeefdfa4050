import { join } from "node:path";
import type { StopReason } from "../agents/interface.ts";
import { type AttemptJob, JOB_FILES } from "../model/jobs.ts";
import { getIsoTimestamp, startSuspendAwareTimeout } from "../system/clock.ts";
import { serializeJson, writeAtomicWithoutFsync } from "../system/files.ts";

type StopOutcome = StopReason | "wall_time" | "terminated";

/** Aborts `signal` when the attempt exceeds a limit or is cancelled. `stopCause` records the first cause. */
export class AttemptLimits implements Disposable {
  private readonly controller = new AbortController();
  private readonly cleanup = new DisposableStack();
  readonly signal = this.controller.signal;
  stopCause: { outcome: StopOutcome; reason: string } | null = null;

  /** Starts the timer for `job.max_wall_time_secs`. Aborting `cancelSignal` stops the attempt as `terminated`. */
  constructor(
    private readonly job: AttemptJob,
    cancelSignal: AbortSignal,
  ) {
    const handleCancel = (): void => this.stopAttempt("terminated");
    this.cleanup.defer(startSuspendAwareTimeout(job.max_wall_time_secs, () => this.stopAttempt("wall_time")));
    cancelSignal.addEventListener("abort", handleCancel);
    this.cleanup.defer(() => cancelSignal.removeEventListener("abort", handleCancel));
    if (cancelSignal.aborted) handleCancel();
  }

  /** Writes `outcome` to `signal.json` unless it is `terminated`, then aborts the running worker or git call. */
  stopAttempt(outcome: StopOutcome): void {
    if (this.stopCause) return;
    const { token, dir } = this.job;
    this.stopCause = { outcome, reason: formatStopReason(outcome, this.job) };
    try {
      const record = { schema_version: 1, token, class: outcome, at: getIsoTimestamp() };
      if (outcome !== "terminated") writeAtomicWithoutFsync(join(dir, JOB_FILES.signal), serializeJson(record));
    } catch {
      // A write error must not prevent the abort. The AttemptFinished record contains `outcome` too.
    }
    this.controller.abort();
  }

  /** Cancels the wall-time timer and stops listening to the cancel signal. Idempotent. */
  disable(): void {
    this.cleanup.dispose();
  }

  [Symbol.dispose](): void {
    this.disable();
  }
}

function formatStopReason(outcome: StopOutcome, job: AttemptJob): string {
  switch (outcome) {
    case "stall":
      return `stall: the worker wrote no new line for ${job.stall_timeout_secs} s (stall_timeout_secs)`;
    case "wall_time":
      return `wall_time: the attempt ran for more than ${job.max_wall_time_secs} s (max_wall_time_secs)`;
    case "output":
      return `output: the worker wrote more than ${job.config.limits.max_output_mb} MB (max_output_mb)`;
    case "terminated":
      return "terminated: the attempt was stopped by a signal";
  }
}
