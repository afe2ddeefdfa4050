// The text of each block reason, and the command that resolves it.

import type { BlockReason, GateName } from "./block-reasons.ts";
import { formatBudgetExhausted, formatMissingPrice, getBudgetRecoveryVerb } from "./budget.ts";
import { STACK_CONFLICT_REASON } from "./dependencies.ts";
import { getItemKind } from "./ids.ts";
import { summarizeFinalMessage } from "./messages.ts";
import type { Plan } from "./plan.ts";
import { formatPullRequestWait } from "./pull-request-format.ts";
import { isLoginFailure, PULL_REQUEST_METHOD_HINT } from "./remote-failures.ts";
import type { RetryDelay } from "./retry-delay.ts";
import { appendSandboxDenials } from "./sandbox-denial.ts";
import { hasStatus, isBatched, type Task } from "./task.ts";
import { formatTestChangeHold, summarizeTestChanges } from "./test-changes.ts";
import { formatCount, toSingleLine } from "./text.ts";

const MAX_QUESTION_LINE_LENGTH = 1000;
const FORGE_ADVICE = "once that is resolved on the forge, a loop (radian arc serve) merges it";

/** A `radian arc` command. `id` is the plan or task that it acts on. */
export interface NextCommand {
  verb: string;
  /** Other tasks that the command must name, before `id`. */
  precedingIds?: string[];
  id?: string;
  args?: string[];
  /** Replaces the command in a hint, if the command alone would mislead. */
  advice?: string;
}

export const formatCommand = ({ verb, precedingIds = [], id, args = [] }: NextCommand): string =>
  ["radian arc", verb, ...precedingIds, ...(id ? [id] : []), ...args].join(" ");

/** A command for the owner who disagrees with the next command. `purpose` says when to run it. */
export interface AlternativeCommand {
  purpose: string;
  command: string;
}

/** Returns the text that follows a block reason. A reason that ends with `alternative` gets "otherwise". */
export const formatRunClause = (command: string, alternative?: AlternativeCommand | null): string =>
  `; ${alternative ? "otherwise " : ""}run: ${command}`;

/** Returns the `waiting_on` text of `task`, which ends with the alternative command if there is one. */
export function formatBlockReason(reason: BlockReason, task: Task): string {
  const alternative = getAlternativeCommand(reason, task);
  return `${formatBlockCause(reason, task)}${alternative ? `; ${alternative.purpose}: ${alternative.command}` : ""}`;
}

export function formatBlockCause(reason: BlockReason, task: Task): string {
  switch (reason.kind) {
    case "plan_cancelled":
      return "its plan is cancelled";
    case "edited_externally":
      return formatExternalEdit(reason.id);
    case "flow_missing":
      return `config.toml has no [flows.${reason.flow}]`;
    case "unconfirmed":
      return "waiting to be confirmed";
    case "dependency": {
      const text = `it waits for ${reason.id}, which is ${reason.status ?? "missing or damaged"}`;
      return reason.status === "failed.cancelled" && reason.canRetry
        ? `${text}; retry that task, or take it out of after`
        : text;
    }
    case "dependency_reverted":
      return `it comes after ${reason.id}, which ${reason.revertId} reverts; redo that task, or take it out of after`;
    case "stack_conflict":
      return `${STACK_CONFLICT_REASON}, so it waits for ${reason.id} to land`;
    case "path_reserved":
      return `it waits for ${reason.holderId} to land on ${toSingleLine(reason.path)}, so that a conflict there is reworked only once`;
    case "note_ignored":
      return "waiting for you: the worker changed nothing after your rework note";
    case "task_budget":
      return formatBudgetExhausted(reason.budget);
    case "plan_budget":
      return `its plan is paused, as ${formatBudgetExhausted(reason.budget)}`;
    case "budget_reserved":
      return "waiting for the running attempts and reviews of its plan, which share what is left of its budget";
    case "price_missing":
      return formatMissingPrice(reason.model);
    case "budget_restored":
      return "its budget allows more, and it is next to be ready";
    case "question":
      return `its worker asks: ${toSingleLine(reason.question, MAX_QUESTION_LINE_LENGTH)}`;
    case "disk_full":
      return `the disk of ${reason.directory} is full; work resumes by itself once it has space`;
    case "auto_off":
      return "its plan is at auto off";
    case "approval_limit":
      return `${reason.count} waiting for you already, and [limits] max_awaiting_human is ${reason.max}`;
    case "concurrency":
      return `waiting for a free concurrency slot${reason.flow === null ? "" : ` of the flow ${reason.flow}`}`;
    case "start_queued":
      return "next to start";
    case "delay":
      return formatDelay(reason.delay);
    case "landing_ahead":
      return `it waits for the landing of ${reason.taskId}, and ${formatDelay(reason.delay)}`;
    case "attempt_starting":
      return reason.queue ? `sent to the queue ${reason.queue}, and not yet seen on a runner` : "starting its attempt";
    case "attempt_running":
      return "running its attempt";
    case "attempt_interrupting":
      return "its worker is being stopped, to continue with your message";
    case "attempt_stopping":
      return "cancelled, and its worker is being stopped";
    case "gate_queued":
      if (isBatched(task)) return "waiting to be tested in the next batch";
      return reason.gate === "verify" ? "waiting for a gate" : "waiting for the next train";
    case "gate_running":
      if (isBatched(task)) return "its batch is being tested";
      return reason.gate === "verify" ? "its gate is verifying it" : "its train is being tested";
    case "gate_held":
      return formatGateHold(task.id, reason.gate, reason.hold.reason);
    case "rework_pending":
      return formatPendingRework(reason, task);
    case "test_changes":
      return `waiting for you: ${formatTestChangeHold(reason.changes, reason.reviewNote)}`;
    case "protected_paths":
      return `waiting for you: it touches protected paths (${reason.paths.join(", ")})`;
    case "no_tests":
      return `waiting for you: nothing tested it, as [gate.profiles.${reason.profileName}] has no commands key and no check of the task fails on main; list test commands there, or write commands = [] to land work untested`;
    case "approval_required":
      return "verified, and waiting for your approval";
    case "approval_queued":
      return "verified, and next to be approved";
    case "pull_request": {
      const url = task.pull_request?.state === "open" && reason.wait.kind === "rules" && task.pull_request.url;
      return `${formatPullRequestWait(reason.wait, task.pull_request)}${url ? `: ${url}` : ""}`;
    }
    case "landing":
      return "its train is landing";
    case "failed":
      return reason.message;
  }
}

