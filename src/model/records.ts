// Schemas of the records that wrappers and gates write. Paths in a record are relative to the job directory.

import * as z from "zod/mini";
import { commandOutcomeSchema, commandRunSchema } from "./command-run.ts";
import { deliveryFindingSchema } from "./delivery.ts";
import { objectIdSchema, reviewFindingSchema, usageSchema } from "./record-fields.ts";
import { sandboxDenialSchema } from "./sandbox-denial.ts";
import { AUTOMATED_STAGES, humanVerdictSchema, STAGE_SPECS } from "./stages.ts";
import { testChangeSchema, testIntegritySchema } from "./test-changes.ts";

export * from "./record-fields.ts";

/** The outcomes with which an agent is temporarily unusable: rate limited, logged out, or its provider is down. */
export const AGENT_OUTAGE_CAUSES = ["rate_limited", "unauthorized", "unavailable"] as const;
export type AgentOutageCause = (typeof AGENT_OUTAGE_CAUSES)[number];

export const isAgentOutage = (cause: string): cause is AgentOutageCause =>
  (AGENT_OUTAGE_CAUSES as readonly string[]).includes(cause);

const recordHeaderShape = { schema_version: z.literal(1), token: z.string() };

/** Matches every record that contains the session id: `start.json`, `identity.json` and `execution.json`. */
export const sessionRecordSchema = z.object({ session_id: z.nullish(z.string()) });

/** `runner` is `null` while the job waits in its queue. */
export const jobPlacementSchema = z.object({ ...recordHeaderShape, queue: z.string(), runner: z.nullable(z.string()) });
export type JobPlacement = z.output<typeof jobPlacementSchema>;

/** Written after the worktree is prepared, immediately before the worker starts. */
export const executionRecordSchema = z.object({
  ...recordHeaderShape,
  session_id: z.string(),
  started_at: z.string(),
  worktree: z.string(),
  git_dir: z.string(),
  base_sha: objectIdSchema,
  /** The branch tip that the worker starts on. */
  start_sha: objectIdSchema,
  /** The agent's name, or the file name of a command worker. */
  program: z.string(),
  /** The flow of the worker, and the model that arc requested. `null` means the default. */
  flow: z.nullish(z.string()),
  model: z.nullish(z.string()),
});
export type ExecutionRecord = z.output<typeof executionRecordSchema>;

export const attemptFinishedSchema = z.object({
  ...recordHeaderShape,
  type: z.literal("AttemptFinished"),
  attempt_id: z.string(),
  finished_at: z.string(),
  /** Selects the transition that the loop applies. */
  ending: z.enum([
    /** The worker completed, the delivery checks passed, and the branch was pushed. */
    "delivered",
    /** The worker completed, but a delivery check failed. */
    "delivery",
    /** The worker stopped to ask `question`. */
    "blocked",
    "control_files",
    /** The local or remote branch does not belong to the task, or the remote rejected the push. */
    "branch",
    /** The remote was unreachable. If `head_sha` is set, the delivery checks passed and only the push remains. */
    "unreachable",
    /** The attempt failed, and the disk was full at some time during it. `head_sha` is as for `unreachable`. */
    "disk_full",
    ...AGENT_OUTAGE_CAUSES,
    "poisoned",
    /** The unmerged predecessors conflict with each other or with main, so no worker ran. */
    "stack_conflict",
    /** Any other failure: a stall, an exceeded limit, a missing Result, a preparation error or another outcome. */
    "failed",
  ]),
  /** The Result's outcome, or `terminated`, `stall`, `wall_time`, `output`, `preparation`. */
  outcome: z.string(),
  /** The failure message, shown to the owner and to the next worker. */
  reason: z.nullable(z.string()),
  /** The worker's final report. */
  report: z.nullable(z.string()),
  /** The question of the ending `blocked`. With the ending `delivery`, the final message of an empty change. */
  question: z.optional(z.string()),
  /** What the sandbox denied, with the endings `failed` and `delivery`. */
  denials: z.optional(z.array(sandboxDenialSchema)),
  retry_at: z.nullable(z.string()),
  /** The model that has no price, with the outcome `no_price`. */
  unpriced_model: z.optional(z.string()),
  spend: usageSchema,
  /** The model that the agent reported. */
  model: z.optional(z.string()),
  /** The merge base of main and the branch. */
  base_sha: z.nullable(objectIdSchema),
  /** The value of `base_sha` when the worker started. */
  start_base_sha: z.optional(objectIdSchema),
  /** True if `head_sha` changes nothing since the owner's rework note. */
  is_note_ignored: z.optional(z.boolean()),
  /** Set only if every delivery check passed. */
  head_sha: z.nullable(objectIdSchema),
  /** Set by a fleet runner: the expected remote tip for the push of `head_sha`. */
  replaces_sha: z.optional(z.nullable(objectIdSchema)),
  /** The path of the worktree that is still assigned to the task. */
  worktree: z.nullable(z.string()),
  /** The ref under which uncommitted work was saved. */
  saved_ref: z.nullable(z.string()),
  /** The backup directory of the control files that a restore overwrote. */
  displaced: z.nullable(z.string()),
});
export type AttemptFinished = z.output<typeof attemptFinishedSchema>;

