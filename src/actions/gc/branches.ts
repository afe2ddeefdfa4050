import { BRANCH_REF_PREFIX, FETCHED_REF_PREFIX, toBranchRef } from "../../git/index.ts";
import { getTaskBranch } from "../../model/backlog.ts";
import type { Task } from "../../model/task.ts";
import { isTaskMerged } from "../../model/task.ts";
import { formatCount } from "../../model/text.ts";
import type { GcContext } from "./context.ts";
import type { TargetHistory } from "./target-history.ts";

/** Deletes each local and remote branch of `tasks` whose changes are all on a target branch. */
export async function sweepBranches(context: GcContext, history: TargetHistory, tasks: Task[]): Promise<void> {
  const { git, config, dryRun } = context;
  const localTips = await git.refs.listRefs(BRANCH_REF_PREFIX);
  const remoteDeletions: { branch: string; to: null; expected: string }[] = [];
  for (const task of tasks) {
    const branch = getTaskBranch(config, task);
    const [localTip, remoteTip] = [localTips.get(toBranchRef(branch)), history.remoteBranchTips?.get(branch)];
    const reason = `it holds work of ${task.id} that is not on main`;
    if (localTip && (await history.containsChanges(localTip, task))) await deleteLocalBranch(context, branch, localTip);
    else if (localTip) context.reportItem("kept", "branch", branch, reason);
    if (remoteTip && remoteTip === task.head_sha && (await history.containsChanges(remoteTip, task)))
      remoteDeletions.push({ branch, to: null, expected: remoteTip });
    else if (remoteTip) context.reportItem("kept", "branch", `${branch} on ${config.repository.remote}`, reason);
  }
  const results = dryRun ? [] : await git.remote.pushBranches(remoteDeletions);
  for (const [index, { branch }] of remoteDeletions.entries()) {
    const result = results[index];
    const name = `${branch} on ${config.repository.remote}`;
    if (result?.status === "refused") context.reportItem("kept", "branch", name, result.message);
    else if (result?.status !== "stale") context.reportItem("removed", "branch", name);
  }
}

async function deleteLocalBranch(context: GcContext, branch: string, tip: string): Promise<void> {
  const { git, dryRun, hostPaths } = context;
  // A dry run has not removed arc's checkouts, so ignore them.
  const worktreePaths = (await git.worktrees.listWorktreesOnBranch(branch, null)).filter(
    (path) => !(dryRun && path.startsWith(hostPaths.checkouts)),
  );
  if (worktreePaths[0]) return context.reportItem("kept", "branch", branch, `it is checked out in ${worktreePaths[0]}`);
  if (dryRun || (await deleteRef(context, toBranchRef(branch), tip))) context.reportItem("removed", "branch", branch);
}

/** Deletes each fetched ref whose changes are on a target branch, except the current target tips. */
export async function sweepFetchedRefs(context: GcContext, history: TargetHistory, tasks: Task[]): Promise<void> {
  const tasksByHead = new Map(tasks.filter(isTaskMerged).map((task) => [task.head_sha, task]));
  let deletedCount = 0;
  for (const [ref, commit] of await context.git.refs.listRefs(FETCHED_REF_PREFIX)) {
    if (history.targetTips.includes(commit) || !(await history.containsChanges(commit, tasksByHead.get(commit))))
      continue;
    if (context.dryRun || (await deleteRef(context, ref, commit))) deletedCount++;
  }
  if (deletedCount > 0) context.reportItem("removed", "refs", FETCHED_REF_PREFIX, formatCount(deletedCount, "old tip"));
}

/** Returns `false` if a concurrent loop has moved or deleted `ref`. */
async function deleteRef({ git }: GcContext, ref: string, expected: string): Promise<boolean> {
  try {
    await git.refs.updateRefs([{ ref, to: null, expected }]);
    return true;
  } catch (error) {
    if ((await git.refs.resolveRef(ref)) === expected) throw error;
    return false;
  }
}
