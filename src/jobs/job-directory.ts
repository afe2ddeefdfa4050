// The layout of the store's `runs/` directory, and access to the files of a job:
//
//   runs/<task>/attempts/<attempt id>/   the job directory of an attempt and of its verifications
//   runs/trains/<token>/                 the job directory of a train, with `landing.lock`
//   <job directory>/jobs/<token>.json    a job file, with its sidecar files
//   <job directory>/*.json               the records that the jobs wrote (`JOB_FILES`)
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod/mini";
import {
  getJobFilePath,
  getJobSidecarPath,
  JOB_FILES,
  type Job,
  PLANNER_DIRECTORY,
  TRAINS_DIRECTORY,
} from "../model/jobs.ts";
import type { JobRef } from "../model/record-fields.ts";
import {
  attemptFinishedSchema,
  executionRecordSchema,
  gateRecordSchema,
  jobPlacementSchema,
  sessionRecordSchema,
} from "../model/records.ts";
import { getAttemptDirectory, type Task } from "../model/task.ts";
import type { Project } from "../store/project.ts";
import { listDirectory, readJson, readRecord, tryReadRecord } from "../system/files.ts";
import { isLockHeld } from "../system/lock.ts";
import { getBootId, identifyProcess, type ProcessId, processIdSchema } from "../system/process-table.ts";
import { JOB_SCHEMA_VERSION, migrateJob } from "./job-migration.ts";
import type { JobLocation } from "./launcher.ts";

type StoreContext = Pick<Project, "store">;

const LANDING_LOCK = "landing.lock";

const launchRecordSchema = z.object({ boot_id: z.optional(z.string()) });

const RECORD_SCHEMAS = {
  start: sessionRecordSchema,
  identity: sessionRecordSchema,
  execution: executionRecordSchema,
  finished: attemptFinishedSchema,
  gate: gateRecordSchema,
  attemptRunner: jobPlacementSchema,
  gateRunner: jobPlacementSchema,
};

type RecordName = keyof typeof RECORD_SCHEMAS;
type JobRecord<Name extends RecordName> = z.output<(typeof RECORD_SCHEMAS)[Name]>;

/** Resolves a job reference, whose `directory` is relative to `runs/`. */
export const getJobLocation = ({ store }: StoreContext, { token, directory }: JobRef): JobLocation => ({
  token,
  dir: store.paths.getRunDirectory(directory),
});

/** Returns the absolute path of the job directory of `attemptNumber`, by default the task's latest. */
export const getAttemptPath = ({ store }: StoreContext, task: Task, attemptNumber?: number): string =>
  store.paths.getRunDirectory(getAttemptDirectory(task, attemptNumber));

/** Returns the path of the lock that a process holds while it pushes `train`, or checks whether it was pushed. */
export const getLandingLockPath = (context: StoreContext, train: JobRef): string =>
  join(getJobLocation(context, train).dir, LANDING_LOCK);

const listChildPaths = (directory: string): string[] => listDirectory(directory).map((name) => join(directory, name));

/** Returns the absolute paths of the attempt directories that exist for `taskId`. Does not read the task's record. */
export const listAttemptPaths = ({ store }: StoreContext, taskId: string): string[] =>
  listChildPaths(store.paths.getRunDirectory(`${taskId}/attempts`));

export const listTrainPaths = ({ store }: StoreContext): string[] =>
  listChildPaths(store.paths.getRunDirectory(TRAINS_DIRECTORY));

export const listPlannerPaths = ({ store }: StoreContext): string[] =>
  listChildPaths(store.paths.getRunDirectory(PLANNER_DIRECTORY));

/** Returns the absolute path of every job directory in the store. */
export const listJobDirectories = (context: StoreContext): string[] => [
  ...listDirectory(context.store.paths.getRunDirectory("")).flatMap((name) => listAttemptPaths(context, name)),
  ...listTrainPaths(context),
  ...listPlannerPaths(context),
];

