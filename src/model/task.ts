import * as z from "zod/mini";
import { commandOutcomeSchema } from "./command-run.ts";
import { HOOK_POINTS } from "./config.ts";
import { deliveryFindingSchema } from "./delivery.ts";
import { gateRunSchema } from "./gate-run.ts";
import { issueLinkSchema } from "./issue.ts";
import { commonRecordFields, STORE_FORMAT_VERSION } from "./plan.ts";
import { pullRequestRecordSchema } from "./pull-request.ts";
import type { JobRef } from "./record-fields.ts";
import { jobRefSchema } from "./record-fields.ts";
import { objectIdSchema, reviewFindingSchema, tokensSchema } from "./records.ts";
import { retryDelaySchema } from "./retry-delay.ts";
import { taskSettingsSchema } from "./task-settings.ts";
import type { TaskStatus, TaskStatusName, Verified } from "./task-status.ts";
import { taskStatusSchema } from "./task-status.ts";
import { testIntegritySchema } from "./test-changes.ts";

const workerSelectionSchema = z.object({ flow: z.nullable(z.string()), model: z.optional(z.string()) });

/** The loop starts no attempt with `worker`, for any task, until `delay` elapses. */
const cooldownSchema = z.object({ worker: workerSelectionSchema, delay: retryDelaySchema });
export type Cooldown = z.output<typeof cooldownSchema>;

