import * as z from "zod/mini";
import { STORE_FORMAT_VERSION } from "./plan.ts";
import { type JobRef, jobRefSchema } from "./record-fields.ts";
import { objectIdSchema } from "./records.ts";
import { retryDelaySchema } from "./retry-delay.ts";
import type { ApprovedTask, BatchedTask } from "./task.ts";
import { findStartedGateJob, hasStatus, isBatched, type Task } from "./task.ts";

const trainPushSchema = z.object({
  /** The tip of `target` that the members were stacked on. */
  base_sha: objectIdSchema,
  /** The commit that passed the key commands. */
  top_sha: objectIdSchema,
  /** True if `target` does not exist yet, in which case `base_sha` is the tip of the main branch. */
  creates_target: z.boolean(),
});
export type TrainPush = z.output<typeof trainPushSchema>;

/** `state/trains/<id>.json`. It exists while at least one task refers to the train. */
export const trainSchema = z.object({
  schema_version: z.literal(STORE_FORMAT_VERSION),
  /** Equal to `job.token`. */
  id: z.string(),
  revision: z.int(),
  job: jobRefSchema,
  /** The remote branch that the train lands on. */
  target: z.string(),
  /** Task ids in stacking order. Once `push` is set, only those that it lands. */
  members: z.array(z.string()),
  /** Set when the tests have passed and the landing is recorded. */
  push: z.nullable(trainPushSchema),
  /** Set while an unreachable remote leaves the result of the push unknown. */
  delay: z.nullable(retryDelaySchema),
  /** Consecutive attempts to resolve the push that found the remote unreachable. */
  outage_count: z.int(),
});
export type Train = z.output<typeof trainSchema>;

export const createTrainRecord = (job: JobRef, target: string, members: Task[]): Train => ({
  schema_version: STORE_FORMAT_VERSION,
  id: job.token,
  revision: 0,
  job,
  target,
  members: members.map(({ id }) => id),
  push: null,
  delay: null,
  outage_count: 0,
});

/** A task that a train can test: an approved one, or one whose `commands` stage is left to a batch. */
export type TrainCandidate = ApprovedTask | BatchedTask;

export const isTrainCandidate = (task: Task): task is TrainCandidate =>
  hasStatus(task, "review.integrating") || isBatched(task);

/** Returns the job of the train that is testing or landing `task`, or `null` if there is none. */
export function findTrainJob(task: Task): JobRef | null {
  if (hasStatus(task, "review.ready_to_merge")) return task.status.landing.train;
  return isTrainCandidate(task) ? findStartedGateJob(task) : null;
}
