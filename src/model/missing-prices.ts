// Tracks the workers whose model has no price. An attempt stores that finding in its own task's record, and it blocks
// the worker for every task with a budget until the config changes.
import { type Backlog, getPlan } from "./backlog.ts";
import { computeRemainingBudget, getPlanBudget, getTaskBudget } from "./budget.ts";
import type { WorkerSelection } from "./flow.ts";
import type { Task } from "./task.ts";
import { formatWorkerId, getLatestWorker } from "./workers.ts";

/** The names of the models that have no price in the current config, by the result of `formatWorkerId`. */
export type UnpricedModelIndex = Map<string, string>;

/** Returns the missing prices that `task` found with the current config. */
export const listCurrentMissingPrices = ({ configHash }: Backlog, task: Task): NonNullable<Task["missing_prices"]> =>
  task.missing_prices?.filter(({ config_hash }) => config_hash === configHash) ?? [];

export function indexTaskMissingPrices(index: UnpricedModelIndex, backlog: Backlog, task: Task): void {
  for (const { worker, model } of listCurrentMissingPrices(backlog, task)) index.set(formatWorkerId(worker), model);
}

/** Returns the model whose missing price prevents `worker` from running `task`. A task without a budget needs no price. */
export function findUnpricedModel(
  backlog: Backlog,
  index: UnpricedModelIndex,
  task: Task,
  worker: WorkerSelection,
): string | null {
  const model = index.size > 0 ? index.get(formatWorkerId(worker)) : undefined;
  if (model === undefined) return null;
  const budgets = [getTaskBudget(backlog.config, task), getPlanBudget(getPlan(backlog, task))];
  return computeRemainingBudget(...budgets) === null ? null : model;
}

/** Returns `task` without the missing price of `worker`, or the same object if it has none. */
export function removeMissingPrice(task: Task, worker: WorkerSelection): Task {
  const missing_prices = task.missing_prices?.filter(
    (entry) => formatWorkerId(entry.worker) !== formatWorkerId(worker),
  );
  return missing_prices?.length === task.missing_prices?.length ? task : { ...task, missing_prices };
}

/** Records that `model`, which the latest worker of `task` uses, has no price in the config with the hash `configHash`. */
export function addMissingPrice(task: Task, model: string, configHash: string): Task {
  const worker = getLatestWorker(task);
  const otherEntries = removeMissingPrice(task, worker).missing_prices ?? [];
  return { ...task, missing_prices: [...otherEntries, { worker, model, config_hash: configHash }] };
}
