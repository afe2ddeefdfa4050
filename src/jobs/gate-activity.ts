// The log of when a gate ran, as opposed to waiting for a stage slot, with one JSON object on each line.
import { appendFileSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod/mini";
import { type GateJob, JOB_FILES } from "../model/jobs.ts";
import { getIsoTimestamp } from "../system/clock.ts";
import { listDirectory, readJsonLines } from "../system/files.ts";

/** Follows the job's token. The file is in `logs/`, which a fleet runner mirrors to the owner. */
const FILE_SUFFIX = ".activity.ndjson";
const MAX_LOG_BYTES = 2 ** 20;

const gateActivitySchema = z.object({
  at: z.iso.datetime(),
  state: z.enum(["running", "queued", "finished"]),
  /** Set if `state` is that of one stage, and not of the gate. Stages may run concurrently. */
  stage: z.optional(z.string()),
  /** The task of a verification, or the members of a train. */
  tasks: z.array(z.string()),
});
export type GateActivity = z.output<typeof gateActivitySchema>;

export function appendGateActivity(job: GateJob, state: GateActivity["state"], stage?: string): void {
  const tasks = job.kind === "train" ? job.members.map(({ task }) => task) : [job.task];
  const activity: GateActivity = { at: getIsoTimestamp(), state, stage, tasks };
  try {
    mkdirSync(join(job.dir, JOB_FILES.logs), { recursive: true });
    appendFileSync(join(job.dir, JOB_FILES.logs, `${job.token}${FILE_SUFFIX}`), `${JSON.stringify(activity)}\n`);
  } catch {
    // No decision reads this log, so a write error must not fail the gate.
  }
}

/** Returns the log of each gate that ran in `jobDirectory`. */
export function readGateActivityLogs(jobDirectory: string): GateActivity[][] {
  const logDirectory = join(jobDirectory, JOB_FILES.logs);
  return listDirectory(logDirectory)
    .filter((name) => name.endsWith(FILE_SUFFIX))
    .map((name) => readJsonLines(join(logDirectory, name), gateActivitySchema, MAX_LOG_BYTES));
}

/** Returns the activity logs of the trains in `trainPaths`, by the id of each member. */
export function readTrainLogsByTask(trainPaths: string[]): Map<string, GateActivity[][]> {
  const logsByTask = new Map<string, GateActivity[][]>();
  for (const log of trainPaths.flatMap(readGateActivityLogs))
    for (const taskId of log[0]?.tasks ?? []) logsByTask.getOrInsert(taskId, []).push(log);
  return logsByTask;
}
