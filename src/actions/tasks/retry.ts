import { deleteSharedCooldown } from "../../agents/cooldowns.ts";
import { resolveWorkerProgram } from "../../model/flow.ts";
import { computeSchedulerUsage } from "../../model/scheduler-usage.ts";
import { hasStatus, type Task } from "../../model/task.ts";
import { isActionAllowed } from "../../model/task-actions.ts";
import { markTaskProposed, markTaskReady, updateTaskCounts } from "../../model/transitions/task.ts";
import { findBlockingCooldown, listCandidateWorkers, removeCooldowns } from "../../model/workers.ts";
import type { Project } from "../../store/project.ts";
import { requireUncancelledPlan } from "../record-updates.ts";
import { reassignTask, type WorkerOptions } from "./reassign.ts";
import { createInvalidStateError } from "./refusal-errors.ts";

/**
 * Requeues a failed or cancelled task, or ends its retry delay. If the task waits because none of its workers is available,
 * ends their cooldowns.
 */
export function retryTask(project: Project, reference: string, options: WorkerOptions = {}): Promise<Task> {
  const { store } = project;
  return store.runTransaction((transaction) => {
    const backlog = store.readBacklog();
    const { config } = backlog;
    const { cooldowns } = computeSchedulerUsage(backlog);
    const storedTask = store.records.resolveTask(reference);
    const hasEffectIfReady = options.flow ?? options.model ?? findBlockingCooldown(config, cooldowns, storedTask);
    if (!(hasStatus(storedTask, "todo.ready") && hasEffectIfReady) && !isActionAllowed("retry", storedTask.status.name))
      throw createInvalidStateError(backlog, storedTask, "be retried");
    const isDraftPlan = requireUncancelledPlan(store.records.readPlan(storedTask.plan)).status === "draft";
    const reassignment = reassignTask(project, storedTask, options);
    if (reassignment) transaction.putDocument(storedTask.id, reassignment.documentText);
    const task = reassignment?.task ?? storedTask;

    const hasFailed = !hasStatus(task, "todo.retry_wait", "todo.ready");
    const workers =
      !hasFailed && findBlockingCooldown(config, cooldowns, task) ? listCandidateWorkers(config, task) : [];
    for (const worker of workers) deleteSharedCooldown(resolveWorkerProgram(config, worker));
    for (const otherTask of backlog.tasks.values()) {
      const updatedTask = removeCooldowns(otherTask, workers);
      if (updatedTask !== otherTask && otherTask.id !== task.id) transaction.putTask(updatedTask, "retry");
    }
    const retryCount = hasFailed ? 0 : task.counts.retries;
    const retriedTask = (isDraftPlan ? markTaskProposed : markTaskReady)(
      updateTaskCounts(removeCooldowns(task, workers), { retries: retryCount, delays: 0 }),
    );
    transaction.putTask(retriedTask, "retry");
    return retriedTask;
  });
}
