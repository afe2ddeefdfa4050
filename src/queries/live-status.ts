// Status that is not stored in records: the loop's process, its last logged event, and each worker's activity.

import { statSync } from "node:fs";
import { join } from "node:path";
import { getAttemptPath } from "../jobs/job-directory.ts";
import type { LogLevel } from "../model/events.ts";
import { JOB_FILES } from "../model/jobs.ts";
import type { Task } from "../model/task.ts";
import { toSingleLine } from "../model/text.ts";
import { FileCache } from "../store/file-cache.ts";
import { findLoopProcess, type LoopProcess } from "../store/loop-lock.ts";
import { readLogLevels } from "../store/loop-log.ts";
import type { Project } from "../store/project.ts";
import { readTail } from "../system/files.ts";
import { readLogWindow } from "./log-window.ts";

const LOG_TAIL_BYTES = 64 * 1024;

export interface WorkerActivity {
  /** The modification time of the worker's output file. */
  lastOutputAtMs: number;
  latestAction: string | null;
}

export interface LiveStatus {
  loopProcess: LoopProcess | null;
  /** The last timestamped line of `loop.log` that is not part of a summary. */
  lastEventLine: string | null;
  lastEventLevel?: LogLevel;
  activityByTask: Record<string, WorkerActivity>;
}

/**
 * Returns a function that reads the `LiveStatus` for `runningTasks`. It rereads a file only if the file has changed.
 */
export function createLiveStatusReader({ store }: Project): (runningTasks: Task[]) => LiveStatus {
  const lastEventCache = new FileCache(readLastEvent);
  const activityCache = new FileCache(readWorkerActivity);
  return (runningTasks) => {
    activityCache.clearIfOversized(runningTasks.length);
    const activityEntries = runningTasks.flatMap((task) => {
      const workerActivity = activityCache.get(join(getAttemptPath({ store }, task), JOB_FILES.output));
      return workerActivity ? [[task.id, workerActivity] as const] : [];
    });
    return {
      loopProcess: findLoopProcess(store.paths),
      ...lastEventCache.get(store.paths.loopLog),
      activityByTask: Object.fromEntries(activityEntries),
    };
  };
}

function readLastEvent(path: string): Pick<LiveStatus, "lastEventLine" | "lastEventLevel"> {
  const lines = readTail(path, LOG_TAIL_BYTES).split("\n");
  const getLevel = readLogLevels(path, LOG_TAIL_BYTES);
  const lastEventLine = lines.findLast((line) => /^\d{4}-\S+Z /.test(line) && getLevel(line) !== "summary") ?? null;
  return { lastEventLine, lastEventLevel: getLevel(lastEventLine ?? "") };
}

function readWorkerActivity(path: string): WorkerActivity | null {
  const lastOutputAtMs = statSync(path, { throwIfNoEntry: false })?.mtimeMs;
  if (lastOutputAtMs === undefined) return null;
  const logEntries = readLogWindow(path, null, 8).entries.flatMap((entry) => entry.logEntries);
  const latestEntry = logEntries.findLast(({ kind }) => kind !== "tool_result" && kind !== "usage");
  return { lastOutputAtMs, latestAction: latestEntry ? toSingleLine(latestEntry.text, 200) : null };
}
