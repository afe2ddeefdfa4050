// Finds a missing price before an agent runs.
import type { Config } from "../model/config.ts";
import { findCodexModel } from "./adapters/codex-usage.ts";
import { findGeminiModelToPrice } from "./adapters/gemini.ts";
import type { AgentName } from "./catalog.ts";
import type { ModelSources } from "./exec/adapter.ts";
import { loadCostEstimator, ZERO_TOKENS } from "./exec/pricing.ts";

/** The agents that report only tokens. */
const MODEL_FINDERS: Partial<Record<AgentName, (sources: ModelSources) => string | undefined>> = {
  codex: findCodexModel,
  gemini: findGeminiModelToPrice,
};

/** Returns the model that `agent` would use if it needs a price and has none, otherwise `null`. */
export async function findModelWithoutPrice(
  agent: AgentName,
  sources: ModelSources,
  prices: Config["prices"],
): Promise<string | null> {
  const model = MODEL_FINDERS[agent]?.(sources);
  if (model === undefined) return null;
  const estimateCost = await loadCostEstimator(prices);
  return estimateCost(model, ZERO_TOKENS).micros === null ? model : null;
}
