import type { GateName } from "./block-reasons.ts";
import type { Budget } from "./budget.ts";
import type { TaskStatusName } from "./task-status.ts";

/** Why the loop moved a task, for the transitions that have no event type of their own. */
export type MoveCause =
  | "retry_due"
  | "worker_available"
  | "budget_restored"
  | "attempt_stopped"
  | "message_sent"
  | "issue_answered"
  | "attempt_not_started"
  | "config_changed"
  | "retest_due"
  | "verdicts_changed"
  | "branch_moved"
  | "branch_pushed"
  | "changes_requested"
  | "checks_passed"
  | "pull_request_closed"
  | "pull_request_reopened"
  | "predecessor_changed"
  | "stack_conflict"
  | "left_batch"
  | "protected_paths"
  | "test_changes"
  | "no_tests"
  | "auto_merge_ended";

/** Why a gate runs again. `message` is the error that the gate or the remote reported. */
export type GateRetryCause =
  { cause: "interrupted" | "crashed" | "target_moved" } | { cause: "error"; message: string };

/** An event that the loop emits. `formatLoopEvent` formats it. */
export type LoopEvent = { task: string } & (
  | { type: "attempt_started"; attempt: string }
  | { type: "cost_limit_ignored" }
  | { type: "attempt_ended"; attempt: string; to: TaskStatusName; reason: string | null }
  | { type: "question_asked"; attempt: string; question: string }
  | { type: "cancelled"; from: TaskStatusName; planCancelled: boolean }
  | { type: "moved"; to: TaskStatusName; cause: MoveCause }
  | { type: "budget_exhausted"; budget: Budget }
  | { type: "verify_started"; attempt: string; pid: number }
  | { type: "batch_started"; attempt: string; taskCount: number; pid: number }
  | { type: "verified"; attempt: string }
  | { type: "gate_failed"; gate: GateName; reason: string }
  | { type: "gate_held"; gate: GateName; reason: string }
  | ({ type: "gate_retried"; gate: GateName } & GateRetryCause)
  | { type: "conflict"; reason: string | null }
  | { type: "auto_rework"; cause: string; used: number; max: number }
  | { type: "auto_reverify"; main: string; limit: { used: number; max: number } | null }
  | { type: "approved"; attempt: string }
  | { type: "integration_started"; pid: number }
  | { type: "merged"; sha: string }
  | { type: "pull_request"; state: "open" | "closed"; url: string }
  | { type: "merged_during_rework"; branch: string }
  | { type: "changed_arc" }
  | { type: "proposed"; plan: string }
  /** A task was created for the issue or the pull request at `url`. */
  | { type: "forge_proposed" | "forge_added"; url: string }
  | { type: "plan_paused"; plan: string; reason: string }
  | { type: "warning" | "forge_error"; message: string }
  /** The hook process has already appended `text` to `loop.log`. */
  | { type: "hook_failed"; text: string }
);

/** The levels of the loop's output lines. `attention` means that a task may need the owner. */
export const LOG_LEVELS = ["summary", "info", "success", "attention", "error"] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

/** One line of `events.jsonl`, without its timestamp. */
export interface TaskTransition {
  task: string;
  /** `null` when the task is created. */
  from: TaskStatusName | null;
  to: TaskStatusName;
  /** A `MoveCause`, the type of a `LoopEvent`, another step of the loop, or the name of the owner's command. */
  cause: string;
}

export const getTransitionCause = (event: LoopEvent): string => (event.type === "moved" ? event.cause : event.type);
