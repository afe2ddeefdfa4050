import { type Backlog, sortInClaimOrder } from "../model/backlog.ts";
import { getErrorMessage, isArcError } from "../model/errors.ts";
import { type Plan, planSchema } from "../model/plan.ts";
import { isMergedOrCancelled, type Task, taskSchema } from "../model/task.ts";
import type { TaskStatusName } from "../model/task-status.ts";
import { WorkingSetIndex } from "../model/working-set.ts";
import { findFullDirectory } from "../system/disk-space.ts";
import { readArchivedTotals } from "./archive.ts";
import type { LoadedConfig } from "./config-file.ts";
import { hashDocument, readDocument } from "./documents.ts";
import { FileCache } from "./file-cache.ts";
import type { StorePaths } from "./paths.ts";
import { RecordReader } from "./record-reader.ts";
import { listIds, readStateRecord } from "./records.ts";
import { TaskWatcher } from "./task-watcher.ts";

/** With fewer unstarted tasks, a scan costs about as much as checking the working set, so every read scans. */
const MIN_WATCHED_TASK_COUNT = 20;
/** The interval between scans grows with the store, so that they take a constant share of a core: about 0.5%. */
const SCAN_INTERVAL_MS_PER_TASK = 3;

/** Reads the backlog without a lock. Only the files that changed since the previous read are parsed. */
export class BacklogReader {
  private readonly planCache = new FileCache((path) => readStateRecord(path, planSchema));
  private readonly taskCache = new FileCache((path) => readStateRecord(path, taskSchema));
  private readonly hashCache = new FileCache(tryHashDocument);
  private plans = new Map<string, Plan>();
  private readonly corruptPlans = new Map<string, string>();
  /** The unarchived tasks of `plans`, each as of the last time that its files were checked. */
  private readonly tasks = new Map<string, Task>();
  private readonly corruptTasks = new Map<string, string>();
  private readonly editedTaskIds = new Set<string>();
  /** `null` until the first `readWorkingSet` after a scan. */
  private index: WorkingSetIndex | null = null;
  private watcher: TaskWatcher | null = null;

  constructor(private readonly paths: StorePaths) {}

  read(loadedConfig: LoadedConfig): Backlog {
    this.readPlans();
    this.scanTasks();
    return this.buildBacklog(loadedConfig, this.tasks.values());
  }

  /**
   * Returns a backlog of the tasks that `WorkingSetIndex` selects. The files of every returned task are checked, so a
   * missed event can only delay an omitted task until the next scan. Watches the store until `stopWatching`.
   */
  readWorkingSet(loadedConfig: LoadedConfig, minClassSize: number): Backlog {
    try {
      const isScan = this.refreshChangedTasks();
      const index = this.getIndex();
      const checkedIds = new Set<string>();
      for (;;) {
        const { tasks, omittedCounts } = index.selectTasks(loadedConfig.config, this.plans, minClassSize);
        const uncheckedTasks = isScan ? [] : tasks.filter(({ id }) => !checkedIds.has(id));
        for (const { id } of uncheckedTasks) checkedIds.add(id);
        // A changed task can bring other tasks into the working set.
        if (uncheckedTasks.filter(({ id }) => this.refreshTask(id)).length === 0)
          return { ...this.buildBacklog(loadedConfig, tasks), omittedCounts };
      }
    } catch (error) {
      // The changed ids were consumed, so the next read has to scan.
      this.stopWatching();
      throw error;
    }
  }

  /**
   * Returns the stored versions of `changedTasks`, and enough other tasks to decide whether their plans are finished: one
   * unfinished task of each plan if an earlier read found one, or else all tasks.
   */
  readTasksForPlanCompletion(changedTasks: Task[]): Map<string, Task> {
    const changedIds = new Set(changedTasks.map(({ id }) => id));
    const readTask = (id: string): Task | undefined => {
      this.refreshTask(id);
      return this.tasks.get(id);
    };
    const unfinishedTasks: Task[] = [];
    for (const planId of new Set(changedTasks.map(({ plan }) => plan))) {
      const isCandidate = (task: Task | undefined): task is Task =>
        task?.plan === planId && !changedIds.has(task.id) && !isMergedOrCancelled(task);
      const cachedTask = this.tasks.values().find(isCandidate);
      const task = cachedTask && readTask(cachedTask.id);
      if (!isCandidate(task)) {
        this.readPlans();
        this.scanTasks();
        return new Map(this.tasks);
      }
      unfinishedTasks.push(task);
    }
    const tasks = [...unfinishedTasks, ...changedTasks.flatMap(({ id }) => readTask(id) ?? [])];
    return new Map(tasks.map((task) => [task.id, task]));
  }

  /** Reports a write of this process, whose file system event may arrive after the next read. */
  invalidateTask(id: string): void {
    this.watcher?.addChangedId(id);
  }

  stopWatching(): void {
    this.watcher?.[Symbol.dispose]();
    this.watcher = null;
  }

  /** Reads the plans and the tasks that had an event. Returns `true` if it had to scan all tasks instead. */
  private refreshChangedTasks(): boolean {
    const previousPlanIds = new Set(this.plans.keys());
    this.readPlans();
    // A task is visible only while its plan is, so a new or missing plan changes tasks that have no event.
    const hasSamePlans = previousPlanIds.symmetricDifference(this.plans).size === 0;
    const changedIds = hasSamePlans && this.watcher?.takeChangedIds();
    if (changedIds) {
      for (const id of changedIds.union(this.corruptTasks)) this.refreshTask(id);
      return false;
    }
    this.stopWatching();
    if (this.getIndex().unstartedCount >= MIN_WATCHED_TASK_COUNT)
      this.watcher = new TaskWatcher(this.paths, this.tasks.size * SCAN_INTERVAL_MS_PER_TASK);
    this.scanTasks();
    return true;
  }