/** Whether an agent outage, a missing price or conflicting predecessors ended the attempt, which then uses no retry. */
export const isWaitResult = ({ ending, unpriced_model }: Pick<AttemptFinished, "ending" | "unpriced_model">): boolean =>
  isAgentOutage(ending) || ending === "stack_conflict" || unpriced_model !== undefined;

/** `verdicts/<stage>.json`. */
export const verdictSchema = z.discriminatedUnion("stage", [
  humanVerdictSchema,
  ...AUTOMATED_STAGES.map((stage) => STAGE_SPECS[stage].verdictSchema),
]);
export type Verdict = z.output<typeof verdictSchema>;

/** The verdict of a batch is for one exact stack, so no later gate reuses it. */
export const isBatchVerdict = (verdict: Verdict | null): boolean =>
  verdict?.stage === "commands" && verdict.batch !== undefined;

/** The reason that a gate rejects a submission. */
export const gateFailureSchema = z.object({
  cause: z.enum([
    "commands",
    /** The commands also fail on main without the task's change. */
    "red_main",
    "review",
    "review_unusable",
    "conflict",
    /** The change modifies the store, adds conflict markers or undoes a commit of main. */
    "delivery",
    /** The change is empty. It is never reworked automatically. */
    "empty",
    "control_files",
    /** Main no longer contains the task's base commit. */
    "rewound",
    /** The unmerged predecessors conflict with each other or with main. The task waits, and is not reworked. */
    "stack_conflict",
  ]),
  /** A single-line summary. */
  reason: z.string(),
  /** Markdown for the next worker: the log tail, the review findings or the conflicted paths. */
  detail: z.string(),
  /** The probable cause in the output of a failed command, unless `reason` contains it. */
  output_summary: z.optional(z.string()),
  /** For the cause `conflict`: the first conflicted paths. */
  paths: z.optional(z.array(z.string())),
  /** Set if the owner can override the failure. */
  findings: z.optional(z.array(deliveryFindingSchema)),
  /** The commit that the change was merged into: main, or the tip of a train's passing prefix. */
  main_sha: objectIdSchema,
});
export type GateFailure = z.output<typeof gateFailureSchema>;