export const taskSchema = z.object({
  ...commonRecordFields,
  plan: z.string(),
  settings: taskSettingsSchema,
  brief_hash: z.string(),
  /** True if arc proposed the task from review suggestions. */
  follow_up: z.boolean(),
  issue: z.optional(issueLinkSchema),
  /** Set if the task addresses feedback on its plan's pull request. `key` identifies that feedback. */
  feedback: z.optional(z.object({ kind: z.enum(["review", "checks", "conflict"]), key: z.string() })),
  /** The branches, other than its target, that are known to contain the change of the merged task. */
  containing_branches: z.optional(z.array(z.string())),
  /**
   * Set only by `revert`: the task whose change this one inverts, the commit that arc created for that, and the task
   * that `--redo` proposed as a replacement.
   */
  reverts: z.optional(z.object({ task: z.string(), inverse_sha: objectIdSchema, redo_task: z.optional(z.string()) })),
  status: taskStatusSchema,
  /** The number of the latest attempt; 0 before the first. */
  attempt: z.int(),
  /** The number of attempts that ended in an outage of the agent or the remote. `attempt` includes them. */
  wait_count: z.optional(z.int()),
  /** The worker that the latest claim selected. */
  worker: z.optional(workerSelectionSchema),
  /** True if the program of `worker` differs from that of the claim before it, so it cannot resume that session. */
  has_worker_changed: z.optional(z.boolean()),
  /** True after the first claim for a built-in agent. The gate's commands are then sandboxed, whatever the flow. */
  has_builtin_attempt: z.optional(z.boolean()),
  /** True after the first failed attempt or automatic rework, until the owner sets the flow or the model. */
  is_escalated: z.optional(z.boolean()),
  /** At most one for each worker. They remain in effect after the task has continued with another worker. */
  cooldowns: z.optional(z.array(cooldownSchema)),
  /** Set at the first claim, so that changing `branch_prefix` does not orphan existing commits. */
  branch: z.nullable(z.string()),
  base_sha: z.nullable(objectIdSchema),
  /** The commit of the target branch on which the first worker started. */
  initial_base_sha: z.optional(objectIdSchema),
  /**
   * The unmerged `after` tasks that the latest attempt or verification built on. Once set, `base_sha` may contain
   * commits that are not on the target branch.
   */
  stacked_on: z.optional(z.array(z.object({ task: z.string(), head_sha: objectIdSchema }))),
  /** The result of `formatStackKey` for the predecessors that could not be merged with each other and with main. */
  conflicting_stack_key: z.optional(z.string()),
  /** The conflicted paths of each conflict with main, oldest first. */
  conflicts: z.optional(z.array(z.array(z.string()))),
  /** The latest attempts that a gate rejected, oldest first. `job` is that verification or train. */
  gate_failures: z.optional(
    z.array(
      z.object({
        attempt: z.int(),
        reason: z.string(),
        output_summary: z.optional(z.string()),
        job: z.optional(jobRefSchema),
      }),
    ),
  ),
  /** The value of `head_sha` at the owner's latest rework note. Unset once the task's change differs from it. */
  note_head_sha: z.optional(objectIdSchema),
  /** The findings that the owner accepted with `reverify --override`. */
  delivery_overrides: z.optional(z.array(deliveryFindingSchema)),
  /** The commit that was last pushed to `branch`. */
  head_sha: z.nullable(objectIdSchema),
  /** A validated commit that could not be pushed because the remote was unreachable. */
  unpushed_sha: z.nullable(objectIdSchema),
  gate: z.nullable(gateRunSchema),
  /** Set at the first approval with `integration.method = "pull_request"`. */
  pull_request: z.optional(pullRequestRecordSchema),
  counts: z.object({
    /** Failed attempts since the last rework. */
    retries: z.int(),
    /** The number of consecutive delays caused by an outage, a rate limit or a failed login. */
    delays: z.int(),
    auto_reworks: z.int(),
    conflict_reworks: z.int(),
    auto_reverifies: z.int(),
  }),
  /** The cause of the latest delay. A delay with a different cause resets `counts.delays`. */
  delay_cause: z.optional(retryDelaySchema.shape.cause),
  /** The part of the plan's budget that was reserved for the latest attempt. */
  budget_share_micros: z.optional(z.number()),
  /** The hash of the config at the latest claim. */
  claim_config_hash: z.optional(z.string()),
  /** At most one for each worker, whose `model` had no price in the config with that hash. They block other tasks too. */
  missing_prices: z.optional(
    z.array(z.object({ worker: workerSelectionSchema, model: z.string(), config_hash: z.string() })),
  ),
  /** In millionths of a dollar. `budget_offset_micros` is the value of `total` at the last `reset-budget`. */
  cost: z.object({
    total: z.number(),
    budget_offset_micros: z.number(),
    unknown: z.boolean(),
    estimated: z.optional(z.boolean()),
    /** The part of `total` that was computed from token counts. */
    estimated_micros: z.optional(z.number()),
    tokens: z.nullable(tokensSchema),
  }),
  rework_notes: z.array(z.string()),
  /** The texts of `answer` and `tell`. Each is in the brief of every attempt after `attempt`. */
  messages: z._default(
    z.array(
      z.object({
        sender: z.enum(["owner", "lead"]),
        question: z.nullable(z.string()),
        text: z.string(),
        attempt: z.int(),
      }),
    ),
    [],
  ),
  /** The attempt whose session a message continues, until the next rework or counted failure. */
  session_attempt: z._default(z.nullable(z.int()), null),
  attempt_failure: z.nullable(z.string()),
  saved_ref: z.nullable(z.string()),
  displaced: z.nullable(z.string()),
  earlier_review: z.nullable(z.object({ head_sha: objectIdSchema, blocking: z.array(reviewFindingSchema) })),
  suggestions: z.array(reviewFindingSchema),
  /** From the latest verification that passed, and from the trains since then. */
  test_integrity: z.optional(testIntegritySchema),
  /** True if the task's train passed only on a retry (`gate.retries`). */
  flaky_train: z.boolean(),
  /** Command runs that passed on the task's trains. Only one member of a train has each. */
  train_runs: z.optional(z.array(commandOutcomeSchema)),
  /** The number of times that the task was verified again because the commands failed on `main_sha` itself. */
  red_main_retests: z.optional(z.object({ main_sha: z.nullable(objectIdSchema), count: z.int() })),
  /** Interrupted gates whose processes have not been stopped yet. */
  jobs_to_stop: z.array(jobRefSchema),
  /** True if the task has finished, and its worktree and branch have not been cleaned up yet. */
  cleanup_pending: z.boolean(),
  /** The hook events that have not run yet. Each copies the fields that a later transition could overwrite. */
  pending_hook_events: z.array(
    z.object({
      point: z.enum(HOOK_POINTS),
      state: z.string(),
      at: z.string(),
      attempt_id: z.string(),
      head_sha: z.string(),
      reason: z.string(),
    }),
  ),
});
export type Task = z.output<typeof taskSchema>;

