import { join } from "node:path";
import { createGitFromConfig } from "../git/index.ts";
import { dequeueGateJob, listQueuedStages } from "../jobs/stage-queue.ts";
import { getErrorMessage, isArcError } from "../model/errors.ts";
import { type GateJob, JOB_FILES } from "../model/jobs.ts";
import { type GateRecord, type Usage, ZERO_USAGE } from "../model/records.ts";
import { DiskSpaceMonitor, retryWhileDiskFull } from "../system/disk-space.ts";
import { writeJson } from "../system/files.ts";
import { getTipCacheOption } from "../task-branch/remote-snapshot.ts";
import { GateRefusedError, ReviewerUnavailableError, type UsageRecorder } from "./context.ts";
import { openPassCache } from "./pass-cache.ts";
import { runTrain } from "./train/run.ts";
import { verifyAttempt } from "./verification.ts";

/** Writes a `running` record, runs `job`, and writes the final record. Writes no final record if `signal` aborts. */
export async function runGate(job: GateJob, signal: AbortSignal): Promise<void> {
  const writeGateRecord = (state: GateState, spend: Usage): void =>
    writeJson(join(job.dir, JOB_FILES.gate), {
      schema_version: 1,
      token: job.token,
      ...state,
      spend,
    } satisfies GateRecord);
  const usageRecorder: UsageRecorder = {
    usage: ZERO_USAGE,
    saveUsage: (spend) => writeGateRecord({ status: "running" }, spend),
  };
  await retryWhileDiskFull(() => usageRecorder.saveUsage(ZERO_USAGE), signal);
  const state = await executeGateJob(job, signal, usageRecorder);
  if (!signal.aborted) await retryWhileDiskFull(() => writeGateRecord(state, usageRecorder.usage), signal);
}

type GateState<Variant = GateRecord> = Variant extends unknown
  ? Omit<Variant, "schema_version" | "token" | "spend">
  : never;

async function executeGateJob(job: GateJob, signal: AbortSignal, usageRecorder: UsageRecorder): Promise<GateState> {
  using diskMonitor = new DiskSpaceMonitor(job.host_paths);
  try {
    const tipCache = getTipCacheOption(job.host_paths.store, job.config);
    const git = createGitFromConfig(job.host_paths, job.config, { signal, tipCache });
    const context = { git, signal, passCache: await openPassCache(job, git), usageRecorder, diskMonitor };
    const result =
      job.kind === "verify" ? await verifyAttempt({ ...context, job }) : await runTrain({ ...context, job });
    return { status: "done", result };
  } catch (error) {
    const shortage = diskMonitor.findShortage(error);
    if (shortage) return { status: "error", cause: "disk_full", reason: shortage, retry_at: null };
    const reason = getErrorMessage(error);
    if (error instanceof GateRefusedError) return { status: "refused", reason, branch_moved: error.branchMoved };
    const errorState = { status: "error", reason } as const;
    if (error instanceof ReviewerUnavailableError)
      return { ...errorState, cause: error.outcome, retry_at: error.retryAt };
    return { ...errorState, cause: isArcError(error, "unreachable") ? "unreachable" : "failure", retry_at: null };
  } finally {
    for (const stage of listQueuedStages(job)) dequeueGateJob(job, stage);
  }
}
