import { EMPTY_TOTALS, type PlanTotals } from "./backlog.ts";
import type { Config } from "./config.ts";
import type { Plan } from "./plan.ts";
import type { Usage } from "./records.ts";
import type { Task } from "./task.ts";

export const convertMicrosToUsd = (micros: number): number => micros / 1e6;

/** An estimated amount has the prefix `~`. */
export const formatUsd = (amountUsd: number, isEstimated = false): string =>
  `${isEstimated ? "~" : ""}$${amountUsd.toFixed(amountUsd > 0 && amountUsd < 0.01 ? 4 : 2)}`;

/** Replaces the name of a model that neither the agent nor its arguments state. */
export const UNNAMED_MODEL = "<model>";

export const formatMissingPrice = (model: string): string =>
  `its budget needs a price for its model: ${model === UNNAMED_MODEL ? "name the model with --model, and " : ""}${formatPriceInstruction(model)}`;

export const formatPriceInstruction = (model: string): string =>
  `set input_usd_per_mtok and output_usd_per_mtok under [prices.${JSON.stringify(model)}] in config.toml`;

/** A cost limit and the amount spent since the last `reset-budget`, both in USD. */
export interface Budget {
  max: number | null;
  spent: number;
  isEstimated?: boolean;
}

export const getTaskBudget = (config: Config, task: Task): Budget => ({
  max: task.settings.max_cost_usd ?? config.limits.max_cost_usd ?? null,
  spent: convertMicrosToUsd(task.cost.total - task.cost.budget_offset_micros),
  ...(task.cost.estimated && { isEstimated: true }),
});

/** Returns `totals`, which cover the tasks of `plan`, plus the cost of its planner. */
export function addPlannerCost(totals: PlanTotals, { planner_usage }: Plan): PlanTotals {
  if (!planner_usage) return totals;
  return {
    ...totals,
    micros: totals.micros + (planner_usage.micros ?? 0),
    cost_unknown: totals.cost_unknown || planner_usage.micros === null,
    cost_estimated: totals.cost_estimated || planner_usage.estimated,
  };
}

export const formatPlannerCost = ({ micros, estimated }: Usage): string =>
  micros === null
    ? "the planner's cost is unknown"
    : `the planner cost ${formatUsd(convertMicrosToUsd(micros), estimated)}`;

export function getPlanBudget(plan: Plan, taskTotals: PlanTotals = EMPTY_TOTALS): Budget {
  const { micros, cost_estimated } = addPlannerCost(taskTotals, plan);
  return {
    max: plan.settings.max_cost_usd ?? null,
    spent: convertMicrosToUsd(micros - plan.budget_offset_micros),
    ...(cost_estimated && { isEstimated: true }),
  };
}

export const isBudgetExhausted = ({ max, spent }: Budget): boolean => max !== null && spent >= max;

export const formatBudgetExhausted = ({ max, spent, isEstimated }: Budget): string =>
  `its budget is spent: it cost ${formatUsd(spent, isEstimated)} and max_cost_usd is ${max}`;

/** Returns the verb of the command that allows more spending. Resetting has no effect on a limit of 0. */
export const getBudgetRecoveryVerb = ({ max }: Budget): string => (max === 0 ? "edit" : "reset-budget");

/** Returns the smallest remaining amount among `budgets`, or `null` if none has a limit. */
export function computeRemainingBudget(...budgets: Budget[]): number | null {
  const remainingAmounts = budgets.flatMap(({ max, spent }) => (max === null ? [] : [Math.max(0, max - spent)]));
  return remainingAmounts.length > 0 ? Math.min(...remainingAmounts) : null;
}

/** `cost.unknown` is never reset, because the total omits the run whose cost is unknown. */
export function addTaskUsage<T extends Task>(task: T, { micros, tokens, estimated }: Usage): T {
  const { cost } = task;
  const totalTokens = tokens && {
    input: tokens.input + (cost.tokens?.input ?? 0),
    output: tokens.output + (cost.tokens?.output ?? 0),
  };
  const total = cost.total + (micros ?? 0);
  return {
    ...task,
    cost: {
      ...cost,
      total,
      unknown: cost.unknown || micros === null,
      tokens: totalTokens ?? cost.tokens,
      ...(estimated && { estimated, estimated_micros: (cost.estimated_micros ?? 0) + (micros ?? 0) }),
    },
  };
}

/** Returns true if `task` has an estimated cost that none of its `attempts` accounts for. */
export const isReviewCostEstimated = (
  task: Task,
  attempts: { cost_usd: number | null; cost_estimated: boolean }[],
): boolean =>
  (task.cost.estimated_micros ?? 0) >
  attempts.reduce(
    (sum, { cost_usd, cost_estimated }) => sum + (cost_estimated ? Math.round((cost_usd ?? 0) * 1e6) : 0),
    0,
  );
