// The scheduling rules. Each returns the reason why a task does not advance, as data. The loop advances a task exactly
// when the rule for its state returns `null`; block-reason-format.ts formats the same values as text.

import { type ApprovalBlockReason, getApprovalBlockReason } from "./approval.ts";
import { type Backlog, getPlan, getTaskTarget } from "./backlog.ts";
import { type Budget, getPlanBudget, getTaskBudget, isBudgetExhausted } from "./budget.ts";
import { computeUnreservedMicros, isReviewBudgetReserved } from "./budget-shares.ts";
import type { DependencyBlockReason } from "./dependencies.ts";
import {
  getLandingDependencyBlock,
  getStartDependencyBlock,
  getVerificationDependencyBlock,
  listUnapprovedPredecessorIds,
} from "./dependencies.ts";
import { resolveFlow, resolveJobQueue } from "./flow.ts";
import type { GateRun } from "./gate-run.ts";
import { hasUndeliveredMessage } from "./messages.ts";
import { findUnpricedModel } from "./missing-prices.ts";
import type { PullRequestWait } from "./pull-request-rules.ts";
import { getPullRequestWait, indexUpdatedTasks, usesPullRequests } from "./pull-request-rules.ts";
import { isAgentOutage } from "./records.ts";
import { computeRedMainRetests, type RedMainRetest } from "./red-main.ts";
import type { ReservationBlockReason } from "./reservations.ts";
import { getLandingReservationBlock, getReworkReservationBlock } from "./reservations.ts";
import { findLandingDelay, type PendingDelay, type SchedulerUsage, toPendingDelay } from "./scheduler-usage.ts";
import type { TaskSkipReason } from "./skip-reasons.ts";
import { getSkipReason } from "./skip-reasons.ts";
import { findVerified, getFlowName, hasStatus, isMergedOrCancelled, type Task, type TaskWithStatus } from "./task.ts";
import type { ReworkPendingStatus } from "./task-status.ts";
import { findBlockingCooldown, selectWorker } from "./workers.ts";

export type GateName = "verify" | "integration";

export type BlockReason =
  | TaskSkipReason
  /** `id` is the plan or the task to confirm. */
  | { kind: "unconfirmed"; id: string }
  | DependencyBlockReason
  | ReservationBlockReason
  | { kind: "task_budget" | "plan_budget"; budget: Budget }
  | { kind: "budget_restored" }
  /** The running attempts and reviews of the plan hold all that remains of its budget. */
  | { kind: "budget_reserved" }
  | { kind: "price_missing"; model: string }
  | { kind: "question"; question: string }
  /** `previousAuto` is the level that the plan had, if arc paused it. */
  | { kind: "auto_off"; previousAuto?: string }
  | { kind: "disk_full"; directory: string }
  | { kind: "approval_limit"; count: number; max: number }
  /** `flow` is `null` for the global limit. */
  | { kind: "concurrency"; flow: string | null }
  | { kind: "start_queued" }
  | ({ kind: "delay" | "landing_ahead" } & PendingDelay)
  /** `queue` is set when the attempt was sent to a fleet. */
  | { kind: "attempt_starting"; queue: string | null }
  | { kind: "attempt_running" }
  | { kind: "attempt_stopping" }
  /** The attempt is being stopped, to continue with the owner's message. */
  | { kind: "attempt_interrupting" }
  | { kind: "gate_queued" | "gate_running"; gate: GateName }
  | { kind: "gate_held"; gate: GateName; hold: NonNullable<GateRun["hold"]> }
  /** `isAtReworkLimit` means that only `limits.max_auto_rework` prevents another automatic rework. */
  | {
      kind: "rework_pending";
      status: ReworkPendingStatus;
      isAutomatic: boolean;
      isAtReworkLimit: boolean;
      retest?: RedMainRetest;
    }
  /** `predecessorIds` are the tasks of the stack that must be approved with this one. */
  | (ApprovalBlockReason & { predecessorIds?: string[] })
  | { kind: "approval_queued" }
  | { kind: "pull_request"; wait: PullRequestWait }
  | { kind: "landing" }
  | { kind: "failed"; message: string };

/** Returns `null` for a merged or cancelled task. */
export function getBlockReason(backlog: Backlog, usage: SchedulerUsage, task: Task): BlockReason | null {
  if (isMergedOrCancelled(task) || !backlog.plans.has(task.plan)) return null;
  return getSkipReason(backlog, task) ?? getStateBlockReason(backlog, usage, task);
}

