import { basename, dirname } from "node:path";
import { waitForCondition, watchDirectory } from "../system/watch.ts";
import type { StorePaths } from "./paths.ts";

/** Resolves when `isConditionMet` returns true, which is checked after each change of the store, or when `signal` aborts. */
export const waitForStoreCondition = (
  paths: StorePaths,
  signal: AbortSignal | undefined,
  isConditionMet: () => boolean | Promise<boolean>,
): Promise<void> => waitForCondition((onChange) => watchStore(paths, onChange), signal, isConditionMet);

/**
 * Calls `onChange` when the config, a plan, a task or a job's status may have changed. It is called at most once for each
 * iteration of the event loop, because Node runs no timer until it has delivered every pending event. Returns a function
 * that stops watching.
 */
export function watchStore(paths: StorePaths, onChange: () => void): () => void {
  let pendingCallback: NodeJS.Immediate | undefined;
  const scheduleCallback = (): void => {
    pendingCallback ??= setImmediate(() => {
      pendingCallback = undefined;
      onChange();
    });
  };
  const watchedFileNames = [paths.config, paths.wakeFile].map((path) => basename(path));
  const directories = [
    paths.getDocumentDirectory("plan"),
    paths.getDocumentDirectory("task"),
    paths.getRecordDirectory("plan"),
    paths.getRecordDirectory("task"),
    paths.trainsDirectory,
  ];
  const unwatchCallbacks = [
    watchDirectory(paths.root, (name) => watchedFileNames.includes(name) && scheduleCallback()),
    watchDirectory(dirname(paths.root), (name) => name === basename(paths.sharedConfig) && scheduleCallback()),
    ...directories.map((directory) => watchDirectory(directory, (name) => !name.startsWith(".") && scheduleCallback())),
  ];
  return () => {
    clearImmediate(pendingCallback);
    for (const stopWatching of unwatchCallbacks) stopWatching();
  };
}
