import { type Backlog, findTaskStatusName, getTaskBranch } from "../model/backlog.ts";
import {
  type AlternativeCommand,
  formatBlockReason,
  formatCommand,
  getAlternativeCommand,
  getNextCommand,
} from "../model/block-reason-format.ts";
import { getBlockReason } from "../model/block-reasons.ts";
import { convertMicrosToUsd, getTaskBudget } from "../model/budget.ts";
import { getQuestion } from "../model/messages.ts";
import type { SchedulerUsage } from "../model/scheduler-usage.ts";
import { formatAttemptId, hasStatus, isMergedOrCancelled, type Task } from "../model/task.ts";
import type { PullRequestView } from "./pull-request-view.ts";
import { buildPullRequestView } from "./pull-request-view.ts";
import { buildRevertView, type RevertView } from "./revert-view.ts";

/** A task in the output of `list --json`. */
export interface TaskView {
  id: string;
  plan: string;
  title: string;
  state: string;
  phase: string;
  waiting_on: string | null;
  /** The command that the owner must run to advance the task, or `null`. */
  next_command: string | null;
  /** The command that `waiting_on` ends with, for an owner who disagrees with `next_command`. */
  alternative_command: AlternativeCommand | null;
  /** The lines of a failed command's output that name the failing test or the error, while that holds the task. */
  failure_excerpt: string | null;
  /** The question that `answer` replies to. For an empty change, the final message of the worker. */
  question: string | null;
  after: string[];
  /** The unmerged `after` tasks whose work the task builds on. */
  stacked_on: string[];
  checks: string[];
  flow: string | null;
  model: string | null;
  branch: string;
  attempt: number;
  attempt_id: string | null;
  retry_count: number;
  /** The number of attempts that ended in an outage of the agent or the remote. Included in `attempt`. */
  wait_count: number;
  retry_at: string | null;
  base_sha: string | null;
  head_sha: string | null;
  merged_sha: string | null;
  revert: RevertView | null;
  pull_request_url: string | null;
  pull_request: PullRequestView | null;
  /** The known cost since the last `reset-budget`. */
  cost_usd: number;
  total_cost_usd: number;
  cost_unknown: boolean;
  /** True if any part of the cost was computed from token counts. */
  cost_estimated: boolean;
  tokens: { input: number; output: number } | null;
  changed_outside_arc: boolean;
  updated_at: string;
}

export function buildTaskView(backlog: Backlog, usage: SchedulerUsage, task: Task): TaskView {
  const [state = "", phase = ""] = task.status.name.split(".");
  const reason = getBlockReason(backlog, usage, task);
  const command = reason && getNextCommand(reason, task);
  return {
    id: task.id,
    plan: task.plan,
    title: task.settings.title,
    state,
    phase,
    waiting_on: reason && formatBlockReason(reason, task),
    next_command: command && formatCommand(command),
    alternative_command: reason && getAlternativeCommand(reason, task),
    failure_excerpt: (hasStatus(task, "review.rework_pending") && task.status.output_summary) || null,
    question: getQuestion(task),
    after: task.settings.after,
    stacked_on: (task.stacked_on ?? [])
      .map((entry) => entry.task)
      .filter((id) => !isMergedOrCancelled(task) && findTaskStatusName(backlog, id) !== "done.merged"),
    checks: task.settings.checks ?? [],
    flow: task.settings.flow ?? null,
    model: task.settings.model ?? null,
    branch: getTaskBranch(backlog.config, task),
    attempt: task.attempt,
    attempt_id: task.attempt > 0 ? formatAttemptId(task) : null,
    retry_count: task.counts.retries,
    wait_count: task.wait_count ?? 0,
    retry_at: hasStatus(task, "todo.retry_wait") ? task.status.delay.until : null,
    base_sha: task.base_sha,
    head_sha: task.head_sha,
    merged_sha: hasStatus(task, "done.merged") ? task.status.merged_sha : null,
    revert: buildRevertView(usage, task.id),
    pull_request_url: task.pull_request?.url ?? null,
    pull_request: buildPullRequestView(task),
    cost_usd: getTaskBudget(backlog.config, task).spent,
    total_cost_usd: convertMicrosToUsd(task.cost.total),
    cost_unknown: task.cost.unknown,
    cost_estimated: task.cost.estimated ?? false,
    tokens: task.cost.tokens,
    changed_outside_arc: backlog.externallyEditedIds.has(task.id),
    updated_at: task.updated_at,
  };
}
