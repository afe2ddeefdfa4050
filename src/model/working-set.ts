// Selects the tasks that a scheduling decision can depend on. Unstarted tasks with the same plan, status, settings and
// unmerged dependencies are equivalent to the scheduling rules, and a decision claims at most `limits.concurrency` of
// them, in claim order. The rest of each equivalence class is omitted from the working set.
import { getTaskBudget, isBudgetExhausted } from "./budget.ts";
import type { Config } from "./config.ts";
import { compareIdsByNumber } from "./ids.ts";
import type { Plan } from "./plan.ts";
import { hasStatus, type Task } from "./task.ts";
import type { TaskStatusName } from "./task-status.ts";

/** The current tasks of the store. The owner of these collections reports each change with `updateTask`. */
export interface TaskSource {
  tasks: ReadonlyMap<string, Task>;
  externallyEditedIds: ReadonlySet<string>;
  findArchivedStatusName(id: string): TaskStatusName | null;
}

export interface WorkingSet {
  tasks: Task[];
  /** The number of omitted tasks, by plan id. */
  omittedCounts: Map<string, number>;
}

/** Every unstarted dependency blocks a task for the whole decision, so they share one key. */
const UNSTARTED_DEPENDENCY_KEY = "unstarted";
const SATISFIED_DEPENDENCY_KEY = "";

/** Whether `task` was never claimed, and has no state that a step other than the claim reads. */
const isUnstarted = (task: Task): boolean =>
  hasStatus(task, "todo.ready", "todo.proposed") &&
  task.attempt === 0 &&
  task.pending_hook_events.length === 0 &&
  !task.cleanup_pending &&
  !task.reverts;

/** The equivalence classes of the unstarted tasks. An update costs the changed task and its direct dependents. */
export class WorkingSetIndex {
  /** The ids of the tasks that are in no class, and are therefore always selected. */
  private readonly activeIds = new Set<string>();
  /** The ids of each class in claim order, by class key. */
  private readonly classes = new Map<string, string[]>();
  private readonly classKeysById = new Map<string, string>();
  /** By id, the key and the direct dependents of each task that an unstarted task has listed in `after`. */
  private readonly dependencies = new Map<string, { key: string; dependentIds: Set<string> }>();
  /** A merged task that has a revert may no longer satisfy a dependency. */
  private readonly revertedIds = new Set<string>();

  constructor(private readonly source: TaskSource) {
    for (const id of source.tasks.keys()) this.updateTask(id);
  }

  get unstartedCount(): number {
    return this.classKeysById.size;
  }

  /** Call after the task `id` was added to, changed in, or removed from `source`. */
  updateTask(id: string): void {
    this.classifyTask(id);
    this.updateDependents(id);
    const revertedId = this.source.tasks.get(id)?.reverts?.task;
    if (!revertedId) return;
    this.revertedIds.add(revertedId);
    this.updateDependents(revertedId);
  }

  /** Returns the active tasks, and the first `minClassSize` or `limits.concurrency` of each class, in no order. */
  selectTasks(config: Config, plans: ReadonlyMap<string, Plan>, minClassSize: number): WorkingSet {
    const getTask = (id: string): Task => this.source.tasks.get(id) as Task;
    const tasks = [...this.activeIds].map(getTask);
    const omittedCounts = new Map<string, number>();
    for (const ids of this.classes.values()) {
      const firstTask = getTask(ids[0] as string);
      // One decision cancels or pauses every task of such a class.
      const isWholeClassAffected =
        plans.get(firstTask.plan)?.status === "cancelled" || isBudgetExhausted(getTaskBudget(config, firstTask));
      const selectedCount = isWholeClassAffected ? ids.length : Math.max(minClassSize, config.limits.concurrency);
      for (const id of ids.slice(0, selectedCount)) tasks.push(getTask(id));
      if (ids.length > selectedCount)
        omittedCounts.set(firstTask.plan, (omittedCounts.get(firstTask.plan) ?? 0) + ids.length - selectedCount);
    }
    return { tasks, omittedCounts };
  }

  private classifyTask(id: string): void {
    const task = this.source.tasks.get(id);
    const isClassMember = task && isUnstarted(task) && !this.source.externallyEditedIds.has(id);
    const key = isClassMember ? this.computeClassKey(task) : undefined;
    if (task && !isClassMember) this.activeIds.add(id);
    else this.activeIds.delete(id);

    const previousKey = this.classKeysById.get(id);
    if (key === previousKey) return;
    if (previousKey !== undefined) {
      const ids = this.classes.get(previousKey) as string[];
      ids.splice(ids.indexOf(id), 1);
      if (ids.length === 0) this.classes.delete(previousKey);
      this.classKeysById.delete(id);
    }
    if (key !== undefined) {
      insertInClaimOrder(this.classes.getOrInsert(key, []), id);
      this.classKeysById.set(id, key);
    }
  }

  private computeClassKey({ id, plan, status, settings }: Task): string {
    const { title: _title, checks: _checks, after, ...schedulingSettings } = settings;
    const dependencyKeys = new Set(after.map((dependencyId) => this.registerDependent(dependencyId, id)));
    dependencyKeys.delete(SATISFIED_DEPENDENCY_KEY);
    return JSON.stringify([plan, status.name, schedulingSettings, ...dependencyKeys]);
  }

  /** Records that the class of `dependentId` depends on the task `id`, and returns the key of that dependency. */
  private registerDependent(id: string, dependentId: string): string {
    const dependency = this.dependencies.getOrInsertComputed(id, () => ({
      key: this.computeDependencyKey(id),
      dependentIds: new Set(),
    }));
    dependency.dependentIds.add(dependentId);
    return dependency.key;
  }

  private computeDependencyKey(id: string): string {
    if (this.revertedIds.has(id)) return id;
    const task = this.source.tasks.get(id);
    if (task && isUnstarted(task)) return UNSTARTED_DEPENDENCY_KEY;
    const statusName = task?.status.name ?? this.source.findArchivedStatusName(id);
    return statusName === "done.merged" ? SATISFIED_DEPENDENCY_KEY : id;
  }

  private updateDependents(id: string): void {
    const dependency = this.dependencies.get(id);
    if (!dependency || dependency.key === this.computeDependencyKey(id)) return;
    this.dependencies.delete(id);
    for (const dependentId of dependency.dependentIds) this.classifyTask(dependentId);
  }
}

/** Inserts `id` into the sorted array `ids` by binary search. */
function insertInClaimOrder(ids: string[], id: string): void {
  let [lowIndex, highIndex] = [0, ids.length];
  while (lowIndex < highIndex) {
    const middleIndex = (lowIndex + highIndex) >>> 1;
    if (compareIdsByNumber(ids[middleIndex] as string, id) <= 0) lowIndex = middleIndex + 1;
    else highIndex = middleIndex;
  }
  ids.splice(lowIndex, 0, id);
}
