import { join } from "node:path";
import {
  acquireWorktreeLease,
  findTaskWorktree,
  releaseTaskWorktree,
  restoreSharedControlFiles,
} from "../checkouts/index.ts";
import { createGitFromConfig } from "../git/index.ts";
import { isArcError, toArcError } from "../model/errors.ts";
import { type AttemptJob, JOB_FILES } from "../model/jobs.ts";
import { type AttemptFinished, ZERO_USAGE } from "../model/records.ts";
import { appendSandboxDenials } from "../model/sandbox-denial.ts";
import { readSandboxDenials } from "../sandbox/index.ts";
import { getIsoTimestamp } from "../system/clock.ts";
import { DiskSpaceMonitor, retryWhileDiskFull } from "../system/disk-space.ts";
import { serializeJson, writeAtomicWithoutFsync, writeJson } from "../system/files.ts";
import { identifyProcess } from "../system/process-table.ts";
import { AttemptError } from "../task-branch/context.ts";
import { pushTaskBranch } from "../task-branch/push.ts";
import { getTipCacheOption } from "../task-branch/remote-snapshot.ts";
import { fetchRemoteTips, getMergeBase } from "../task-branch/tips.ts";
import { composeAttemptBrief, composeNewSessionBrief } from "./brief.ts";
import type { AttemptContext, AttemptResult, PartialAttemptRecord } from "./context.ts";
import { validateDelivery } from "./delivery.ts";
import { finalizeWorktree } from "./finalize.ts";
import { AttemptLimits } from "./limits.ts";
import { type PreparedWorktree, prepareWorktree } from "./prepare.ts";
import { runSetupCommands, runWorker } from "./run-agent.ts";

const DELIVERED: AttemptResult = { ending: "delivered", outcome: "completed", reason: null };
/** The endings that a full disk can cause. */
const DISK_DEPENDENT_ENDINGS: AttemptResult["ending"][] = ["failed", "delivery", "branch"];

type FailureContext = Pick<AttemptContext, "limits" | "diskMonitor" | "outcome">;

/** Runs one attempt and then writes its AttemptFinished record, even if it failed. Never changes the task's state. */
export async function runAttempt(job: AttemptJob, cancelSignal: AbortSignal): Promise<void> {
  using limits = new AttemptLimits(job, cancelSignal);
  using diskMonitor = new DiskSpaceMonitor(job.host_paths);
  const partialRecord = createPartialRecord(job);
  let result: AttemptResult;
  try {
    writeIdentityRecord(job);
    const tipCache = getTipCacheOption(job.host_paths.store, job.config);
    const git = createGitFromConfig(job.host_paths, job.config, { signal: limits.signal, tipCache });
    const attempt: AttemptContext = { job, git, limits, diskMonitor, partialRecord, outcome: "preparation" };
    result = (await pushUndeliveredCommit(attempt)) ?? (await runInWorktree(attempt, cancelSignal));
  } catch (error) {
    result = toAttemptResult(error, { limits, diskMonitor, outcome: "preparation" });
  }
  await retryWhileDiskFull(() => writeFinishedRecord(job, result, partialRecord), cancelSignal);
}

/** Prepares the task's worktree, runs the worker in it, and pushes its commits if they pass the delivery checks. */
async function runInWorktree(attempt: AttemptContext, cancelSignal: AbortSignal): Promise<AttemptResult> {
  const { job, git, limits, diskMonitor } = attempt;
  using lease = await acquireWorktreeLease(job, git, limits.signal);
  let preparedWorktree: PreparedWorktree | null = null;
  let result = DELIVERED;
  try {
    preparedWorktree = await prepareWorktree(attempt, lease);
    const setupNotes = await runSetupCommands(attempt, lease, preparedWorktree);
    const brief = await composeAttemptBrief(attempt, preparedWorktree, setupNotes);
    await runWorker(
      attempt,
      lease,
      preparedWorktree,
      brief,
      await composeNewSessionBrief(attempt, preparedWorktree, setupNotes),
    );
    await diskMonitor.waitForSpace(limits.signal);
    const headSha = await validateDelivery(attempt, lease, preparedWorktree);
    await pushTaskBranch(attempt, headSha, preparedWorktree.remoteTipSha);
  } catch (error) {
    result = toAttemptResult(error, attempt);
  }
  limits.disable();
  await diskMonitor.waitForSpace(cancelSignal);
  try {
    await finalizeWorktree(attempt, lease, preparedWorktree, result.ending);
    return result;
  } catch (error) {
    // The worktree remains assigned to the task, so the files that could not be saved are not lost.
    return { ...result, reason: result.reason && `${result.reason}; then ${toArcError(error).message}` };
  }
}