/** Returns the reason that follows from the state of `task`, whether or not the task is skipped. */
export function getStateBlockReason(backlog: Backlog, usage: SchedulerUsage, task: Task): BlockReason | null {
  const { status } = task;
  switch (status.name) {
    case "todo.proposed":
      return { kind: "unconfirmed", id: getPlan(backlog, task).status === "draft" ? task.plan : task.id };
    case "todo.ready":
      return getClaimBlockReason(backlog, usage, task) ?? { kind: "start_queued" };
    case "todo.retry_wait":
      return (
        (isAgentOutage(status.delay.cause) ? getCooldownBlockReason(backlog, usage, task) : null) ?? {
          kind: "delay",
          ...toPendingDelay(task, status.delay, task.counts.delays),
        }
      );
    case "todo.needs_input":
      return { kind: "question", question: status.question };
    case "todo.paused_budget":
      return getStartBlockReason(backlog, usage, task) ?? { kind: "budget_restored" };
    case "doing.starting": {
      const { config } = backlog;
      const queue = config.fleet.url
        ? resolveJobQueue({ config, flow: getFlowName(task), worker: task.worker, kind: "attempt" })
        : null;
      return { kind: "attempt_starting", queue };
    }
    case "doing.running":
      return { kind: hasUndeliveredMessage(task) ? "attempt_interrupting" : "attempt_running" };
    case "doing.reconciling":
      return { kind: "attempt_stopping" };
    case "review.verifying":
    case "review.integrating":
      return getGateBlockReason(backlog, usage, task);
    case "review.rework_pending": {
      const isAutomatic = isAutoReworkEligible(backlog, { ...task, status });
      return {
        kind: "rework_pending",
        status,
        isAutomatic,
        isAtReworkLimit:
          !isAutomatic && task.counts.auto_reworks > 0 && isAutoReworkEnabled(backlog, { ...task, status }),
        ...(status.cause === "red_main" && { retest: findRedMainRetest(backlog, usage, task) }),
      };
    }
    case "review.awaiting_human": {
      const reason = getApprovalBlockReason(backlog, { ...task, status });
      if (!reason || !task.stacked_on) return reason ?? { kind: "approval_queued" };
      return (
        getVerificationDependencyBlock(backlog, usage, task) ?? {
          ...reason,
          predecessorIds: listUnapprovedPredecessorIds(backlog, usage, task),
        }
      );
    }
    case "review.ready_to_merge": {
      const pendingDelay = findLandingDelay(backlog, { ...task, status });
      return pendingDelay ? { kind: "delay", ...pendingDelay } : { kind: "landing" };
    }
    case "failed.exhausted":
    case "failed.irrecoverable":
      return { kind: "failed", message: status.reason };
    case "done.merged":
    case "failed.cancelled":
      return null;
  }
}

/** Returns what prevents the loop from claiming the ready `task`. */
export function getClaimBlockReason(backlog: Backlog, usage: SchedulerUsage, task: Task): BlockReason | null {
  const startReason = getStartBlockReason(backlog, usage, task);
  if (startReason && startReason.kind !== "budget_reserved") return startReason;
  // Attempts that fill every slot also reserve the whole budget, and the slots are then the more useful reason.
  return getSchedulingBlockReason(backlog, usage, task) ?? startReason;
}

/** Returns the dependency, budget or full disk that prevents both the loop and `start` from starting `task`. */
export function getStartBlockReason(backlog: Backlog, usage: SchedulerUsage, task: Task): BlockReason | null {
  const dependency = getStartDependencyBlock(backlog, usage, task);
  if (dependency) return dependency;
  const taskBudget = getTaskBudget(backlog.config, task);
  if (isBudgetExhausted(taskBudget)) return { kind: "task_budget", budget: taskBudget };
  const planBudget = getPlanBudget(getPlan(backlog, task), usage.totalsByPlan.get(task.plan));
  if (isBudgetExhausted(planBudget)) return { kind: "plan_budget", budget: planBudget };
  const isBudgetReserved = computeUnreservedMicros(backlog, usage, task) === 0;
  return getDiskBlockReason(backlog) ?? (isBudgetReserved ? { kind: "budget_reserved" } : null);
}

const getDiskBlockReason = ({ fullDirectory }: Backlog): BlockReason | null =>
  fullDirectory ? { kind: "disk_full", directory: fullDirectory } : null;

