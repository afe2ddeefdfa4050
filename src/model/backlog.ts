import type { Config } from "./config.ts";
import { compareIdsByNumber } from "./ids.ts";
import type { Plan } from "./plan.ts";
import type { Task } from "./task.ts";
import type { TaskStatusName } from "./task-status.ts";
import type { Train } from "./train.ts";

/** The task counts and the total cost of a plan. */
export interface PlanTotals {
  tasks: number;
  merged: number;
  cancelled: number;
  micros: number;
  cost_unknown: boolean;
  cost_estimated?: boolean;
}

/** A snapshot of the open and recently finished plans and tasks. Archived tasks appear only as totals. */
export interface Backlog {
  now: number;
  config: Config;
  configHash: string;
  plans: Map<string, Plan>;
  /** The tasks in claim order, keyed by id. */
  tasks: Map<string, Task>;
  /** The trains that are being tested or landed, keyed by id. */
  trains: Map<string, Train>;
  /** The totals of the archived tasks, keyed by plan id. */
  archivedTotals: Map<string, PlanTotals>;
  /** The status of each archived or omitted task that an open task depends on. */
  archivedStates: Map<string, TaskStatusName>;
  /** Set if `tasks` is only the working set: the number of unstarted tasks that it omits, keyed by plan id. */
  omittedCounts?: Map<string, number>;
  /** The ids of the plans and tasks whose `.md` file does not match the `hash` in their record. */
  externallyEditedIds: Set<string>;
  /** Maps the id of each plan or task record that cannot be read to its error message. */
  corruptRecords: Map<string, string>;
  /** A directory whose file system is full. No job starts while it is set. */
  fullDirectory?: string | null;
}

export const EMPTY_TOTALS: PlanTotals = { tasks: 0, merged: 0, cancelled: 0, micros: 0, cost_unknown: false };

export const addTaskToTotals = (totals: PlanTotals, task: Task): PlanTotals => ({
  tasks: totals.tasks + 1,
  merged: totals.merged + Number(task.status.name === "done.merged"),
  cancelled: totals.cancelled + Number(task.status.name === "failed.cancelled"),
  micros: totals.micros + task.cost.total,
  cost_unknown: totals.cost_unknown || task.cost.unknown,
  ...((totals.cost_estimated || task.cost.estimated) && { cost_estimated: true }),
});

export function computeTotalsByPlan({ archivedTotals, tasks }: Backlog): Map<string, PlanTotals> {
  const totals = new Map(archivedTotals);
  for (const task of tasks.values())
    totals.set(task.plan, addTaskToTotals(totals.get(task.plan) ?? EMPTY_TOTALS, task));
  return totals;
}

export const listPlanTasks = ({ tasks }: Backlog, planId: string): Task[] =>
  [...tasks.values()].filter((task) => task.plan === planId);

export function groupTasksByPlan(tasks: Iterable<Task>): Map<string, Task[]> {
  return Map.groupBy(tasks, (task) => task.plan);
}

export const comparePlansByPriority = (a: Plan, b: Plan): number =>
  a.priority === b.priority ? compareIdsByNumber(a.id, b.id) : a.priority < b.priority ? -1 : 1;

/** Sorts by plan priority, then plan number, then task number. Omits a task whose plan is not in `plans`. */
export function sortInClaimOrder(plans: Iterable<Plan>, tasks: Iterable<Task>): Task[] {
  const groups = groupTasksByPlan(tasks);
  return [...plans]
    .sort(comparePlansByPriority)
    .flatMap((plan) => groups.get(plan.id)?.sort((a, b) => compareIdsByNumber(a.id, b.id)) ?? []);
}

export function getPlan(backlog: Backlog, task: Task): Plan {
  const plan = backlog.plans.get(task.plan);
  if (!plan) throw new Error(`plan ${task.plan} of task ${task.id} is not in the backlog`);
  return plan;
}

export const getTargetBranch = (config: Config, plan: Plan): string =>
  plan.settings.onto ?? config.repository.main_branch;

export const getTaskTarget = (backlog: Backlog, task: Task): string =>
  getTargetBranch(backlog.config, getPlan(backlog, task));

/** Whether `branch` has the change of `task`, a task of `plan`, once that task is merged. */
export const isTaskVisibleOn = (config: Config, task: Task, plan: Plan, branch: string): boolean =>
  getTargetBranch(config, plan) === branch || (task.containing_branches ?? []).includes(branch);

/** Whether a task of `dependentPlan` may depend on `task`, a task of `plan`. */
export const isTaskVisibleTo = (config: Config, task: Task, plan: Plan, dependentPlan: Plan): boolean =>
  plan.settings.onto === undefined || isTaskVisibleOn(config, task, plan, getTargetBranch(config, dependentPlan));

export const addContainingBranch = (task: Task, branch: string): Task => ({
  ...task,
  containing_branches: [...new Set([...(task.containing_branches ?? []), branch])],
});

export const getTaskBranch = (config: Config, task: Task): string =>
  task.branch ?? `${config.repository.branch_prefix}${task.id}`;

export const findTaskStatusName = (backlog: Backlog, id: string): TaskStatusName | null =>
  backlog.tasks.get(id)?.status.name ?? backlog.archivedStates.get(id) ?? null;
