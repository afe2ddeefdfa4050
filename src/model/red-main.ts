// Schedules the retests of a target branch that fails its commands. The cause may be transient, such as a service that
// is down, so waiting for a new commit is not enough.

import { type Backlog, getPlan, getTaskTarget } from "./backlog.ts";
import type { RetryDelay } from "./retry-delay.ts";
import { getSkipReason } from "./skip-reasons.ts";
import { getFlowName, hasStatus, type Task, type TaskWithStatus } from "./task.ts";

const FIRST_DELAY_MS = 2000;
const DELAY_GROWTH_FACTOR = 4;
const MAX_DELAY_MS = 4 * 3600 * 1000;
/** The retest limit. The delays before these retests total about one day. */
const MAX_RETESTS = 12;

/** The next retest of a failing commit. One task runs it for all the tasks that wait for the same commit. */
export interface RedMainRetest {
  taskId: string;
  /** The number of earlier retests by that task. */
  count: number;
  /** True while another task is retesting the commit. */
  isRunning: boolean;
  /** `null` if `isRunning`, and after `MAX_RETESTS`. */
  delay: RetryDelay | null;
}

type RedMainTask = TaskWithStatus<"review.rework_pending">;

/**
 * Returns the next retest for each task that is held as `red_main` and is not skipped, by task id. The task with the most
 * retests runs it, so the others cost nothing until that task passes.
 */
export function computeRedMainRetests(backlog: Backlog): Map<string, RedMainRetest> {
  const isSkipped = (task: Task): boolean => !backlog.plans.has(task.plan) || getSkipReason(backlog, task) !== null;
  const getGroupKey = (task: Task, mainSha: string | null): string =>
    JSON.stringify([getTaskTarget(backlog, task), getFlowName(task), mainSha]);
  const waitingTasks: RedMainTask[] = [];
  const runningGroupKeys = new Set<string>();
  for (const task of backlog.tasks.values()) {
    if (hasStatus(task, "review.rework_pending") && task.status.cause === "red_main") {
      if (!isSkipped(task) && getPlan(backlog, task).auto !== "off") waitingTasks.push(task);
    } else if (task.red_main_retests && isBeingVerified(task) && !isSkipped(task))
      runningGroupKeys.add(getGroupKey(task, task.red_main_retests.main_sha));
  }
  const retests = new Map<string, RedMainRetest>();
  for (const [groupKey, tasks] of Map.groupBy(waitingTasks, (task) => getGroupKey(task, task.status.main_sha))) {
    const retestingTask = tasks.reduce((mostRetestedTask, task) =>
      getRetestCount(task) > getRetestCount(mostRetestedTask) ? task : mostRetestedTask,
    );
    const count = getRetestCount(retestingTask);
    const isRunning = runningGroupKeys.has(groupKey);
    const delay = isRunning || count >= MAX_RETESTS ? null : computeRetestDelay(retestingTask);
    const retest = { taskId: retestingTask.id, count, isRunning, delay };
    for (const { id } of tasks) retests.set(id, retest);
  }
  return retests;
}

/** A stacked task that has no running gate may be waiting for a predecessor. */
const isBeingVerified = (task: Task): boolean =>
  hasStatus(task, "review.verifying") && !task.gate?.hold && (!task.stacked_on || task.gate?.status === "started");

/** Returns the number of retests by `task` of the commit that it is held for. */
const getRetestCount = ({ status, red_main_retests: retests }: RedMainTask): number =>
  retests && retests.main_sha === status.main_sha ? retests.count : 0;

function computeRetestDelay(task: RedMainTask): RetryDelay {
  const { at, reason } = task.status;
  const delayMs = Math.min(FIRST_DELAY_MS * DELAY_GROWTH_FACTOR ** getRetestCount(task), MAX_DELAY_MS);
  return { cause: "failure", reason, since: at, until: new Date((Date.parse(at) || 0) + delayMs).toISOString() };
}