/**
 * Pushes `job.unpushed_sha`, which passed the delivery checks while the remote was unreachable, without running a
 * worker. Returns `null` if it is unset or this repository does not have that commit.
 */
async function pushUndeliveredCommit(attempt: AttemptContext): Promise<AttemptResult | null> {
  const { job, git, partialRecord } = attempt;
  const headSha = job.unpushed_sha;
  if (!headSha) return null;
  await restoreSharedControlFiles(job, git);
  if (!(await git.history.hasCommit(headSha))) return null;
  partialRecord.head_sha = headSha;
  const tips = await fetchRemoteTips(attempt);
  partialRecord.base_sha ??= await getMergeBase(git, tips.mainSha, headSha);
  await pushTaskBranch(attempt, headSha, tips.remoteSha);
  if (job.release_worktree) {
    const task = { id: job.task, attempt_id: job.attempt_id, branch: job.branch };
    // If this fails, the loop releases the worktree when the task ends.
    const releaseResult = await releaseTaskWorktree(job.host_paths, job.config, git, task).catch(() => null);
    partialRecord.saved_ref = releaseResult?.saved_ref ?? null;
  }
  return DELIVERED;
}

function toAttemptResult(error: unknown, attempt: FailureContext): AttemptResult {
  const result = classifyError(error, attempt);
  const shortage = DISK_DEPENDENT_ENDINGS.includes(result.ending) && attempt.diskMonitor.findShortage(error);
  return shortage ? { ...result, ending: "disk_full", reason: `${shortage}; ${result.reason}` } : result;
}

function classifyError(error: unknown, { limits, outcome }: FailureContext): AttemptResult {
  if (error instanceof AttemptError) return { ending: error.ending, outcome, reason: error.message };
  if (limits.stopCause) return { ending: "failed", ...limits.stopCause };
  const { message, hint } = toArcError(error);
  if (isArcError(error, "unreachable")) return { ending: "unreachable", outcome, reason: message };
  return { ending: "failed", outcome, reason: hint ? `${message} (${hint})` : message };
}

const createPartialRecord = ({ base_sha }: AttemptJob): PartialAttemptRecord => ({
  report: null,
  retry_at: null,
  spend: ZERO_USAGE,
  base_sha,
  head_sha: null,
  saved_ref: null,
  displaced: null,
});

function writeIdentityRecord({ dir, token, task, attempt_id, session }: AttemptJob): void {
  const identity = { task, attempt_id, session_id: session.id, ...identifyProcess(process.pid) };
  const record = { schema_version: 1, token, ...identity, started_at: getIsoTimestamp() };
  writeAtomicWithoutFsync(join(dir, JOB_FILES.identity), serializeJson(record));
}

function writeFinishedRecord(job: AttemptJob, result: AttemptResult, partialRecord: PartialAttemptRecord): void {
  const denials = result.ending === "failed" || result.ending === "delivery" ? readSandboxDenials(job.dir) : [];
  const record: AttemptFinished = {
    schema_version: 1,
    type: "AttemptFinished",
    token: job.token,
    attempt_id: job.attempt_id,
    finished_at: getIsoTimestamp(),
    ...result,
    reason: result.reason && appendSandboxDenials(result.reason, denials),
    ...(denials.length > 0 && { denials }),
    ...partialRecord,
    head_sha: ["delivered", "unreachable", "disk_full"].includes(result.ending) ? partialRecord.head_sha : null,
    worktree: findTaskWorktree(job.host_paths, job.task)?.path ?? null,
  };
  writeJson(join(job.dir, JOB_FILES.finished), record);
}
