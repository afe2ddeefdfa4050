// Short descriptions of a task or a plan that all pages share.

import { formatUsd } from "../../model/budget.ts";
import { formatAttemptCounts, formatDuration, toSingleLine } from "../../model/text.ts";
import type { WorkerActivity } from "../../queries/live-status.ts";
import type { PlanSummary, TaskSummary } from "../../queries/overview.ts";
import { formatRevert, type RevertView } from "../../queries/revert-view.ts";
import { BINDINGS, findBinding } from "../keys/bindings.ts";
import {
  createDimSpan,
  createSpan,
  joinSpans,
  type Line,
  measureWidth,
  type Span,
  truncateLine,
  wrapLine,
} from "../text/line.ts";
import {
  abbreviateIds,
  formatCost,
  formatElapsedTime,
  getStatusStyle,
  isMergedOrCancelled,
  renderStatusSymbol,
} from "../text/status-format.ts";

/** After this long without worker output, the heartbeat shows its age. After `HEARTBEAT_WARNING_MS` it turns yellow. */
const HEARTBEAT_AGE_THRESHOLD_MS = 5000;
const HEARTBEAT_WARNING_MS = 60_000;
const SEPARATOR = createDimSpan(" · ");

export const renderTaskName = (task: TaskSummary): Line => [
  renderStatusSymbol(task),
  createDimSpan(` ${abbreviateIds(task.id)} `),
  isMergedOrCancelled(task) ? createDimSpan(task.title) : createSpan(task.title),
];

/** Renders the revert or cost of a finished task, the `activity` of a running one, or else what the task waits for. */
export function renderTaskNote(task: TaskSummary, activity: WorkerActivity | undefined, now: number): Line {
  if (task.revert) return [renderRevertNote(task.revert)];
  if (isMergedOrCancelled(task))
    return task.attempt > 0
      ? [createDimSpan(`${formatAttemptCounts(task.attempt - task.wait_count, task.wait_count)} · ${formatCost(task)}`)]
      : [];
  if (!activity) {
    const reason = task.question ? toSingleLine(task.question) : abbreviateIds(task.blockSummary ?? "");
    return [createSpan(reason, task.needsOwner ? getStatusStyle(task) : "dim")];
  }
  const idleMs = now - activity.lastOutputAtMs;
  const heartbeat = idleMs < HEARTBEAT_AGE_THRESHOLD_MS ? "♥ " : `♥ ${formatDuration(idleMs)} `;
  return [
    createSpan(heartbeat, idleMs > HEARTBEAT_WARNING_MS ? "yellow" : "green"),
    createSpan(activity.latestAction ?? ""),
  ];
}

const renderRevertNote = (revert: RevertView): Span =>
  createSpan(abbreviateIds(formatRevert(revert)), revert.is_merged ? "dim" : "yellow");

export const renderTaskStatus = (task: TaskSummary, now: number): Line =>
  joinSpans(
    [
      createSpan(task.status, getStatusStyle(task)),
      task.revert && renderRevertNote(task.revert),
      !!formatElapsedTime(task, now) && createDimSpan(formatElapsedTime(task, now)),
      task.attempt > 0 && createDimSpan(`attempt ${task.attempt}`),
      task.attempt > 0 && createDimSpan(formatCost(task)),
      task.after.length > 0 && createDimSpan(`after ${abbreviateIds(task.after.join(", "))}`),
    ],
    SEPARATOR,
  );

/**
 * Renders `activity` if it is defined, or else the block reason and the key that resolves it. If those exceed
 * `maxLineCount` lines, the reason is truncated.
 */
export function renderBlockReason(
  task: TaskSummary,
  activity: WorkerActivity | undefined,
  now: number,
  width: number,
  maxLineCount = Number.POSITIVE_INFINITY,
): Line[] {
  if (activity) return [renderTaskNote(task, activity, now)];
  if (!task.blockReason) return [];
  const otherId = task.nextCommand && task.nextCommand.id !== task.id ? task.nextCommand.id : null;
  const reason = task.needsOwner ? createSpan(task.blockReason, getStatusStyle(task)) : createSpan(task.blockReason);
  const hint = task.isHeldForTestChanges
    ? [...renderCommandHint("rework"), createDimSpan(" or"), ...renderCommandHint("merge").with(0, createSpan(" "))]
    : renderCommandHint(task.nextCommand?.verb, otherId);
  const reasonLines = wrapLine([reason], width);
  // The hint is never wrapped, so that its key stays beside its label.
  const lastLine = [...(reasonLines.at(-1) ?? []), ...hint];
  const lines = measureWidth(lastLine) <= width ? [...reasonLines.slice(0, -1), lastLine] : [...reasonLines, hint];
  if (lines.length <= maxLineCount) return lines;
  const remainder = reasonLines.slice(maxLineCount - 1).flatMap((line) => [...line, createSpan(" ")]);
  return [...lines.slice(0, maxLineCount - 1), [...truncateLine(remainder, width - measureWidth(hint)), ...hint]];
}

/** Renders each badge of `item` with its key, on as many lines of `width` columns as they need. */
export function renderBadges(item: TaskSummary | PlanSummary, width: number): Line[] {
  const lines: Line[] = [];
  for (const { keys, getBadge, getPlanBadge } of BINDINGS) {
    const text = "plan" in item ? getBadge?.(item) : getPlanBadge?.(item);
    if (!text) continue;
    const [badge, lastLine] = [renderKeyHint(keys[0] ?? "", text), lines.at(-1)];
    if (lastLine && measureWidth([...lastLine, SEPARATOR, ...badge]) <= width) lastLine.push(SEPARATOR, ...badge);
    else lines.push(badge);
  }
  return lines;
}

export const renderKeyHint = (key: string, label: string): Line => [
  createSpan(key, "bold", "cyan"),
  createSpan(` ${label}`),
];

export function renderCommandHint(command: string | undefined, otherId: string | null = null): Line {
  const binding = command && findBinding(command);
  if (!binding) return [];
  return [
    createDimSpan(" → "),
    ...renderKeyHint(binding.keys[0] ?? "", binding.label),
    createDimSpan(otherId ? ` on ${abbreviateIds(otherId)}` : ""),
  ];
}

/** Renders the priority, auto level, progress and cost of `plan`. A `barWidth` of 0 omits the progress bar. */
export function renderPlanStatus(plan: PlanSummary, barWidth: number): Line {
  const { merged, tasks, cancelled } = plan.counts;
  const filledWidth = Math.floor((barWidth * merged) / Math.max(1, tasks - cancelled));
  const level = plan.state === "confirmed" ? `auto ${plan.auto}` : plan.state;
  const budgetSuffix = plan.max_cost_usd === null ? "" : ` of ${formatUsd(plan.max_cost_usd)}`;
  return joinSpans(
    [
      plan.priority < "P3" ? createSpan(plan.priority, "magenta") : createDimSpan(plan.priority),
      createSpan(level, plan.state === "cancelled" ? "dim" : plan.auto === "off" ? "yellow" : "cyan"),
      [
        createSpan("━".repeat(filledWidth), "green"),
        createDimSpan("─".repeat(barWidth - filledWidth)),
        createSpan(`${barWidth > 0 ? " " : ""}${merged}/${tasks - cancelled}`),
      ],
      createDimSpan(`${formatCost(plan)}${budgetSuffix}`),
    ],
    createSpan("  "),
  );
}
