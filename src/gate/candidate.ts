import { isStorePath, type VerifyJob } from "../model/jobs.ts";
import type { GateFailure } from "../model/records.ts";
import { abbreviateSha } from "../model/text.ts";
import { checkWithCachedTips, fetchRemoteSnapshot } from "../task-branch/remote-snapshot.ts";
import { resolveStackBase } from "../task-branch/stack-base.ts";
import { type GateContext, GateRefusedError } from "./context.ts";
import { findOverridableFailure } from "./delivery-checks.ts";
import {
  createConflictFailure,
  createEmptyChangeFailure,
  createRewoundFailure,
  createStackConflictFailure,
  createStorePathFailure,
} from "./failures.ts";
import { computeTaskChange, type TaskChange } from "./task-change.ts";

/** A head that merges cleanly with main. */
export interface MergedHead {
  /** The tip of the target branch. */
  targetSha: string;
  /** The commit that the head is merged into: `targetSha`, or the result of `resolveStackBase` for a stacked task. */
  mainSha: string;
  change: TaskChange;
  /** The merge result: an existing commit if the head or main contains the other, otherwise a new tree. */
  merge: { commit: string } | { tree: string };
  failure: null;
}

/** A head that conflicts with main or fails a delivery check. */
interface RejectedHead {
  targetSha: string;
  mainSha: string;
  change: TaskChange | null;
  failure: GateFailure;
}

/** The merge of the head and main as a commit, which the stages evaluate. */
export interface MergeCandidate extends MergedHead {
  commit: string;
}

/** Fetches the remote, validates `job.head_sha`, and merges it with main without a checkout. */
export const validateAndMergeHead = (gate: GateContext<VerifyJob>): Promise<MergedHead | RejectedHead> =>
  checkWithCachedTips(
    gate.job,
    (listedAfter) => fetchAndMergeHead(gate, listedAfter),
    ({ failure }) => failure !== null,
  );

async function fetchAndMergeHead(
  gate: GateContext<VerifyJob>,
  listedAfter?: number,
): Promise<MergedHead | RejectedHead> {
  const { job, git } = gate;
  const remote = await fetchRemoteSnapshot(gate, [job.branch], listedAfter);
  assertBranchAtHead(job, remote.branchTips.get(job.branch));
  const targetSha = remote.mainSha;
  const mainSha = await resolveStackBase(gate, targetSha);
  if (!mainSha) return { targetSha, mainSha: targetSha, change: null, failure: createStackConflictFailure(targetSha) };
  const change = await computeTaskChange(gate, job, { ...remote, mainSha });
  if (!change) return { targetSha, mainSha, change, failure: createRewoundFailure(job, mainSha) };
  const failure = findDeliveryFailure(job, change, mainSha) ?? (await findOverridableFailure(gate, change, mainSha));
  if (failure) return { targetSha, mainSha, change, failure };
  if (change.isOnMain) return { targetSha, mainSha, change, merge: { commit: mainSha }, failure };
  if (change.baseSha === mainSha) return { targetSha, mainSha, change, merge: { commit: job.head_sha }, failure };
  const merge = await git.history.mergeTrees(mainSha, job.head_sha);
  return merge.clean
    ? { targetSha, mainSha, change, merge, failure }
    : { targetSha, mainSha, change, failure: createConflictFailure(merge.conflicts, mainSha) };
}

export async function commitCandidate(
  { job, git }: GateContext<VerifyJob>,
  mergedHead: MergedHead,
): Promise<MergeCandidate> {
  const { merge, mainSha } = mergedHead;
  if ("commit" in merge) return { ...mergedHead, commit: merge.commit };
  const message = `Verify ${job.attempt_id}`;
  const commit = await git.history.createCommit({
    tree: merge.tree,
    parents: [mainSha, job.head_sha],
    message,
    temporary: true,
  });
  return { ...mergedHead, commit };
}

function assertBranchAtHead({ branch, head_sha }: VerifyJob, remoteTipSha: string | undefined): void {
  if (remoteTipSha === head_sha) return;
  const actualState = remoteTipSha ? `is at ${abbreviateSha(remoteTipSha)}` : "does not exist";
  throw new GateRefusedError(
    `its branch moved: the remote ${branch} ${actualState}, and the attempt's head is ${abbreviateSha(head_sha)}`,
    true,
  );
}

/** Repeats the wrapper's checks of the change, because the owner may have edited the branch manually. */
function findDeliveryFailure(job: VerifyJob, { paths, isOnMain }: TaskChange, mainSha: string): GateFailure | null {
  if (paths.length === 0) return job.allow_noop ? null : createEmptyChangeFailure(mainSha);
  const storePaths = paths.filter(isStorePath);
  return storePaths.length > 0 && !isOnMain ? createStorePathFailure(storePaths, mainSha) : null;
}
