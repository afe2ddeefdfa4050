// Builds a job request from the owner's clone and store, and enqueues it.

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { releaseTaskWorktree } from "../../checkouts/index.ts";
import { type Git, toBranchRef } from "../../git/index.ts";
import { readVerdict } from "../../jobs/verdict-files.ts";
import { getErrorMessage, isArcError } from "../../model/errors.ts";
import { type AttemptJob, getSavedRefName, type VerifyJob } from "../../model/jobs.ts";
import { COMMAND_STAGES } from "../../model/stages.ts";
import { readTail } from "../../system/files.ts";
import { AttemptError } from "../../task-branch/context.ts";
import { listSavedRefs } from "../../task-branch/rebuild.ts";
import { fetchRemoteTips, findLocalTip } from "../../task-branch/tips.ts";
import { createCommitTransfer, getTransferBranch, pushCommitTransfer } from "../commit-transfer.ts";
import {
  type CommitTransfer,
  EMPTY_COMMIT_TRANSFER,
  GATE_VERDICT_FILES,
  getBullJobId,
  isMirroredPath,
  type JobRequest,
} from "../protocol.ts";
import { type RelayContext, type RemoteJob, scheduleRetry } from "./context.ts";
import { writeFailedAttempt } from "./job-files.ts";

/** Larger than the log excerpt in a `GateFailure`. */
const LOG_TAIL_BYTES = 16 * 1024;

export async function prepareJobRequest(context: RelayContext, remoteJob: RemoteJob): Promise<void> {
  const { job } = remoteJob;
  if (job.kind !== "attempt") {
    remoteJob.pendingRequest = {
      job,
      commit_transfer: EMPTY_COMMIT_TRANSFER,
      files: job.kind === "verify" ? readEarlierVerdictFiles(job) : {},
    };
    return;
  }
  try {
    const git = context.createGit(job);
    const transfer = await collectLocalCommits(git, job);
    await pushCommitTransfer(git, getTransferBranch(job, "runner"), transfer);
    remoteJob.pendingRequest = {
      job: { ...job, uncommitted_edits_sha: await findUncommittedEdits(git, job) },
      commit_transfer: transfer,
      files: {},
    };
  } catch (error) {
    if (isArcError(error, "unreachable"))
      return scheduleRetry(remoteJob, `the remote cannot be reached (${error.message})`);
    const isBranchError = error instanceof AttemptError || isArcError(error, "refused");
    writeFailedAttempt(job, getErrorMessage(error), { ending: isBranchError ? "branch" : "failed" });
    context.closeJob(remoteJob);
  }
}

export async function enqueueJobRequest(
  context: RelayContext,
  remoteJob: RemoteJob,
  request: JobRequest,
): Promise<void> {
  const { job } = remoteJob;
  const queue = context.getQueue(job);
  const id = getBullJobId(job.token);
  await queue.waitUntilReady();
  context.updateJobRecord(remoteJob, { sent: true, sent_tip_sha: request.commit_transfer.tip });
  remoteJob.pendingRequest = undefined;
  const payload = context.connection.authenticator.signMessage(["job", queue.name, id], request);
  // A train blocks all of its members, so it is added at the front of the queue.
  await queue.add(job.kind, payload, { jobId: id, lifo: job.kind === "train" });
}

/** Describes the task's commits that only the owner's clone has, since any runner may receive the next attempt. */
async function collectLocalCommits(git: Git, job: AttemptJob): Promise<CommitTransfer> {
  const branchContext = { job, git };
  await releaseTaskWorktree(job.host_paths, job.config, git, { id: job.task, attempt_id: null, branch: job.branch });
  const hasSavedRefs = job.attempt > 1 && (await listSavedRefs(branchContext)).length > 0;
  // The inverse commit of a revert is on no branch until its first attempt.
  const unpushedSha = job.unpushed_sha && (await git.history.hasCommit(job.unpushed_sha)) ? job.unpushed_sha : null;
  if (!hasSavedRefs && !unpushedSha && !(await git.refs.resolveRef(toBranchRef(job.branch))))
    return EMPTY_COMMIT_TRANSFER;
  const { mainSha, remoteSha: remote } = await fetchRemoteTips(branchContext);
  const tip = (await findLocalTip(branchContext, mainSha, null)) ?? unpushedSha;
  const isPushed = tip !== null && (await git.history.isReachableFromAny(tip, remote ? [remote, mainSha] : [mainSha]));
  return { ...(await createCommitTransfer(git, job, isPushed ? null : tip, {})), tip };
}

/** Returns the snapshot of the edits that `job.previous` left uncommitted, if it descends from the branch tip. */
async function findUncommittedEdits(git: Git, job: AttemptJob): Promise<string | undefined> {
  const savedSha = job.previous && (await git.refs.resolveRef(getSavedRefName(job.previous.attempt_id)));
  const tip = savedSha && (await git.refs.resolveRef(toBranchRef(job.branch)));
  if (!savedSha || !tip || !(await git.history.isAncestor(tip, savedSha))) return undefined;
  return savedSha !== tip && (await git.history.isTemporaryCommit(savedSha)) ? savedSha : undefined;
}

/**
 * Returns the exact content of the earlier verdicts, so that they are reused and their digest stays valid, and the
 * tails of the logs of failed commands.
 */
function readEarlierVerdictFiles({ dir }: VerifyJob): JobRequest["files"] {
  const runs = COMMAND_STAGES.flatMap((stage) => readVerdict(dir, stage)?.commands ?? []);
  const failedCommands = runs.filter(({ passed }) => !passed);
  const logPaths = failedCommands.map(({ log }) => log).filter((log) => isMirroredPath("verify", log));
  const verdictPaths = GATE_VERDICT_FILES.filter((path) => existsSync(join(dir, path)));
  return Object.fromEntries([
    ...verdictPaths.map((path) => [path, readFileSync(join(dir, path), "utf8")]),
    ...logPaths.map((path) => [path, readTail(join(dir, path), LOG_TAIL_BYTES)]),
  ]);
}
