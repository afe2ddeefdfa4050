// The owner's commands that interrupt a task: `reject`, `rework` and `cancel`.

import { isDeepStrictEqual } from "node:util";
import type { DecisionBuilder } from "../../loop/decision-builder.ts";
import { listPlanTasks } from "../../model/backlog.ts";
import { ArcError } from "../../model/errors.ts";
import { getItemKind } from "../../model/ids.ts";
import { formatDiffComments } from "../../model/owner-review.ts";
import type { Plan } from "../../model/plan.ts";
import { isAdvancingInForeground } from "../../model/progress.ts";
import { hasStatus, isMergedOrCancelled, isTaskOpen, type Task } from "../../model/task.ts";
import { isActionAllowed } from "../../model/task-actions.ts";
import {
  applyOwnerRework,
  requestTaskCancellation as cancelTask,
  holdForRework,
} from "../../model/transitions/task.ts";
import { readDiffComments, updateDiffComments, writeReviewedRanges } from "../../store/owner-reviews.ts";
import type { Project } from "../../store/project.ts";
import { reassignTask, type WorkerOptions } from "./reassign.ts";
import {
  createIncompleteTaskError,
  createInvalidStateError,
  createRefusalError,
  requireBacklogTask,
} from "./refusal-errors.ts";
import { type ProgressOptions, runScopedScheduler, type ScopedRunOptions } from "./scoped-scheduler.ts";

const ACTION_PHRASES = { reject: "be rejected", rework: "be reworked", cancel: "be cancelled" };

/** Moves a task in review to `review.rework_pending`, until the owner reworks, reverifies or cancels it. */
export async function rejectTask(
  project: Project,
  reference: string,
  note: string,
  progress: ProgressOptions = {},
): Promise<Task> {
  const { records, paths } = project.store;
  const reviewedTask = records.resolveTask(reference);
  const heldTask = await interruptTask(project, reference, "reject", progress, (task, builder) => {
    assertTaskInReview(builder, task, "reject");
    return holdForRework(task, { cause: "rejected", reason: requireNote(task, note) }, builder.snapshot);
  });
  writeReviewedRanges(paths, [reviewedTask]);
  return heldTask;
}

/**
 * Requeues a task for a worker, with `note` and the owner's comments on its diff. `note` is optional if there is a
 * comment, and in `review.rework_pending`, whose failure reason is added to the note.
 */
export async function reworkTask(
  project: Project,
  reference: string,
  note: string | undefined,
  progress: ProgressOptions = {},
  options: WorkerOptions = {},
): Promise<Task> {
  const { records, paths } = project.store;
  const reviewedTask = records.resolveTask(reference);
  const comments = readDiffComments(paths, reviewedTask.id);
  const fullNote = [note?.trim(), formatDiffComments(comments)].filter(Boolean).join("\n\n");
  const requeuedTask = await interruptTask(project, reference, "rework", progress, (task, builder) => {
    assertTaskInReview(builder, task, "rework");
    const reassignment = reassignTask(project, task, options);
    if (reassignment) builder.addEffect({ kind: "write_document", id: task.id, text: reassignment.documentText });
    return applyOwnerRework(
      reassignment?.task ?? task,
      hasStatus(task, "review.rework_pending") ? fullNote : requireNote(task, fullNote),
    );
  });
  // These writes follow the transition, so that a crash can repeat a comment but never lose one.
  if (fullNote) writeReviewedRanges(paths, [reviewedTask]);
  if (comments.length > 0)
    await updateDiffComments(paths, reviewedTask.id, (storedComments) =>
      storedComments.filter((stored) => !comments.some((sent) => isDeepStrictEqual(sent, stored))),
    );
  return requeuedTask;
}

