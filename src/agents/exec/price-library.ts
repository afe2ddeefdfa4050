// The entry point of the lazy bundle that contains the price data. It makes no network request.
import { calcPrice } from "@pydantic/genai-prices";
import type { TokenCounts } from "./pricing.ts";

/** Returns the list price of one request in USD, or `null` if the library has no price for `model`. */
export function computeListPrice(model: string, tokens: TokenCounts): number | null {
  const usage = {
    input_tokens: tokens.input,
    cache_read_tokens: tokens.cachedInput,
    cache_write_tokens: tokens.cacheWrite,
    output_tokens: tokens.output,
  };
  // The name may have the form `provider/model`.
  const separatorIndex = model.indexOf("/");
  const options = separatorIndex > 0 ? { providerId: model.slice(0, separatorIndex) } : {};
  try {
    return calcPrice(usage, model.slice(separatorIndex + 1), options)?.total_price ?? null;
  } catch {
    // The library throws if its price data for `model` cannot be applied to `usage`.
    return null;
  }
}
