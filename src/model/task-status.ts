// The states of a task, each with the fields that exist only in that state.

import * as z from "zod/mini";
import { deliveryFindingSchema } from "./delivery.ts";
import { jobRefSchema, objectIdSchema } from "./record-fields.ts";
import { gateFailureSchema } from "./records.ts";
import { retryDelaySchema } from "./retry-delay.ts";
import { sandboxDenialSchema } from "./sandbox-denial.ts";

const verifiedSchema = z.object({
  digest: z.string(),
  main_sha: objectIdSchema,
  candidate_sha: objectIdSchema,
  protected_paths: z.array(z.string()),
  /** True if an acceptance check passed on the candidate and failed on main. */
  has_effective_check: z.optional(z.boolean()),
  /** The first paths of the task's own change, which are compared with conflict reservations. */
  changed_paths: z.optional(z.array(z.string())),
});
export type Verified = z.output<typeof verifiedSchema>;
const approvalFields = { verified: verifiedSchema, approver: z.enum(["owner", "auto"]) };

const landingSchema = z.object({
  train: jobRefSchema,
  /** This task is merged exactly when this commit is on main. */
  commit: objectIdSchema,
  touches_arc_code: z.boolean(),
});
export type Landing = z.output<typeof landingSchema>;

const createStatusSchema = <Name extends string, Shape extends z.core.$ZodLooseShape>(name: Name, shape: Shape) =>
  z.object({ name: z.literal(name), ...shape });

export const taskStatusSchema = z.discriminatedUnion("name", [
  createStatusSchema("todo.proposed", {}),
  createStatusSchema("todo.ready", {}),
  createStatusSchema("todo.retry_wait", { delay: retryDelaySchema }),
  createStatusSchema("todo.paused_budget", {}),
  createStatusSchema("todo.needs_input", { question: z.string() }),
  createStatusSchema("doing.starting", { job: jobRefSchema }),
  createStatusSchema("doing.running", { job: jobRefSchema }),
  createStatusSchema("doing.reconciling", { job: jobRefSchema }),
  /**
   * `rerun` ignores cached passes. `discard` deletes the verdict files, which were modified after they were written.
   */
  createStatusSchema("review.verifying", {
    rerun: z.boolean(),
    discard: z.boolean(),
    /** True if the task may not join a batch, because a batch found something, or its commit has failed before. */
    alone: z.optional(z.boolean()),
    /** The cost of the previous review, if that was stopped at its budget share. */
    stopped_review_micros: z.optional(z.number()),
    /** Set once every stage but `commands` has passed. That stage then runs in a batch. */
    verified: z.optional(verifiedSchema),
  }),
  createStatusSchema("review.rework_pending", {
    cause: z.enum([...gateFailureSchema.shape.cause.options, "branch", "rejected", "checks", "closed"]),
    reason: z.string(),
    detail: z.string(),
    main_sha: z.nullable(objectIdSchema),
    at: z.string(),
    /** The lines of the failed command's output that name the failing test or the error. */
    output_summary: z.optional(z.string()),
    /** The findings that `reverify --override` accepts. */
    findings: z.optional(z.array(deliveryFindingSchema)),
    /** For the cause `empty`: the final message of the worker. */
    question: z.optional(z.string()),
    /** For the cause `empty`: what the sandbox denied to the worker. */
    denials: z.optional(z.array(sandboxDenialSchema)),
    /** The automatic-rework limit has been reported. */
    limit_reached: z.boolean(),
    /** Set when main moved after the task had used all of `limits.max_auto_reverify`. */
    reverify_limit: z._default(z.nullable(z.object({ used: z.int(), max: z.int() })), null),
  }),
  createStatusSchema("review.awaiting_human", { verified: verifiedSchema }),
  createStatusSchema("review.integrating", approvalFields),
  createStatusSchema("review.ready_to_merge", { ...approvalFields, landing: landingSchema }),
  createStatusSchema("done.merged", { merged_sha: objectIdSchema, at: z.string() }),
  createStatusSchema("failed.exhausted", { reason: z.string() }),
  createStatusSchema("failed.irrecoverable", { reason: z.string() }),
  createStatusSchema("failed.cancelled", { at: z.string() }),
]);
export type TaskStatus = z.output<typeof taskStatusSchema>;
export type TaskStatusName = TaskStatus["name"];

export type ReworkPendingStatus = Extract<TaskStatus, { name: "review.rework_pending" }>;