/** A task whose `status.name` is narrowed to `Name`. */
export type TaskWithStatus<Name extends TaskStatusName> = Task & { status: Extract<TaskStatus, { name: Name }> };
export type InProgressTask = TaskWithStatus<"doing.starting" | "doing.running" | "doing.reconciling">;

export type ApprovedTask = TaskWithStatus<"review.integrating">;
export type MergedTask = TaskWithStatus<"done.merged">;
export type BatchedTask = TaskWithStatus<"review.verifying"> & { status: { verified: Verified } };

/** Whether only the `commands` stage of `task` remains, which a batch runs. */
export const isBatched = (task: Task): task is BatchedTask =>
  task.status.name === "review.verifying" && task.status.verified !== undefined;

/** Returns the result of the stages that `task` has passed, or `undefined` if it is not in such a state. */
export const findVerified = ({ status }: Task): Verified | undefined =>
  "verified" in status ? status.verified : undefined;

export function hasStatus<Name extends TaskStatusName>(task: Task, ...names: Name[]): task is TaskWithStatus<Name> {
  return (names as string[]).includes(task.status.name);
}

export const isTaskInProgress = (task: Task): task is InProgressTask => task.status.name.startsWith("doing.");
/** Returns the gate of `task` that has started and whose result is not applied yet, or `null`. */
export const findStartedGateJob = ({ gate }: Task): JobRef | null => (gate?.status === "started" ? gate.job : null);

/** Returns the wrapper or the gate that `task` waits for, or `null`. */
export const findActiveJob = (task: Task): JobRef | null =>
  isTaskInProgress(task) ? task.status.job : findStartedGateJob(task);

export const isTaskMerged = (task: Task): task is MergedTask => hasStatus(task, "done.merged");

export const isTaskOpen = (task: Task): boolean => !/^(done|failed)\./.test(task.status.name);
/** Whether `task` needs no further action from the loop or the owner. */
export const isMergedOrCancelled = (task: Task): boolean => hasStatus(task, "done.merged", "failed.cancelled");
export const formatAttemptId = (task: Task, attemptNumber: number = task.attempt): string =>
  `${task.id}-${attemptNumber}`;
export const getAttemptDirectory = (task: Task, attemptNumber: number = task.attempt): string =>
  `${task.id}/attempts/${formatAttemptId(task, attemptNumber)}`;
export const getFlowName = (task: Task): string | null => task.settings.flow ?? null;

type TaskOrigin = Pick<Task, "id" | "plan" | "settings" | "hash" | "brief_hash" | "follow_up">;

export function createTaskRecord(origin: TaskOrigin, now: string): Task {
  return {
    schema_version: STORE_FORMAT_VERSION,
    ...origin,
    revision: 0,
    created_at: now,
    updated_at: now,
    status: { name: "todo.proposed" },
    attempt: 0,
    branch: null,
    base_sha: null,
    head_sha: null,
    unpushed_sha: null,
    gate: null,
    counts: { retries: 0, delays: 0, auto_reworks: 0, conflict_reworks: 0, auto_reverifies: 0 },
    cost: { total: 0, budget_offset_micros: 0, unknown: false, tokens: null },
    rework_notes: [],
    messages: [],
    session_attempt: null,
    attempt_failure: null,
    saved_ref: null,
    displaced: null,
    earlier_review: null,
    suggestions: [],
    flaky_train: false,
    jobs_to_stop: [],
    cleanup_pending: false,
    pending_hook_events: [],
  };
}
