// Which merged tasks are reverted. The archive keeps every record that these rules read in the backlog.
import { hasStatus, type Task } from "./task.ts";

/** By the id of each reverted task, the task that reverts it. A revert counts from its creation, before it lands. */
export function indexEffectiveReverts(tasks: Iterable<Task>): Map<string, Task> {
  const revertsByTarget = Map.groupBy(
    Iterator.from(tasks).filter((task) => task.reverts && !hasStatus(task, "failed.cancelled")),
    (task) => task.reverts?.task ?? "",
  );
  // A revert stops counting when its own revert has landed.
  const isEffective = ({ id }: Task): boolean =>
    !revertsByTarget.get(id)?.some((revert) => hasStatus(revert, "done.merged") && isEffective(revert));
  return new Map(
    [...revertsByTarget].flatMap(([id, reverts]) => reverts.filter(isEffective).map((task) => [id, task] as const)),
  );
}

/** Returns the task that provides the work of the task `id`: its latest redo if it is reverted, or else `id`. */
export function resolveRedoneTaskId(revertsByTaskId: Map<string, Task>, id: string): string {
  const redoId = revertsByTaskId.get(id)?.reverts?.redo_task;
  return redoId ? resolveRedoneTaskId(revertsByTaskId, redoId) : id;
}

/** Returns the ids of the revert tasks among `tasks`, and of their redo tasks. */
export const listRevertRecordIds = (tasks: Task[]): string[] =>
  tasks.flatMap(({ id, reverts }) => (reverts ? [id, ...(reverts.redo_task ? [reverts.redo_task] : [])] : []));

/** Whether the head of `task` is the inverse commit that arc created, with no commit of a worker on top of it. */
export const isUnmodifiedRevert = ({ reverts, head_sha }: Task): boolean => reverts?.inverse_sha === head_sha;
