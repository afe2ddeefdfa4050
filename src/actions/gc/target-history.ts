// Checks commits against the target branches. A task record alone is insufficient, as a branch may have been rewound.

import type { BranchTips } from "../../git/index.ts";
import { toTrackingRef } from "../../git/index.ts";
import { getTaskBranch } from "../../model/backlog.ts";
import { isArcError } from "../../model/errors.ts";
import { isTaskMerged, type Task } from "../../model/task.ts";
import { includeArchivedPlans } from "../../store/archive.ts";
import type { GcContext } from "./context.ts";

export interface TargetHistory {
  /** The tips of main and of each plan's `onto` branch. */
  targetTips: string[];
  /** The tips of the remote task branches, or `null` if the remote query failed. */
  remoteBranchTips: BranchTips | null;
  containsCommit(commit: string): Promise<boolean>;
  /** Whether a target branch contains `commit`, directly or as part of the squashed or merged change of `task`. */
  containsChanges(commit: string, task: Task | undefined): Promise<boolean>;
}

export async function readTargetHistory(context: GcContext, tasks: Task[]): Promise<TargetHistory> {
  const { git, config, project } = context;
  const plans = includeArchivedPlans(project.store.paths, project.store.readBacklog().plans.values());
  const targets = [
    ...new Set([config.repository.main_branch, ...plans.flatMap(({ settings }) => settings.onto ?? [])]),
  ];
  const taskBranches = tasks.filter(({ attempt }) => attempt > 0).map((task) => getTaskBranch(config, task));
  const remoteTips = await queryRemoteTips(context, targets, taskBranches);
  const tips: string[] = [];
  for (const target of targets) {
    const tip = remoteTips?.targets.get(target);
    if (remoteTips && !tip) continue;
    // A dry run fetches nothing, so it may have to use the remote-tracking ref, as during an outage.
    const localTip =
      tip && (await git.history.hasCommit(tip))
        ? tip
        : await git.refs.resolveRef(toTrackingRef(config.repository.remote, target));
    if (localTip) tips.push(localTip);
  }
  const containsCommit = (commit: string): Promise<boolean> => git.history.isReachableFromAny(commit, tips);
  const containsChanges = async (commit: string, task: Task | undefined): Promise<boolean> =>
    (await containsCommit(commit)) ||
    (task !== undefined &&
      isTaskMerged(task) &&
      task.head_sha !== null &&
      (await containsCommit(task.status.merged_sha)) &&
      (commit === task.head_sha ||
        ((await git.history.hasCommit(task.head_sha)) && (await git.history.isAncestor(commit, task.head_sha)))));
  return {
    targetTips: tips,
    remoteBranchTips: remoteTips?.branches ?? null,
    containsCommit,
    containsChanges,
  };
}

async function queryRemoteTips(
  context: GcContext,
  targets: string[],
  names: string[],
): Promise<{ targets: BranchTips; branches: BranchTips } | null> {
  const { git, dryRun, config } = context;
  try {
    const branches = await git.remote.listRemoteTips(names);
    return {
      targets: await (dryRun ? git.remote.listRemoteTips(targets) : git.remote.fetchBranches(targets)),
      branches,
    };
  } catch (error) {
    if (!isArcError(error)) throw error;
    context.reportItem("kept", "branches", `on ${config.repository.remote}`, error.message);
    return null;
  }
}
