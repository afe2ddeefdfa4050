// A batch is a train that also runs the `commands` stage of its members, so that one suite run verifies and lands them.

import { type Backlog, getPlan, getTaskTarget } from "./backlog.ts";
import { resolveFlow } from "./flow.ts";
import { usesPullRequests } from "./pull-request-rules.ts";
import { STAGE_SPECS } from "./stages.ts";
import { getFlowName, hasStatus, isBatched, isTaskInProgress, type Task, type TaskWithStatus } from "./task.ts";

/** Whether the loop could approve `task` once it is verified, and a cached pass or a pass on a stack may verify it. */
export function mayJoinBatch(backlog: Backlog, task: TaskWithStatus<"review.verifying">): boolean {
  const { profile } = resolveFlow(backlog.config, getFlowName(task));
  return (
    getPlan(backlog, task).auto === "merge" &&
    !usesPullRequests(backlog.config) &&
    !(task.note_head_sha || task.status.rerun || task.status.alone) &&
    STAGE_SPECS.commands.isEnabled({ profile })
  );
}

/**
 * Whether another task may land while `task` is verified. If none may, its own suite run also serves its train, and is
 * concurrent with its review.
 */
export const hasConcurrentTask = (backlog: Backlog, task: Task): boolean =>
  getPlan(backlog, task).start_after === "delivered" ||
  backlog.tasks.values().some((otherTask) => {
    const isActive =
      isTaskInProgress(otherTask) ||
      hasStatus(otherTask, "review.verifying", "review.integrating", "review.ready_to_merge");
    return isActive && otherTask.id !== task.id && getTaskTarget(backlog, otherTask) === getTaskTarget(backlog, task);
  });

/**
 * Whether a batch for `target` should wait for a running verification that will probably join it. That costs little,
 * because such a verification is either short or needs the only slot for its acceptance checks. A review takes minutes.
 */
export function isBatchMemberImminent(backlog: Backlog, target: string): boolean {
  const { config } = backlog;
  if (config.gate.concurrency > 1 || config.fleet.url) return false;
  return backlog.tasks.values().some((task) => {
    if (!hasStatus(task, "review.verifying") || isBatched(task) || task.gate?.status !== "started") return false;
    const { profile } = resolveFlow(config, getFlowName(task));
    return (
      getTaskTarget(backlog, task) === target &&
      mayJoinBatch(backlog, task) &&
      !STAGE_SPECS.review.isEnabled({ profile })
    );
  });
}