/** Returns the jobs that have a job file in the job directory `dir`. */
export const listJobs = (dir: string): JobLocation[] =>
  listDirectory(join(dir, JOB_FILES.jobs))
    .flatMap((name) => /^(\w+)\.json$/.exec(name)?.slice(1) ?? [])
    .map((token) => ({ dir, token }));

/** Returns whether a process on this machine holds the lock on the job file. */
export const isJobLocked = (job: JobLocation): boolean => isLockHeld(getJobFilePath(job));

/** Returns whether a job, an idle job process or a landing holds a lock in the job directory `dir`. */
export const isJobDirectoryInUse = (dir: string): boolean =>
  [join(dir, LANDING_LOCK), ...listChildPaths(join(dir, JOB_FILES.jobs))].some(isLockHeld);

/** Returns the content of the job file for `job`. */
export const serializeJob = (job: Job): string => JSON.stringify({ ...job, schema_version: JOB_SCHEMA_VERSION });

/** Reads a job file of any supported format. Returns `null` if it is missing, or truncated by a system crash. */
export const readJobFileAt = (path: string): Job | null => migrateJob(readJson(path));

export const readJobFile = (job: JobLocation): Job | null => readJobFileAt(getJobFilePath(job));

/**
 * Reads the record `name` of `job`. Returns `null` if it does not exist or has the token of another job, and throws an
 * `ArcError` if it is corrupt.
 */
export function readJobRecord<Name extends "execution" | "finished" | "gate">(
  job: JobLocation,
  name: Name,
): JobRecord<Name> | null {
  const record = readRecord<{ token: string }>(join(job.dir, JOB_FILES[name]), RECORD_SCHEMAS[name]);
  return record?.token === job.token ? (record as JobRecord<Name>) : null;
}

/** Reads the record `name` in the job directory `dir`, with any token. Returns `null` if it is missing or corrupt. */
export const tryReadJobRecord = <Name extends RecordName>(dir: string, name: Name): JobRecord<Name> | null =>
  tryReadRecord<unknown>(join(dir, JOB_FILES[name]), RECORD_SCHEMAS[name]) as JobRecord<Name> | null;

/** Records that arc asked `job` to stop, so that its exit is not counted as a failure. Sends no signal. */
export const markStopRequested = (job: JobLocation): void => writeFileSync(getJobSidecarPath(job, "stop"), "");

export const isStopRequested = (job: JobLocation): boolean => existsSync(getJobSidecarPath(job, "stop"));

export const writeJobProcessId = (job: JobLocation, pid: number): void =>
  writeFileSync(getJobSidecarPath(job, "pid"), JSON.stringify({ ...identifyProcess(pid), boot_id: getBootId() }));

export const readJobProcessId = (job: JobLocation): ProcessId | null =>
  tryReadRecord(getJobSidecarPath(job, "pid"), processIdSchema);

/** Returns whether a process was ever started for `job`. */
export const wasJobLaunched = (job: JobLocation): boolean => existsSync(getJobSidecarPath(job, "pid"));

/** Returns whether `job` was launched before the last reboot. Only a system crash leaves its `pid` file unreadable. */
export function wasJobLaunchedBeforeReboot(job: JobLocation): boolean {
  const launchRecord = tryReadRecord(getJobSidecarPath(job, "pid"), launchRecordSchema);
  return launchRecord ? (launchRecord.boot_id ?? getBootId()) !== getBootId() : wasJobLaunched(job);
}

/** Returns whether the process of `job` has written its first record, which it does as soon as it has read the job. */
export function wasJobAccepted(job: Job): boolean {
  const path = join(job.dir, job.kind === "attempt" ? JOB_FILES.identity : JOB_FILES.gate);
  return tryReadRecord(path, z.object({ token: z.literal(job.token) })) !== null;
}

/** Makes `wasJobLaunched` return false for `job`, so that the loop starts it again and counts no failure. */
export const revokeJobLaunch = (job: JobLocation): void => rmSync(getJobSidecarPath(job, "pid"), { force: true });
