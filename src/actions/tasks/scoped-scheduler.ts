// Applies an owner's command, then runs the loop's steps for the affected tasks only. Safe to run concurrently with a
// loop.

import { DecisionBuilder } from "../../loop/decision-builder.ts";
import { Scheduler } from "../../loop/scheduler.ts";
import type { LoopSnapshot } from "../../loop/snapshot.ts";
import type { LoopEvent } from "../../model/events.ts";
import type { Task } from "../../model/task.ts";
import type { Project } from "../../store/project.ts";
import { createLoopContext } from "../daemon/launcher.ts";

/** The exit of a job that another process started can be detected only by polling. */
const POLL_INTERVAL_MS = 1000;

export interface ProgressOptions {
  onEvent?: (event: LoopEvent) => void;
  /** If `false`, applies the initial change and its effects, then returns. A loop runs the remaining steps. */
  wait?: boolean;
}

export interface ScopedRunOptions {
  /** The name of the owner's command, recorded in the event log. */
  command?: string;
  taskIds: string[];
  /** Validates and applies the owner's change. Called again if a record was modified concurrently. */
  applyInitialChange?: (builder: DecisionBuilder) => void;
  /** Called after each pass, to apply a change whose precondition did not hold initially. */
  applyDeferredChange?: (builder: DecisionBuilder) => void;
  isTaskDone: (task: Task, snapshot: LoopSnapshot) => boolean;
  /** If `true`, completes the operations in progress and starts no job. */
  drainOnly?: boolean;
}

/** Runs passes until `options.isTaskDone` holds for all of `options.taskIds`, and returns the final task records. */
export async function runScopedScheduler(
  project: Project,
  options: ScopedRunOptions,
  { onEvent, wait = true }: ProgressOptions,
): Promise<Task[]> {
  const { taskIds, applyInitialChange, applyDeferredChange, isTaskDone, drainOnly } = options;
  const context = createLoopContext(project, (event) => onEvent?.(event));
  const scheduler = new Scheduler(context, {
    intervalMs: POLL_INTERVAL_MS,
    scope: new Set(taskIds),
    drainOnly,
  });
  const commitChange = async (applyChange: (builder: DecisionBuilder) => void): Promise<boolean> => {
    const { stale, changed } = await scheduler.runStep((snapshot) => {
      const builder = new DecisionBuilder(snapshot, options.command);
      applyChange(builder);
      return builder.buildDecision();
    });
    return stale ? commitChange(applyChange) : changed;
  };
  try {
    if (applyInitialChange) await commitChange(applyInitialChange);
    while (wait) {
      const snapshot = await scheduler.runPass();
      if (applyDeferredChange && (await commitChange(applyDeferredChange))) continue;
      const backlogTasks = taskIds.flatMap((id) => snapshot.tasks.get(id) ?? []);
      if (!scheduler.hasPendingOperations && backlogTasks.every((task) => isTaskDone(task, snapshot))) break;
      await scheduler.waitForChange(snapshot);
    }
    return taskIds.map((id) => project.store.records.readTask(id));
  } finally {
    await scheduler.close();
  }
}
