import { existsSync } from "node:fs";
import { join, relative } from "node:path";
import { type LogEntry, parseLogEntries } from "../agents/log-entries.ts";
import { getAttemptPath } from "../jobs/job-directory.ts";
import { listPlanTasks } from "../model/backlog.ts";
import { ArcError } from "../model/errors.ts";
import { getItemKind } from "../model/ids.ts";
import { JOB_FILES } from "../model/jobs.ts";
import { hasStatus, isTaskInProgress, type Task } from "../model/task.ts";
import { sanitizeProgramOutput, toSingleLine } from "../model/text.ts";
import type { Project } from "../store/project.ts";
import { sleep } from "../system/clock.ts";
import { LineReader } from "../system/line-reader.ts";
import { type LogSource, listLogSources } from "./log-sources.ts";

const POLL_INTERVAL_MS = 200;

export interface LogChunk {
  /** The path of the log file, relative to the store's root. */
  source: string;
  /** See `LogSource.description`. */
  description?: string;
  rows: LogEntry[];
}

export interface LogOptions {
  attempt?: number;
  /** Keeps streaming until `signal` aborts or, for a task, until it can produce no more output. */
  follow?: boolean;
  signal?: AbortSignal;
}

/**
 * Yields a task's conversation and gate logs. For a plan, yields the lines of `loop.log` that contain its id or a
 * task's id.
 */
export async function* streamLogs(
  project: Project,
  reference: string,
  { attempt, follow, signal }: LogOptions = {},
): AsyncGenerator<LogChunk> {
  const { store } = project;
  const id = store.records.resolveId(reference);
  const readers = new Map<string, LineReader>();
  const summarizedPaths = new Set<string>();
  const firstAttempt =
    getItemKind(id) === "task" ? selectFirstAttempt(project, store.records.readTask(id), { attempt, follow }) : 0;
  for (;;) {
    const task = getItemKind(id) === "task" ? store.records.readTask(id) : null;
    const isFinalRead = !follow || !!signal?.aborted || (task !== null && !mayProduceOutput(task));
    const itemIds = task ? [] : [id, ...listPlanTasks(store.readBacklog(), id).map((planTask) => planTask.id)];
    const idPrefixes = new Set(itemIds.flatMap(listIdPrefixes));
    const isSelected = (line: string): boolean =>
      !!task || listIdPrefixes(line).some((prefix) => idPrefixes.has(prefix));
    const sources: LogSource[] = task
      ? listLogSources(project, task, firstAttempt, attempt ?? task.attempt)
      : [{ path: store.paths.loopLog }];
    for (const { path, description, summaryLines } of sources) {
      const source = relative(store.paths.root, path);
      if (summaryLines) {
        if (!summarizedPaths.has(path))
          yield { source, description, rows: summaryLines.map((text) => ({ kind: "notice", text })) };
        summarizedPaths.add(path);
        continue;
      }
      const reader = readers.getOrInsertComputed(path, () => new LineReader(path));
      for (let lines = reader.readLines(isFinalRead); lines.length > 0; lines = reader.readLines(isFinalRead)) {
        const rows = parseLogLines(path, lines.filter(isSelected));
        if (rows.length > 0) yield { source, description, rows };
      }
    }
    if (isFinalRead) return;
    await sleep(POLL_INTERVAL_MS, signal);
  }
}

/** Returns the start of each id in `text`, such as `TK0001-`, which is unique in a store. */
const listIdPrefixes = (text: string): string[] => text.match(/(?:PL|TK)\d+-/g) ?? [];

const mayProduceOutput = (task: Task): boolean =>
  isTaskInProgress(task) ||
  hasStatus(task, "todo.ready", "todo.retry_wait") ||
  (hasStatus(task, "review.verifying", "review.integrating") && !task.gate?.hold);

/**
 * Returns `attempt` if given, otherwise the latest attempt that ran a worker (a reverification has no conversation).
 * Throws if the attempt does not exist.
 */
function selectFirstAttempt({ store }: Project, task: Task, { attempt, follow }: LogOptions): number {
  const isValidAttempt = (attemptNumber: number): boolean =>
    Number.isInteger(attemptNumber) && attemptNumber >= 1 && attemptNumber <= task.attempt;
  if (attempt === undefined ? task.attempt === 0 && !follow : !isValidAttempt(attempt)) {
    const reason = task.attempt === 0 ? "has had no attempt yet" : `has attempts 1 to ${task.attempt}`;
    throw new ArcError("refused", `${task.id} ${reason}`, `radian arc show ${task.id}`);
  }
  const hasRunWorker = (attemptNumber: number): boolean =>
    existsSync(join(getAttemptPath({ store }, task, attemptNumber), JOB_FILES.identity));
  let latestAttempt = task.attempt;
  while (latestAttempt > 1 && !isTaskInProgress(task) && !hasRunWorker(latestAttempt)) latestAttempt--;
  return attempt ?? latestAttempt;
}

export const formatLogHeading = ({ source, description }: LogChunk): string =>
  toSingleLine(description ? `${source} (${description})` : source);

export const parseLogLines = (path: string, lines: string[]): LogEntry[] =>
  path.endsWith(".jsonl")
    ? lines.flatMap(parseLogEntries)
    : lines.map((line) => ({ kind: "raw", text: sanitizeProgramOutput(line.replace(/\r$/, "")) }));
