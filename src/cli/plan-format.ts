// Plan and task formatting that several commands share.

import { formatRunClause } from "../model/block-reason-format.ts";
import { appendOutputSummary } from "../model/output-summary.ts";
import type { Plan } from "../model/plan.ts";
import type { Task } from "../model/task.ts";
import { toElidedLine, toSingleLine } from "../model/text.ts";
import type { PlanView } from "../queries/list.ts";
import { formatRevert } from "../queries/revert-view.ts";
import type { TaskView } from "../queries/task-view.ts";
import { colorizeState, colorizeText, formatColumns, formatCost } from "./style.ts";

const MAX_REASON_LENGTH = 600;
const MAX_NOTE_COUNT = 20;
const MAX_NOTE_LENGTH = 500;

export const NO_LOOP_MESSAGE = "No loop is running. Start one with: radian arc serve";

/** Returns the auto level of a plan, or the status name of a task. */
export const formatItemState = (planOrTask: Plan | Task): string =>
  "auto" in planOrTask ? `auto ${planOrTask.auto}` : planOrTask.status.name;

export function formatPlanHeading(plan: PlanView): string {
  const { counts } = plan;
  const attributes = [
    plan.state === "confirmed" ? `auto ${plan.auto}` : plan.state,
    plan.priority,
    `${counts.merged}/${counts.tasks - counts.cancelled} merged`,
    `cost ${formatCost(plan)}`,
    plan.pull_request && `pull request #${plan.pull_request.number} ${plan.pull_request.state}`,
    plan.changed_outside_arc && "changed outside arc",
    plan.paused_reason && `paused: ${plan.paused_reason}`,
  ];
  return `${colorizeText("bold", plan.id)}  ${toSingleLine(plan.title)}  ${colorizeText("dim", `(${attributes.filter(Boolean).join(", ")})`)}${plan.next_command ? formatRunClause(plan.next_command) : ""}`;
}

export function formatTaskRows(tasks: TaskView[]): string[] {
  const rows = tasks.map((task) => [
    `  ${task.id}`,
    `${task.state}.${task.phase}`,
    task.attempt > 0 ? formatCost(task) : "-",
    formatDescriptionCell(task),
  ]);
  return formatColumns(rows, (text, rowIndex, columnIndex) =>
    columnIndex === 1 ? colorizeState(tasks[rowIndex]?.state ?? "", text) : text,
  );
}

/** Formats the first `MAX_NOTE_COUNT` notes on how a plan was parsed. */
export const formatNotes = (notes: string[]): string[] => [
  ...notes.slice(0, MAX_NOTE_COUNT).map((note) => `note: ${toSingleLine(note, MAX_NOTE_LENGTH)}`),
  ...(notes.length > MAX_NOTE_COUNT ? [`note: and ${notes.length - MAX_NOTE_COUNT} more`] : []),
];

/** Returns an empty string for a task in `review.integrating`, whose block reason describes its pull request. */
function formatPullRequestNote({ phase, pull_request: pullRequest }: TaskView): string {
  if (!pullRequest || phase === "integrating") return "";
  const problem = pullRequest.merge_test_failure ?? pullRequest.error;
  return ` (pull request #${pullRequest.number} ${pullRequest.state}${problem ? `; ${toSingleLine(problem, MAX_REASON_LENGTH)}` : ""})`;
}

/** The command is last, so that it can be copied up to the end of the line. */
function formatDescriptionCell(task: TaskView): string {
  const { title, waiting_on, next_command, failure_excerpt, revert } = task;
  const description = waiting_on
    ? appendOutputSummary(toElidedLine(waiting_on, MAX_REASON_LENGTH), failure_excerpt && toSingleLine(failure_excerpt))
    : `${toSingleLine(title)}${revert ? ` (${formatRevert(revert)})` : ""}`;
  return `${description}${formatPullRequestNote(task)}${waiting_on && next_command ? formatRunClause(next_command, task.alternative_command) : ""}`;
}
