// The messages between an owner and a runner. Every message is signed with an HMAC.

import * as z from "zod/mini";
import { getSavedRefName, JOB_FILES, type Job } from "../model/jobs.ts";
import { objectIdSchema } from "../model/records.ts";
import { AUTOMATED_STAGES } from "../model/stages.ts";

/** Returns the BullMQ queue name. Attempts and gates use separate queues, so that long attempts never delay a gate. */
export const getQueueName = (queue: string, kind: Job["kind"]): string =>
  `${queue}.${kind === "attempt" ? "attempts" : "gates"}`;

/** Adds a prefix to `token`, because BullMQ rejects an id that consists only of digits. */
export const getBullJobId = (token: string): string => `job-${token}`;

/** Describes the commits that one clone sends to another. */
const commitTransferSchema = z.object({
  /** The tip of the transfer branch, which contains all the commits, or `null` if the remote already has them. */
  commit: z.nullable(objectIdSchema),
  /** The tip of the task's local branch. */
  tip: z.nullable(objectIdSchema),
  saved_refs: z.record(z.string().check(z.startsWith(getSavedRefName(""))), objectIdSchema),
});
export type CommitTransfer = z.output<typeof commitTransferSchema>;
export const EMPTY_COMMIT_TRANSFER: CommitTransfer = { commit: null, tip: null, saved_refs: {} };

const tokenSchema = z.object({ token: z.string().check(z.regex(/^\w+$/)) });

export const jobRequestSchema = z.object({
  job: z.custom<Job>((job) => tokenSchema.safeParse(job).success),
  commit_transfer: commitTransferSchema,
  /** The files written by an earlier gate of the attempt, as a map from relative path to content. */
  files: z.record(z.string(), z.string()),
});
export type JobRequest = z.output<typeof jobRequestSchema>;

export const jobResultMessageSchema = z.object({
  type: z.literal("result"),
  /** The content of the job's final record. The relay writes it only after fetching the commits that it references. */
  record: z.nullable(z.string()),
  /** The error message if `record` is `null`. */
  failure: z.nullable(z.string()),
  /** Whether the runner stopped or rejected the job, which does not count as a failure of the task. */
  stopped: z.boolean(),
  /** Whether the remote rejected the push, which another attempt cannot fix. */
  refused: z.optional(z.boolean()),
  commit_transfer: commitTransferSchema,
});
export type JobResultMessage = z.output<typeof jobResultMessageSchema>;

const messageSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("start"), runner: z.string() }),
  /** Replaces the content of `path` from `offset` to the end of the file. */
  z.object({ type: z.literal("file"), path: z.string(), offset: z.int().check(z.gte(0)), base64: z.string() }),
  /** Reports why the job is blocked. A `null` reason means that it has resumed. */
  z.object({ type: z.literal("wait"), reason: z.nullable(z.string()) }),
  jobResultMessageSchema,
]);
export type RunnerMessage = z.output<typeof messageSchema>;

/** The sequence number lets the relay detect dropped, duplicated and reordered messages. */
export const sequencedMessageSchema = z.object({ sequence_number: z.int(), message: messageSchema });

const { identity, execution, brief, output, stderr, signal, verdicts, logs, displaced } = JOB_FILES;
const WRAPPER_FILES: string[] = [identity, execution, brief, output, stderr, signal];
export const GATE_VERDICT_FILES: string[] = AUTOMATED_STAGES.map((stage) => `${verdicts}/${stage}.json`);

/**
 * Returns whether a runner may write `path` in the directory of a job of `kind`. Excludes approvals and final records.
 */
export function isMirroredPath(kind: Job["kind"], path: string): boolean {
  const [directory = "", ...segments] = path.split("/");
  const isNormalized = segments.length > 0 && segments.every((segment) => !/^\.{0,2}$|\0/.test(segment));
  if (directory === logs || directory === displaced) return isNormalized;
  return (kind === "attempt" ? WRAPPER_FILES : GATE_VERDICT_FILES).includes(path);
}

export const getResultFileName = (kind: Job["kind"]): string =>
  kind === "attempt" ? JOB_FILES.finished : JOB_FILES.gate;
