import { tryLstat } from "../../system/directories.ts";
import { parseJson } from "../../system/files.ts";
import { LineReader } from "../../system/line-reader.ts";

const DISCOVERY_INTERVAL_MS = 1000;
/** A file system may round a modification time down by this much. */
const MTIME_RESOLUTION_MS = 2000;

/**
 * Follows the JSON Lines files in which an agent records its session. `listPaths` returns the candidates, of which only
 * regular files that changed during this turn are read.
 */
export class SessionLogFollower {
  private readonly startMs = Date.now();
  private readonly readersByPath = new Map<string, LineReader>();
  private lastDiscoveryMs = 0;

  constructor(private readonly listPaths: () => string[]) {}

  /** Whether the RFC 3339 `timestamp` is in this turn. The file of a resumed session also contains earlier turns. */
  isCurrentTurn(timestamp: string): boolean {
    return Date.parse(timestamp) >= this.startMs;
  }

  /** Yields each new line that contains `keyword`, parsed as JSON. */
  *readRecords(keyword: string): Generator<unknown> {
    if (this.readersByPath.size === 0 || Date.now() - this.lastDiscoveryMs >= DISCOVERY_INTERVAL_MS) {
      this.lastDiscoveryMs = Date.now();
      for (const path of this.listPaths())
        if (!this.readersByPath.has(path) && Number(tryLstat(path)?.mtimeMs) >= this.startMs - MTIME_RESOLUTION_MS)
          this.readersByPath.set(path, new LineReader(path));
    }
    for (const [path, reader] of this.readersByPath) {
      if (!tryLstat(path)?.isFile()) continue;
      for (let lines = reader.readLines(); lines.length > 0; lines = reader.readLines())
        for (const line of lines) if (line.includes(keyword)) yield parseJson(line);
    }
  }
}
