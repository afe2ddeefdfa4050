// The rules that relate a task to its `after` tasks. A stacked task builds on those that have not merged yet.
import { type Backlog, findTaskStatusName, getPlan, getTaskBranch, getTaskTarget } from "./backlog.ts";
import type { StackEntry } from "./jobs.ts";
import type { StartCondition } from "./plan.ts";
import { resolveRedoneTaskId } from "./reverts.ts";
import { findVerified, hasStatus, isBatched, type Task } from "./task.ts";
import type { TaskStatusName } from "./task-status.ts";

export type DependencyBlockReason =
  /** `status` is `null` if the record of the task `id` is missing or damaged. */
  | { kind: "dependency"; id: string; status: TaskStatusName | null; hasFailed: boolean; canRetry: boolean }
  /** The task `revertId` reverts the dependency `id`, which has not been proposed again. */
  | { kind: "dependency_reverted"; id: string; revertId: string }
  /** The predecessors cannot be merged with each other and with main until `id` or another of them lands or changes. */
  | { kind: "stack_conflict"; id: string };

export const STACK_CONFLICT_REASON = "its predecessors conflict with each other or with main";

/** The part of `SchedulerUsage` that these rules read. */
export interface RevertIndex {
  revertsByTaskId: Map<string, Task>;
}

/** Returns true if a task may proceed although `dependency` has not merged. */
type DependencyPredicate = (dependency: Task) => boolean;

const START_PREDICATES: Record<StartCondition, DependencyPredicate> = {
  merged: () => false,
  verified: (dependency) => findVerified(dependency) !== undefined && !isBatched(dependency),
  delivered: (dependency) => findVerified(dependency) !== undefined || hasStatus(dependency, "review.verifying"),
};

/** A predecessor that waits for its batch counts as verified, so that a whole stack can be tested in one batch. */
const isVerifiedOrBatched: DependencyPredicate = (dependency) => findVerified(dependency) !== undefined;

/** Returns the `after` tasks of `task`, with each reverted one replaced by its redo task. */
export const listDependencyIds = ({ revertsByTaskId }: RevertIndex, task: Task): string[] =>
  task.settings.after.map((id) => resolveRedoneTaskId(revertsByTaskId, id));

export const listUnmergedDependencyIds = (backlog: Backlog, index: RevertIndex, task: Task): string[] =>
  listDependencyIds(index, task).filter((id) => findTaskStatusName(backlog, id) !== "done.merged");

/** Returns the dependency that prevents an attempt of `task` from starting. */
export const getStartDependencyBlock = (
  backlog: Backlog,
  index: RevertIndex,
  task: Task,
): DependencyBlockReason | null =>
  findStackBlock(backlog, index, task, START_PREDICATES[getPlan(backlog, task).start_after]);

/** Returns the predecessor that prevents the verification of `task`. */
export const getVerificationDependencyBlock = (
  backlog: Backlog,
  index: RevertIndex,
  task: Task,
): DependencyBlockReason | null => (task.stacked_on ? findStackBlock(backlog, index, task, isVerifiedOrBatched) : null);

/** Returns the predecessor that prevents `task` from landing after the tasks for which `landsEarlier` is true. */
export const getLandingDependencyBlock = (
  backlog: Backlog,
  index: RevertIndex,
  task: Task,
  landsEarlier: DependencyPredicate,
): DependencyBlockReason | null => (task.stacked_on ? findDirectBlock(backlog, index, task, landsEarlier) : null);

function findDirectBlock(
  backlog: Backlog,
  index: RevertIndex,
  task: Task,
  isSufficient: DependencyPredicate,
): DependencyBlockReason | null {
  for (const id of listDependencyIds(index, task)) {
    const revert = index.revertsByTaskId.get(id);
    if (revert) return { kind: "dependency_reverted", id, revertId: revert.id };
  }
  const pendingIds = listUnmergedDependencyIds(backlog, index, task).filter((id) => {
    const dependency = backlog.tasks.get(id);
    return !(
      dependency &&
      isSufficient(dependency) &&
      getTaskTarget(backlog, dependency) === getTaskTarget(backlog, task)
    );
  });
  const failedId = pendingIds.find((id) => findTaskStatusName(backlog, id)?.startsWith("failed.") ?? true);
  const id = failedId ?? pendingIds[0];
  if (!id) return null;
  const status = findTaskStatusName(backlog, id);
  const dependency = backlog.tasks.get(id);
  const canRetry = status !== null && (!dependency || getPlan(backlog, dependency).status !== "cancelled");
  return { kind: "dependency", id, status, hasFailed: failedId !== undefined, canRetry };
}

