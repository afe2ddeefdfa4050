// Deletes the Redis keys and the transfer branches of closed jobs.
import { saveCommit } from "../../checkouts/index.ts";
import type { Git } from "../../git/index.ts";
import { getSavedRefName } from "../../model/jobs.ts";
import { getTransferBranch } from "../commit-transfer.ts";
import { getBullJobId } from "../protocol.ts";
import type { RelayContext, RemoteJob } from "./context.ts";
import { requestJobStop } from "./lease-polling.ts";

/** Deletes the job's keys and sets `leaseEndCause`, unless a runner still holds the lease and so could still push. */
export async function deleteJobFromRedis(context: RelayContext, remoteJob: RemoteJob): Promise<void> {
  const { redis, getOutputKey, getStopKey } = context.connection;
  const { job, record } = remoteJob;
  if (record.sent && (await context.getQueue(job).remove(getBullJobId(job.token))) === 0) {
    if (!record.result) await requestJobStop(context, remoteJob);
    return;
  }
  await redis.del(getOutputKey(job.token), getStopKey(job.token));
  remoteJob.leaseEndCause = "runner";
}

/** Deletes the transfer branches of `remoteJobs`. First saves the commits of any attempt that returned no result. */
export async function deleteTransferBranches(context: RelayContext, git: Git, remoteJobs: RemoteJob[]): Promise<void> {
  const transferBranches = remoteJobs.flatMap(({ job }) =>
    job.kind === "verify" ? [] : [getTransferBranch(job, "owner"), getTransferBranch(job, "runner")],
  );
  const tips =
    transferBranches.length > 0 ? await git.remote.listRemoteTips(transferBranches) : new Map<string, string>();
  for (const { job, record } of remoteJobs) {
    const transferBranch = getTransferBranch(job, "owner");
    if (job.kind !== "attempt" || record.commits_imported || !tips.has(transferBranch)) continue;
    const commit = (await git.remote.fetchBranches([transferBranch])).get(transferBranch);
    if (commit) await saveCommit(git, getSavedRefName(job.attempt_id), commit);
  }
  await git.remote.pushBranches([...tips].map(([branch, expected]) => ({ branch, to: null, expected })));
  for (const { job } of remoteJobs) {
    context.jobRecords.remove("closed", job.token);
    context.closedJobs.delete(job.token);
  }
}
