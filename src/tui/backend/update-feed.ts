import { crc32 } from "node:zlib";
import type { Backlog } from "../../model/backlog.ts";
import { formatErrorLines, toArcError } from "../../model/errors.ts";
import { isTaskInProgress, type Task } from "../../model/task.ts";
import { createLiveStatusReader, type LiveStatus } from "../../queries/live-status.ts";
import { type BacklogOverview, buildBacklogOverview, type TaskSummary } from "../../queries/overview.ts";
import type { Project } from "../../store/project.ts";
import { watchStore } from "../../store/watch.ts";
import { sleep } from "../../system/clock.ts";
import { getFileIdentity } from "../../system/files.ts";

const IDLE_POLL_INTERVAL_MS = 1000;
const ACTIVE_POLL_INTERVAL_MS = 400;
const MIN_READ_INTERVAL_MS = 40;

/** A `BacklogOverview` whose `tasks` holds only the changed tasks, to keep messages to the UI thread small. */
export interface BacklogChanges extends BacklogOverview {
  removedTaskIds: string[];
}

export interface StoreUpdate {
  changes: BacklogChanges | null;
  liveStatus: LiveStatus;
  /** The error message of the last store read, or `null` if it succeeded. */
  readError: string | null;
}

/** Reports store changes since the previous update. While idle, it polls a few files every `IDLE_POLL_INTERVAL_MS`. */
export class UpdateFeed {
  private latestBacklog: Backlog | null = null;
  private runningTasks: Task[] = [];
  private includesHistory = false;
  private needsRead = true;
  private fileIdentities = "";
  private readError: string | null = null;
  private readonly checksumsByTaskId = new Map<string, number>();
  private lastStatusJson = "";
  private nextReadAtMs = 0;
  private pollController = new AbortController();
  private isClosed = false;
  private readonly readLiveStatus: (runningTasks: Task[]) => LiveStatus;
  private readonly stopWatching: () => void;

  constructor(private readonly project: Project) {
    this.readLiveStatus = createLiveStatusReader(project);
    this.stopWatching = watchStore(project.store.paths, this.refresh);
  }

  get backlog(): Backlog {
    return this.latestBacklog ?? this.project.store.readBacklog();
  }

  readonly refresh = (): void => {
    this.needsRead = true;
    this.pollController.abort();
  };

  setIncludesHistory(includesHistory: boolean): void {
    this.includesHistory = includesHistory;
    this.refresh();
  }

  /** Waits until the backlog, the live status or the read error changes. Returns `null` after `close()`. */
  async waitForUpdate(): Promise<StoreUpdate | null> {
    if (this.nextReadAtMs > performance.now()) await sleep(this.nextReadAtMs - performance.now());
    while (!this.isClosed) {
      if (this.pollController.signal.aborted) this.pollController = new AbortController();
      const changes = this.consumeStaleFlag() ? this.readChanges() : null;
      const status = { liveStatus: this.readLiveStatus(this.runningTasks), readError: this.readError };
      const statusJson = JSON.stringify(status);
      if (changes || statusJson !== this.lastStatusJson) {
        this.lastStatusJson = statusJson;
        return { ...status, changes };
      }
      await sleep(
        this.runningTasks.length > 0 ? ACTIVE_POLL_INTERVAL_MS : IDLE_POLL_INTERVAL_MS,
        this.pollController.signal,
      );
    }
    return null;
  }

  close(): void {
    this.isClosed = true;
    this.stopWatching();
    this.pollController.abort();
  }

  /**
   * Returns whether the backlog must be read again, and resets the flag. Records are replaced by rename, so the
   * identity of their directories changes even if file watching is unavailable.
   */
  private consumeStaleFlag(): boolean {
    const { paths } = this.project.store;
    const fileIdentities = [
      paths.config,
      paths.getRecordDirectory("plan"),
      paths.getRecordDirectory("task"),
      paths.reviewsDirectory,
    ]
      .map(getFileIdentity)
      .join();
    const needsRead = this.needsRead || fileIdentities !== this.fileIdentities;
    [this.needsRead, this.fileIdentities] = [false, fileIdentities];
    return needsRead;
  }

  private readChanges(): BacklogChanges | null {
    const startedAtMs = performance.now();
    try {
      this.latestBacklog = this.project.store.readBacklog();
      this.runningTasks = [...this.latestBacklog.tasks.values()].filter(isTaskInProgress);
      const { tasks, ...overview } = buildBacklogOverview(this.project, this.latestBacklog, this.includesHistory);
      this.readError = null;
      return { ...overview, ...this.diffTasks(tasks) };
    } catch (error) {
      this.readError = formatErrorLines(toArcError(error)).join("; ");
      return null;
    } finally {
      // Waiting at least as long as the read took limits reading to half of a core.
      this.nextReadAtMs = performance.now() + Math.max(MIN_READ_INTERVAL_MS, performance.now() - startedAtMs);
    }
  }

  private diffTasks(allTasks: TaskSummary[]): Pick<BacklogChanges, "tasks" | "removedTaskIds"> {
    const checksums = this.checksumsByTaskId;
    const removedIds = new Set(checksums.keys());
    const tasks = allTasks.filter((task) => {
      const checksum = crc32(JSON.stringify(task));
      removedIds.delete(task.id);
      return checksums.get(task.id) !== checksum && checksums.set(task.id, checksum);
    });
    for (const id of removedIds) checksums.delete(id);
    return { tasks, removedTaskIds: [...removedIds] };
  }
}
