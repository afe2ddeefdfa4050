import { formatGateHold, formatReverifyLimit } from "../model/block-reason-format.ts";
import { formatBudgetExhausted } from "../model/budget.ts";
import { STACK_CONFLICT_REASON } from "../model/dependencies.ts";
import type { LogLevel, LoopEvent, MoveCause } from "../model/events.ts";
import { abbreviateSha, toSingleLine } from "../model/text.ts";

export const MAX_REASON_LENGTH = 1000;

const MOVE_DESCRIPTIONS: Record<MoveCause, string> = {
  worker_available: "a worker is available",
  retry_due: "its retry is due",
  budget_restored: "its budget allows more",
  attempt_stopped: "its attempt was stopped",
  message_sent: "its attempt continues with your message",
  issue_answered: "a comment on its issue answered its question",
  attempt_not_started: "its attempt never started",
  config_changed: "config.toml changed",
  retest_due: "main failed by itself, and is tested again",
  verdicts_changed: "its verdicts changed",
  branch_moved: "its branch moved",
  branch_pushed: "a person pushed to its branch",
  changes_requested: "a review of its pull request requests changes",
  checks_passed: "its required checks pass",
  pull_request_closed: "its pull request was closed",
  pull_request_reopened: "its pull request was reopened",
  predecessor_changed: "a predecessor changed",
  stack_conflict: STACK_CONFLICT_REASON,
  left_batch: "it is verified alone",
  protected_paths: "it touches protected paths",
  no_tests: "nothing tested it",
  test_changes: "it changes the tests that judge it",
  auto_merge_ended: "its plan left auto merge",
};

const GATE_RETRY_DESCRIPTIONS = {
  interrupted: "its gate was interrupted",
  crashed: "its gate died",
  target_moved: "its train did not land on the main that it was tested with",
};

const EVENT_LEVELS: Partial<Record<LoopEvent["type"], LogLevel>> = {
  gate_failed: "error",
  gate_held: "error",
  auto_rework: "error",
  warning: "error",
  forge_error: "error",
  hook_failed: "error",
  changed_arc: "attention",
  merged_during_rework: "attention",
  question_asked: "attention",
  forge_proposed: "attention",
  conflict: "attention",
  verified: "attention",
  plan_paused: "attention",
  budget_exhausted: "attention",
  merged: "success",
};

export function getEventLevel(event: LoopEvent): LogLevel {
  if (event.type === "attempt_ended" && event.reason !== null) return "error";
  if (event.type === "moved" && event.to === "review.awaiting_human") return "attention";
  return EVENT_LEVELS[event.type] ?? "info";
}

export const formatLoopEvent = (event: LoopEvent): string => toSingleLine(describeEvent(event), 2 * MAX_REASON_LENGTH);

function describeEvent(event: LoopEvent): string {
  const { task } = event;
  switch (event.type) {
    case "attempt_started":
      return `${event.attempt} started -> doing.running`;
    case "cost_limit_ignored":
      return `${task}: worker.command reports no cost; the cost limit does not apply`;
    case "attempt_ended":
      return event.reason === null
        ? `${event.attempt} finished -> ${event.to}`
        : `${event.attempt} failed -> ${event.to}: ${event.reason}`;
    case "question_asked":
      return `${event.attempt} blocked -> todo.needs_input: ${event.question}`;
    case "cancelled":
      return `${task} ${event.from} -> failed.cancelled${event.planCancelled ? " (its plan is cancelled)" : ""}`;
    case "moved":
      return `${task} -> ${event.to} (${MOVE_DESCRIPTIONS[event.cause]})`;
    case "budget_exhausted":
      return `${task} -> todo.paused_budget (${formatBudgetExhausted(event.budget)})`;
    case "verify_started":
      return `${event.attempt} verify started (pid ${event.pid})`;
    case "batch_started":
      return `${event.attempt} is tested in a batch of ${event.taskCount} (pid ${event.pid})`;
    case "verified":
      return `${event.attempt} verified -> review.awaiting_human`;
    case "gate_failed":
      return `${task} ${event.gate} failed -> review.rework_pending: ${event.reason}`;
    case "gate_held":
      return formatGateHold(task, event.gate, event.reason);
    case "hook_failed":
      return event.text;
    case "gate_retried":
      return `${task} ${event.gate} will run again: ${event.cause === "error" ? event.message : GATE_RETRY_DESCRIPTIONS[event.cause]}`;
    case "conflict":
      return `${task} conflict with main -> ${event.reason === null ? "todo.ready (automatic rework)" : `review.rework_pending: ${event.reason}`}`;
    case "auto_rework":
      return `${task} ${event.cause} failure -> todo.ready (automatic rework ${event.used} of ${event.max})`;
    case "auto_reverify":
      return `${task} main moved (${abbreviateSha(event.main)}) -> auto reverify${event.limit === null ? "" : ` limit reached: ${formatReverifyLimit(event.limit)}`}`;
    case "approved":
      return `${task} approved -> review.integrating (${event.attempt})`;
    case "integration_started":
      return `${task} integration started (pid ${event.pid})`;
    case "merged":
      return `${task} done.merged (${abbreviateSha(event.sha)})`;
    case "pull_request":
      return `${task} pull request ${event.state === "open" ? "opened" : "closed"}: ${event.url}`;
    case "merged_during_rework":
      return `radian arc: ${task}: its pull request was merged during a rework; any later commits stay on ${event.branch}`;
    case "changed_arc":
      return `radian arc: ${task} changed arc's code on main; rebuild radian (the loop restarts itself when its binary changes)`;
    case "proposed":
      return `${task} proposed (follow-ups from ${event.plan})`;
    case "forge_proposed":
      return `${task} proposed (from ${event.url})`;
    case "forge_added":
      return `${task} added (from ${event.url})`;
    case "plan_paused":
      return `${event.plan} -> auto off: ${event.reason}`;
    case "forge_error":
    case "warning":
      return `radian arc: ${task}: ${event.message}`;
  }
}
