import {
  type Backlog,
  comparePlansByPriority,
  EMPTY_TOTALS,
  groupTasksByPlan,
  sortInClaimOrder,
} from "../model/backlog.ts";
import { addPlannerCost, convertMicrosToUsd, getPlanBudget } from "../model/budget.ts";
import type { Plan } from "../model/plan.ts";
import type { SchedulerUsage } from "../model/scheduler-usage.ts";
import { computeSchedulerUsage } from "../model/scheduler-usage.ts";
import { isMergedOrCancelled, type Task } from "../model/task.ts";
import {
  compareTasksNewestFirst,
  includeArchivedPlans,
  includeArchivedTasks,
  RECENT_TASK_COUNT,
  readArchivedTotals,
} from "../store/archive.ts";
import type { Project } from "../store/project.ts";
import { buildPlanFields, type PlanFields } from "./plan-fields.ts";
import { buildTaskView, type TaskView } from "./task-view.ts";

const RECENT_PERIOD_MS = 24 * 60 * 60 * 1000;

export interface PlanView extends PlanFields {
  priority: Plan["priority"];
  start_after: Plan["start_after"];
  max_cost_usd: number | null;
  cost_usd: number;
  total_cost_usd: number;
  cost_unknown: boolean;
  cost_estimated: boolean;
  changed_outside_arc: boolean;
  /** Counts all tasks of the plan, including those omitted from `tasks`. */
  counts: { tasks: number; merged: number; cancelled: number };
  tasks: TaskView[];
}

export interface PlanListing {
  plans: PlanView[];
  /** The records that cannot be read, with the error message of each. */
  damaged: { id: string; reason: string }[];
}

/**
 * Lists open tasks and those that finished within `RECENT_PERIOD_MS`. With `all` or `plan`, includes every finished
 * task.
 */
export function getPlanListing(
  { store }: Project,
  { plan, all = false }: { plan?: string; all?: boolean } = {},
  backlog: Backlog = store.readBacklog(),
): PlanListing {
  const usage = computeSchedulerUsage(backlog);
  const selectedPlan = plan === undefined ? null : store.records.resolvePlan(plan);
  const backlogPlans = [...backlog.plans.values()];
  const plans = selectedPlan
    ? [selectedPlan]
    : (all ? includeArchivedPlans(store.paths, backlogPlans) : backlogPlans).sort(comparePlansByPriority);
  for (const { id } of plans)
    if (!backlog.plans.has(id)) usage.totalsByPlan.set(id, readArchivedTotals(store.paths, id));
  const needsArchive = all || (selectedPlan !== null && readArchivedTotals(store.paths, selectedPlan.id).tasks > 0);
  const backlogTasks = all || selectedPlan ? [...backlog.tasks.values()] : listOpenAndRecentTasks(backlog);
  const tasks = needsArchive ? includeArchivedTasks(store.paths, backlogTasks) : backlogTasks;
  const tasksByPlan = groupTasksByPlan(sortInClaimOrder(plans, tasks));
  const isEmpty = ({ id, status }: Plan): boolean => status !== "cancelled" && !usage.totalsByPlan.get(id)?.tasks;
  const isActive = (candidate: Plan): boolean =>
    tasksByPlan.has(candidate.id) ||
    isEmpty(candidate) ||
    (candidate.status !== "cancelled" && candidate.pull_request?.state === "open");
  const visiblePlans = all || selectedPlan ? plans : plans.filter(isActive);
  return {
    plans: visiblePlans.map((candidate) =>
      buildPlanView(backlog, usage, candidate, tasksByPlan.get(candidate.id) ?? []),
    ),
    damaged: [...backlog.corruptRecords].map(([id, reason]) => ({ id, reason })),
  };
}

function listOpenAndRecentTasks({ tasks, plans, now }: Backlog): Task[] {
  const allTasks = [...tasks.values()];
  const recentlyFinishedTasks = allTasks.filter(
    (task) =>
      isMergedOrCancelled(task) &&
      plans.get(task.plan)?.status !== "cancelled" &&
      now - Date.parse(task.updated_at) < RECENT_PERIOD_MS,
  );
  return [
    ...allTasks.filter((task) => !isMergedOrCancelled(task)),
    ...recentlyFinishedTasks.sort(compareTasksNewestFirst).slice(0, RECENT_TASK_COUNT),
  ];
}

function buildPlanView(backlog: Backlog, usage: SchedulerUsage, plan: Plan, tasks: Task[]): PlanView {
  const taskTotals = usage.totalsByPlan.get(plan.id) ?? EMPTY_TOTALS;
  const budget = getPlanBudget(plan, taskTotals);
  const totals = addPlannerCost(taskTotals, plan);
  return {
    ...buildPlanFields(backlog.config, plan),
    priority: plan.priority,
    start_after: plan.start_after,
    max_cost_usd: budget.max,
    cost_usd: budget.spent,
    total_cost_usd: convertMicrosToUsd(totals.micros),
    cost_unknown: totals.cost_unknown,
    cost_estimated: totals.cost_estimated ?? false,
    changed_outside_arc: backlog.externallyEditedIds.has(plan.id),
    counts: { tasks: totals.tasks, merged: totals.merged, cancelled: totals.cancelled },
    tasks: tasks.map((task) => buildTaskView(backlog, usage, task)),
  };
}
