// Applies a change to one plan or task under the store lock.

import { ArcError } from "../model/errors.ts";
import type { Plan } from "../model/plan.ts";
import type { Task } from "../model/task.ts";
import type { Project } from "../store/project.ts";

export function requireUncancelledPlan(plan: Plan): Plan {
  if (plan.status !== "cancelled") return plan;
  throw new ArcError("refused", `${plan.id} is cancelled, and that is final`, "radian arc add plan --title …");
}

export function updatePlan({ store }: Project, reference: string, applyUpdate: (plan: Plan) => Plan): Promise<Plan> {
  return store.runTransaction((transaction) => {
    const plan = applyUpdate(requireUncancelledPlan(store.records.resolvePlan(reference)));
    transaction.putPlan(plan);
    return plan;
  });
}

/** Stores the result of `applyUpdate` under the store lock. `command` is recorded in the event log. */
export function updateTask(
  { store }: Project,
  reference: string,
  command: string,
  applyUpdate: (task: Task) => Task,
): Promise<Task> {
  return store.runTransaction((transaction) => {
    const task = applyUpdate(store.records.resolveTask(reference));
    transaction.putTask(task, command);
    return task;
  });
}
