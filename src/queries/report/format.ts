// The labels and sentences that the text report and the page share. The browser loads this module too.

import { formatPriceInstruction, formatUsd } from "../../model/budget.ts";
import { formatCount, formatDuration, formatTruncatedList } from "../../model/text.ts";
import type { AgentOutage } from "./agent-outages.ts";
import type { FlakyCommand } from "./command-runs.ts";
import type { ConflictingPath } from "./conflicts.ts";
import type { WorkerCost } from "./costs.ts";
import type { ReportOutage } from "./outages.ts";
import type { PlanReport, ReportCost } from "./types.ts";

export const PHASE_LABELS = {
  working: "working",
  testing: "testing",
  landing: "landing",
  owner: "waiting for you",
  waiting: "waiting to start",
  dependency: "waiting for a task",
};
export type Phase = keyof typeof PHASE_LABELS;
export const PHASES = Object.keys(PHASE_LABELS) as Phase[];
export const ACTIVE_PHASES: readonly Phase[] = ["working", "testing", "landing"];

export const PURPOSE_LABELS = {
  initial: "first attempts",
  retry: "retries",
  rework: "rework",
  review: "reviews",
  planning: "planning",
};
export type CostPurpose = keyof typeof PURPOSE_LABELS;
export const COST_PURPOSES = Object.keys(PURPOSE_LABELS) as CostPurpose[];

export const formatSeconds = (seconds: number): string =>
  seconds < 1 ? `${Math.max(0.1, seconds).toFixed(1)}s` : formatDuration(seconds * 1000);

export const formatPercentage = (fraction: number): string => `${Math.max(1, Math.round(100 * fraction))}%`;

export function formatCost({ cost_usd, known_cost_usd, cost_estimated }: ReportCost): string {
  if (cost_usd !== null) return `${formatUsd(cost_usd, cost_estimated)}${cost_estimated ? " estimated" : ""}`;
  return known_cost_usd > 0 ? `unknown (at least ${formatUsd(known_cost_usd, cost_estimated)})` : "unknown";
}

export const formatFailureRate = ({ failure_count, run_count, failure_rate }: FlakyCommand): string =>
  `failed ${failure_count} of ${run_count} runs (${formatPercentage(failure_rate)}) on code that it also passed`;

export const formatWorkerName = ({ program, model }: { program: string | null; model: string | null }): string =>
  [program, model].filter(Boolean).join(" ");

/** Explains why the cost of `worker` is unknown. */
export const formatUnknownCostCause = ({ is_price_missing, model }: WorkerCost): string =>
  is_price_missing && model
    ? `it reports only tokens; to estimate later runs, ${formatPriceInstruction(model)}`
    : "it reported no cost";

export const formatUncheckedTests = (taskIds: string[]): string =>
  `not checked for ${formatCount(taskIds.length, "task")}, from ${taskIds[0]}`;

/** Lists the first `maxCount` of `ids`, followed by the count of the others. */
export const formatIdList = (ids: string[], maxCount = 3): string => formatTruncatedList(ids, maxCount);

export type WaitingTask = PlanReport["waiting"][number];

/** Groups the `tasks` that have the same state, block reason, failure and next command. */
export const groupWaitingTasks = (tasks: WaitingTask[]): [WaitingTask, ...WaitingTask[]][] =>
  [
    ...Map.groupBy(
      tasks,
      (task) => `${task.state} ${task.next_command} ${task.waiting_on} ${task.failure_excerpt}`,
    ).values(),
  ] as [WaitingTask, ...WaitingTask[]][];

export function countTasks(
  plans: PlanReport[],
): Record<"landed" | "reverted" | "owner" | "blocked" | "advancing", number> {
  const waitingTasks = plans.flatMap((plan) => plan.waiting);
  const owner = waitingTasks.filter((task) => task.next_command).length;
  const blocked = waitingTasks.filter((task) => task.blocked_by).length;
  const landedTasks = plans.flatMap((plan) => plan.landed);
  const reverted = landedTasks.filter(({ revert }) => revert?.is_merged).length;
  return { landed: landedTasks.length, reverted, owner, blocked, advancing: waitingTasks.length - owner - blocked };
}

/** Formats `cost` for a chart or a table, in which `≥` marks a sum that omits an unknown cost. */
export function formatShortCost({ cost_usd, known_cost_usd, cost_estimated }: ReportCost): string {
  if (cost_usd === null && known_cost_usd === 0) return "unknown";
  return `${cost_usd === null ? "≥ " : ""}${formatUsd(known_cost_usd, cost_estimated)}`;
}

export const formatConflict = ({ conflict_count, tasks }: ConflictingPath): string =>
  `had ${formatCount(conflict_count, "conflict")}, in ${formatIdList(tasks)}${conflict_count > 1 ? "; if tasks only add lines to it, give it merge=union in .gitattributes" : ""}`;

export const OUTAGE_TITLE = "The loop was not running";
export const START_LOOP_COMMAND = "radian arc serve";

const OUTAGE_CAUSE_LABELS: Record<ReportOutage["cause"], string> = {
  stopped: "it was stopped",
  crashed: "it exited with an error",
  killed: "it was killed or crashed",
};

type TimestampFormatter = (timestamp: string) => string;

function formatPeriod(
  { started_at, ended_at }: AgentOutage["periods"][number],
  formatTimestamp: TimestampFormatter,
): string {
  if (ended_at === null) return `since ${formatTimestamp(started_at)}`;
  const durationSecs = (Date.parse(ended_at) - Date.parse(started_at)) / 1000;
  return `for ${formatSeconds(durationSecs)} from ${formatTimestamp(started_at)}`;
}

/** Formats the period and the cause of `outage`, without its `error`. */
export const formatOutage = (outage: ReportOutage, formatTimestamp: TimestampFormatter): string =>
  `${formatPeriod(outage, formatTimestamp)}: ${OUTAGE_CAUSE_LABELS[outage.cause]}${outage.has_rebooted ? ", and the machine rebooted" : ""}`;

export const AGENT_OUTAGE_TITLE = "An agent could not run";

const WAIT_CAUSE_LABELS: Record<AgentOutage["cause"], string> = {
  rate_limited: "was rate limited",
  unauthorized: "could not log in",
  unavailable: "had a provider outage",
  no_price: "had no price for its model",
};

/** Returns a clause such as `codex (flow backup) was rate limited`. */
export const formatWaitCause = ({ program, flow, cause }: Pick<AgentOutage, "program" | "flow" | "cause">): string =>
  `${program}${flow ? ` (flow ${flow})` : ""} ${WAIT_CAUSE_LABELS[cause]}`;

const MAX_LISTED_PERIODS = 3;

/** Formats the periods of `outage` and its number of tasks, as the continuation of `formatWaitCause`. */
export function formatOutagePeriods({ periods, tasks }: AgentOutage, formatTimestamp: TimestampFormatter): string {
  const periodTexts = periods.slice(-MAX_LISTED_PERIODS).map((period) => formatPeriod(period, formatTimestamp));
  const omittedCount = periods.length - periodTexts.length;
  if (omittedCount > 0) periodTexts.unshift(`in ${formatCount(omittedCount, "earlier period")}`);
  return `${periodTexts.join(", and ")}; it stopped the attempts of ${formatCount(tasks.length, "task")}`;
}
