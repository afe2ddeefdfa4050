import * as z from "zod/mini";
import type { ProgramResult } from "./interface.ts";

/**
 * Wraps `schema` so that an invalid value parses as `undefined`, and one invalid field does not reject the whole line.
 */
export const createLenientSchema = <T extends z.ZodMiniType>(schema: T): z.ZodMiniCatch<z.ZodMiniOptional<T>> =>
  z.catch(z.optional(schema), undefined);

/** A token count or a cost in microdollars. The upper bound keeps sums finite, so they can be serialized as JSON. */
export const usageAmountSchema = z.number().check(z.gte(0), z.lte(Number.MAX_SAFE_INTEGER));

export const tokenCountSchema = z.catch(usageAmountSchema, 0);

const resultSchema = z.object({
  type: z.literal("Result"),
  outcome: z.catch(z.string(), "error"),
  text: createLenientSchema(z.string()),
  retry_at: createLenientSchema(z.string()),
  cost: createLenientSchema(
    z.nullable(z.object({ micros: z.nullish(usageAmountSchema), estimated: createLenientSchema(z.boolean()) })),
  ),
  tokens: createLenientSchema(z.object({ input: usageAmountSchema, output: usageAmountSchema })),
});

/** Parses `value` as a line of type `Result`. Returns `null` for any other value. */
export function parseProgramResult(value: unknown): ProgramResult | null {
  const { data } = resultSchema.safeParse(value);
  if (!data) return null;
  const retryAt = new Date(data.retry_at ?? Number.NaN);
  // A missing `cost` means unknown. A `cost` that is null or has no `micros` means zero.
  const costMicros = data.cost === undefined ? null : Math.round(data.cost?.micros ?? 0);
  return {
    outcome: data.outcome,
    text: data.text ?? null,
    retryAt: Number.isNaN(retryAt.getTime()) ? null : retryAt.toISOString(),
    spend: { micros: costMicros, tokens: data.tokens ?? null, ...(data.cost?.estimated && { estimated: true }) },
  };
}

/** The inverse of `parseProgramResult`. */
export function serializeProgramResult({ outcome, text, retryAt, spend }: ProgramResult): string {
  const cost =
    spend.micros === null
      ? undefined
      : { micros: spend.micros, incomplete: false, estimated: spend.estimated ?? false };
  const tokens = spend.tokens ?? undefined;
  return JSON.stringify({ type: "Result", outcome, text: text ?? "", cost, tokens, retry_at: retryAt ?? undefined });
}
