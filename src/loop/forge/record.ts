// Reads the tasks that forge calls work on, and stores the results.

import { isDeepStrictEqual } from "node:util";
import { getTargetBranch, getTaskBranch } from "../../model/backlog.ts";
import type { Config } from "../../model/config.ts";
import type { LoopEvent } from "../../model/events.ts";
import type { PullRequestRecord } from "../../model/pull-request.ts";
import { formatPullRequestError } from "../../model/pull-request-format.ts";
import { getObservationKey, hasPullRequest } from "../../model/pull-request-rules.ts";
import type { Task } from "../../model/task.ts";
import { computePullRequestError, updatePullRequest } from "../../model/transitions/pull-request.ts";
import { getIsoTimestamp } from "../../system/clock.ts";
import type { LoopContext } from "../context.ts";
import { createUpdateCommit, pushBranch, type SubmittedTask } from "./branch.ts";
import type { PullRequestChange } from "./observe.ts";
import type { ForgeFailure, ForgeSession } from "./session.ts";

/** Returns `null` if the task `id` has no pull request. */
export function readSubmittedTask({ store }: LoopContext, config: Config, id: string): SubmittedTask | null {
  const task = store.records.readTask(id);
  const { head_sha, base_sha } = task;
  if (!hasPullRequest(task) || !head_sha || !base_sha) return null;
  return { ...task, head_sha, base_sha, target: getTargetBranch(config, store.records.readPlan(task.plan)) };
}

/**
 * Applies `change`, and then `transition`, unless the task or its pull request changed since `task` was read. Returns
 * false in that case: every forge call is repeatable, so the next poll reaches the same result.
 */
export async function savePullRequestChange(
  context: LoopContext,
  task: SubmittedTask,
  change: PullRequestChange,
  transition?: (task: Task) => { task: Task; cause: string; event?: LoopEvent },
): Promise<boolean> {
  const { store } = context;
  const record = { ...task.pull_request, ...change };
  if (!transition && isDeepStrictEqual(record, task.pull_request)) return true;
  const events = await store.runTransaction((transaction) => {
    const storedTask = store.records.readTask(task.id);
    const isCurrent =
      storedTask.status.name === task.status.name &&
      getObservationKey(storedTask) === getObservationKey(task) &&
      isDeepStrictEqual(storedTask.pull_request, task.pull_request);
    if (!isCurrent) return null;
    const updatedTask = updatePullRequest(storedTask, change);
    const result = transition?.(updatedTask);
    transaction.putTask(result?.task ?? updatedTask, result?.cause);
    return [...createChangeEvents(task, record), ...(result?.event ? [result.event] : [])];
  });
  for (const event of events ?? []) context.emitEvent(event);
  return events !== null;
}

function createChangeEvents({ id, pull_request }: SubmittedTask, record: PullRequestRecord): LoopEvent[] {
  const { error, url, state } = record;
  const events: LoopEvent[] = [];
  if (url && state !== pull_request.state && (state === "open" || (state === "closed" && record.is_closure_handled)))
    events.push({ type: "pull_request", task: id, state, url });
  if (error && error.cause !== pull_request.error?.cause)
    events.push({ type: "forge_error", task: id, message: formatPullRequestError(error) });
  return events;
}

export const createErrorChange = (task: SubmittedTask, failure: ForgeFailure, config: Config): PullRequestChange => ({
  error: computePullRequestError(task.pull_request.error, failure, { now: Date.now(), config }),
});

/**
 * Replaces the head of `task` with a commit that has `tree` and contains `mainSha`. The commit is recorded before the
 * push, so that it is never taken for a person's. Updates `task.pull_request` in place.
 */
export async function updateTaskBranch(
  session: ForgeSession,
  task: SubmittedTask,
  { isRequired, ...merge }: { mainSha: string; tree: string; isRequired: boolean },
): Promise<void> {
  const sha = await createUpdateCommit(session, task, merge);
  const required_at = isRequired ? getIsoTimestamp() : null;
  const update = { sha, previous_sha: task.head_sha, base_sha: merge.mainSha, required_at };
  if (!(await savePullRequestChange(session.context, task, { update }))) return;
  task.pull_request = { ...task.pull_request, update };
  await pushBranch(session, { branch: getTaskBranch(session.config, task), to: sha, expected: task.head_sha });
}
