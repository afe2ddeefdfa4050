// Detects that tasks cannot advance without the owner, so that `wait` fails instead of blocking indefinitely.

import { listWatchedBranches } from "../../loop/steps/remote.ts";
import { type Backlog, getPlan, getTaskTarget } from "../../model/backlog.ts";
import { getNextCommand, type NextCommand } from "../../model/block-reason-format.ts";
import { getBlockReason, getSchedulingBlockReason } from "../../model/block-reasons.ts";
import { listUnmergedDependencyIds } from "../../model/dependencies.ts";
import { ArcError, isArcError } from "../../model/errors.ts";
import { getProgress, willAdvance } from "../../model/progress.ts";
import { computeSchedulerUsage } from "../../model/scheduler-usage.ts";
import { findTargetTip } from "../../model/target-branch.ts";
import { hasStatus, type Task } from "../../model/task.ts";
import type { Project } from "../../store/project.ts";
import { describeTaskBlock, formatNextCommandHint } from "./refusal-errors.ts";

/** Throws if, by the scheduling rules, neither `tasks` nor their dependencies can advance without the owner. */
export async function assertProgressPossible(
  project: Project,
  backlog: Backlog,
  tasks: Task[],
  signal?: AbortSignal,
): Promise<void> {
  const usage = computeSchedulerUsage(backlog);
  const dependencyClosure = new Set(tasks);
  for (const task of dependencyClosure) {
    const awaitsDependencies = hasStatus(task, "todo.ready")
      ? getPlan(backlog, task).auto !== "off"
      : task.stacked_on && getProgress(backlog, usage, task) === "dependent";
    if (!awaitsDependencies) continue;
    for (const id of listUnmergedDependencyIds(backlog, usage, task))
      dependencyClosure.add(backlog.tasks.get(id) ?? task);
  }
  const canAdvance = (task: Task): boolean => willAdvance(backlog, usage, task);
  const targetBlockedTasks = [...dependencyClosure].filter(
    (task) => findFailedTargetTip(task) && listWatchedBranches(backlog, [task]).length > 0,
  );
  if ([...dependencyClosure, ...listPotentialFixTasks(backlog, targetBlockedTasks)].some(canAdvance)) return;
  if ((await hasTargetAdvanced(project, backlog, targetBlockedTasks, signal)) || signal?.aborted) return;
  const findCommand = (task: Task, reason = getBlockReason(backlog, usage, task)): NextCommand | null =>
    reason && getNextCommand(reason, task);
  const blockedTask = [...dependencyClosure].find((task) => findCommand(task)) ?? (tasks[0] as Task);
  const block = describeTaskBlock(backlog, blockedTask);
  throw new ArcError(
    "refused",
    `${blockedTask.id} needs you: it is ${blockedTask.status.name}${block ? ` (${block.reason})` : ""}`,
    formatNextCommandHint(
      block?.command ?? findCommand(blockedTask, getSchedulingBlockReason(backlog, usage, blockedTask)),
      blockedTask.id,
    ),
  );
}

/** Returns the tip of the target branch at which `task` failed its gate or its push was refused, or `null`. */
const findFailedTargetTip = (task: Task): string | null =>
  hasStatus(task, "review.rework_pending") ? task.status.main_sha : (task.gate?.hold?.main_sha ?? null);

/**
 * Returns the tasks, of any plan, that may still land on a failing target branch that one of `tasks` is waiting for.
 */
function listPotentialFixTasks(backlog: Backlog, tasks: Task[]): Task[] {
  const blockedTasks = tasks.filter(
    (task) => hasStatus(task, "review.rework_pending") && task.status.cause === "red_main",
  );
  const failingTargets = new Set(blockedTasks.map((task) => getTaskTarget(backlog, task)));
  const mayLand = (task: Task): boolean =>
    getPlan(backlog, task).auto === "merge" || hasStatus(task, "review.integrating", "review.ready_to_merge");
  return failingTargets.size === 0
    ? []
    : [...backlog.tasks.values()].filter((task) => failingTargets.has(getTaskTarget(backlog, task)) && mayLand(task));
}

/**
 * Returns whether the target branch of one of `tasks` has advanced. A loop retries that task after its next remote
 * poll.
 */
async function hasTargetAdvanced(
  project: Project,
  backlog: Backlog,
  tasks: Task[],
  signal?: AbortSignal,
): Promise<boolean> {
  if (tasks.length === 0) return false;
  const { config } = backlog;
  const { createGitFromConfig } = await import("../../git/index.ts");
  try {
    const tips = await createGitFromConfig(project.repository, config, { signal }).remote.listRemoteTips(
      listWatchedBranches(backlog, tasks),
    );
    return tasks.some((task) => {
      const targetTip = findTargetTip(config, getTaskTarget(backlog, task), tips);
      return targetTip && targetTip !== findFailedTargetTip(task);
    });
  } catch (error) {
    if (isArcError(error, "unreachable") || signal?.aborted) return false;
    throw error;
  }
}
