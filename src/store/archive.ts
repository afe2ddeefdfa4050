// Moves old finished records out of the directories that every pass reads, so that the cost of a pass does not grow
// with the history.

import { existsSync, fsyncSync, mkdirSync, renameSync } from "node:fs";
import { dirname } from "node:path";
import * as z from "zod/mini";
import { addTaskToTotals, type Backlog, EMPTY_TOTALS, groupTasksByPlan, type PlanTotals } from "../model/backlog.ts";
import { isArcError } from "../model/errors.ts";
import { compareIdsByNumber } from "../model/ids.ts";
import { hasSyncedOpenIssue } from "../model/issue.ts";
import { type Plan, planSchema } from "../model/plan.ts";
import { hasPendingPullRequestWork } from "../model/pull-request-rules.ts";
import { listRevertRecordIds } from "../model/reverts.ts";
import { hasStatus, isMergedOrCancelled, type Task, taskSchema } from "../model/task.ts";
import { ignoreNotFound, readRecord, serializeJson, withOpenFile, writeAllAtomic } from "../system/files.ts";
import type { StorePaths } from "./paths.ts";
import { listIds, readStateRecord } from "./records.ts";

/** The number of finished tasks that stay unarchived. Archiving starts when there are more than twice as many. */
export const RECENT_TASK_COUNT = 50;

/** `totals` is `null` while records are being moved, in which case readers recompute it from the archived records. */
const totalsSchema = z.object({
  schema_version: z.literal(1),
  totals: z.nullable(
    z.object({
      tasks: z.int(),
      merged: z.int(),
      cancelled: z.int(),
      micros: z.number(),
      cost_unknown: z.boolean(),
      cost_estimated: z.optional(z.boolean()),
    }),
  ),
});

export function readArchivedTotals(paths: StorePaths, planId: string): PlanTotals {
  if (!existsSync(paths.getTotalsPath(planId))) return EMPTY_TOTALS;
  const totalsRecord = ignoreCorruptRecord(() => readRecord(paths.getTotalsPath(planId), totalsSchema));
  return (
    totalsRecord?.totals ??
    listArchivedTasks(paths)
      .filter((task) => task.plan === planId)
      .reduce(addTaskToTotals, EMPTY_TOTALS)
  );
}

const listArchivedTasks = (paths: StorePaths): Task[] =>
  listIds(paths.getArchiveDirectory("task"), ".json").flatMap(
    (id) => ignoreCorruptRecord(() => readStateRecord(paths.getArchivedRecordPath(id), taskSchema)) ?? [],
  );

const listArchivedPlans = (paths: StorePaths): Plan[] =>
  listIds(paths.getArchiveDirectory("plan"), ".json").flatMap(
    (id) => ignoreCorruptRecord(() => readStateRecord(paths.getArchivedRecordPath(id), planSchema)) ?? [],
  );

/**
 * Without a lock, a record that is being archived can be read twice. Reading the archive first could miss it instead.
 */
const mergeById = <T extends { id: string }>(unarchivedRecords: Iterable<T>, archivedRecords: T[]): T[] => [
  ...new Map([...unarchivedRecords, ...archivedRecords].map((record) => [record.id, record])).values(),
];

export const includeArchivedTasks = (paths: StorePaths, unarchivedRecords: Iterable<Task>): Task[] =>
  mergeById(unarchivedRecords, listArchivedTasks(paths));

export const includeArchivedPlans = (paths: StorePaths, unarchivedRecords: Iterable<Plan>): Plan[] =>
  mergeById(unarchivedRecords, listArchivedPlans(paths));

export const compareTasksNewestFirst = (a: Task, b: Task): number =>
  Date.parse(b.updated_at) - Date.parse(a.updated_at) || compareIdsByNumber(b.id, a.id);

