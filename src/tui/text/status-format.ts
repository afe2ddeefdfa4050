// Formats task statuses, durations and costs.

import { formatUsd } from "../../model/budget.ts";
import type { TaskStatusName } from "../../model/task-status.ts";
import { formatDuration } from "../../model/text.ts";
import type { TaskSummary } from "../../queries/overview.ts";
import { createSpan, type Span, type TextStyle } from "./line.ts";

type Appearance = [symbol: string, style: TextStyle, phase: string];

const STATUS_APPEARANCES: Record<TaskStatusName, Appearance> = {
  "todo.proposed": ["◌", "dim", "proposed"],
  "todo.ready": ["○", "dim", "ready"],
  "todo.retry_wait": ["◔", "blue", "to retry"],
  "todo.paused_budget": ["◆", "yellow", "over budget"],
  "todo.needs_input": ["?", "yellow", "to answer"],
  "doing.starting": ["●", "cyan", "starting"],
  "doing.running": ["●", "cyan", "running"],
  "doing.reconciling": ["●", "dim", "stopping"],
  "review.verifying": ["◐", "blue", "verifying"],
  "review.rework_pending": ["◆", "red", "held"],
  "review.awaiting_human": ["◆", "yellow", "to approve"],
  "review.integrating": ["►", "magenta", "approved"],
  "review.ready_to_merge": ["►", "magenta", "landing"],
  "done.merged": ["✓", "green", "merged"],
  "failed.exhausted": ["✗", "red", "exhausted"],
  "failed.irrecoverable": ["✗", "red", "irrecoverable"],
  "failed.cancelled": ["✗", "dim", "cancelled"],
};

const REVERTED_APPEARANCE: Appearance = ["◁", "dim", "reverted"];

const getAppearance = ({ status, revert }: TaskSummary): Appearance =>
  revert?.is_merged ? REVERTED_APPEARANCE : STATUS_APPEARANCES[status];

export const getStatusStyle = (task: TaskSummary): TextStyle => getAppearance(task)[1];

export const renderStatusSymbol = (task: TaskSummary): Span => createSpan(getAppearance(task)[0], getStatusStyle(task));

export const renderPhase = (task: TaskSummary): Span => createSpan(getAppearance(task)[2], getStatusStyle(task));

export const getTaskState = ({ status }: TaskSummary): string => status.slice(0, status.indexOf("."));

export const isTaskActive = (task: TaskSummary): boolean => task.isGateRunning || getTaskState(task) === "doing";

export const isMergedOrCancelled = ({ status }: TaskSummary): boolean =>
  status === "done.merged" || status === "failed.cancelled";

/** Removes the slug from every id in `text`: `TK0001-slug` becomes `TK0001`. */
export const abbreviateIds = (text: string): string => text.replace(/\b((?:TK|PL)\d{4,})-[a-z0-9-]+/g, "$1");

export const formatCost = ({
  cost_usd,
  cost_unknown,
  cost_estimated,
}: Pick<TaskSummary, "cost_usd" | "cost_unknown" | "cost_estimated">): string =>
  cost_unknown ? "cost unknown" : formatUsd(cost_usd, cost_estimated);

/**
 * Formats the time since `task.updatedAtMs`: in seconds for an active task, and in minutes for a waiting one, so that
 * an idle screen is rarely redrawn.
 */
export function formatElapsedTime(task: TaskSummary, now: number): string {
  if (isTaskActive(task)) return formatDuration(now - task.updatedAtMs);
  if (getTaskState(task) === "todo" || isMergedOrCancelled(task) || now - task.updatedAtMs < 60_000) return "";
  return formatDuration(now - task.updatedAtMs).replace(/\d+s$/, "");
}

export const formatTimeOfDay = (isoTimestamp: string): string => new Date(isoTimestamp).toTimeString().slice(0, 8);
