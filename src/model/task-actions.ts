import type { TaskStatusName } from "./task-status.ts";

const REVIEW_STATES = [
  "review.verifying",
  "review.rework_pending",
  "review.awaiting_human",
  "review.integrating",
] as const;
const FAILED_STATES = ["failed.exhausted", "failed.irrecoverable"] as const;

/** The states in which the owner may apply each action. The actions enforce this table, and the TUI displays it. */
const ALLOWED_STATES = {
  confirm: ["todo.proposed"],
  start: ["todo.ready", "todo.retry_wait", "todo.paused_budget"],
  merge: ["review.awaiting_human", "review.integrating", "review.ready_to_merge"],
  reject: REVIEW_STATES,
  revert: ["done.merged"],
  rework: REVIEW_STATES,
  reverify: [...REVIEW_STATES, ...FAILED_STATES, "todo.needs_input"],
  tell: ["doing.starting", "doing.running", "todo.ready", "todo.retry_wait", "todo.paused_budget"],
  retry: [...FAILED_STATES, "failed.cancelled", "todo.retry_wait"],
} satisfies Record<string, readonly TaskStatusName[]>;

export type TaskAction = keyof typeof ALLOWED_STATES;

export const isActionAllowed = (action: TaskAction, status: TaskStatusName): boolean =>
  ALLOWED_STATES[action].some((allowedState) => allowedState === status);
