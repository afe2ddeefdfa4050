// The stages of a gate profile. To add an automated stage, append it to `STAGE_SPECS`; the compiler then requires its
// StageDefinition in gate/stages/registry.ts. Queues, verdict files, the digest and queries are derived from this table.
import * as z from "zod/mini";
import { commandRunSchema } from "./command-run.ts";
import type { Config, GateProfile } from "./config.ts";
import { objectIdSchema, reviewFindingSchema, usageSchema } from "./record-fields.ts";

/** The properties of an automated stage that are needed outside the gate process. */
interface StageSpec {
  verdictSchema: z.ZodMiniObject;
  /** Returns true if a verification with these inputs runs the stage. */
  isEnabled(inputs: { profile: GateProfile; checks?: string[] }): boolean;
  /** Returns the maximum number of gates that may run the stage concurrently. */
  getConcurrency(config: Config): number;
}

const verdictHeaderSchema = z.object({
  schema_version: z.literal(1),
  verdict: z.enum(["pass", "fail"]),
  head_sha: objectIdSchema,
  main_sha: objectIdSchema,
  candidate_sha: objectIdSchema,
  at: z.string(),
});
export type VerdictHeader = z.output<typeof verdictHeaderSchema>;

const commandVerdictSchema = z.extend(verdictHeaderSchema, {
  commands: z.array(commandRunSchema),
  /** True if the failed command also fails on main without the task's change. */
  red_main: z.boolean(),
  /** The command that failed on main, which may differ from the one that failed on the candidate. */
  main_run: z.optional(commandRunSchema),
});

/** The automated stages. The verdict digest depends on their order, so a new stage must be added last. */
export const STAGE_SPECS = {
  commands: {
    verdictSchema: z.extend(commandVerdictSchema, {
      stage: z.literal("commands"),
      /** True if the commands did not run, because the tree was in the pass cache. */
      reused: z.boolean(),
      /** Set if the commands ran in a batch: the ids of the tasks in `candidate_sha`. */
      batch: z.optional(z.array(z.string())),
    }),
    isEnabled: ({ profile }) => profile.stages.includes("commands") && profile.commands.length > 0,
    getConcurrency: (config) => config.gate.concurrency,
  },
  review: {
    verdictSchema: z.extend(verdictHeaderSchema, {
      stage: z.literal("review"),
      summary: z.string(),
      blocking: z.array(reviewFindingSchema),
      suggestions: z.array(reviewFindingSchema),
      spend: usageSchema,
      /** True if the reviewer returned no valid response, so the failure is not attributed to the task. */
      unusable: z.boolean(),
    }),
    isEnabled: ({ profile }) => profile.stages.includes("review"),
    getConcurrency: (config) => config.gate.review.concurrency,
  },
  acceptance: {
    verdictSchema: z.extend(commandVerdictSchema, {
      stage: z.literal("acceptance"),
      /** The checks that also pass on main, and so prove nothing about the task. */
      passing_on_main: z.array(z.string()),
    }),
    isEnabled: ({ checks = [] }) => checks.length > 0,
    getConcurrency: (config) => config.gate.concurrency,
  },
} satisfies Record<string, StageSpec>;

export type AutomatedStage = keyof typeof STAGE_SPECS;
export type StageVerdict<Stage extends AutomatedStage> = z.output<(typeof STAGE_SPECS)[Stage]["verdictSchema"]>;

/** The stages that a gate process runs. */
export const AUTOMATED_STAGES = Object.keys(STAGE_SPECS) as AutomatedStage[];

/** The stages that run shell commands. They share one queue, so `gate.concurrency` limits their total. */
export const COMMAND_STAGES = ["commands", "acceptance"] as const satisfies AutomatedStage[];

/** The valid entries of a profile's `stages`. The loop writes the `human` verdict when a task is approved. */
export const GATE_STAGES = [...AUTOMATED_STAGES, "human"] as const;

export const humanVerdictSchema = z.extend(verdictHeaderSchema, {
  stage: z.literal("human"),
  approver: z.string(),
  digest: z.string(),
});