const verificationSchema = z.object({
  kind: z.literal("verify"),
  /** `null` when every stage passed. */
  fault: z.nullable(gateFailureSchema),
  main_sha: objectIdSchema,
  /** The merge base of main and the head. */
  base_sha: objectIdSchema,
  candidate_sha: z.nullable(objectIdSchema),
  /** The result of `computeVerdictDigest` for the attempt directory. */
  digest: z.string(),
  /** The changed paths that match `gate.protected_paths`. */
  protected_paths: z.array(z.string()),
  changed_paths: z.optional(z.array(z.string())),
  /** True if the `commands` stage was left to a batch. */
  is_batched: z.optional(z.boolean()),
  /** True if an acceptance check fails on main. */
  has_effective_check: z.optional(z.boolean()),
  /** Set only if every stage passed. */
  test_integrity: z.optional(testIntegritySchema),
  /** The runs that passed only on a retry and that no verdict lists: those on main, or with main's version of the tests. */
  flaky_runs: z.optional(z.array(commandRunSchema)),
  blocking: z.array(reviewFindingSchema),
  suggestions: z.array(reviewFindingSchema),
});
export type VerificationResult = z.output<typeof verificationSchema>;

const memberShape = { task: z.string() };
const memberResultSchema = z.discriminatedUnion("outcome", [
  /**
   * The member is in the passing prefix. `commit` is the stack's tip after this member; an empty change adds no commit.
   */
  z.object({
    ...memberShape,
    outcome: z.literal("passed"),
    commit: objectIdSchema,
    touches_arc_code: z.boolean(),
    flaky: z.boolean(),
    /** Matched against the train's config, which may be newer than the verification's. */
    protected_paths: z.optional(z.array(z.string())),
    /** The changes to tests that the train found and the verification did not. */
    new_test_changes: z.optional(z.array(testChangeSchema)),
  }),
  z.object({
    ...memberShape,
    outcome: z.literal("fault"),
    fault: gateFailureSchema,
    /** Set if a command failed: the commit that it failed on, and the runs. */
    suite: z.optional(z.object({ commit: objectIdSchema, runs: z.array(commandRunSchema) })),
  }),
  /** The remote branch is no longer the approved head. */
  z.object({ ...memberShape, outcome: z.literal("moved") }),
  /**
   * The member is stacked after a failing member, or conflicts only with a preceding member. It joins the next train.
   */
  z.object({ ...memberShape, outcome: z.literal("deferred") }),
]);
export type TrainMemberResult = z.output<typeof memberResultSchema>;

const trainResultSchema = z.object({
  kind: z.literal("train"),
  /** The commit that the members were stacked on. */
  base_sha: objectIdSchema,
  /** The target does not exist yet, and `base_sha` is the main branch. */
  creates_target: z.boolean(),
  /** The key commands passed on this commit's tree. `null` when no member passed. */
  top_sha: z.nullable(objectIdSchema),
  /** The runs on `top_sha`. Empty if its tree was in the pass cache. */
  top_runs: z.optional(z.array(commandRunSchema)),
  /** The runs that passed only on a retry, also those on a stack that did not land. */
  flaky_runs: z.optional(z.array(commandOutcomeSchema)),
  /** The process id of the gate. */
  pid: z.optional(z.int()),
  members: z.array(memberResultSchema),
});
export type TrainResult = z.output<typeof trainResultSchema>;

/** `spend` covers only this gate's reviewer runs. The loop reads one record per gate, so it is counted once. */
const gateHeaderShape = { ...recordHeaderShape, spend: usageSchema };

/** `gate.json`, with the four statuses that a gate writes. The loop stores the other four in the task record. */
export const gateRecordSchema = z.discriminatedUnion("status", [
  z.object({ ...gateHeaderShape, status: z.literal("running") }),
  z.object({
    ...gateHeaderShape,
    status: z.literal("done"),
    result: z.discriminatedUnion("kind", [verificationSchema, trainResultSchema]),
  }),
  z.object({
    ...gateHeaderShape,
    status: z.literal("refused"),
    reason: z.string(),
    /** True if the remote branch is not at the attempt's head; false if the config is invalid. */
    branch_moved: z.boolean(),
  }),
  z.object({
    ...gateHeaderShape,
    status: z.literal("error"),
    cause: z.enum(["unreachable", "disk_full", ...AGENT_OUTAGE_CAUSES, "failure"]),
    reason: z.string(),
    retry_at: z.nullable(z.string()),
  }),
]);
export type GateRecord = z.output<typeof gateRecordSchema>;
