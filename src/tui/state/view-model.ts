import { compareIdsByNumber } from "../../model/ids.ts";
import type { BacklogOverview, PlanSummary, TaskSummary } from "../../queries/overview.ts";
import type { BacklogChanges } from "../backend/update-feed.ts";
import { getTaskState, isTaskActive } from "../text/status-format.ts";

/** The UI thread's copy of the backlog, with the lists and counts that are derived from it. */
export interface BacklogViewModel {
  plans: Map<string, PlanSummary>;
  tasks: Map<string, TaskSummary>;
  /** All tasks, in the order that the scheduler claims them. */
  orderedTasks: TaskSummary[];
  /** The tasks that the Merge page lists: those awaiting approval first, then those that are held. */
  reviewQueue: TaskSummary[];
  needsOwnerCount: number;
  runningCount: number;
  hasActiveTask: boolean;
  damaged: BacklogOverview["damaged"];
}

export function applyChanges(
  previousViewModel: BacklogViewModel | null,
  { plans, tasks: changedTasks, removedTaskIds, damaged }: BacklogChanges,
): BacklogViewModel {
  const tasks = new Map(previousViewModel?.tasks);
  for (const id of removedTaskIds) tasks.delete(id);
  for (const task of changedTasks) tasks.set(task.id, task);
  const rankByPlanId = new Map(plans.map(({ id }, rank) => [id, rank]));
  const getPlanRank = (task: TaskSummary): number => rankByPlanId.get(task.plan) ?? 0;
  const orderedTasks = [...tasks.values()].sort(
    (a, b) => getPlanRank(a) - getPlanRank(b) || compareIdsByNumber(a.id, b.id),
  );
  const tasksNeedingOwner = orderedTasks.filter((task) => task.needsOwner);
  const getQueueRank = (task: TaskSummary): number => Number(task.status !== "review.awaiting_human");
  return {
    plans: new Map(plans.map((plan) => [plan.id, plan])),
    tasks,
    orderedTasks,
    reviewQueue: tasksNeedingOwner
      .filter((task) => getTaskState(task) === "review")
      .sort((a, b) => getQueueRank(a) - getQueueRank(b)),
    needsOwnerCount: tasksNeedingOwner.length + plans.filter((plan) => plan.requiredAction).length,
    runningCount: orderedTasks.filter((task) => getTaskState(task) === "doing").length,
    hasActiveTask: orderedTasks.some(isTaskActive),
    damaged,
  };
}

/** Returns the tasks that await approval and that `task` is stacked on, directly or not. The nearest is last. */
export function listUnapprovedPredecessors({ tasks }: BacklogViewModel, task: TaskSummary): TaskSummary[] {
  const ids = new Set(task.stacked_on);
  // A Set iterator also visits the elements that are added during the iteration.
  for (const id of ids) for (const predecessorId of tasks.get(id)?.stacked_on ?? []) ids.add(predecessorId);
  return [...ids]
    .flatMap((id) => tasks.get(id) ?? [])
    .filter(({ status }) => status === "review.awaiting_human")
    .reverse();
}
