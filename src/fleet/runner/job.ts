// Runs one job on a runner with the ordinary wrapper or gate, and sends its files and commits to the owner.

import { rmSync } from "node:fs";
import { join } from "node:path";
import { toBranchRef, toTrackingRef } from "../../git/index.ts";
import { getErrorMessage, isArcError } from "../../model/errors.ts";
import type { Job } from "../../model/jobs.ts";
import { getJobSidecarPath, getSavedRefName } from "../../model/jobs.ts";
import { gateRecordSchema } from "../../model/records.ts";
import { toSingleLine } from "../../model/text.ts";
import { sleep } from "../../system/clock.ts";
import { parseJson, readTail, tryReadFile, writeAtomicWithoutFsync } from "../../system/files.ts";
import { createCommitTransfer, getTransferBranch, pushCommitTransfer } from "../commit-transfer.ts";
import {
  type CommitTransfer,
  EMPTY_COMMIT_TRANSFER,
  getResultFileName,
  isMirroredPath,
  type JobRequest,
  type JobResultMessage,
} from "../protocol.ts";
import { abortRunnerJob, createJobGit, deleteTransferredRefs, importTaskCommits, releaseJobWorktree } from "./clone.ts";
import type { RunnerContext } from "./context.ts";
import { JobFileMirror } from "./file-mirror.ts";
import type { JobLease } from "./job-lease.ts";

const POLL_INTERVAL_MS = 200;
const REMOTE_RETRY_DELAY_MS = 2000;

/** Returns the result message that was sent. If the lease is lost, stops the job, saves its work locally and throws. */
export async function runLeasedJob(
  runner: RunnerContext,
  job: Job,
  request: JobRequest,
  lease: JobLease,
): Promise<JobResultMessage> {
  try {
    await lease.sendMessage({ type: "start", runner: runner.name });
    await executeJob(runner, job, request, lease);
    const result = await pushJobResult(runner, job, request, lease);
    rmSync(job.dir, { recursive: true, force: true });
    await lease.sendMessage(result);
    return result;
  } catch (error) {
    await abortRunnerJob(runner, job);
    const recoveryHint = job.kind === "attempt" ? `; any work is saved in its clone under ${getSavedRefName("")}` : "";
    const failure = `on the runner ${runner.name}: ${getErrorMessage(error)}${recoveryHint}`;
    const result = {
      ...createFailureResult(failure, runner.abortSignal.aborted),
      refused: isArcError(error, "refused"),
    };
    await lease.sendMessage(result);
    return result;
  }
}

export const createFailureResult = (failure: string, wasStopped: boolean): JobResultMessage => ({
  type: "result",
  record: null,
  failure,
  stopped: wasStopped,
  commit_transfer: EMPTY_COMMIT_TRANSFER,
});

async function executeJob(
  runner: RunnerContext,
  job: Job,
  { commit_transfer: transfer, files }: JobRequest,
  lease: JobLease,
): Promise<void> {
  const { launcher } = runner;
  if (job.kind === "attempt")
    await retryWhileUnreachable(runner, lease, () =>
      importTaskCommits(createJobGit(job, lease.lostSignal), job, transfer),
    );
  for (const [path, text] of Object.entries(files)) {
    if (isMirroredPath(job.kind, path)) writeAtomicWithoutFsync(join(job.dir, path), text);
  }
  const mirror = new JobFileMirror(job, lease);
  await launcher.reserveJob(job).start();
  let stopPromise: Promise<unknown> | undefined;
  let isMirrorCurrent = true;
  while (launcher.probeJob(job).alive) {
    await waitForJobExit(runner, isMirrorCurrent ? POLL_INTERVAL_MS : POLL_INTERVAL_MS / 10);
    if (runner.abortSignal.aborted || (await lease.isStopRequested()))
      stopPromise ??= launcher.stopJob(job).catch(() => undefined);
    isMirrorCurrent = await mirror.sendPendingChunks();
  }
  await stopPromise;
  if (!isFinalRecord(job, readResultFile(job))) await launcher.recoverJob(job);
  while (!(await mirror.sendPendingChunks()) && !runner.abortSignal.aborted) await sleep(POLL_INTERVAL_MS / 10);
}

