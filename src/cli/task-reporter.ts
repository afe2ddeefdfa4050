import type { ProgressOptions } from "../actions/tasks/scoped-scheduler.ts";
import { formatLoopEvent } from "../loop/event-format.ts";
import { getApprovalBlockReason } from "../model/approval.ts";
import { formatBlockCause } from "../model/block-reason-format.ts";
import { hasStatus, type Task } from "../model/task.ts";
import { escapeControlCharacters } from "../model/text.ts";
import type { Project } from "../store/project.ts";
import { openCurrentProject } from "./current-project.ts";
import { writeStdout } from "./terminal.ts";

/** The output of a command that acts on tasks immediately, such as `start` or `merge`. */
export interface TaskReporter extends ProgressOptions {
  /** Prints the final state of `task`, unless `onEvent` has printed it, and the next commands if it awaits approval. */
  printOutcome(task: Task): void;
}

export function createTaskReporter(): TaskReporter {
  // If a concurrent loop makes the final transition, this process receives no event for it.
  const reportedTaskIds = new Set<string>();
  return {
    onEvent(event) {
      if (event.type === "merged" || event.type === "cancelled") reportedTaskIds.add(event.task);
      writeStdout(formatLoopEvent(event));
    },
    printOutcome(task) {
      if (!reportedTaskIds.has(task.id)) writeStdout(formatTaskState(task));
      if (!hasStatus(task, "review.awaiting_human")) return;
      writeStdout([
        ...listHoldLines(openCurrentProject(), task),
        `To read it: radian arc diff ${task.id}`,
        `To land it: radian arc merge ${task.id}`,
      ]);
    },
  };
}

/** Returns a line with what the owner should know before approving `task`, such as its changes to tests, if there is any. */
export function listHoldLines({ store }: Project, task: Task): string[] {
  const reason = hasStatus(task, "review.awaiting_human") && getApprovalBlockReason(store.readBacklog(), task);
  if (!reason || reason.kind === "approval_required") return [];
  return [escapeControlCharacters(`It is ${formatBlockCause(reason, task)}`)];
}

function formatTaskState(task: Task): string {
  return hasStatus(task, "done.merged")
    ? formatLoopEvent({ type: "merged", task: task.id, sha: task.status.merged_sha })
    : `${task.id} is ${task.status.name}`;
}
