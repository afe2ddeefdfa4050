import * as z from "zod/mini";
import { usdSchema } from "./config.ts";
import { ID_PATTERN, isValidRefName } from "./ids.ts";
import { MAX_TITLE_LENGTH } from "./limits.ts";
import { reviewFindingSchema, usageSchema } from "./records.ts";

/** The `schema_version` of the store and of its plan, task and train records. */
export const STORE_FORMAT_VERSION = 2;

export const AUTO_LEVELS = ["off", "run", "merge"] as const;
export const PRIORITIES = ["P0", "P1", "P2", "P3", "P4", "P5"] as const;
/** The state that its `after` tasks must reach before a task starts. */
export const START_CONDITIONS = ["merged", "verified", "delivered"] as const;
export type StartCondition = (typeof START_CONDITIONS)[number];
export type AutoLevel = (typeof AUTO_LEVELS)[number];
export type Priority = (typeof PRIORITIES)[number];

export const titleSchema = z.string().check(
  z.trim(),
  z.minLength(1),
  z.maxLength(MAX_TITLE_LENGTH),
  z.refine((title) => !/[\n\r\0]/.test(title), "one line of text"),
);

/** The fields that plan records and task records share. */
export const commonRecordFields = {
  schema_version: z.literal(STORE_FORMAT_VERSION),
  id: z.string().check(z.regex(ID_PATTERN)),
  /** Incremented on every write, so that a decision computed from an older record is never applied. */
  revision: z.int(),
  /** The hash of the last accepted content of the `.md` file. */
  hash: z.string(),
  created_at: z.string(),
  updated_at: z.string(),
};

/** The front matter of `plans/<id>.md`. */
export const planSettingsSchema = z.strictObject({
  title: titleSchema,
  onto: z.optional(z.string().check(z.refine(isValidRefName, "a branch name"))),
  max_cost_usd: z.optional(usdSchema),
  allow_test_changes: z.optional(z.boolean()),
});
export type PlanSettings = z.output<typeof planSettingsSchema>;

export const planSchema = z.object({
  ...commonRecordFields,
  settings: planSettingsSchema,
  status: z.enum(["draft", "confirmed", "cancelled"]),
  auto: z.enum(AUTO_LEVELS),
  priority: z.enum(PRIORITIES),
  start_after: z._default(z.enum(START_CONDITIONS), "merged"),
  /** Set when arc itself switched the plan to `auto off`. */
  paused: z.nullable(
    z.object({ cause: z.enum(["budget", "rework"]), reason: z.string(), previous_auto: z.enum(AUTO_LEVELS) }),
  ),
  /** The total usage of the planner runs that wrote or revised the plan. It is part of the plan's cost. */
  planner_usage: z.optional(usageSchema),
  /** The total cost of the plan at the last `reset-budget`. */
  budget_offset_micros: z.number(),
  /** Set if the loop created the plan for the issues with this label. */
  issue_label: z.optional(z.string()),
  /** The pull request that `pr` last opened or updated. */
  pull_request: z.optional(
    z.object({
      number: z.int(),
      url: z.string(),
      state: z.enum(["open", "closed", "merged"]),
      /** The `feedback.key` of each task that was added for it. */
      handled_keys: z.array(z.string()),
      /** The feedback tasks whose landing arc has announced in a comment. */
      answered_task_ids: z.array(z.string()),
    }),
  ),
  /** Review suggestions of the merged tasks. Cleared when the follow-up task is proposed. */
  suggestions: z.array(z.object({ task: z.string(), finding: reviewFindingSchema })),
});
export type Plan = z.output<typeof planSchema>;

export function createPlanRecord(id: string, settings: PlanSettings, hash: string, now: string): Plan {
  return {
    schema_version: STORE_FORMAT_VERSION,
    id,
    revision: 0,
    hash,
    created_at: now,
    updated_at: now,
    settings,
    status: "draft",
    auto: "off",
    priority: "P3",
    start_after: "merged",
    paused: null,
    budget_offset_micros: 0,
    suggestions: [],
  };
}

/** Replaces each `{plan}` in `onto` with `planId`. */
export const expandOntoBranch = (onto: string | undefined, planId: string): string | undefined =>
  onto?.replaceAll("{plan}", planId);

export const pausePlan = (plan: Plan, cause: "budget" | "rework", reason: string): Plan => ({
  ...plan,
  auto: "off",
  paused: { cause, reason, previous_auto: plan.auto },
});