/** Returns what prevents the loop, but not `start`, from starting `task`. */
export function getSchedulingBlockReason(backlog: Backlog, usage: SchedulerUsage, task: Task): BlockReason | null {
  const { limits } = backlog.config;
  const { auto, paused } = getPlan(backlog, task);
  if (auto === "off") return { kind: "auto_off", previousAuto: paused?.previous_auto };
  const worker = selectWorker(backlog.config, usage.cooldowns, task);
  const model = findUnpricedModel(backlog, usage.unpricedModels, task, worker);
  if (model !== null) return { kind: "price_missing", model };
  const cooldown = getCooldownBlockReason(backlog, usage, task);
  if (cooldown) return cooldown;
  if (usage.outageDelay) return { kind: "delay", ...usage.outageDelay };
  const reservation = getReworkReservationBlock(backlog, usage, task);
  if (reservation) return reservation;
  if (limits.max_awaiting_human !== undefined && usage.awaitingOwnerCount >= limits.max_awaiting_human)
    return { kind: "approval_limit", count: usage.awaitingOwnerCount, max: limits.max_awaiting_human };
  if (usage.runningCount >= limits.concurrency) return { kind: "concurrency", flow: null };
  const flowName = [getFlowName(task), worker.flow].find(
    (name) => (usage.runningCountByFlow.get(name) ?? 0) >= resolveFlow(backlog.config, name).concurrency,
  );
  return flowName === undefined ? null : { kind: "concurrency", flow: flowName };
}

function getCooldownBlockReason({ config }: Backlog, usage: SchedulerUsage, task: Task): BlockReason | null {
  const cooldown = findBlockingCooldown(config, usage.cooldowns, task);
  return cooldown && { kind: "delay", ...cooldown, isProlongedOutage: false };
}

export const getGateName = (task: Task): GateName => (hasStatus(task, "review.verifying") ? "verify" : "integration");

/** Returns the hold that prevents a new gate for `task` until one of its inputs changes. */
export function findGateHold(task: Task): Extract<BlockReason, { kind: "gate_held" }> | null {
  if (!task.gate?.hold || !hasStatus(task, "review.verifying", "review.integrating")) return null;
  return { kind: "gate_held", gate: getGateName(task), hold: task.gate.hold };
}

function getGateBlockReason(backlog: Backlog, usage: SchedulerUsage, task: Task): BlockReason {
  const { gate } = task;
  const gateHold = findGateHold(task);
  if (gateHold) return gateHold;
  const diskReason = getDiskBlockReason(backlog);
  if (diskReason) return diskReason;
  if (gate?.delay) return { kind: "delay", ...toPendingDelay(task, gate.delay, gate.error_count) };
  if (gate?.status === "started") return { kind: "gate_running", gate: getGateName(task) };
  const isLanding = findVerified(task) !== undefined;
  const landingDelay = isLanding && usage.landingDelays.get(getTaskTarget(backlog, task));
  if (landingDelay) return { kind: "landing_ahead", ...landingDelay };
  const otherTaskReason = isLanding
    ? (getLandingDependencyBlock(backlog, usage, task, () => false) ??
      getPullRequestBlock(backlog, usage, task) ??
      getLandingReservationBlock(backlog, usage, task))
    : (getVerificationDependencyBlock(backlog, usage, task) ?? getReviewBudgetBlock(backlog, usage, task));
  return otherTaskReason ?? { kind: "gate_queued", gate: getGateName(task) };
}

/** Returns what prevents the loop, but not an owner's command, from starting the verification of `task`. */
export const getReviewBudgetBlock = (backlog: Backlog, usage: SchedulerUsage, task: Task): BlockReason | null =>
  hasStatus(task, "review.verifying") && isReviewBudgetReserved(backlog, usage, task)
    ? { kind: "budget_reserved" }
    : null;

/** Returns what the pull request of the approved `task` waits for, before a train may test it. */
export function getPullRequestBlock(backlog: Backlog, usage: SchedulerUsage, task: Task): BlockReason | null {
  if (!usesPullRequests(backlog.config) || !hasStatus(task, "review.integrating")) return null;
  const wait = getPullRequestWait(backlog, task, (target) => {
    usage.updatedTasks ??= indexUpdatedTasks(backlog);
    return usage.updatedTasks.get(target);
  });
  return wait && { kind: "pull_request", wait };
}

function findRedMainRetest(backlog: Backlog, usage: SchedulerUsage, task: Task): RedMainRetest | undefined {
  usage.redMainRetests ??= computeRedMainRetests(backlog);
  return usage.redMainRetests.get(task.id);
}

/** Whether `gate.auto_rework` covers the failure of `task`, whatever the number of reworks used. `commands` includes a forge's checks. */
export const isAutoReworkEnabled = (backlog: Backlog, task: TaskWithStatus<"review.rework_pending">): boolean =>
  getPlan(backlog, task).auto !== "off" &&
  backlog.config.gate.auto_rework.some(
    (cause) => cause === (task.status.cause === "checks" ? "commands" : task.status.cause),
  );

export const isAutoReworkEligible = (backlog: Backlog, task: TaskWithStatus<"review.rework_pending">): boolean =>
  isAutoReworkEnabled(backlog, task) && task.counts.auto_reworks < backlog.config.limits.max_auto_rework;
