// Whether a merged task is reverted. The browser loads this module too.
import type { SchedulerUsage } from "../model/scheduler-usage.ts";

export interface RevertView {
  /** The id of the task that reverts the change. */
  task: string;
  /** False while the change is still on its target branch. */
  is_merged: boolean;
}

export function buildRevertView({ revertsByTaskId }: SchedulerUsage, taskId: string): RevertView | null {
  const revertTask = revertsByTaskId.get(taskId);
  return revertTask ? { task: revertTask.id, is_merged: revertTask.status.name === "done.merged" } : null;
}

export const formatRevert = ({ task, is_merged }: RevertView): string =>
  is_merged ? `reverted by ${task}` : `to be reverted by ${task}, which has not landed`;
