import type { Backlog } from "../model/backlog.ts";
import { comparePlansByPriority, groupTasksByPlan } from "../model/backlog.ts";
import type { AlternativeCommand, NextCommand } from "../model/block-reason-format.ts";
import {
  formatBlockReason,
  formatCommand,
  formatExternalEdit,
  formatRunClause,
  getAlternativeCommand,
  getNextCommand,
  getResumeCommand,
} from "../model/block-reason-format.ts";
import { getBlockReason } from "../model/block-reasons.ts";
import type { Plan } from "../model/plan.ts";
import type { SchedulerUsage } from "../model/scheduler-usage.ts";
import { computeSchedulerUsage } from "../model/scheduler-usage.ts";
import type { Task } from "../model/task.ts";
import { isMergedOrCancelled } from "../model/task.ts";
import { toElidedLine, toSingleLine } from "../model/text.ts";
import { MAX_REASON_LENGTH } from "./event-format.ts";

/** The maximum number of unstarted tasks that are listed for a plan. The rest are reported as a count. */
export const MAX_TODO_LINES = 50;

/**
 * Returns each unfinished task's block reason. The only timestamps are delay deadlines, so the output is stable while
 * the backlog is unchanged.
 */
export function formatBacklogSummary(backlog: Backlog): string[] {
  const usage = computeSchedulerUsage(backlog);
  const unfinishedTasksByPlan = groupTasksByPlan(
    [...backlog.tasks.values()].filter((task) => !isMergedOrCancelled(task)),
  );
  const plans = [...backlog.plans.values()].filter((plan) => plan.status !== "cancelled").sort(comparePlansByPriority);
  const sections = plans.flatMap((plan) => {
    const tasks = unfinishedTasksByPlan.get(plan.id) ?? [];
    const isEditedExternally = backlog.externallyEditedIds.has(plan.id) && tasks.length === 0;
    if (isEditedExternally)
      return [`${formatPlanLine(plan)}: ${formatExternalEdit(plan.id)}; run: radian arc adopt ${plan.id}`];
    return tasks.length > 0 ? [formatPlanLine(plan), ...formatTaskLines(backlog, usage, plan, tasks)] : [];
  });
  const corruptRecordLines = [...backlog.corruptRecords].map(
    ([id, reason]) => `${id} is skipped: ${toSingleLine(reason)}`,
  );
  return ["summary", ...sections, ...corruptRecordLines];
}

function formatReasonWithCommand(
  reason: string,
  command: NextCommand | null,
  alternative?: AlternativeCommand | null,
): string {
  const text = toElidedLine(reason, MAX_REASON_LENGTH);
  if (!command) return text;
  if (!command.advice) return `${text}${formatRunClause(formatCommand(command), alternative)}`;
  return text.includes(formatCommand(command)) ? text : `${text}; ${command.advice}`;
}

function formatPlanLine(plan: Plan): string {
  const { id, status, auto, paused } = plan;
  const pauseSuffix = paused ? `: paused, ${formatReasonWithCommand(paused.reason, getResumeCommand(plan))}` : "";
  return `${id} (auto ${auto}${status === "draft" ? ", draft" : ""})${pauseSuffix}`;
}

function formatTaskLines(backlog: Backlog, usage: SchedulerUsage, plan: Plan, tasks: Task[]): string[] {
  const unstartedTasks = tasks.filter((task) => task.attempt === 0 && !backlog.externallyEditedIds.has(task.id));
  const omittedTasks = new Set(unstartedTasks.slice(MAX_TODO_LINES));
  const lines = tasks
    .filter((task) => !omittedTasks.has(task))
    .map((task) => {
      const reason = getBlockReason(backlog, usage, task);
      // The text of a held gate starts with the task's id.
      const prefix = reason?.kind === "gate_held" ? "" : `${task.id} ${task.status.name}: `;
      return `  ${prefix}${reason ? formatReasonWithCommand(formatBlockReason(reason, task), getNextCommand(reason, task), getAlternativeCommand(reason, task)) : ""}`;
    });
  const omittedCount = omittedTasks.size + (backlog.omittedCounts?.get(plan.id) ?? 0);
  return omittedCount > 0 ? [...lines, `  and ${omittedCount} more that have not started`] : lines;
}
