import { statSync } from "node:fs";
import { basename, join } from "node:path";
import type { LogEntry } from "../agents/log-entries.ts";
import type { Backlog } from "../model/backlog.ts";
import { resolveFlow } from "../model/flow.ts";
import { JOB_FILES } from "../model/jobs.ts";
import { getFlowName } from "../model/task.ts";
import type { Project } from "../store/project.ts";
import { type LogSource, listLogSources } from "./log-sources.ts";
import { readLogWindow } from "./log-window.ts";
import { getTaskDetail, type TaskDetail } from "./show.ts";

const LATEST_ENTRY_COUNT = 40;

export interface TaskDetailWithLogs extends TaskDetail {
  stages: string[];
  /** The gate logs of the latest attempt, followed by the worker's stderr file if it is not empty. */
  logFiles: (LogSource & { name: string })[];
  /** The last entries of the latest conversation. */
  latestLogEntries: LogEntry[];
}

/** Returns the result of `getTaskDetail` with the gate stages, the log files and the last conversation entries. */
export function getTaskDetailWithLogs(project: Project, backlog: Backlog, id: string): TaskDetailWithLogs {
  const detail = getTaskDetail(project, id, backlog);
  const task = backlog.tasks.get(id) ?? project.store.records.readTask(id);
  const [, stderrLog, ...gateLogs] = task.attempt > 0 ? listLogSources(project, task, task.attempt, task.attempt) : [];
  const isCommandLog = (path: string): boolean => /-\d+(-retry-\d+)?\.log$/.test(path) && !/\/review-[^/]*$/.test(path);
  const shouldListFile = ({ path, summaryLines }: LogSource): boolean =>
    !summaryLines && (isCommandLog(path) || !!statSync(path, { throwIfNoEntry: false })?.size);
  const latestWorkerAttempt = detail.attempts.findLast(({ program }) => program);
  const entries = latestWorkerAttempt
    ? readLogWindow(join(latestWorkerAttempt.dir, JOB_FILES.output), null, LATEST_ENTRY_COUNT).entries
    : [];
  const { stages } = resolveFlow(backlog.config, getFlowName(task)).profile;
  return {
    ...detail,
    stages: detail.checks.length > 0 ? [...new Set(["acceptance", ...stages])] : stages,
    logFiles: [...gateLogs, ...(stderrLog ? [stderrLog] : [])]
      .filter(shouldListFile)
      .map((source) => ({ ...source, name: basename(source.path) })),
    latestLogEntries: entries.flatMap(({ logEntries: rows }) => rows),
  };
}
