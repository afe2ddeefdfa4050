import * as z from "zod/mini";
import { createMinIntegerSchema, secondsSchema, usdSchema } from "./config.ts";
import { titleSchema } from "./plan.ts";

const MAX_CHECK_LENGTH = 10_000;
const MAX_CHECK_COUNT = 100;

const checkCommandSchema = z.string().check(
  z.maxLength(MAX_CHECK_LENGTH),
  z.refine((command) => command.trim() !== "" && !command.includes("\0"), "a shell command, not blank"),
);
export const checksSchema = z.array(checkCommandSchema).check(z.maxLength(MAX_CHECK_COUNT));

/** A model name is passed as a command-line argument, so it must not start with `-`. */
const modelNameSchema = z
  .string()
  .check(z.regex(/^(?!-)[^\s\p{Cc}]{1,200}$/u, 'a model name without spaces, like "opus"'));

/** The front matter of `tasks/<id>.md`. A limit that is not set here comes from `[limits]`. */
export const taskSettingsSchema = z.strictObject({
  title: titleSchema,
  after: z._default(z.array(z.string()), []),
  allow_noop: z.optional(z.boolean()),
  allow_test_changes: z.optional(z.boolean()),
  /** The shell commands of the `acceptance` stage. */
  checks: z.optional(checksSchema),
  flow: z.optional(z.string()),
  model: z.optional(modelNameSchema),
  max_cost_usd: z.optional(usdSchema),
  max_attempts: z.optional(createMinIntegerSchema(1)),
  stall_timeout_secs: z.optional(secondsSchema),
  max_wall_time_secs: z.optional(secondsSchema),
});
export type TaskSettings = z.output<typeof taskSettingsSchema>;
