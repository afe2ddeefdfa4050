import type { TreeMergeResult } from "../../git/index.ts";
import {
  composeSquashMessage,
  formatTaskSubject,
  formatTaskTrailer,
  parseCommitMessage,
} from "../../model/commit-message.ts";
import type { Submission, TrainJob } from "../../model/jobs.ts";
import type { TrainMemberResult } from "../../model/records.ts";
import type { RemoteSnapshot } from "../../task-branch/remote-snapshot.ts";
import { hasUnlandedCommits } from "../../task-branch/stack-base.ts";
import type { GateContext } from "../context.ts";
import { createConflictFailure, createRewoundFailure } from "../failures.ts";
import { computeTaskChange, type TaskChange } from "../task-change.ts";

export interface StackTip {
  commit: string;
  tree: string;
}

/** A member, with the tip of the stack after that member was added. */
export interface StackedCommit extends StackTip {
  member: Submission;
  change: TaskChange;
}

export interface TrainStack {
  remote: RemoteSnapshot;
  base: StackTip;
  stackedCommits: StackedCommit[];
  /** The results of the members that could not be stacked. */
  excludedMembers: TrainMemberResult[];
}

/** Stacks `job.members` on `remote.mainSha` in order, without a checkout. */
export async function buildTrainStack(gate: GateContext<TrainJob>, remote: RemoteSnapshot): Promise<TrainStack> {
  const { members } = gate.job;
  const hasBranchMoved = ({ branch, head_sha }: Submission): boolean => remote.branchTips.get(branch) !== head_sha;
  const [tree, changes] = await Promise.all([
    gate.git.history.getTreeId(remote.mainSha),
    Promise.all(members.map((member) => (hasBranchMoved(member) ? null : computeTaskChange(gate, member, remote)))),
  ]);
  const stack: TrainStack = { remote, base: { commit: remote.mainSha, tree }, stackedCommits: [], excludedMembers: [] };
  for (const [index, member] of members.entries()) {
    const { task } = member;
    const change = changes[index];
    const isOnStack = (id: string): boolean => stack.stackedCommits.some((commit) => commit.member.task === id);
    if (hasBranchMoved(member)) stack.excludedMembers.push({ task, outcome: "moved" });
    else if (!listPredecessorsInTrain(gate.job, member).every(isOnStack))
      stack.excludedMembers.push({ task, outcome: "deferred" });
    else if (!change)
      stack.excludedMembers.push({ task, outcome: "fault", fault: createRewoundFailure(member, remote.mainSha) });
    else await addMember(gate, stack, member, change);
  }
  return stack;
}

/** Returns the ids of the members that `member` may not land without. Its other predecessors have merged. */
export const listPredecessorsInTrain = ({ members }: TrainJob, { stacked_on = [] }: Submission): string[] =>
  stacked_on.filter((id) => members.some(({ task }) => task === id));

/** Stacks `member` on `tip`, or returns the conflicted paths. Creates no commit if the tree is unchanged. */
export async function stackMember(
  gate: GateContext<TrainJob>,
  tip: StackTip,
  { member, change }: Pick<StackedCommit, "member" | "change">,
): Promise<StackedCommit | string[]> {
  const merge = await mergeMemberTree(gate, tip, member, change);
  if (!merge.clean) return merge.conflicts;
  const { tree } = merge;
  const commit = tree === tip.tree ? tip.commit : await commitMember(gate, tip, tree, member, change);
  return { member, change, tree, commit };
}

async function addMember(
  gate: GateContext<TrainJob>,
  stack: TrainStack,
  member: Submission,
  change: TaskChange,
): Promise<void> {
  const { base, stackedCommits, excludedMembers } = stack;
  const tip = stackedCommits.at(-1) ?? base;
  const commitOrConflicts = await stackMember(gate, tip, { member, change });
  if (!Array.isArray(commitOrConflicts)) return void stackedCommits.push(commitOrConflicts);
  const { task } = member;
  const mergeWithMain: TreeMergeResult =
    tip === base ? { clean: false, conflicts: commitOrConflicts } : await mergeMemberTree(gate, base, member, change);
  if (mergeWithMain.clean || listPredecessorsInTrain(gate.job, member).length > 0)
    excludedMembers.push({ task, outcome: "deferred" });
  else
    excludedMembers.push({
      task,
      outcome: "fault",
      fault: createConflictFailure(mergeWithMain.conflicts, base.commit),
    });
}

async function mergeMemberTree(
  { git }: GateContext,
  tip: StackTip,
  { head_sha, stacked_on }: Submission,
  change: TaskChange,
): Promise<TreeMergeResult> {
  if (change.isOnMain || change.paths.length === 0) return { clean: true, tree: tip.tree };
  if (change.baseSha === tip.commit) return { clean: true, tree: await git.history.getTreeId(head_sha) };
  // Only the own change of a stacked task is applied, whatever its history contains.
  return git.history.mergeTrees(tip.commit, head_sha, stacked_on && change.baseSha);
}

async function commitMember(
  { job, git }: GateContext,
  tip: StackTip,
  tree: string,
  { task, title, head_sha, stacked_on }: Submission,
  change: TaskChange,
): Promise<string> {
  const [subject, trailer] = [formatTaskSubject(task, title), formatTaskTrailer(task)];
  // A merge would publish the commits of a predecessor that was dropped, rebuilt or squashed.
  if (
    job.config.integration.style === "merge" &&
    !(stacked_on && (await hasUnlandedCommits(git, change.baseSha, tip.commit)))
  ) {
    const message = `Merge ${subject}\n\n${trailer}`;
    return git.history.createCommit({ tree, parents: [tip.commit, head_sha], message });
  }
  const commits = await git.history.listCommitDetails(change.baseSha, head_sha);
  const messageParts = commits.map(({ message }) => parseCommitMessage(message));
  return git.history.createCommit({
    tree,
    parents: [tip.commit],
    message: composeSquashMessage(subject, messageParts, [trailer]),
    authorSourceCommit: head_sha,
  });
}
