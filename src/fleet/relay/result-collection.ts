// Fetches the commits of finished jobs into the owner's clone, and then writes their final records. Only the relay
// pushes a task branch, and only for an active job, which fences off a runner that has lost its lease.

import { join } from "node:path";
import { saveCommit } from "../../checkouts/index.ts";
import type { Git, PushResult } from "../../git/index.ts";
import { markStopRequested } from "../../jobs/job-directory.ts";
import { getErrorMessage } from "../../model/errors.ts";
import { type AttemptJob, getSavedRefName, JOB_FILES } from "../../model/jobs.ts";
import { type AttemptFinished, attemptFinishedSchema } from "../../model/records.ts";
import { parseJson, writeAtomic, writeJson } from "../../system/files.ts";
import { AttemptError } from "../../task-branch/context.ts";
import { pushTaskBranch } from "../../task-branch/push.ts";
import { getTransferBranch, importSavedRefs, moveLocalTaskBranch } from "../commit-transfer.ts";
import { EMPTY_COMMIT_TRANSFER, type JobResultMessage } from "../protocol.ts";
import { type RelayContext, type RemoteJob, scheduleRetry } from "./context.ts";
import { writeFailedAttempt, writeGateError } from "./job-files.ts";

interface ReceivedResult {
  remoteJob: RemoteJob;
  result: JobResultMessage;
  /** The parsed record of an attempt. `null` for a gate, or if the record is missing or invalid. */
  record: AttemptFinished | null;
}

/** Collects all results with one fetch and one push. A job whose step fails is retried, so no result is lost. */
export async function collectJobResults(context: RelayContext, git: Git, remoteJobs: RemoteJob[]): Promise<void> {
  const receivedResults = remoteJobs.flatMap((remoteJob) =>
    remoteJob.record.result ? parseResult(remoteJob, remoteJob.record.result) : [],
  );
  const transferBranches = receivedResults.flatMap(({ remoteJob, result }) =>
    result.commit_transfer.commit ? getTransferBranch(remoteJob.job, "owner") : [],
  );
  const tips = transferBranches.length > 0 ? await git.remote.fetchBranches(transferBranches) : new Map();
  const validatedResults = receivedResults.map((receivedResult) => {
    const { remoteJob, result } = receivedResult;
    const transferBranch = getTransferBranch(remoteJob.job, "owner");
    if (!result.commit_transfer.commit || tips.get(transferBranch) === result.commit_transfer.commit)
      return receivedResult;
    const failure = `the runner pushed ${result.commit_transfer.commit} to ${transferBranch}, but the owner's remote has ${tips.get(transferBranch) ?? "no such branch"}; check that both clones use the same remote`;
    return parseResult(remoteJob, { ...result, record: null, failure, commit_transfer: EMPTY_COMMIT_TRANSFER });
  });
  // Import before the push, so that the next attempt recognises the remote branch as the task's own.
  for (const receivedResult of validatedResults)
    await importResultCommits(git, receivedResult).catch((error) =>
      scheduleRetry(receivedResult.remoteJob, getErrorMessage(error)),
    );
  const importedResults = validatedResults.filter(({ remoteJob }) => !remoteJob.retryState);
  const branchUpdates = importedResults.flatMap(({ remoteJob: { job }, record }) =>
    job.kind === "attempt" && record?.ending === "delivered" && record.head_sha
      ? { branch: job.branch, to: record.head_sha, expected: record.replaces_sha ?? null }
      : [],
  );
  const pushResults = await git.remote.pushBranches(branchUpdates);
  const pushResultsByBranch = new Map(branchUpdates.map(({ branch }, index) => [branch, pushResults[index]]));

  for (const receivedResult of importedResults) {
    const { remoteJob, result } = receivedResult;
    const { job } = remoteJob;
    try {
      if (job.kind === "attempt") await finishAttempt(git, job, receivedResult, pushResultsByBranch.get(job.branch));
      else finishGate(remoteJob, result);
      context.updateJobRecord(remoteJob, { commits_imported: true, result: { ...result, record: null } });
      context.closeJob(remoteJob);
    } catch (error) {
      scheduleRetry(remoteJob, getErrorMessage(error));
    }
  }
}

function parseResult(remoteJob: RemoteJob, result: JobResultMessage): ReceivedResult {
  return { remoteJob, result, record: attemptFinishedSchema.safeParse(parseJson(result.record ?? "")).data ?? null };
}

async function importResultCommits(
  git: Git,
  { remoteJob: { job, record }, result: { commit_transfer: transfer } }: ReceivedResult,
): Promise<void> {
  if (job.kind !== "attempt") return;
  await importSavedRefs(git, transfer);
  if (
    transfer.tip &&
    !(await moveLocalTaskBranch(git, job, transfer.tip, record.sent_tip_sha ? [record.sent_tip_sha] : []))
  ) {
    await saveCommit(git, getSavedRefName(job.attempt_id), transfer.tip);
  }
}

async function finishAttempt(
  git: Git,
  job: AttemptJob,
  { result, record }: ReceivedResult,
  pushResult?: PushResult,
): Promise<void> {
  const finalRecord = record && pushResult && pushResult.status !== "ok" ? await retryPush(git, job, record) : record;
  if (result.stopped) markStopRequested(job);
  if (finalRecord) return writeJson(join(job.dir, JOB_FILES.finished), { ...finalRecord, worktree: null });
  const attemptEnding = result.refused ? "branch" : "failed";
  writeFailedAttempt(job, result.failure ?? `the wrapper wrote an invalid ${JOB_FILES.finished}`, {
    ending: attemptEnding,
    transfer: result.commit_transfer,
  });
}

/** Retries a push that was stale or refused with `pushTaskBranch`, which applies the same rules as a local wrapper. */
async function retryPush(git: Git, job: AttemptJob, record: AttemptFinished): Promise<AttemptFinished> {
  const partialRecord = { ...record };
  try {
    await pushTaskBranch(
      { job, git, partialRecord },
      record.head_sha ?? "",
      (await git.remote.fetchBranches([job.branch])).get(job.branch) ?? null,
    );
    return partialRecord;
  } catch (error) {
    if (!(error instanceof AttemptError)) throw error;
    return { ...record, ending: error.ending, reason: error.message, head_sha: null };
  }
}

function finishGate({ job, record: jobRecord }: RemoteJob, { record, failure, stopped }: JobResultMessage): void {
  if (stopped) markStopRequested(job);
  if (record) writeAtomic(join(job.dir, JOB_FILES.gate), record);
  else if (failure && !(stopped && jobRecord.runner)) writeGateError(job, failure);
}
