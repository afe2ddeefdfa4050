// The git side of a pull request: pushes to its branch, conflicts with its base, and its merge commit.

import type { PullRequest } from "../../forge/interface.ts";
import { createConflictFailure } from "../../gate/failures.ts";
import { toBranchRef } from "../../git/index.ts";
import { getTaskBranch } from "../../model/backlog.ts";
import { composeSquashMessage, formatTaskSubject, parseCommitMessage } from "../../model/commit-message.ts";
import { touchesArcCode } from "../../model/config.ts";
import { ArcError } from "../../model/errors.ts";
import { getSavedRefName } from "../../model/jobs.ts";
import type { PullRequestRecord } from "../../model/pull-request.ts";
import type { PullRequestTask } from "../../model/pull-request-rules.ts";
import type { GateFailure } from "../../model/records.ts";
import { formatAttemptId, hasStatus, type Task } from "../../model/task.ts";
import { getHostPaths } from "../../store/project.ts";
import { fetchRemoteSnapshot, type RemoteSnapshot } from "../../task-branch/remote-snapshot.ts";
import { hasUnlandedCommits } from "../../task-branch/stack-base.ts";
import type { ForgeSession } from "./session.ts";

/** A task that has delivered a commit, and the branch that it lands on. */
export type SubmittedTask = PullRequestTask & { head_sha: string; base_sha: string; target: string };

export interface BranchTips extends RemoteSnapshot {
  /** The remote tip of the task's branch, or `null` if it does not exist. */
  taskTip: string | null;
}

export async function fetchTaskTips({ config, git }: ForgeSession, task: SubmittedTask): Promise<BranchTips> {
  const branch = getTaskBranch(config, task);
  const remote = await fetchRemoteSnapshot({ job: { config, target: task.target }, git }, [branch]);
  return { ...remote, taskTip: remote.branchTips.get(branch) ?? null };
}

/**
 * Returns `taskTip` if it differs from the head of `task`. If the push rewrote the history, also moves the local branch,
 * from which a rework would otherwise restore the removed commits.
 */
export async function acceptPushedCommit(
  session: ForgeSession,
  task: SubmittedTask,
  { taskTip }: BranchTips,
): Promise<string | null> {
  if (!taskTip || taskTip === task.head_sha) return null;
  const { context, config, git } = session;
  // A worker may have pushed `taskTip` since `task` was read.
  if (context.store.records.readTask(task.id).attempt !== task.attempt) return null;
  const branch = getTaskBranch(config, task);
  const localTip = await git.refs.resolveRef(toBranchRef(branch));
  if (!localTip || localTip === taskTip || (await git.history.isAncestor(task.head_sha, taskTip))) return taskTip;
  const { releaseTaskWorktree, saveCommit } = await import("../../checkouts/index.ts");
  const attempt_id = formatAttemptId(task);
  await releaseTaskWorktree(getHostPaths(context, config), config, git, { id: task.id, attempt_id, branch });
  const [checkoutPath] = await git.worktrees.listWorktreesOnBranch(branch, null);
  if (checkoutPath)
    throw new ArcError("refused", `${branch} was rewritten on the remote, and is checked out in ${checkoutPath}`);
  await saveCommit(git, getSavedRefName(attempt_id), localTip);
  await git.refs.updateRefs([{ ref: toBranchRef(branch), to: taskTip, expected: localTip }]);
  return taskTip;
}

/** Returns the tree of `mainSha` with the own change of `task`, or the conflict. */
export async function mergeOwnChange(
  session: ForgeSession,
  task: SubmittedTask,
  mainSha: string,
): Promise<{ tree: string } | { conflict: GateFailure }> {
  const baseSha = (await hasStackBase(session, task, mainSha)) ? task.base_sha : undefined;
  const merge = await session.git.history.mergeTrees(mainSha, task.head_sha, baseSha);
  return merge.clean ? { tree: merge.tree } : { conflict: createConflictFailure(merge.conflicts, mainSha) };
}