  private getIndex(): WorkingSetIndex {
    this.index ??= new WorkingSetIndex({
      tasks: this.tasks,
      externallyEditedIds: this.editedTaskIds,
      findArchivedStatusName: (id) => this.findArchivedStatusName(id, new Map()),
    });
    return this.index;
  }

  private readPlans(): void {
    const { paths, corruptPlans } = this;
    corruptPlans.clear();
    const plans = listIds(paths.getRecordDirectory("plan"), ".json").flatMap(
      (id) => readOrReportCorrupt(id, corruptPlans, () => this.planCache.get(paths.getRecordPath(id))) ?? [],
    );
    this.plans = new Map(plans.map((plan) => [plan.id, plan]));
  }

  private scanTasks(): void {
    this.index = null;
    for (const collection of [this.tasks, this.corruptTasks, this.editedTaskIds]) collection.clear();
    try {
      for (const id of listIds(this.paths.getRecordDirectory("task"), ".json")) this.refreshTask(id);
    } catch (error) {
      // `tasks` is incomplete, so the next read has to scan.
      this.stopWatching();
      throw error;
    }
  }

  /** Checks the record and the document of the task `id`. Returns `true` if either may have changed. */
  private refreshTask(id: string): boolean {
    this.corruptTasks.delete(id);
    const record = readOrReportCorrupt(id, this.corruptTasks, () => this.taskCache.get(this.paths.getRecordPath(id)));
    const task = record && this.plans.has(record.plan) ? record : undefined;
    const isEdited = task !== undefined && !isMergedOrCancelled(task) && this.isEditedExternally(task);
    if (task === this.tasks.get(id) && isEdited === this.editedTaskIds.has(id)) return false;
    if (task) this.tasks.set(id, task);
    else this.tasks.delete(id);
    if (isEdited) this.editedTaskIds.add(id);
    else this.editedTaskIds.delete(id);
    this.index?.updateTask(id);
    return true;
  }

  private isEditedExternally({ id, hash }: Plan | Task): boolean {
    return this.hashCache.get(this.paths.getDocumentPath(id)) !== hash;
  }

  private findArchivedStatusName(id: string, corruptRecords: Map<string, string>): TaskStatusName | null {
    const readArchivedTask = (): Task | null => this.taskCache.get(this.paths.getArchivedRecordPath(id));
    return readOrReportCorrupt(id, corruptRecords, readArchivedTask)?.status.name ?? null;
  }

  private buildBacklog(loadedConfig: LoadedConfig, selectedTasks: Iterable<Task>): Backlog {
    const { paths } = this;
    const plans = [...this.plans.values()];
    const tasks = new Map(sortInClaimOrder(plans, selectedTasks).map((task) => [task.id, task]));
    const corruptRecords = new Map([...this.corruptPlans, ...this.corruptTasks]);
    const dependencyIds = new Set(tasks.values().flatMap(listDependencyIds));
    const archivedStates = new Map<string, TaskStatusName>();
    for (const id of dependencyIds.difference(tasks)) {
      const statusName = this.tasks.get(id)?.status.name ?? this.findArchivedStatusName(id, corruptRecords);
      if (statusName) archivedStates.set(id, statusName);
    }
    const editedPlans = plans.filter((plan) => plan.status !== "cancelled" && this.isEditedExternally(plan));
    for (const cache of [this.planCache, this.taskCache, this.hashCache])
      cache.clearIfOversized(plans.length + this.tasks.size + archivedStates.size);
    return {
      now: Date.now(),
      ...loadedConfig,
      plans: new Map(this.plans),
      tasks,
      trains: new Map(new RecordReader(paths).listTrains().map((train) => [train.id, train])),
      archivedTotals: new Map(plans.map(({ id }) => [id, readArchivedTotals(paths, id)])),
      archivedStates,
      externallyEditedIds: new Set([...editedPlans.map(({ id }) => id), ...this.editedTaskIds]),
      corruptRecords,
      fullDirectory: findFullDirectory([paths.root, paths.getCheckoutsRoot(loadedConfig.config)]),
    };
  }
}

/** Returns the ids of the tasks whose status the scheduling rules may read because of `task`. */
const listDependencyIds = (task: Task): string[] => [
  ...(isMergedOrCancelled(task) ? [] : task.settings.after),
  ...(task.reverts?.redo_task ? [task.reverts.redo_task] : []),
];

/** Adds a read error to `corruptRecords` and returns `null`. Rethrows if a newer version of arc wrote the record. */
function readOrReportCorrupt<T>(id: string, corruptRecords: Map<string, string>, readRecord: () => T): T | null {
  try {
    return readRecord();
  } catch (error) {
    if (isArcError(error, "refused")) throw error;
    corruptRecords.set(id, getErrorMessage(error));
    return null;
  }
}

function tryHashDocument(path: string): string | null {
  try {
    return hashDocument(readDocument(path) ?? "");
  } catch {
    // The file is too large or unreadable, so it cannot match the accepted hash.
    return null;
  }
}
