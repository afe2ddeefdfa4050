// Commits move between clones only through the git remote, on one transfer branch per job and direction.

import { saveCommit } from "../checkouts/index.ts";
import { type Git, toBranchRef } from "../git/index.ts";
import { ArcError } from "../model/errors.ts";
import { type AttemptJob, getSavedRefName, type Job } from "../model/jobs.ts";
import { listSavedRefs } from "../task-branch/rebuild.ts";
import type { CommitTransfer } from "./protocol.ts";

export const getTransferBranch = ({ config, token }: Job, recipient: "runner" | "owner"): string =>
  `${config.repository.branch_prefix}fleet/${token}-to-${recipient}`;

/**
 * Describes the branch `tip` and the task's saved refs, except those that the peer has according to `peerSavedRefs`.
 */
export async function createCommitTransfer(
  git: Git,
  job: AttemptJob,
  tip: string | null,
  peerSavedRefs: CommitTransfer["saved_refs"],
): Promise<CommitTransfer> {
  const savedRefs: CommitTransfer["saved_refs"] = {};
  const commits = tip ? [tip] : [];
  for (const { ref, commit, isRewound } of await listSavedRefs({ job, git })) {
    if (peerSavedRefs[ref] === commit) continue;
    // Commits that were removed from main must not be pushed again, so send only the merge base with `pushed_sha`.
    const pushedCommit =
      isRewound && job.pushed_sha && (await git.history.hasCommit(job.pushed_sha)) ? job.pushed_sha : null;
    const commitToSend = isRewound ? pushedCommit && (await git.history.findMergeBase(commit, pushedCommit)) : commit;
    if (commitToSend) savedRefs[ref] = commitToSend;
    if (!isRewound) commits.unshift(commit);
  }
  const parents = [...new Set(commits)];
  const [newestCommit = null] = parents;
  if (!newestCommit || parents.length === 1) return { commit: newestCommit, tip, saved_refs: savedRefs };
  const message = `Transfer the commits of ${job.attempt_id}`;
  return {
    commit: await git.history.createCommit({
      tree: await git.history.getTreeId(newestCommit),
      parents,
      message,
      temporary: true,
    }),
    tip,
    saved_refs: savedRefs,
  };
}

/** Pushes `commit`, if any, to `branch`. Idempotent. */
export async function pushCommitTransfer(git: Git, branch: string, { commit }: CommitTransfer): Promise<void> {
  if (!commit) return;
  const [result] = await git.remote.pushBranches([{ branch, to: commit, expected: null }]);
  if (result?.status === "refused") throw new ArcError("refused", `the remote refused ${branch}: ${result.message}`);
}

/** Creates the saved refs of a fetched transfer in this clone. Never overwrites an existing ref. */
export async function importSavedRefs(git: Git, transfer: CommitTransfer): Promise<void> {
  for (const [ref, commit] of Object.entries(transfer.saved_refs))
    if (await git.history.hasCommit(commit)) await saveCommit(git, ref, commit);
}

/**
 * Moves the task's local branch to `newTip`. If the old tip is reachable from neither `newTip` nor `retainedTips`,
 * saves it first. Returns `false`, and changes nothing, if the branch is checked out.
 */
export async function moveLocalTaskBranch(
  git: Git,
  job: AttemptJob,
  newTip: string | null,
  retainedTips: string[] = [],
): Promise<boolean> {
  const ref = toBranchRef(job.branch);
  const tip = await git.refs.resolveRef(ref);
  if (tip === newTip) return true;
  if (tip && (await git.worktrees.listWorktreesOnBranch(job.branch, null)).length > 0) return false;
  if (tip && !(await git.history.isReachableFromAny(tip, newTip ? [newTip, ...retainedTips] : retainedTips)))
    await saveCommit(git, getSavedRefName(job.attempt_id), tip);
  await git.refs.updateRefs([{ ref, to: newTip, expected: tip }]);
  return true;
}