/** Whether `task` builds on a commit that never reached `mainSha`, so that a forge would show and merge too much. */
export const hasStackBase = async ({ git }: ForgeSession, task: SubmittedTask, mainSha: string): Promise<boolean> =>
  task.stacked_on !== undefined && !(await git.history.isAncestor(task.base_sha, mainSha));

/**
 * Returns a commit with `tree` that contains `mainSha`, to replace the head of `task`. It omits the history of the branch
 * if that has commits of a predecessor which was squashed or dropped.
 */
export async function createUpdateCommit(
  { config, git }: ForgeSession,
  task: SubmittedTask,
  { mainSha, tree }: { mainSha: string; tree: string },
): Promise<string> {
  const { base_sha, head_sha } = task;
  if (!task.stacked_on || !(await hasUnlandedCommits(git, base_sha, mainSha))) {
    const message = `Merge ${task.target} into ${getTaskBranch(config, task)}`;
    return git.history.createCommit({ tree, parents: [head_sha, mainSha], message });
  }
  const commits = await git.history.listCommitDetails(base_sha, head_sha);
  const message = composeSquashMessage(
    formatTaskSubject(task.id, task.settings.title),
    commits.map((commit) => parseCommitMessage(commit.message)),
  );
  return git.history.createCommit({ tree, parents: [mainSha], message, authorSourceCommit: head_sha });
}

/** Does nothing if the tip of `branch` is not `expected`. Throws if the remote refuses the push. */
export async function pushBranch(
  { git }: ForgeSession,
  update: { branch: string; to: string; expected: string | null },
): Promise<void> {
  const [result] = await git.remote.pushBranches([update]);
  if (result?.status === "refused") throw new ArcError("io", `the remote refused ${update.branch}: ${result.message}`);
}

/** Returns `null` unless the target branch contains the merge commit of `pullRequest`. */
export async function findMerge(
  session: ForgeSession,
  task: SubmittedTask,
  pullRequest: PullRequest,
): Promise<PullRequestRecord["merge"]> {
  const { history } = session.git;
  const commit = pullRequest.mergeCommitSha;
  const { mainSha } = await fetchTaskTips(session, task);
  if (!commit || !(await history.isAncestor(commit, mainSha))) return null;
  const [parent = commit] = (await history.getCommitDetails(commit)).parents;
  const tree = await history.getTreeId(commit);
  const testedCommit = findTestedCommit(task);
  const isTested = testedCommit !== null && (await history.getTreeId(testedCommit)) === tree;
  const head_sha = await findMergedHead(session, [pullRequest.headSha, task.head_sha], commit);
  const knownHead = task.pull_request.head_sha;
  const mergedHead = head_sha ?? (knownHead && (await history.hasCommit(knownHead)) ? knownHead : task.base_sha);
  const changedPaths = (await history.listChangedPaths(parent, commit)).map(({ path }) => path);
  return {
    commit,
    head_sha: mergedHead,
    base_sha: (mergedHead !== task.head_sha && (await history.findMergeBase(mergedHead, parent))) || task.base_sha,
    touches_arc_code: touchesArcCode(session.config, changedPaths),
    test: isTested ? "passed" : "pending",
    test_failure: null,
  };
}

const findTestedCommit = (task: Task): string | null =>
  hasStatus(task, "review.ready_to_merge") ? task.status.landing.commit : null;

/**
 * Returns the first of `heads` whose whole change is in `commit`. A forge's own value is not enough: Gitea reports the
 * current tip of the branch even after the merge.
 */
async function findMergedHead({ git }: ForgeSession, heads: string[], commit: string): Promise<string | null> {
  for (const head of new Set(heads)) {
    if (await git.history.isAncestor(head, commit)) return head;
    if ((await git.history.hasCommit(head)) && (await git.history.isMergeEmpty(commit, head))) return head;
  }
  return null;
}
