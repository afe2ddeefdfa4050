// Sums the cost of a report, and divides it by worker and by purpose.
import { addTaskToTotals, EMPTY_TOTALS } from "../../model/backlog.ts";
import { addPlannerCost, convertMicrosToUsd, isReviewCostEstimated } from "../../model/budget.ts";
import type { Plan } from "../../model/plan.ts";
import type { Task } from "../../model/task.ts";
import type { ReportAttempt } from "./attempts.ts";
import { COST_PURPOSES, type CostPurpose } from "./format.ts";
import type { ReportCost } from "./types.ts";

/** Known costs only. The values add up to `known_cost_usd`. */
export type CostByPurpose = Record<CostPurpose, number>;

export interface WorkerCost extends ReportCost {
  program: string | null;
  model: string | null;
  attempts: number;
  /** True if an attempt reported token counts but no cost, so that a price for `model` would give an estimate. */
  is_price_missing: boolean;
}

/** Rounds each amount to a millionth of a dollar, so that the sum has no floating-point error. */
const sumUsd = (amounts: number[]): number =>
  convertMicrosToUsd(amounts.reduce((sum, amount) => sum + Math.round(amount * 1e6), 0));

/** The part of `totalUsd` that neither `attempts` nor the planner spent is the cost of the gate's reviewers. */
export function splitCostByPurpose(totalUsd: number, attempts: ReportAttempt[], planningUsd = 0): CostByPurpose {
  const costs = Object.fromEntries(
    COST_PURPOSES.map((purpose) => [
      purpose,
      sumUsd(attempts.map((attempt) => (attempt.purpose === purpose && attempt.cost_usd) || 0)),
    ]),
  ) as CostByPurpose;
  const review = Math.max(0, sumUsd([totalUsd, -planningUsd, -sumUsd(Object.values(costs))]));
  return { ...costs, review, planning: planningUsd };
}

/** Returns the purposes for which part of the cost of `tasks` and of `planningCost` is an estimate. */
export function listEstimatedPurposes(
  tasks: Task[],
  attempts: ReportAttempt[],
  planningCost: ReportCost,
): CostPurpose[] {
  const estimatedAttempts = attempts.filter(({ cost_estimated }) => cost_estimated);
  const attemptsByTask = Map.groupBy(estimatedAttempts, ({ task }) => task);
  return COST_PURPOSES.filter((purpose) => {
    if (purpose === "planning") return planningCost.cost_estimated;
    if (purpose === "review")
      return tasks.some((task) => isReviewCostEstimated(task, attemptsByTask.get(task.id) ?? []));
    return estimatedAttempts.some((attempt) => attempt.purpose === purpose);
  });
}

/** Returns the cost of the finished `attempts` for each program and model, highest first. Omits free waits. */
export function sumCostsByWorker(attempts: ReportAttempt[]): WorkerCost[] {
  const finishedAttempts = attempts.filter(
    ({ finished_at, is_wait, cost_usd }) => finished_at !== null && !(is_wait && cost_usd === 0),
  );
  return [...Map.groupBy(finishedAttempts, ({ program, model }) => `${program} ${model}`).values()]
    .map((group) => {
      const known_cost_usd = sumUsd(group.map(({ cost_usd }) => cost_usd ?? 0));
      return {
        program: group[0]?.program ?? null,
        model: group[0]?.model ?? null,
        attempts: group.filter(({ is_wait }) => !is_wait).length,
        is_price_missing: group.some(({ cost_usd, tokens }) => cost_usd === null && !!tokens),
        cost_usd: group.some(({ cost_usd }) => cost_usd === null) ? null : known_cost_usd,
        known_cost_usd,
        cost_estimated: group.some(({ cost_estimated }) => cost_estimated),
      };
    })
    .sort((a, b) => b.known_cost_usd - a.known_cost_usd);
}

/** Sums the costs of `tasks`, and of the planners of those `plans` that were created since `sinceMs`. */
export function sumCosts(tasks: Task[], plans: Plan[] = [], sinceMs: number | null = null): ReportCost {
  const {
    micros,
    cost_unknown,
    cost_estimated = false,
  } = plans
    .filter(({ created_at }) => sinceMs === null || Date.parse(created_at) >= sinceMs)
    .reduce(addPlannerCost, tasks.reduce(addTaskToTotals, EMPTY_TOTALS));
  const known_cost_usd = convertMicrosToUsd(micros);
  return { cost_usd: cost_unknown ? null : known_cost_usd, known_cost_usd, cost_estimated };
}
