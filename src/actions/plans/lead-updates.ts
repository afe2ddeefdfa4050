// The updates that a lead may make. None of them can land until the owner confirms the task or approves its result.

import { ArcError } from "../../model/errors.ts";
import type { Plan } from "../../model/plan.ts";
import { hasStatus, type Task } from "../../model/task.ts";
import { isActionAllowed } from "../../model/task-actions.ts";
import { answerQuestion } from "../../model/transitions/messages.ts";
import {
  formatFailureNote,
  markTaskProposed,
  requeueForRework,
  updateTaskCounts,
} from "../../model/transitions/task.ts";
import type { Project } from "../../store/project.ts";
import { requireUncancelledPlan, updateTask } from "../record-updates.ts";
import { assertAwaitingAnswer } from "../tasks/messages.ts";
import { createInvalidStateError, createRefusalError } from "../tasks/refusal-errors.ts";
import { runDependencyTransaction } from "./foreign-dependencies.ts";
import { amendItem } from "./revise.ts";

export interface TaskUpdate {
  title?: string;
  body?: string;
  after?: string[];
  allow_noop?: boolean;
  allow_test_changes?: boolean;
  checks?: string[];
}

/** Updates a draft plan. Throws for a confirmed plan, because its title and request are part of every brief. */
export function updatePlanAsLead(
  project: Project,
  reference: string,
  update: { title?: string; body?: string },
): Promise<Plan> {
  const { records } = project.store;
  return project.store.runTransaction((transaction) => {
    const { id, status } = requireUncancelledPlan(records.resolvePlan(reference));
    if (status === "draft") return amendItem(project, transaction, id, update) as Plan;
    throw new ArcError(
      "refused",
      `${id} is confirmed, so only the owner can change it`,
      `add a task to it, or ask the owner for: radian arc edit ${id}`,
    );
  });
}

/**
 * Updates a task that has no attempt. A confirmed task returns to `todo.proposed`, because the owner has not seen the
 * new text.
 */
export function updateTaskAsLead(project: Project, reference: string, update: TaskUpdate): Promise<Task> {
  const { records } = project.store;
  return runDependencyTransaction(project, (transaction) => {
    const task = records.resolveTask(reference);
    if (!hasStatus(task, "todo.proposed") && !(hasStatus(task, "todo.ready") && task.attempt === 0)) {
      throw new ArcError(
        "refused",
        `${task.id} cannot be changed: it is ${task.status.name}${task.attempt > 0 ? ", and work on it has begun" : ""}`,
        "use send_back once it is in review, or add another task",
      );
    }
    const dependencyUpdate = update.after && {
      after: update.after.map((dependencyReference) => records.resolveId(dependencyReference, "task")),
    };
    const amendedTask = amendItem(project, transaction, task.id, { ...update, ...dependencyUpdate }) as Task;
    if (amendedTask.hash === task.hash) return amendedTask;
    const proposedTask = markTaskProposed(amendedTask);
    transaction.putTask(proposedTask, "update_task");
    return proposedTask;
  });
}

/** Requeues a task in review with `note`. */
export function reworkTaskAsLead(project: Project, reference: string, note: string): Promise<Task> {
  return requeueTaskAsLead(project, reference, "send_back", (task) => {
    if (!isActionAllowed("rework", task.status.name))
      throw createInvalidStateError(project.store.readBacklog(), task, "be sent back");
    const reason = findOwnerOnlyReason(task);
    if (reason) throw createRefusalError(task, "be sent back", { reason, command: { verb: "rework", id: task.id } });
    const failureNotes = hasStatus(task, "review.rework_pending") ? [formatFailureNote(task.status)] : [];
    return requeueForRework(task, [note.trim(), ...failureNotes].join("\n\n"));
  });
}

/** Requeues a task that waits for an answer with `text`. */
export function answerTaskAsLead(project: Project, reference: string, text: string): Promise<Task> {
  return requeueTaskAsLead(project, reference, "answer", (task) => {
    assertAwaitingAnswer(task);
    return answerQuestion(task, text.trim(), "lead");
  });
}

/**
 * Applies `requeueTask`, which gives the worker a new instruction, and counts an automatic rework. The task becomes
 * `todo.proposed` instead of `todo.ready` if its result would land without the owner's approval, or if it has reached
 * `limits.max_auto_rework`.
 */
function requeueTaskAsLead(
  project: Project,
  reference: string,
  command: string,
  requeueTask: (task: Task) => Task,
): Promise<Task> {
  const { store } = project;
  return updateTask(project, reference, command, (task) => {
    const plan = requireUncancelledPlan(store.records.readPlan(task.plan));
    const autoReworkCount = task.counts.auto_reworks;
    const requeuedTask = updateTaskCounts(requeueTask(task), { auto_reworks: autoReworkCount + 1 });
    const landsWithoutApproval = plan.auto === "merge" || plan.paused?.previous_auto === "merge";
    const needsOwner = landsWithoutApproval || autoReworkCount >= store.readConfig().config.limits.max_auto_rework;
    return needsOwner ? markTaskProposed(requeuedTask) : requeuedTask;
  });
}

function findOwnerOnlyReason({ status }: Task): string | null {
  if (status.name === "review.integrating" && status.approver === "owner") return "the owner has approved it";
  if (status.name !== "review.rework_pending") return null;
  if (status.cause === "rejected") return "the owner has rejected it";
  return status.cause === "control_files" ? "it changed git's control files, which only the owner may override" : null;
}
