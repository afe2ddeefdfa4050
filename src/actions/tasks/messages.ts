// The owner's commands that send text to a worker: `answer` and `tell`.
import { ArcError } from "../../model/errors.ts";
import { hasUndeliveredMessage, isAwaitingAnswer, MAX_MESSAGE_LENGTH } from "../../model/messages.ts";
import { hasStatus, type Task } from "../../model/task.ts";
import { isActionAllowed } from "../../model/task-actions.ts";
import { addOwnerMessage, answerQuestion } from "../../model/transitions/messages.ts";
import { findLoopProcess } from "../../store/loop-lock.ts";
import type { Project } from "../../store/project.ts";
import { requireUncancelledPlan, updateTask } from "../record-updates.ts";
import { createInvalidStateError, createRefusalError } from "./refusal-errors.ts";
import { type ProgressOptions, runScopedScheduler } from "./scoped-scheduler.ts";

/** Requeues a task that waits for an answer. Its next attempt continues the session with `text`. */
export function answerTask(project: Project, reference: string, text: string): Promise<Task> {
  return updateTask(project, reference, "answer", (task) => {
    requireUncancelledPlan(project.store.records.readPlan(task.plan));
    assertAwaitingAnswer(task);
    return answerQuestion(task, validateMessage(text, "answer", task), "owner");
  });
}

export function assertAwaitingAnswer(task: Task): void {
  if (!isAwaitingAnswer(task)) throw createWrongCommandError(task, "be answered", "has no open question");
}

/**
 * Stores `text` in the task's record, from which any scheduler stops the running attempt and starts the next. If no
 * loop is running, does that itself, unless `progress.wait` is `false`.
 */
export async function tellTask(
  project: Project,
  reference: string,
  text: string,
  progress: ProgressOptions = {},
): Promise<Task> {
  const { store } = project;
  const task = await updateTask(project, reference, "tell", (currentTask) => {
    requireUncancelledPlan(store.records.readPlan(currentTask.plan));
    if (isActionAllowed("tell", currentTask.status.name))
      return addOwnerMessage(currentTask, validateMessage(text, "tell", currentTask));
    if (isAwaitingAnswer(currentTask) || isActionAllowed("rework", currentTask.status.name))
      throw createWrongCommandError(currentTask, "take a message", "has no running worker");
    throw createInvalidStateError(store.readBacklog(), currentTask, "take a message");
  });
  // A loop starts the next attempt with its own environment, which may hold credentials that this process lacks.
  if (!hasUndeliveredMessage(task) || findLoopProcess(store.paths)) return task;
  const isTaskDone = (currentTask: Task): boolean => !hasUndeliveredMessage(currentTask);
  const [continuedTask] = await runScopedScheduler(project, { taskIds: [task.id], isTaskDone }, progress);
  return continuedTask ?? task;
}

/** Creates a refusal whose hint is the command that does send text to a worker in the state of `task`. */
function createWrongCommandError(task: Task, actionPhrase: string, problem: string): ArcError {
  const { id, status } = task;
  const reason = `it is ${status.name}, and ${problem}`;
  const createError = (verb: string, ...args: string[]): ArcError =>
    createRefusalError(task, actionPhrase, { reason, command: { verb, id, args } });
  if (isAwaitingAnswer(task)) return createError("answer", '"…"');
  if (isActionAllowed("tell", status.name)) return createError("tell", '"…"');
  if (isActionAllowed("rework", status.name)) return createError("rework", "--note", '"…"');
  return createError(hasStatus(task, "todo.proposed") ? "edit" : "show");
}

function validateMessage(text: string, verb: "answer" | "tell", { id }: Task): string {
  const message = text.trim();
  if (!message) throw new ArcError("usage", `the text for ${id} is empty`, `radian arc ${verb} ${id} "…"`);
  if (message.length <= MAX_MESSAGE_LENGTH) return message;
  throw new ArcError(
    "usage",
    `the text for ${id} has ${message.length} characters, and the maximum is ${MAX_MESSAGE_LENGTH}`,
    "shorten it, or commit the material and name its path",
  );
}
