import type { Usage } from "../../model/records.ts";
import { usageAmountSchema } from "../result.ts";

export const parseUsdAsMicros = (amountUsd: number | null | undefined): number | null =>
  usageAmountSchema.safeParse(Math.round((amountUsd ?? Number.NaN) * 1e6)).data ?? null;

/** Returns the sum of `left` and `right`. A field is `null` only if it is `null` in both. */
export function addUsage(left: Usage, right: Usage): Usage {
  const [leftTokens, rightTokens] = [left.tokens, right.tokens];
  return {
    micros: left.micros === null ? right.micros : left.micros + (right.micros ?? 0),
    tokens:
      leftTokens && rightTokens
        ? { input: leftTokens.input + rightTokens.input, output: leftTokens.output + rightTokens.output }
        : (leftTokens ?? rightTokens),
    ...((left.estimated || right.estimated) && { estimated: true }),
  };
}

/**
 * Returns `total` minus `priorUsage`. If `total` is less than `priorUsage`, the agent has reset its counters, so
 * returns `total`.
 */
export function subtractUsage(priorUsage: Usage, total: Usage): Usage {
  const [priorTokens, totalTokens] = [priorUsage.tokens, total.tokens];
  const wasReset =
    (total.micros ?? Infinity) < (priorUsage.micros ?? 0) ||
    (totalTokens?.input ?? Infinity) < (priorTokens?.input ?? 0);
  if (wasReset) return total;
  return {
    micros: total.micros === null ? null : total.micros - (priorUsage.micros ?? 0),
    tokens:
      totalTokens && priorTokens
        ? { input: totalTokens.input - priorTokens.input, output: Math.max(0, totalTokens.output - priorTokens.output) }
        : totalTokens,
    ...(total.estimated && { estimated: true }),
  };
}
