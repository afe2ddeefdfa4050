// Estimates the cost of a model request from its token counts.
import type { Config } from "../../model/config.ts";
import type { Usage } from "../../model/records.ts";

/** `input` includes `cachedInput` and `cacheWrite`, and `output` includes reasoning tokens. */
export interface TokenCounts {
  input: number;
  cachedInput: number;
  cacheWrite: number;
  output: number;
}

export const ZERO_TOKENS: TokenCounts = { input: 0, cachedInput: 0, cacheWrite: 0, output: 0 };

/** The `micros` of the result is `null` if `model` has no price. */
export type CostEstimator = (model: string | undefined, tokens: TokenCounts, isTotal?: boolean) => Usage;

/** Below every threshold at which a provider charges a long-context rate. */
const TYPICAL_REQUEST_TOKENS = 100_000;

/**
 * Returns an estimator that prefers `prices` to the price library. If `isTotal` is true, `tokens` is the sum of several
 * requests, so no long-context rate is applied.
 */
export async function loadCostEstimator(prices: Config["prices"] = {}): Promise<CostEstimator> {
  const { computeListPrice } = await import("./price-library.ts");
  return (model, reportedTokens, isTotal = false) => {
    const { input, output } = reportedTokens;
    const cachedInput = Math.min(reportedTokens.cachedInput, input);
    const tokens = { input, output, cachedInput, cacheWrite: Math.min(reportedTokens.cacheWrite, input - cachedInput) };
    const computeMicros = (name: string): number | null => {
      const price = Object.hasOwn(prices, name) ? prices[name] : undefined;
      if (price) {
        const { input_usd_per_mtok: inputRate, cached_input_usd_per_mtok: cachedRate = inputRate } = price;
        return (input - cachedInput) * inputRate + cachedInput * cachedRate + output * price.output_usd_per_mtok;
      }
      const requestCount = isTotal ? Math.max(1, Math.ceil(input / TYPICAL_REQUEST_TOKENS)) : 1;
      const priceUsd = computeListPrice(
        name,
        mapTokenCounts((key) => Math.floor(tokens[key] / requestCount)),
      );
      return priceUsd === null ? null : priceUsd * requestCount * 1e6;
    };
    const costMicros = model === undefined ? null : computeMicros(model);
    return costMicros === null
      ? { micros: costMicros, tokens: { input, output } }
      : {
          micros: Math.min(Math.round(costMicros), Number.MAX_SAFE_INTEGER),
          tokens: { input, output },
          estimated: true,
        };
  };
}

export const mapTokenCounts = (computeCount: (key: keyof TokenCounts) => number): TokenCounts => ({
  input: computeCount("input"),
  cachedInput: computeCount("cachedInput"),
  cacheWrite: computeCount("cacheWrite"),
  output: computeCount("output"),
});
