import { join } from "node:path";
import { parseLogEntries } from "../agents/log-entries.ts";
import { getAttemptPath } from "../jobs/job-directory.ts";
import { listPlanTasks } from "../model/backlog.ts";
import { formatBlockReason } from "../model/block-reason-format.ts";
import { getBlockReason } from "../model/block-reasons.ts";
import { getItemKind } from "../model/ids.ts";
import { JOB_FILES } from "../model/jobs.ts";
import { computeSchedulerUsage } from "../model/scheduler-usage.ts";
import { findActiveJob, isMergedOrCancelled, isTaskInProgress } from "../model/task.ts";
import { formatCount, toSingleLine } from "../model/text.ts";
import type { Project } from "../store/project.ts";
import { readTail } from "../system/files.ts";

const TAIL_BYTES = 16 * 1024;

/** Returns one printable line on the current activity of the tasks or plans `ids`, or `""` if all have finished. */
export function formatCurrentActivity({ store }: Project, ids: string[]): string {
  const backlog = store.readBacklog();
  const tasks = ids.flatMap((id) =>
    getItemKind(id) === "task" ? (backlog.tasks.get(id) ?? []) : listPlanTasks(backlog, id),
  );
  const openTasks = tasks.filter((task) => !isMergedOrCancelled(task));
  const task = openTasks.find((candidate) => findActiveJob(candidate)) ?? openTasks[0];
  if (!task) return "";
  const latestAction = isTaskInProgress(task)
    ? readLatestAction(join(getAttemptPath({ store }, task), JOB_FILES.output))
    : undefined;
  const remainingPrefix = tasks.length > 1 ? `${formatCount(openTasks.length, "task")} left; ` : "";
  const reason = getBlockReason(backlog, computeSchedulerUsage(backlog), task);
  return toSingleLine(
    `${remainingPrefix}${task.id.split("-")[0]}: ${latestAction ?? (reason && formatBlockReason(reason, task))}`,
    500,
  );
}

/** Returns the last tool call or message in the agent's output file at `path`, or `undefined` if there is none yet. */
export function readLatestAction(path: string): string | undefined {
  const entries = readTail(path, TAIL_BYTES).split("\n").flatMap(parseLogEntries);
  return entries.findLast(({ kind }) => kind === "tool_call" || kind === "text")?.text;
}