/** Returns a shorter text than `formatBlockReason`, for a row that also shows the task's state. */
export function summarizeBlockReason(reason: BlockReason, task: Task): string {
  if (reason.kind === "dependency" && !reason.hasFailed) return `waits for ${reason.id}`;
  if (reason.kind === "test_changes") return summarizeTestChanges(reason.changes);
  if (reason.kind === "protected_paths") return `touches protected paths (${reason.paths.join(", ")})`;
  if (reason.kind === "pull_request") return formatPullRequestWait(reason.wait, task.pull_request);
  if (reason.kind === "rework_pending" && reason.status.reverify_limit) return reason.status.reason;
  if (reason.kind === "no_tests") return "nothing tested it";
  if (reason.kind === "approval_required") return "waiting for your approval";
  return reason.kind === "approval_queued" ? "next to be approved" : formatBlockReason(reason, task);
}

/** Returns the command that resolves `reason`, or `null` if it needs no action from the owner. */
export function getNextCommand(reason: BlockReason, task: Task): NextCommand | null {
  const { id, plan } = task;
  switch (reason.kind) {
    case "edited_externally":
      return { verb: "adopt", id: reason.id };
    case "flow_missing":
      return { verb: "edit", id };
    case "unconfirmed":
      return { verb: "confirm", id: reason.id };
    case "dependency":
      if (!reason.hasFailed) return null;
      return reason.canRetry ? { verb: "retry", id: reason.id } : { verb: "edit", id };
    case "task_budget":
    case "plan_budget":
      return { verb: getBudgetRecoveryVerb(reason.budget), id: reason.kind === "task_budget" ? id : plan };
    case "price_missing":
      return { verb: "start", id };
    case "disk_full":
      return { verb: "gc" };
    case "auto_off":
      return { verb: "auto", id: plan, args: [reason.previousAuto ?? "run"] };
    case "approval_limit":
      return { verb: "list" };
    case "delay":
      if (reason.isProlongedOutage && isLoginFailure(reason.delay.reason)) return { verb: "doctor" };
      return reason.delay.cause === "unauthorized" ? { verb: getRetryVerb(task), id: reason.taskId } : null;
    case "gate_held":
      return reason.hold.is_target_protected ? getProtectedTargetCommand(plan) : { verb: getRetryVerb(task), id };
    case "pull_request":
      if (!reason.wait.needsPerson) return null;
      if (reason.wait.kind === "error" && reason.wait.error.cause === "unauthorized") return { verb: "doctor" };
      if (reason.wait.kind === "error") return { verb: "merge", id };
      return {
        verb: "merge",
        id: reason.wait.kind === "updated_ahead" ? reason.wait.taskId : id,
        advice: FORGE_ADVICE,
      };
    case "question":
      return getAnswerCommand(id);
    case "rework_pending":
      if (reason.status.cause === "empty") return getAnswerCommand(id);
      return {
        verb: ["red_main", "review_unusable", "closed"].includes(reason.status.cause) ? "reverify" : "rework",
        id,
      };
    case "dependency_reverted":
      return { verb: "revert", id: reason.id, args: ["--redo", '"what to change"'] };
    case "test_changes":
      // An owner who runs the command without reading the change must not land a weakened gate.
      return getTestReworkCommand(id);
    case "note_ignored":
    case "protected_paths":
    case "no_tests":
    case "approval_required":
      return getMergeCommand(id, reason);
    case "failed":
      return { verb: "retry", id };
    default:
      return null;
  }
}

