import type { Backlog } from "../model/backlog.ts";
import { ArcError } from "../model/errors.ts";
import { computeSchedulerUsage } from "../model/scheduler-usage.ts";
import { isMergedOrCancelled, type Task } from "../model/task.ts";
import { truncateMiddle } from "../model/text.ts";
import { buildTaskView, type TaskView } from "../queries/task-view.ts";
import { findLoopProcess } from "../store/loop-lock.ts";
import type { Project } from "../store/project.ts";
import { waitForStoreCondition } from "../store/watch.ts";
import { generateToken } from "../system/hash.ts";

const MAX_CURSOR_COUNT = 8;
const MAX_LISTED_QUESTION_LENGTH = 1000;
const SUMMARY_FIELDS = ["id", "title", "state", "phase", "waiting_on", "next_command", "after", "attempt"] as const;

/** Maps each task id to a string of its status, its attempt number and whether its gate is held. */
type TaskStateSnapshot = Map<string, string>;

/** The snapshots of the last `MAX_CURSOR_COUNT` responses, in insertion order. */
const snapshotsByCursor = new Map<string, TaskStateSnapshot>();

/**
 * Resolves when a task in `id` differs from the snapshot of `cursor`, when every task in `id` is merged or cancelled,
 * after `timeoutSecs`, or when one of `signals` aborts.
 */
export async function waitForTaskChange(
  project: Project,
  { id, cursor }: { id?: string; cursor?: string },
  timeoutSecs: number,
  signals: AbortSignal[],
): Promise<object> {
  // The timeout includes the first read, which parses every record.
  const timeoutController = new AbortController();
  using _timer = setTimeout(() => timeoutController.abort(), timeoutSecs * 1000);
  const { store } = project;
  const scopeId = id === undefined ? null : store.records.resolveId(id);
  let backlog = store.readBacklog();
  const previousSnapshot = cursor === undefined ? createSnapshot(backlog) : snapshotsByCursor.get(cursor);
  if (!previousSnapshot)
    throw new ArcError("usage", `cursor ${cursor} is unknown or has expired`, "call list, then wait with no cursor");
  const listTasksInScope = (): Task[] =>
    [...backlog.tasks.values()].filter((task) => scopeId === null || task.id === scopeId || task.plan === scopeId);
  const listChangedTasks = (): Task[] => {
    const currentSnapshot = createSnapshot(backlog);
    return listTasksInScope().filter((task) => currentSnapshot.get(task.id) !== previousSnapshot.get(task.id));
  };
  const isScopeFinished = (): boolean => scopeId !== null && listTasksInScope().every(isMergedOrCancelled);

  await waitForStoreCondition(project.store.paths, AbortSignal.any([...signals, timeoutController.signal]), () => {
    backlog = store.readBacklog();
    return isScopeFinished() || listChangedTasks().length > 0;
  });

  const schedulerUsage = computeSchedulerUsage(backlog);
  return {
    changed: listChangedTasks().map((task) => summarizeTaskView(buildTaskView(backlog, schedulerUsage, task))),
    finished: isScopeFinished(),
    loop_running: findLoopProcess(store.paths) !== null,
    cursor: saveSnapshot(createSnapshot(backlog)),
  };
}

/** Returns the task fields that `list` and `wait` include. `show` returns all fields. */
export function summarizeTaskView(taskView: TaskView): object {
  const { question, pull_request_url, pull_request } = taskView;
  return {
    ...Object.fromEntries(SUMMARY_FIELDS.map((field) => [field, taskView[field]])),
    ...(pull_request && { pull_request_url, pull_request }),
    ...(question && { question: truncateMiddle(question, MAX_LISTED_QUESTION_LENGTH) }),
  };
}

const createSnapshot = ({ tasks }: Backlog): TaskStateSnapshot =>
  new Map([...tasks.values()].map((task) => [task.id, `${task.status.name} ${task.attempt} ${!task.gate?.hold}`]));

/** Stores `snapshot`, evicts the oldest ones, and returns the new cursor. */
function saveSnapshot(snapshot: TaskStateSnapshot): string {
  const cursor = generateToken();
  snapshotsByCursor.set(cursor, snapshot);
  for (const expiredCursor of [...snapshotsByCursor.keys()].slice(0, -MAX_CURSOR_COUNT))
    snapshotsByCursor.delete(expiredCursor);
  return cursor;
}
