// Schemas of the fields that several kinds of record share.
import * as z from "zod/mini";

export const objectIdSchema = z.string().check(z.regex(/^[0-9a-f]{40}([0-9a-f]{24})?$/));

export const tokensSchema = z.object({ input: z.number(), output: z.number() });

/** The cost of a run. `micros` is in millionths of a US dollar, and is `null` if the program reported no cost. */
export const usageSchema = z.object({
  micros: z.nullable(z.number()),
  tokens: z.nullable(tokensSchema),
  /** True if any part of `micros` was computed from token counts. */
  estimated: z.optional(z.boolean()),
});
export type Usage = z.output<typeof usageSchema>;
export const ZERO_USAGE: Usage = { micros: 0, tokens: null };
export const UNKNOWN_USAGE: Usage = { micros: null, tokens: null };

export const reviewFindingSchema = z.object({
  text: z.string(),
  level: z.optional(z.string()),
  file: z.optional(z.string()),
  line: z.optional(z.number()),
});
export type ReviewFinding = z.output<typeof reviewFindingSchema>;

/** Returns a copy of `record` in which each key of `newNames` is replaced by its value. */
export const renameFields = (record: object, newNames: Map<string, string>): Record<string, unknown> =>
  Object.fromEntries(Object.entries(record).map(([name, value]) => [newNames.get(name) ?? name, value]));

/** Identifies a job. `directory` is relative to `runs/`. */
export const jobRefSchema = z.object({ token: z.string(), directory: z.string() });
export type JobRef = z.output<typeof jobRefSchema>;
