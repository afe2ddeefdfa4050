import { statSync } from "node:fs";

/** File timestamps are coarse, so a file modified within this interval can change again with identical metadata. */
const TIMESTAMP_GRANULARITY_MS = 20;

/** Caches the result of `load` for each path until the file's inode, size or timestamps change. */
export class FileCache<T> {
  private entries = new Map<string, { identity: string; value: T }>();

  constructor(private readonly load: (path: string) => T) {}

  get(path: string): T {
    const stat = statSync(path, { throwIfNoEntry: false });
    const identity = stat && [stat.ino, stat.size, stat.mtimeMs, stat.ctimeMs].join();
    const cachedEntry = this.entries.get(path);
    if (cachedEntry && cachedEntry.identity === identity) return cachedEntry.value;
    const isCacheable = stat !== undefined && Date.now() - stat.ctimeMs > TIMESTAMP_GRANULARITY_MS;
    const value = this.load(path);
    if (identity && isCacheable) this.entries.set(path, { identity, value });
    else this.entries.delete(path);
    return value;
  }

  /** Bounds memory use by clearing the cache when it has far more entries than `activeCount`. */
  clearIfOversized(activeCount: number): void {
    if (this.entries.size > 2 * activeCount + 100) this.entries = new Map();
  }
}
