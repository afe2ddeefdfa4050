// Removes logs and orphaned files from the store. Records, briefs and verdicts are kept for `show` and `report`.

import { existsSync, mkdirSync, renameSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import {
  getJobLocation,
  isJobDirectoryInUse,
  listAttemptPaths,
  listPlannerPaths,
  listTrainPaths,
} from "../../jobs/job-directory.ts";
import { JOB_FILES } from "../../model/jobs.ts";
import type { JobRef } from "../../model/record-fields.ts";
import { hasStatus, isMergedOrCancelled, type Task } from "../../model/task.ts";
import { formatCount } from "../../model/text.ts";
import { listReviewedTaskIds, listReviewPaths } from "../../store/owner-reviews.ts";
import { STORE_PATH } from "../../store/paths.ts";
import { listIds } from "../../store/records.ts";
import { getIsoTimestamp } from "../../system/clock.ts";
import { listDirectory } from "../../system/files.ts";
import type { GcContext } from "./context.ts";

const LOG_PATHS = [JOB_FILES.output, JOB_FILES.stderr, JOB_FILES.logs, JOB_FILES.jobs];

/**
 * Removes the logs and the owner's review files of tasks that finished before `cutoffMs`, and the logs of planners and
 * of trains that no other task references.
 */
export function sweepLogs(context: GcContext, cutoffMs: number): void {
  const { project } = context;
  const { paths } = project.store;
  // List the directories before reading the records: a train is recorded before its directory is created.
  const trainPaths = listTrainPaths(project);
  const isExpired = (task: Task): boolean =>
    isMergedOrCancelled(task) && task.jobs_to_stop.length === 0 && Date.parse(task.updated_at) <= cutoffMs;
  const tasks = [...context.readTasks().values()];
  for (const task of tasks.filter(isExpired)) {
    const attempts = listAttemptPaths(project, task.id);
    if (!attempts.some(isJobDirectoryInUse))
      context.removePaths(
        "logs",
        task.id,
        attempts.flatMap((dir) => LOG_PATHS.map((name) => join(dir, name))),
      );
  }
  const reviewedIds = listReviewedTaskIds(paths);
  for (const { id } of tasks.filter((task) => reviewedIds.has(task.id) && isExpired(task)))
    context.removePaths("review", id, listReviewPaths(paths, id));
  const referencedPaths = new Set(
    tasks
      .filter((task) => !isExpired(task))
      .flatMap(listJobRefs)
      .map((job) => getJobLocation(project, job).dir),
  );
  const isOlderThanCutoff = (path: string): boolean =>
    (statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Number.NaN) <= cutoffMs;
  const expiredTrains = trainPaths
    .filter((dir) => !referencedPaths.has(dir))
    .filter(
      (dir) => isOlderThanCutoff(dir) && !isJobDirectoryInUse(dir) && !existsSync(join(dir, JOB_FILES.displaced)),
    );
  context.removePaths("logs", formatCount(expiredTrains.length, "train"), expiredTrains);
  const expiredPlannerRuns = listPlannerPaths(project).filter(
    (dir) => isOlderThanCutoff(dir) && !isJobDirectoryInUse(dir),
  );
  context.removePaths(
    "logs",
    "the planner",
    expiredPlannerRuns.flatMap((dir) => LOG_PATHS.map((name) => join(dir, name))),
  );
  if (isOlderThanCutoff(`${paths.loopLog}.1`)) context.removePaths("logs", `${paths.loopLog}.1`);
  for (const name of listDirectory(getOrphansDirectory(context))) {
    if (isOlderThanCutoff(join(getOrphansDirectory(context), name)))
      context.removePaths("orphans", join(getOrphansDirectory(context), name));
  }
}

function listJobRefs(task: Task): JobRef[] {
  const jobs = [
    task.gate?.job,
    hasStatus(task, "review.ready_to_merge") ? task.status.landing.train : null,
    ...task.jobs_to_stop,
    ...(task.gate_failures ?? []).map(({ job }) => job),
  ];
  return jobs.flatMap((job) => job ?? []);
}

/**
 * Moves the files that belong to no plan, as left by an interrupted `add` or `import`, to `orphans/`. A user may have
 * written them, so `sweepLogs` deletes them only after the retention period.
 */
export async function sweepOrphanedFiles(context: GcContext): Promise<void> {
  const { store } = context.project;
  const committedPaths = await listCommittedStoreFiles(context);
  await store.runTransaction(() => {
    const directories = (["plan", "task"] as const).flatMap((kind) => [
      store.paths.getDocumentDirectory(kind),
      store.paths.getRecordDirectory(kind),
    ]);
    const temporaryFiles = directories.flatMap((directory) =>
      listDirectory(directory)
        .filter((name) => /^\..+\.\d+\.tmp$/.test(name))
        .map((name) => join(directory, name)),
    );
    context.removePaths("drafts", formatCount(temporaryFiles.length, "temporary file"), temporaryFiles);
    const orphans = listOrphanedFiles(context).filter((path) => !committedPaths.has(path));
    if (orphans.length === 0) return;
    const destination = join(getOrphansDirectory(context), getIsoTimestamp().replaceAll(":", "-"));
    if (!context.dryRun) {
      mkdirSync(destination, { recursive: true });
      for (const path of orphans) renameSync(path, join(destination, basename(path)));
    }
    context.reportItem("moved", "orphans", destination, `${formatCount(orphans.length, "file")} that no plan owns`);
  });
}

function listOrphanedFiles({ project: { store } }: GcContext): string[] {
  const { paths } = store;
  const isRecorded = (id: string): boolean =>
    existsSync(paths.getRecordPath(id)) || existsSync(paths.getArchivedRecordPath(id));
  const { tasks, corruptRecords } = store.readBacklog();
  const orphanedTasks = listIds(paths.getRecordDirectory("task"), ".json")
    .filter((id) => !tasks.has(id) && !corruptRecords.has(id))
    .map((id) => store.records.readTask(id))
    .filter((task) => hasStatus(task, "todo.proposed") && task.attempt === 0 && !isRecorded(task.plan));
  const unrecordedIds = (["plan", "task"] as const)
    .flatMap((kind) => listIds(paths.getDocumentDirectory(kind), ".md"))
    // A task with a run directory has only lost its record. Its document prevents its id from being reused.
    .filter((id) => !isRecorded(id) && !existsSync(paths.getRunDirectory(id)));
  return [
    ...orphanedTasks.flatMap(({ id }) => [paths.getRecordPath(id), paths.getDocumentPath(id)]),
    ...unrecordedIds.map(paths.getDocumentPath),
  ].filter((path) => existsSync(path));
}

/** Returns the absolute paths of the files under `.radian/` that are committed at `HEAD`. arc never changes them. */
export async function listCommittedStoreFiles({ git, hostPaths }: GcContext): Promise<Set<string>> {
  const head = await git.refs.resolveRef("HEAD");
  const files = head ? await git.history.listFiles(head) : [];
  return new Set(
    files.filter((path) => path.startsWith(`${dirname(STORE_PATH)}/`)).map((path) => join(hostPaths.root, path)),
  );
}

export const getOrphansDirectory = ({ hostPaths }: GcContext): string => join(hostPaths.store, "orphans");
