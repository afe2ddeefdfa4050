import type { Config, HookPoint } from "./config.ts";
import { getQuestion, isAwaitingAnswer } from "./messages.ts";
import { formatAttemptId, hasStatus, isMergedOrCancelled, type Task } from "./task.ts";

const MAX_REASON_LENGTH = 2000;

/** Appends the due hooks to `task.pending_hook_events`, so that a transition and its events are written atomically. */
export function enqueueHookEvents(
  { previousTask, task, finishesPlan }: { previousTask: Task | null; task: Task; finishesPlan: boolean },
  config: Config,
  timestamp: string,
): Task {
  const points = listTriggeredHookPoints(previousTask, task, finishesPlan).filter(
    (point) => config.hooks[point].length > 0,
  );
  if (points.length === 0) return task;
  const eventFields = {
    state: task.status.name,
    at: timestamp,
    attempt_id: task.attempt > 0 ? formatAttemptId(task) : "",
    head_sha: task.head_sha ?? "",
  };
  const events = points.map((point) => {
    const reason = (point === "after_needs_input" && getQuestion(task)) || getHookReason(previousTask, task);
    return { point, ...eventFields, reason: reason.slice(0, MAX_REASON_LENGTH) };
  });
  return {
    ...task,
    pending_hook_events: [...task.pending_hook_events, ...events],
  };
}

/**
 * Returns the ids of the `changedTasks` that finish their plans: for each plan that has no unfinished task left, the
 * last one that is newly merged or cancelled. `storedTasks` holds the records before the change.
 */
export function findPlanFinishingTaskIds(changedTasks: Task[], storedTasks: Map<string, Task>): Set<string> {
  const idsByPlan = new Map<string, string>();
  const tasks = new Map(storedTasks);
  for (const task of changedTasks) {
    const previousTask = storedTasks.get(task.id);
    if (previousTask && !isMergedOrCancelled(previousTask)) idsByPlan.set(task.plan, task.id);
    tasks.set(task.id, task);
  }
  for (const task of tasks.values()) if (!isMergedOrCancelled(task)) idsByPlan.delete(task.plan);
  return new Set(idsByPlan.values());
}

function listTriggeredHookPoints(previousTask: Task | null, task: Task, finishesPlan: boolean): HookPoint[] {
  const hasStatusChanged = previousTask?.status.name !== task.status.name;
  const triggers: [HookPoint, boolean][] = [
    [
      "after_rework",
      hasNewReworkNote(previousTask, task) || (hasStatusChanged && hasStatus(task, "review.rework_pending")),
    ],
    ["after_merge", hasStatusChanged && hasStatus(task, "done.merged")],
    ["after_fail", hasStatusChanged && hasStatus(task, "failed.exhausted", "failed.irrecoverable")],
    ["after_awaiting_human", hasStatusChanged && hasStatus(task, "review.awaiting_human")],
    ["after_needs_input", hasStatusChanged && isAwaitingAnswer(task)],
    ["after_proposed", hasStatusChanged && hasStatus(task, "todo.proposed")],
    ["after_plan_finished", finishesPlan],
  ];
  return triggers.filter(([, isTriggered]) => isTriggered).map(([point]) => point);
}

const hasNewReworkNote = (previousTask: Task | null, task: Task): boolean =>
  previousTask !== null && task.rework_notes.length > previousTask.rework_notes.length;

function getHookReason(previousTask: Task | null, task: Task): string {
  if (hasNewReworkNote(previousTask, task)) return task.rework_notes.at(-1) ?? "";
  return "reason" in task.status ? task.status.reason : "";
}
