import { type Backlog, computeTotalsByPlan, type PlanTotals } from "../model/backlog.ts";
import type { Task } from "../model/task.ts";
import { withLock } from "../system/lock.ts";
import { archiveOldRecords, includeArchivedTasks, listArchivableTasks, readArchivedTotals } from "./archive.ts";
import { BacklogReader } from "./backlog-reader.ts";
import { applyCloneId } from "./clone-id.ts";
import { assertConfigNotTruncated, writeConfigBackup } from "./config-backup.ts";
import { type LoadedConfig, readConfig } from "./config-file.ts";
import { FileCache } from "./file-cache.ts";
import { upgradeStoreFormat } from "./initialization.ts";
import { StorePaths } from "./paths.ts";
import { RecordReader } from "./record-reader.ts";
import { Transaction } from "./transaction.ts";

/** The store in `.radian/arc/`. Reads take no lock; every write goes through `runTransaction`. */
export class Store {
  readonly paths: StorePaths;
  readonly records: RecordReader;
  private readonly configPath: string;
  private readonly backlogReader: BacklogReader;
  private backedUpConfigText: string | null = null;
  private readonly configCache = new FileCache((path) => {
    const { text, ...loadedConfig } = readConfig(path);
    assertConfigNotTruncated(this.paths, text, loadedConfig.config);
    return { text, loaded: { ...loadedConfig, config: applyCloneId(this.paths, loadedConfig.config) } };
  });

  constructor(root: string, configPath?: string) {
    this.paths = new StorePaths(root);
    this.configPath = configPath ?? this.paths.config;
    this.records = new RecordReader(this.paths);
    this.backlogReader = new BacklogReader(this.paths);
  }

  /** Returns the current content of the config file. */
  readConfig(): LoadedConfig {
    return this.configCache.get(this.configPath).loaded;
  }

  readBacklog(): Backlog {
    return this.backlogReader.read(this.readConfig());
  }

  /**
   * Returns a backlog with only the tasks that a scheduling decision can depend on, and at least `minClassSize` of each
   * class of equivalent unstarted tasks. Its cost does not grow with the omitted tasks. Call `stopWatching` afterwards.
   */
  readWorkingSet(minClassSize = 0): Backlog {
    return this.backlogReader.readWorkingSet(this.readConfig(), minClassSize);
  }

  stopWatching(): void {
    this.backlogReader.stopWatching();
  }

  /** Returns every task that has a valid record, including the archived ones. */
  readAllTasks(): Task[] {
    return includeArchivedTasks(this.paths, this.readBacklog().tasks.values());
  }

  /** Returns the totals of all tasks of `planId`, including the archived ones. */
  readPlanTotals(planId: string): PlanTotals {
    return computeTotalsByPlan(this.readBacklog()).get(planId) ?? readArchivedTotals(this.paths, planId);
  }

  /**
   * Calls `change` under `state.lock`, then commits its writes. `change` must read the records that it depends on, and
   * must not block.
   */
  runTransaction<T>(change: (transaction: Transaction) => T): Promise<T> {
    return withLock(this.paths.stateLock, () => {
      const { text, loaded } = this.configCache.get(this.configPath);
      const transaction = new Transaction(this.paths, this.records, loaded.config);
      const result = change(transaction);
      if (transaction.isEmpty) return result;
      if (text !== this.backedUpConfigText) writeConfigBackup(this.paths, text);
      if (this.backedUpConfigText === null) upgradeStoreFormat(this.paths);
      this.backedUpConfigText = text;
      for (const id of transaction.taskIds) this.backlogReader.invalidateTask(id);
      transaction.commit((tasks) => this.backlogReader.readTasksForPlanCompletion(tasks));
      return result;
    });
  }

  /** Calls `change` with a transaction that is never committed. Takes no lock. */
  simulateTransaction<T>(change: (transaction: Transaction) => T): T {
    return change(new Transaction(this.paths, this.records, this.readConfig().config));
  }

  /** Archives old finished records if `backlog` contains enough of them. */
  async archiveIfDue(backlog: Backlog): Promise<void> {
    if (listArchivableTasks(backlog).length > 0)
      await withLock(this.paths.stateLock, () => archiveOldRecords(this.paths, this.readBacklog()));
  }
}