/** Pushes the job's commits to its transfer branch, and returns the result message that describes them. */
async function pushJobResult(
  runner: RunnerContext,
  job: Job,
  request: JobRequest,
  lease: JobLease,
): Promise<JobResultMessage> {
  const git = createJobGit(job);
  const recordText = readResultFile(job);
  const transfer = await createResultTransfer(job, request, recordText);
  const transferBranch = getTransferBranch(job, "owner");
  await retryWhileUnreachable(runner, lease, () =>
    lease.assertHeld().then(() => pushCommitTransfer(git, transferBranch, transfer)),
  );
  await lease.assertHeld().catch(async (error) => {
    // The relay may have finished its cleanup before this push, so the runner deletes the branch.
    if (transfer.commit)
      await git.remote.pushBranches([{ branch: transferBranch, to: null, expected: transfer.commit }]);
    throw error;
  });
  // Delete the remote-tracking ref that the push created, because this clone does not see the branch being deleted.
  if (transfer.commit) await git.refs.updateRefs([{ ref: toTrackingRef(runner.remote, transferBranch), to: null }]);
  if (job.kind === "attempt") await deleteTransferredRefs(runner, git, job, transfer);
  const logTail = toSingleLine(readTail(getJobSidecarPath(job, "log"), 1000));
  const failure = `the ${job.kind === "attempt" ? "wrapper" : "gate"} exited without writing ${getResultFileName(job.kind)} on the runner ${runner.name}`;
  const { stopped } = runner.launcher.probeJob(job);
  return {
    type: "result",
    record: recordText,
    failure: recordText ? null : logTail ? `${failure}: ${logTail}` : failure,
    stopped,
    commit_transfer: transfer,
  };
}

async function createResultTransfer(job: Job, request: JobRequest, recordText: string | null): Promise<CommitTransfer> {
  const git = createJobGit(job);
  if (job.kind === "attempt") {
    await releaseJobWorktree(git, job);
    // A delivered `head_sha` may include remote commits that are not on the local branch.
    const head = (parseJson(recordText ?? "") as { head_sha?: string | null } | undefined)?.head_sha;
    return createCommitTransfer(
      git,
      job,
      head ?? (await git.refs.resolveRef(toBranchRef(job.branch))),
      request.commit_transfer.saved_refs,
    );
  }
  const gate = gateRecordSchema.safeParse(parseJson(recordText ?? "")).data;
  const train = gate?.status === "done" && gate.result.kind === "train" ? gate.result : null;
  return { ...EMPTY_COMMIT_TRANSFER, commit: train?.top_sha ?? null };
}

/**
 * Retries `operation` while the git remote is unreachable and the job is not stopped. Reports the delay to the owner.
 */
async function retryWhileUnreachable(
  runner: RunnerContext,
  lease: JobLease,
  operation: () => Promise<void>,
): Promise<void> {
  for (let retryCount = 0; ; retryCount++) {
    try {
      await operation();
      return retryCount > 0 ? await lease.sendMessage({ type: "wait", reason: null }) : undefined;
    } catch (error) {
      if (!isArcError(error, "unreachable") || runner.abortSignal.aborted || (await lease.isStopRequested()))
        throw error;
      const reason = `${runner.name} cannot reach the remote (${error.message})`;
      if (retryCount === 0) await lease.sendMessage({ type: "wait", reason });
      await sleep(REMOTE_RETRY_DELAY_MS, lease.lostSignal);
    }
  }
}

async function waitForJobExit({ launcher }: RunnerContext, timeoutMs: number): Promise<void> {
  const exitController = new AbortController();
  const stopWatching = launcher.watchJobs(() => exitController.abort());
  await sleep(timeoutMs, exitController.signal).finally(stopWatching);
}

const readResultFile = ({ dir, kind }: Job): string | null => tryReadFile(join(dir, getResultFileName(kind)));

const isFinalRecord = ({ kind }: Job, recordText: string | null): boolean =>
  recordText !== null && (kind === "attempt" || (parseJson(recordText) as { status?: string })?.status !== "running");