export function getAlternativeCommand(reason: BlockReason, task: Task): AlternativeCommand | null {
  const { id } = task;
  const createAlternative = (purpose: string, command: NextCommand): AlternativeCommand => ({
    purpose,
    command: formatCommand(command),
  });
  if (reason.kind === "test_changes") return createAlternative("to accept the change", getMergeCommand(id, reason));
  if (reason.kind === "note_ignored")
    return createAlternative("to send it back again", { verb: "rework", id, args: ["--note", '"what to change"'] });
  if (reason.kind !== "rework_pending") return null;
  if (reason.status.findings)
    return createAlternative("if that is intended", { verb: "reverify", id, args: ["--override"] });
  return reason.status.cause === "empty" ? createAlternative("if no change is needed", { verb: "cancel", id }) : null;
}

const getAnswerCommand = (id: string): NextCommand => ({ verb: "answer", id, args: ['"your answer"'] });

const getMergeCommand = (id: string, { predecessorIds }: { predecessorIds?: string[] }): NextCommand => ({
  verb: "merge",
  precedingIds: predecessorIds,
  id,
});

/** `rework` requires a note for a verified task. */
const getTestReworkCommand = (id: string): NextCommand => ({
  verb: "rework",
  id,
  args: ["--note", '"Undo the changes to tests and test commands"'],
});

/** Returns the command that resumes `plan` after arc paused it. */
export function getResumeCommand({ id, paused }: Plan): NextCommand | null {
  if (!paused) return null;
  return paused.cause === "budget" ? { verb: "reset-budget", id } : { verb: "auto", id, args: [paused.previous_auto] };
}

/** Returns the command that makes `planId` land on its own branch. */
export const getRetargetCommand = (planId: string): NextCommand => ({
  verb: "edit",
  id: planId,
  args: ["--onto", `arc/${planId}`],
});

function getProtectedTargetCommand(planId: string): NextCommand {
  const command = getRetargetCommand(planId);
  const advice = `for a pull request per task, ${PULL_REQUEST_METHOD_HINT}; for one per plan, run: ${formatCommand(command)}`;
  return { ...command, advice };
}

export const formatExternalEdit = (id: string): string => `${getItemKind(id)}s/${id}.md changed outside arc`;

export const formatGateHold = (taskId: string, gate: GateName, message: string): string =>
  `${taskId} ${gate} cannot run: ${message}`;

export const formatReverifyLimit = ({ used, max }: { used: number; max: number }): string =>
  `the task used ${used} automatic reverifies and [limits] max_auto_reverify is ${max}`;

/** Returns the verb of the command that repeats the current step of `task`. */
function getRetryVerb(task: Task): string {
  if (hasStatus(task, "review.verifying")) return "reverify";
  return hasStatus(task, "review.integrating") ? "merge" : "retry";
}

function formatPendingRework(
  { status, isAtReworkLimit, retest }: Extract<BlockReason, { kind: "rework_pending" }>,
  { counts }: Task,
): string {
  const { cause, reason, question, denials = [], reverify_limit, findings } = status;
  if (findings) return reason;
  if (question)
    return `${appendSandboxDenials("the task's own change is empty", denials)}, and its worker wrote: ${summarizeFinalMessage(question)}`;
  const reworkClause = isAtReworkLimit
    ? `, after ${formatCount(counts.auto_reworks, "automatic rework")} (limits.max_auto_rework)`
    : "";
  if (reverify_limit)
    return `${reason}${reworkClause}; it is not verified again, as ${formatReverifyLimit(reverify_limit)}`;
  if (cause === "closed") return `${reason}; reopen it, or cancel the task`;
  if (cause === "rejected") return `you rejected it: ${reason}`;
  if (isAtReworkLimit || cause !== "red_main") return reason + reworkClause;
  return `${reason}; it is verified again when main moves${retest?.delay ? `, and main is tested again at ${retest.delay.until}` : ""}`;
}

function formatDelay({ cause, reason, until }: RetryDelay): string {
  const description = {
    failure: reason,
    disk_full: `the disk was full (${reason})`,
    unreachable: `the remote cannot be reached (${reason})`,
    rate_limited: `the agent is rate limited (${reason})`,
    unavailable: `the agent's provider is down (${reason})`,
    unauthorized: `the agent is not logged in (${reason})`,
  }[cause];
  return `${description}; trying again at ${until}`;
}