/** Cancels a task, or a plan and all its tasks. Their commits and uncommitted edits are kept. */
export async function cancelPlanOrTask(
  project: Project,
  reference: string,
  progress: ProgressOptions = {},
): Promise<{ plan: Plan | null; tasks: Task[] }> {
  const { store } = project;
  const id = store.records.resolveId(reference);
  if (getItemKind(id) === "task") {
    const task = await interruptTask(project, id, "cancel", progress, (currentTask, builder) => {
      if (isMergedOrCancelled(currentTask))
        throw createInvalidStateError(builder.snapshot, currentTask, "be cancelled");
      return cancelTask(currentTask, builder.snapshot);
    });
    return { plan: null, tasks: [task] };
  }
  const [plan, taskIds] = await store.runTransaction((transaction) => {
    const cancelledPlan: Plan = { ...store.records.readPlan(id), status: "cancelled", auto: "off", paused: null };
    transaction.putPlan(cancelledPlan);
    const openTasks = listPlanTasks(store.readBacklog(), id).filter((task) => !isMergedOrCancelled(task));
    return [cancelledPlan, openTasks.map((task) => task.id)] as const;
  });
  const isTaskDone: ScopedRunOptions["isTaskDone"] = (task, snapshot) =>
    !isTaskOpen(task) || !isAdvancingInForeground(snapshot, task);
  return { plan, tasks: await runScopedScheduler(project, { taskIds, isTaskDone }, progress) };
}

/**
 * Waits until the task `id` leaves `review.ready_to_merge`. In that state its commit may already be on the target
 * branch.
 */
export async function waitForPendingLanding(project: Project, id: string, progress: ProgressOptions): Promise<void> {
  if (!hasStatus(project.store.records.readTask(id), "review.ready_to_merge")) return;
  if (progress.wait === false) throw createIncompleteTaskError(project, project.store.records.readTask(id));
  const isTaskDone: ScopedRunOptions["isTaskDone"] = (task, snapshot) =>
    !hasStatus(task, "review.ready_to_merge") || !isAdvancingInForeground(snapshot, task);
  const [task] = (await runScopedScheduler(project, { taskIds: [id], isTaskDone, drainOnly: true }, progress)) as [
    Task,
  ];
  if (hasStatus(task, "review.ready_to_merge")) throw createIncompleteTaskError(project, task);
}

async function interruptTask(
  project: Project,
  reference: string,
  command: keyof typeof ACTION_PHRASES,
  progress: ProgressOptions,
  applyTransition: (task: Task, builder: DecisionBuilder) => Task,
): Promise<Task> {
  const id = project.store.records.resolveId(reference, "task");
  await waitForPendingLanding(project, id, progress);
  let isLanding = false;
  const applyInitialChange = (builder: DecisionBuilder): void => {
    const task = requireBacklogTask(project, builder.snapshot, id, ACTION_PHRASES[command]);
    isLanding = hasStatus(task, "review.ready_to_merge");
    if (!isLanding) builder.putTask(applyTransition(task, builder));
  };
  const isTaskDone = (task: Task): boolean => !hasStatus(task, "doing.reconciling") && task.jobs_to_stop.length === 0;
  const [task] = (await runScopedScheduler(
    project,
    { command, taskIds: [id], applyInitialChange, isTaskDone, drainOnly: true },
    progress,
  )) as [Task];
  return isLanding ? interruptTask(project, id, command, progress, applyTransition) : task;
}

function assertTaskInReview({ snapshot }: DecisionBuilder, task: Task, action: "reject" | "rework"): void {
  const actionPhrase = ACTION_PHRASES[action];
  if (hasStatus(task, "todo.proposed", "todo.ready"))
    throw createRefusalError(task, actionPhrase, {
      reason: `it is ${task.status.name}`,
      command: { verb: "edit", id: task.id },
    });
  if (!isActionAllowed(action, task.status.name)) throw createInvalidStateError(snapshot, task, actionPhrase);
}

function requireNote(task: Task, note: string): string {
  if (note.trim()) return note.trim();
  throw new ArcError(
    "usage",
    `a note is needed, to tell the next worker of ${task.id} what to change`,
    'add --note "…"',
  );
}
