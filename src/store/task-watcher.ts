import { parse } from "node:path";
import { ID_PATTERN } from "../model/ids.ts";
import { watchDirectory } from "../system/watch.ts";
import type { StorePaths } from "./paths.ts";

/** The kernel drops events without a notice when its queue is full. That takes far more events than this. */
const MAX_EVENT_COUNT = 1000;

/** Collects the ids of the tasks whose record or document changes, from file system events. */
export class TaskWatcher implements Disposable {
  private changedIds = new Set<string>();
  private eventCount = 0;
  private hasFailed = false;
  private readonly expiresAtMs: number;
  private readonly unwatchCallbacks: (() => void)[];

  /** The watcher expires after `lifetimeMs`, because some changes have no event, as on a network file system. */
  constructor(paths: StorePaths, lifetimeMs: number) {
    this.expiresAtMs = performance.now() + lifetimeMs;
    const recordEvent = (fileName: string): void => {
      const { name } = parse(fileName);
      this.eventCount++;
      if (ID_PATTERN.test(name)) this.addChangedId(name);
    };
    this.unwatchCallbacks = [paths.getRecordDirectory("task"), paths.getDocumentDirectory("task")].map((directory) =>
      watchDirectory(directory, recordEvent, () => {
        this.hasFailed = true;
      }),
    );
  }

  addChangedId(id: string): void {
    this.changedIds.add(id);
  }

  /** Returns the ids collected since the previous call, or `null` if events may be missing. */
  takeChangedIds(): Set<string> | null {
    if (this.hasFailed || this.eventCount > MAX_EVENT_COUNT || performance.now() >= this.expiresAtMs) return null;
    const { changedIds } = this;
    this.changedIds = new Set();
    this.eventCount = 0;
    return changedIds;
  }

  [Symbol.dispose](): void {
    for (const stopWatching of this.unwatchCallbacks) stopWatching();
  }
}
