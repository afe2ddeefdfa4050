import { UNNAMED_MODEL } from "../../model/budget.ts";
import { UNKNOWN_USAGE, type Usage } from "../../model/records.ts";
import { type CostEstimator, mapTokenCounts, type TokenCounts, ZERO_TOKENS } from "./pricing.ts";
import { addUsage, subtractUsage } from "./usage.ts";

const MAX_MODEL_NAME_LENGTH = 200;

/** Accumulates the usage of one turn from the costs that the agent reports, and from estimates of the other requests. */
export class UsageMeter {
  /** The session's usage before this turn. */
  priorUsage = UNKNOWN_USAGE;
  /** The first model of this turn that has no price. */
  unpricedModel: string | null = null;
  /** The model of the latest request whose model the agent named. */
  latestModel: string | undefined;

  private reportedUsage = UNKNOWN_USAGE;
  private readonly requestsById = new Map<string, { model: string | undefined; tokens: TokenCounts; usage: Usage }>();

  constructor(
    private readonly estimateCost: CostEstimator,
    private readonly onChange: () => void,
  ) {}

  /** `micros` is `null` if any request has no price, because a partial sum would be too low. */
  get usage(): Usage {
    const usages = Array.from(this.requestsById.values(), ({ usage }) => usage);
    const total = usages.reduce(addUsage, this.reportedUsage);
    return usages.some(({ micros }) => micros === null) ? { micros: null, tokens: total.tokens } : total;
  }

  get hasEstimatedRequests(): boolean {
    return this.requestsById.size > 0;
  }

  hasPrice(model: string | undefined): boolean {
    return this.estimateCost(model, ZERO_TOKENS).micros !== null;
  }

  /** Adds the `usage` that the agent reported for one request. */
  recordRequestUsage(usage: Usage): void {
    this.reportedUsage = addUsage(this.reportedUsage, usage);
    this.onChange();
  }

  /** Records the cumulative `total` of the session, which includes earlier turns and replaces every estimate. */
  recordSessionUsage(total: Usage): void {
    this.reportedUsage = subtractUsage(this.priorUsage, total);
    this.priorUsage = subtractUsage(this.reportedUsage, total);
    this.requestsById.clear();
    this.onChange();
  }

  /** Like `recordSessionUsage`, for an agent that reports only the cumulative `tokens`. */
  recordSessionTokens(model: string | undefined, tokens: TokenCounts): void {
    this.recordSessionUsage(this.estimateCost(model, tokens, true));
  }

  /** Estimates the cost of the request `id`, replacing an earlier estimate for it. */
  recordRequestTokens(id: string, model: string | undefined, tokens: TokenCounts, isTotal = false): void {
    if (model && !(isTotal && this.latestModel)) this.latestModel = model.slice(0, MAX_MODEL_NAME_LENGTH);
    const previousTokens = this.requestsById.get(id)?.tokens ?? ZERO_TOKENS;
    if (tokens.input === previousTokens.input && tokens.output === previousTokens.output) return;
    const usage = this.estimateCost(model, tokens, isTotal);
    if (usage.micros === null) this.unpricedModel ??= model?.slice(0, MAX_MODEL_NAME_LENGTH) ?? UNNAMED_MODEL;
    this.requestsById.set(id, { model, tokens, usage });
    this.onChange();
  }

  /**
   * Takes the turn's total tokens for each model, and adds the part that no recorded request accounts for. An auxiliary
   * model with no price is charged at the rate of the first request.
   */
  recordTurnTokens(totals: [model: string | undefined, tokens: TokenCounts][]): void {
    const requests = [...this.requestsById.values()];
    // If the totals name the models differently, the requests would otherwise be counted twice.
    if (totals.reduce((sum, [, { input }]) => sum + input, 0) <= (this.usage.tokens?.input ?? 0)) return;
    for (const [model, total] of totals) {
      const modelRequests = requests.filter((request) => model === undefined || request.model === model);
      const remainder = mapTokenCounts((key) =>
        modelRequests.reduce((count, { tokens }) => Math.max(0, count - tokens[key]), total[key]),
      );
      const pricedModel = this.hasPrice(model) ? model : (requests[0]?.model ?? model);
      this.recordRequestTokens(`remainder of ${model}`, pricedModel, remainder, true);
    }
  }
}
