// Selects the remote branches to poll, and reads the polled tips.

import { type Backlog, getPlan, getTaskBranch, getTaskTarget } from "../../model/backlog.ts";
import { getSkipReason } from "../../model/skip-reasons.ts";
import { findTargetTip, listTargetBranches } from "../../model/target-branch.ts";
import { hasStatus, type Task } from "../../model/task.ts";
import type { LoopSnapshot } from "../snapshot.ts";

export function isAwaitingReverify(backlog: Backlog, task: Task): boolean {
  if (!hasStatus(task, "review.rework_pending") || getPlan(backlog, task).auto === "off") return false;
  return task.status.cause === "commands" || task.status.cause === "red_main";
}

/** Returns the remote branches whose tips `tasks` wait for. An empty array means that no poll is needed. */
export function listWatchedBranches(backlog: Backlog, tasks: Iterable<Task>): string[] {
  const { config } = backlog;
  const branches = new Set<string>();
  for (const task of tasks) {
    const gateHold = task.gate?.hold;
    const awaitsTarget =
      (gateHold && !gateHold.is_target_busy && hasStatus(task, "review.integrating")) ||
      isAwaitingReverify(backlog, task);
    const awaitsTaskBranch = gateHold?.branch_moved && hasStatus(task, "review.verifying");
    if (!(awaitsTarget || awaitsTaskBranch) || getSkipReason(backlog, task)) continue;
    if (awaitsTaskBranch) branches.add(getTaskBranch(config, task));
    else for (const branch of listTargetBranches(config, getTaskTarget(backlog, task))) branches.add(branch);
  }
  return [...branches];
}

/**
 * Returns the tips of the last poll if it started after `sinceTime`. An older poll could undo the latest transition.
 */
function findTipsObservedAfter({ remote, now }: LoopSnapshot, sinceTime: string): Map<string, string> | null {
  // A time after `now` was recorded before the clock was set back, so it precedes every other time.
  const normalizeTime = (time: number): number => (time > now ? 0 : time);
  return remote && normalizeTime(remote.polledAt) > normalizeTime(Date.parse(sinceTime)) ? remote.tips : null;
}

export const getBranchTipObservedAfter = (snapshot: LoopSnapshot, branch: string, sinceTime: string): string | null =>
  findTipsObservedAfter(snapshot, sinceTime)?.get(branch) ?? null;

export function getTargetTipObservedAfter(snapshot: LoopSnapshot, task: Task, sinceTime: string): string | null {
  const target = getTaskTarget(snapshot, task);
  const tips = snapshot.remote?.polledBranches.has(target) && findTipsObservedAfter(snapshot, sinceTime);
  return (tips && findTargetTip(snapshot.config, target, tips)) || null;
}