export function listArchivableTasks({ tasks }: Backlog): Task[] {
  const allTasks = [...tasks.values()];
  // A cancelled dependency stays unarchived with its plan, because the plan's status determines whether it can be
  // retried.
  const dependencyIds = new Set(allTasks.flatMap((task) => (isMergedOrCancelled(task) ? [] : task.settings.after)));
  // Reverts stay unarchived too, because they determine whether a merged task satisfies a dependency.
  const revertRecordIds = new Set(listRevertRecordIds(allTasks));
  const finishedTasks = allTasks
    .filter((task) => !revertRecordIds.has(task.id))
    .filter(
      (task) =>
        isMergedOrCancelled(task) &&
        !task.cleanup_pending &&
        !(hasStatus(task, "done.merged") && hasSyncedOpenIssue(task)) &&
        !hasPendingPullRequestWork(task) &&
        task.jobs_to_stop.length + task.pending_hook_events.length === 0,
    )
    .filter((task) => !(hasStatus(task, "failed.cancelled") && dependencyIds.has(task.id)));
  return finishedTasks.length > 2 * RECENT_TASK_COUNT
    ? finishedTasks.sort(compareTasksNewestFirst).slice(RECENT_TASK_COUNT)
    : [];
}

/** Archives old tasks, and the plans that have no unarchived task left. The caller must hold `state.lock`. */
export function archiveOldRecords(paths: StorePaths, backlog: Backlog): void {
  const archivableTasksByPlan = groupTasksByPlan(listArchivableTasks(backlog));
  const totals = [...archivableTasksByPlan].map(([planId, tasks]) => ({
    plan: planId,
    sum: tasks.reduce(addTaskToTotals, readArchivedTotals(paths, planId)),
  }));
  writeTotals(
    paths,
    totals.map(({ plan }) => ({ plan, sum: null })),
  );
  moveFiles(
    [...archivableTasksByPlan.values()]
      .flat()
      .map(({ id }) => [paths.getRecordPath(id), paths.getArchivedRecordPath(id)]),
  );
  writeTotals(paths, totals);

  const tasksByPlan = groupTasksByPlan(backlog.tasks.values());
  const emptiedPlans = [...archivableTasksByPlan].filter(
    ([planId, tasks]) =>
      tasks.length === tasksByPlan.get(planId)?.length && backlog.plans.get(planId)?.pull_request?.state !== "open",
  );
  // A corrupt task record may belong to any plan, and that plan must be unarchived when the record is repaired.
  if (backlog.corruptRecords.size === 0)
    moveFiles(emptiedPlans.map(([planId]) => [paths.getRecordPath(planId), paths.getArchivedRecordPath(planId)]));
}

/** Moves the record `id` out of the archive before it is rewritten. The caller must hold `state.lock`. */
export function unarchiveRecord(paths: StorePaths, id: string, planId: string): void {
  if (!existsSync(paths.getArchivedRecordPath(id))) return;
  if (id !== planId) writeTotals(paths, [{ plan: planId, sum: null }]);
  moveFiles([[paths.getArchivedRecordPath(id), paths.getRecordPath(id)]]);
  if (id !== planId) writeTotals(paths, [{ plan: planId, sum: readArchivedTotals(paths, planId) }]);
}

function writeTotals(paths: StorePaths, totals: { plan: string; sum: PlanTotals | null }[]): void {
  writeAllAtomic(
    totals.map(({ plan, sum }) => [paths.getTotalsPath(plan), serializeJson({ schema_version: 1, totals: sum })]),
  );
}

function moveFiles(pairs: [from: string, to: string][]): void {
  const directories = new Set(pairs.flat().map((path) => dirname(path)));
  for (const directory of directories) mkdirSync(directory, { recursive: true });
  for (const [sourcePath, destinationPath] of pairs) ignoreNotFound(() => renameSync(sourcePath, destinationPath));
  for (const directory of directories) withOpenFile(directory, "r", fsyncSync);
}

function ignoreCorruptRecord<T>(readRecord: () => T): T | null {
  try {
    return readRecord();
  } catch (error) {
    if (isArcError(error, "io")) return null;
    throw error;
  }
}
