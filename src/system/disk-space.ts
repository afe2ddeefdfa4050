import { existsSync, statfsSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname } from "node:path";
import { ArcError, isDiskFullError } from "../model/errors.ts";
import { sleep } from "./clock.ts";

/** A file system is full below these amounts, or below `MIN_FREE_FRACTION` of its size if that is less. */
const MIN_FREE_BYTES = 32 * 2 ** 20;
const MIN_FREE_INODES = 1000;
const MIN_FREE_FRACTION = 0.05;
const POLL_INTERVAL_MS = 250;

/** Returns `path` if it exists, otherwise its nearest ancestor that does. */
export const findExistingAncestor = (path: string): string =>
  existsSync(path) || dirname(path) === path ? path : findExistingAncestor(dirname(path));

/** Returns the first of `directories` and the temporary directory whose file system is full, or `null`. */
export const findFullDirectory = (directories: string[]): string | null =>
  [...directories, tmpdir()].find(isFileSystemFull) ?? null;

function isFileSystemFull(directory: string): boolean {
  try {
    const { bsize, blocks, bavail, files, ffree } = statfsSync(findExistingAncestor(directory));
    return (
      bavail * bsize < Math.min(MIN_FREE_BYTES, blocks * bsize * MIN_FREE_FRACTION) ||
      ffree < Math.min(MIN_FREE_INODES, files * MIN_FREE_FRACTION)
    );
  } catch {
    return false;
  }
}

/** Samples the free space during a job. A failure of a job that saw a full disk says nothing about its task. */
export class DiskSpaceMonitor implements Disposable {
  private readonly directories: string[];
  private readonly timer = setInterval(() => this.sampleIsFull(), POLL_INTERVAL_MS).unref();
  private shortage: string | null = null;

  constructor({ store, commonDir, checkouts }: { store: string; commonDir: string; checkouts: string }) {
    this.directories = [store, commonDir, checkouts];
  }

  /** Describes the first shortage of space since construction, or returns `null`. `error` may be evidence of one. */
  findShortage(error?: unknown): string | null {
    this.sampleIsFull();
    if (isDiskFullError(error)) this.shortage ??= (error as Error).message;
    return this.shortage;
  }

  assertNoShortage(): void {
    const shortage = this.findShortage();
    if (shortage) throw new ArcError("io", shortage);
  }

  /** Resolves when no file system is full, or when `signal` aborts. */
  async waitForSpace(signal: AbortSignal): Promise<void> {
    while (!signal.aborted && this.sampleIsFull()) await sleep(POLL_INTERVAL_MS, signal);
  }

  [Symbol.dispose](): void {
    clearInterval(this.timer);
  }

  private sampleIsFull(): boolean {
    const directory = findFullDirectory(this.directories);
    if (directory) this.shortage ??= `no space was left for ${directory}`;
    return directory !== null;
  }
}

/** Calls `writeFile` until it does not fail for lack of space. Rethrows that error once `signal` has aborted. */
export async function retryWhileDiskFull(writeFile: () => void, signal: AbortSignal): Promise<void> {
  for (;;) {
    try {
      return writeFile();
    } catch (error) {
      if (!isDiskFullError(error) || signal.aborted) throw error;
      await sleep(POLL_INTERVAL_MS, signal);
    }
  }
}
