// Selects the worker of a task's next attempt among its flow, its escalation flow and their fallback flows.
import type { Backlog } from "./backlog.ts";
import type { Config } from "./config.ts";
import { listFallbackFlows, resolveFlow, type WorkerSelection } from "./flow.ts";
import { isDelayElapsed, type RetryDelay } from "./retry-delay.ts";
import { type Cooldown, getFlowName, hasStatus, type Task } from "./task.ts";

/** A cooldown that has not elapsed, and the task whose record contains it. */
export interface ActiveCooldown {
  task: Task;
  delay: RetryDelay;
}

/** The active cooldowns, by the result of `formatWorkerId`. */
export type CooldownIndex = Map<string, ActiveCooldown>;

export const formatWorkerId = ({ flow, model }: WorkerSelection): string => JSON.stringify([flow, model ?? null]);

/** Returns the worker that the task's settings specify. */
const getConfiguredWorker = (task: Task): WorkerSelection => ({
  flow: getFlowName(task),
  model: task.settings.model,
});

/** Returns the worker of the latest attempt. A record without the field `worker` used the configured one. */
export const getLatestWorker = (task: Task): WorkerSelection => task.worker ?? getConfiguredWorker(task);

/**
 * Returns the workers that may run the next attempt of `task`, in order of preference. The task's `model` applies only
 * to its own flow, because another flow may run another agent.
 */
export function listCandidateWorkers(config: Config, task: Task): [WorkerSelection, ...WorkerSelection[]] {
  const configuredWorker = getConfiguredWorker(task);
  const escalationFlow = task.is_escalated ? resolveFlow(config, configuredWorker.flow).escalationFlow : undefined;
  const toWorker = (flowName: string | null): WorkerSelection =>
    flowName === configuredWorker.flow ? configuredWorker : { flow: flowName };
  const primaryFlow = escalationFlow ?? configuredWorker.flow;
  return [toWorker(primaryFlow), ...listFallbackFlows(config, primaryFlow).map(toWorker)];
}

/** Adds the cooldowns of `task` that have not elapsed to `index`. For each worker, the one that ends last is kept. */
export function indexTaskCooldowns(index: CooldownIndex, backlog: Backlog, task: Task): void {
  for (const { worker, delay } of task.cooldowns ?? []) {
    const workerId = formatWorkerId(worker);
    if (!isDelayElapsed(delay, backlog) && delay.until > (index.get(workerId)?.delay.until ?? ""))
      index.set(workerId, { task, delay });
  }
}

export function indexCooldowns(backlog: Backlog): CooldownIndex {
  const index: CooldownIndex = new Map();
  for (const task of backlog.tasks.values()) indexTaskCooldowns(index, backlog, task);
  return index;
}

/** Returns the first candidate worker of `task` that has no cooldown, or `undefined` if all have one. */
export const findAvailableWorker = (config: Config, index: CooldownIndex, task: Task): WorkerSelection | undefined =>
  listCandidateWorkers(config, task).find((worker) => !index.has(formatWorkerId(worker)));

/** Returns the worker for a claim. If every candidate has a cooldown, which `start` ignores, returns the first. */
export const selectWorker = (config: Config, index: CooldownIndex, task: Task): WorkerSelection =>
  findAvailableWorker(config, index, task) ?? listCandidateWorkers(config, task)[0];

/**
 * Returns the cooldown that `task` waits for, or `null` if a worker is available. That is the one that ends first,
 * except that a failed login, which needs the owner, is returned only if every candidate has one. `taskId` is the
 * argument for `retry`.
 */
export function findBlockingCooldown(
  config: Config,
  index: CooldownIndex,
  task: Task,
): { taskId: string; delay: RetryDelay } | null {
  if (index.size === 0 || findAvailableWorker(config, index, task)) return null;
  const getSortKey = ({ delay }: ActiveCooldown): string => `${Number(delay.cause === "unauthorized")} ${delay.until}`;
  const cooldown = listCandidateWorkers(config, task)
    .flatMap((worker) => index.get(formatWorkerId(worker)) ?? [])
    .reduce((earliestCooldown, otherCooldown) =>
      getSortKey(otherCooldown) < getSortKey(earliestCooldown) ? otherCooldown : earliestCooldown,
    );
  const retriedTask =
    hasStatus(task, "todo.ready") && hasStatus(cooldown.task, "todo.retry_wait") ? cooldown.task : task;
  return { taskId: retriedTask.id, delay: cooldown.delay };
}

/** Returns `task` without the cooldowns of `workers`. */
export function removeCooldowns(task: Task, workers: WorkerSelection[]): Task {
  const workerIds = new Set(workers.map(formatWorkerId));
  const cooldowns = task.cooldowns?.filter(({ worker }) => !workerIds.has(formatWorkerId(worker)));
  return cooldowns?.length === task.cooldowns?.length ? task : { ...task, cooldowns };
}

/** Returns `task` with `cooldown`, which replaces an earlier one of the same worker. */
export const addCooldown = (task: Task, cooldown: Cooldown): Task => ({
  ...task,
  cooldowns: [...(removeCooldowns(task, [cooldown.worker]).cooldowns ?? []), cooldown],
});

/** Returns the fields of a job that determine the gate profile and the sandbox policy of `task`. */
export const getGateSettings = (task: Task): { flow: string | null; has_builtin_attempt?: boolean } => ({
  flow: getFlowName(task),
  has_builtin_attempt: task.has_builtin_attempt,
});
