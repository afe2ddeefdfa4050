import { watch } from "node:fs";
import { sleep } from "./clock.ts";

/** Some changes have no file system event, such as the release of a crashed process's lock. */
const POLL_INTERVAL_MS = 1000;

/**
 * Calls `onChange` with the name of each entry of `directory` that changes. Returns a function that closes the watcher.
 * Errors such as an exhausted inotify limit only call `onError`, because callers also poll.
 */
export function watchDirectory(directory: string, onChange: (name: string) => void, onError?: () => void): () => void {
  try {
    const watcher = watch(directory, (_, name) => onChange(name ?? "")).on("error", () => onError?.());
    return () => watcher.close();
  } catch {
    onError?.();
    return () => undefined;
  }
}

/**
 * Calls `isConditionMet` immediately and after every change or poll interval, until it returns `true` or `signal`
 * aborts. A call is followed by a pause of at least its CPU time, so that frequent changes do not take a whole core.
 */
export async function waitForCondition(
  watchChanges: (onChange: () => void) => () => void,
  signal: AbortSignal | undefined,
  isConditionMet: () => boolean | Promise<boolean>,
): Promise<void> {
  let sleepController = new AbortController();
  const interruptSleep = (): void => sleepController.abort();
  const stopWatching = watchChanges(interruptSleep);
  signal?.addEventListener("abort", interruptSleep);
  try {
    while (!signal?.aborted) {
      const startUsage = process.threadCpuUsage();
      if (await isConditionMet()) return;
      const { user, system } = process.threadCpuUsage(startUsage);
      await Promise.all([
        sleep(Math.min((user + system) / 1000, POLL_INTERVAL_MS), signal),
        sleep(POLL_INTERVAL_MS, sleepController.signal),
      ]);
      sleepController = new AbortController();
    }
  } finally {
    stopWatching();
    signal?.removeEventListener("abort", interruptSleep);
  }
}
