// The owner's commands that update a record and start no job.

import { listPlanTasks } from "../../model/backlog.ts";
import { formatCommand } from "../../model/block-reason-format.ts";
import {
  addPlannerCost,
  formatBudgetExhausted,
  getBudgetRecoveryVerb,
  getPlanBudget,
  isBudgetExhausted,
} from "../../model/budget.ts";
import { ArcError } from "../../model/errors.ts";
import { getItemKind } from "../../model/ids.ts";
import type { AutoLevel, Plan, Priority, StartCondition } from "../../model/plan.ts";
import { getSkipReason } from "../../model/skip-reasons.ts";
import { hasStatus, isMergedOrCancelled, type Task } from "../../model/task.ts";
import { isActionAllowed } from "../../model/task-actions.ts";
import { markTaskReady } from "../../model/transitions/task.ts";
import type { Project } from "../../store/project.ts";
import { requireUncancelledPlan, updatePlan, updateTask } from "../record-updates.ts";
import {
  assertNotBlocked,
  createExternalEditError,
  createInvalidStateError,
  createRefusalError,
} from "../tasks/refusal-errors.ts";

export interface ConfirmationResult {
  plan: Plan;
  /** The tasks that moved to `todo.ready`. */
  tasks: Task[];
}

/** Confirms a plan and its proposed tasks, or one task of a confirmed plan. With `dryRun`, writes nothing. */
export function confirmPlanOrTask(
  { store }: Project,
  reference: string,
  { dryRun = false } = {},
): Promise<ConfirmationResult> {
  return store.runTransaction((transaction) => {
    const id = store.records.resolveId(reference);
    const backlog = store.readBacklog();
    const singleTask = getItemKind(id) === "task" ? store.records.readTask(id) : null;
    const plan = requireUncancelledPlan(store.records.readPlan(singleTask?.plan ?? id));
    if (singleTask && !isActionAllowed("confirm", singleTask.status.name))
      throw createInvalidStateError(backlog, singleTask, "be confirmed");
    if (singleTask && plan.status === "draft")
      throw createRefusalError(singleTask, "be confirmed", {
        reason: "its plan is a draft",
        command: { verb: "confirm", id: plan.id },
      });
    if (backlog.externallyEditedIds.has(plan.id)) throw createExternalEditError(plan.id);
    const proposedTasks = singleTask
      ? [singleTask]
      : listPlanTasks(backlog, id).filter((task) => hasStatus(task, "todo.proposed"));
    const tasks = proposedTasks.map((task): Task => {
      assertNotBlocked(task, "be confirmed", getSkipReason(backlog, task));
      return markTaskReady(task);
    });
    const confirmedPlan: Plan = { ...plan, status: "confirmed" };
    if (dryRun) return { plan: confirmedPlan, tasks };
    for (const task of tasks) transaction.putTask(task, "confirm");
    if (plan.status === "draft") transaction.putPlan(confirmedPlan);
    return { plan: confirmedPlan, tasks };
  });
}

export function setAutoLevel(
  project: Project,
  reference: string,
  autoLevel: AutoLevel,
  startAfter?: StartCondition,
): Promise<Plan> {
  return updatePlan(project, reference, (storedPlan) => {
    const plan = { ...storedPlan, start_after: startAfter ?? storedPlan.start_after };
    // A budget pause is kept, but with `previous_auto` set to `off`, so that `reset-budget` does not resume the plan.
    if (autoLevel === "off")
      return {
        ...plan,
        auto: autoLevel,
        paused: plan.paused?.cause === "budget" ? { ...plan.paused, previous_auto: "off" } : null,
      };
    if (plan.status === "draft")
      throw new ArcError(
        "refused",
        `${plan.id} is a draft, and auto ${autoLevel} needs a confirmed plan`,
        `radian arc confirm ${plan.id}`,
      );
    const budget = getPlanBudget(plan, project.store.readPlanTotals(plan.id));
    if (isBudgetExhausted(budget))
      throw new ArcError(
        "refused",
        `${plan.id} cannot run: ${formatBudgetExhausted(budget)}`,
        formatCommand({ verb: getBudgetRecoveryVerb(budget), id: plan.id }),
      );
    return { ...plan, auto: autoLevel, paused: null };
  });
}

export function setPlanPriority(project: Project, reference: string, priority: Priority): Promise<Plan> {
  return updatePlan(project, reference, (plan) => ({ ...plan, priority }));
}

/** Excludes the cost so far from the item's budget. A plan that was paused by its budget returns to `previous_auto`. */
export async function resetBudget(project: Project, reference: string): Promise<Plan | Task> {
  const { store } = project;
  const id = store.records.resolveId(reference);
  if (getItemKind(id) === "task") {
    return updateTask(project, id, "reset-budget", (task) => {
      if (isMergedOrCancelled(task)) throw createInvalidStateError(store.readBacklog(), task, "have its budget reset");
      return {
        ...(hasStatus(task, "todo.paused_budget") ? markTaskReady(task) : task),
        cost: { ...task.cost, budget_offset_micros: task.cost.total },
      };
    });
  }
  return updatePlan(project, id, (plan) => {
    const spentMicros = addPlannerCost(store.readPlanTotals(id), plan).micros;
    const resumedFields = plan.paused?.cause === "budget" ? { auto: plan.paused.previous_auto, paused: null } : {};
    return { ...plan, budget_offset_micros: spentMicros, ...resumedFields };
  });
}