/** Like `findDirectBlock`, but also applies `isSufficient` to the predecessors of each unmerged predecessor. */
function findStackBlock(
  backlog: Backlog,
  index: RevertIndex,
  task: Task,
  isSufficient: DependencyPredicate,
): DependencyBlockReason | null {
  const directBlock = findDirectBlock(backlog, index, task, isSufficient);
  if (directBlock) return directBlock;
  const predecessors = listUnmergedPredecessors(backlog, index, task);
  for (const predecessor of predecessors) {
    const block = predecessor.stacked_on && findDirectBlock(backlog, index, predecessor, isSufficient);
    if (block) return block;
  }
  const [firstPredecessor] = predecessors;
  const hasConflict = firstPredecessor && task.conflicting_stack_key === formatStackKey(predecessors);
  return hasConflict ? { kind: "stack_conflict", id: firstPredecessor.id } : null;
}

/** Returns the unmerged tasks that `task` builds on, directly or not. Each follows its own predecessors. */
export function listUnmergedPredecessors(backlog: Backlog, index: RevertIndex, task: Task): Task[] {
  const predecessors: Task[] = [];
  const visitedIds = new Set([task.id]);
  // The search is iterative because a stack may be thousands of tasks deep.
  const path = [{ task, pendingIds: listUnmergedDependencyIds(backlog, index, task) }];
  for (let frame = path.at(-1); frame; frame = path.at(-1)) {
    const id = frame.pendingIds.shift();
    if (id === undefined) {
      if (path.pop()?.task !== task) predecessors.push(frame.task);
      continue;
    }
    const dependency = visitedIds.has(id) ? undefined : backlog.tasks.get(id);
    visitedIds.add(id);
    if (dependency)
      path.push({
        task: dependency,
        pendingIds: dependency.stacked_on ? listUnmergedDependencyIds(backlog, index, dependency) : [],
      });
  }
  return predecessors;
}

/** Returns the ids of the tasks that `task` builds on and that wait for approval. Each follows its own predecessors. */
export const listUnapprovedPredecessorIds = (backlog: Backlog, index: RevertIndex, task: Task): string[] =>
  listUnmergedPredecessors(backlog, index, task)
    .filter((predecessor) => hasStatus(predecessor, "review.awaiting_human"))
    .map(({ id }) => id);

/** Identifies the heads of `predecessors`. */
export const formatStackKey = (predecessors: Task[]): string => predecessors.map(({ head_sha }) => head_sha).join();

/** Returns `task` with the current heads in `stacked_on`, and the `stack` of its job. Both are unset if it was never stacked. */
export function updateStack<T extends Task>(
  backlog: Backlog,
  index: RevertIndex,
  task: T,
): { task: T; stack?: StackEntry[] } {
  const stack = listUnmergedPredecessors(backlog, index, task).flatMap((predecessor) => {
    const { id, base_sha, head_sha } = predecessor;
    return base_sha && head_sha
      ? { task: id, branch: getTaskBranch(backlog.config, predecessor), base_sha, head_sha }
      : [];
  });
  if (stack.length === 0 && !task.stacked_on) return { task };
  const directIds = new Set(listDependencyIds(index, task));
  const stacked_on = stack
    .filter((entry) => directIds.has(entry.task))
    .map((entry) => ({ task: entry.task, head_sha: entry.head_sha }));
  return { task: { ...task, stacked_on }, stack };
}

/** Whether a predecessor has changed or lost its verdicts since `stacked_on` was recorded, or `after` was edited. */
export function hasStackChanged(backlog: Backlog, index: RevertIndex, task: Task): boolean {
  if (!task.stacked_on) return false;
  const headsById = new Map(task.stacked_on.map((entry) => [entry.task, entry.head_sha]));
  const dependencyIds = listDependencyIds(index, task);
  const hasChanged = (id: string): boolean => {
    const dependency = backlog.tasks.get(id);
    if (findTaskStatusName(backlog, id) === "done.merged")
      return dependency !== undefined && headsById.has(id) && headsById.get(id) !== dependency.head_sha;
    return !dependency || !isVerifiedOrBatched(dependency) || headsById.get(id) !== dependency.head_sha;
  };
  return dependencyIds.some(hasChanged) || headsById.keys().some((id) => !dependencyIds.includes(id));
}
