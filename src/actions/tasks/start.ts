import type { DecisionBuilder } from "../../loop/decision-builder.ts";
import { validateFlow } from "../../loop/flow-validation.ts";
import { startAttempt } from "../../loop/steps/claim.ts";
import { importSharedCooldowns } from "../../loop/steps/cooldowns.ts";
import { getStartBlockReason } from "../../model/block-reasons.ts";
import { isAdvancingInForeground } from "../../model/progress.ts";
import { computeSchedulerUsage } from "../../model/scheduler-usage.ts";
import { getSkipReason } from "../../model/skip-reasons.ts";
import { getFlowName, hasStatus, isTaskInProgress, type Task } from "../../model/task.ts";
import { isActionAllowed } from "../../model/task-actions.ts";
import type { Project } from "../../store/project.ts";
import {
  assertNotBlocked,
  createIncompleteTaskError,
  createInvalidStateError,
  requireBacklogTask,
} from "./refusal-errors.ts";
import { type ProgressOptions, runScopedScheduler, type ScopedRunOptions } from "./scoped-scheduler.ts";

/** Runs one attempt immediately, ignoring the auto level and the concurrency limits, and verifies its result. */
export async function startTask(project: Project, reference: string, progress: ProgressOptions = {}): Promise<Task> {
  const { store } = project;
  const id = store.records.resolveId(reference, "task");
  const initialTask = store.records.readTask(id);
  await validateFlow(project.repository, store.readConfig().config, getFlowName(initialTask));
  const applyInitialChange = (builder: DecisionBuilder): void => {
    importSharedCooldowns(builder);
    const task = requireBacklogTask(project, builder.snapshot, id, "start");
    // A loop has already started the attempt.
    if (isTaskInProgress(task) || task.attempt > initialTask.attempt) return;
    if (!isActionAllowed("start", task.status.name)) throw createInvalidStateError(builder.snapshot, task, "start");
    const usage = computeSchedulerUsage(builder.snapshot);
    assertNotBlocked(
      task,
      "start",
      getSkipReason(builder.snapshot, task) ?? getStartBlockReason(builder.snapshot, usage, task),
    );
    startAttempt(builder, task, usage);
  };
  return runUntilVerified(project, id, applyInitialChange, progress);
}

export async function runUntilVerified(
  project: Project,
  id: string,
  applyInitialChange: (builder: DecisionBuilder) => void,
  progress: ProgressOptions,
): Promise<Task> {
  const isTaskDone: ScopedRunOptions["isTaskDone"] = (task, snapshot) =>
    isVerified(task) || !isAdvancingInForeground(snapshot, task);
  const [task] = (await runScopedScheduler(project, { taskIds: [id], applyInitialChange, isTaskDone }, progress)) as [
    Task,
  ];
  if (progress.wait !== false && !isVerified(task)) throw createIncompleteTaskError(project, task);
  return task;
}

const isVerified = (task: Task): boolean =>
  hasStatus(task, "review.awaiting_human", "review.integrating", "review.ready_to_merge", "done.merged");
