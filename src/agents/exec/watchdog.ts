import type { Transcript } from "./transcript.ts";

/**
 * How long the agent may retry after a rate limit or authentication error. If its next retry is later, arc stops it and
 * schedules the retry.
 */
const PROVIDER_RETRY_TIMEOUT_MS = 60_000;
/** The timeout for the agent to exit after it reports its result. */
const EXIT_TIMEOUT_MS = 3000;
const PROGRESS_INTERVAL_MS = 30_000;

/** The reasons for which `radian exec` itself stops an agent. */
export type InternalStopReason = "exit_timeout" | "retry_timeout" | BudgetStopReason;

type BudgetStopReason = "budget" | "no_price";

export const isInternalStopReason = (reason: string | null): reason is InternalStopReason =>
  reason === "exit_timeout" || reason === "retry_timeout" || reason === "budget" || reason === "no_price";

/** Returns why the agent must not send another request. A turn that needs no further request is never stopped. */
export function getBudgetStopReason(transcript: Transcript, budgetUsd: number | null): BudgetStopReason | null {
  if (budgetUsd === null || !transcript.isContinuing) return null;
  if (transcript.meter.unpricedModel !== null) return "no_price";
  return (transcript.usage.micros ?? -1) >= Math.round(budgetUsd * 1e6) ? "budget" : null;
}

/**
 * Returns a `checkLimits` callback for `superviseProcess`. It also emits progress events at least three times per
 * `stallSecs`.
 */
export function createTurnWatchdog(
  transcript: Transcript,
  stallSecs: number,
): (elapsedMs: number) => InternalStopReason | null {
  const stallMs = stallSecs > 0 ? stallSecs * 1000 : Number.POSITIVE_INFINITY;
  const [measureTimeSinceResult, measureRetryTime] = [createConditionTimer(), createConditionTimer()];
  let lastProgressMs = 0;
  return (elapsedMs) => {
    if (elapsedMs - lastProgressMs >= Math.min(PROGRESS_INTERVAL_MS, stallMs / 3)) {
      lastProgressMs = elapsedMs;
      transcript.emitProgress();
    }
    const { turnResult, retryableError } = transcript;
    if (measureTimeSinceResult(turnResult !== null, elapsedMs) > Math.min(EXIT_TIMEOUT_MS, stallMs / 2))
      return "exit_timeout";
    const nextRetryDelayMs = Math.max(0, (retryableError?.retryAt?.getTime() || 0) - Date.now());
    if (
      measureRetryTime(retryableError !== null, elapsedMs) + nextRetryDelayMs >
      Math.min(PROVIDER_RETRY_TIMEOUT_MS, stallMs / 2)
    )
      return "retry_timeout";
    return null;
  };
}

/** Returns a function that gives the milliseconds for which `isConditionMet` has been continuously true. */
function createConditionTimer(): (isConditionMet: boolean, nowMs: number) => number {
  let startMs: number | null = null;
  return (isConditionMet, nowMs) => {
    startMs = isConditionMet ? (startMs ?? nowMs) : null;
    return nowMs - (startMs ?? nowMs);
  };
}
