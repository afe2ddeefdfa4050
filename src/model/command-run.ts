// The recorded result of one gate command on one tree, including its retries.
import * as z from "zod/mini";

/** The fields from which a command's failure rate is computed. */
export const commandOutcomeSchema = z.object({
  /** The shell command. */
  line: z.string(),
  passed: z.boolean(),
  /** True if the command failed and then passed on the same tree. */
  flaky: z.boolean(),
  /** The number of runs that failed, excluding those that were killed from outside. */
  failure_count: z.optional(z.int()),
});
export type CommandOutcome = z.output<typeof commandOutcomeSchema>;

export const commandRunSchema = z.extend(commandOutcomeSchema, {
  /** Describes the exit, for example `exited with 1` or `timed out after 60 s`. */
  ending: z.string(),
  seconds: z.number(),
  log: z.string(),
  /** Set if `line` is a command of `checkouts.setup`. */
  is_setup: z.optional(z.boolean()),
});
export type CommandRun = z.output<typeof commandRunSchema>;
