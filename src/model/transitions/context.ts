import type { Config } from "../config.ts";
import type { RetryDelay } from "../retry-delay.ts";

const MAX_BACKOFF_SECS = 300;
/** Outages and rate limits are retried without a limit, so their backoff is never zero. */
const MIN_OUTAGE_BACKOFF_SECS = 0.25;

/**
 * A job starts only while the disk has space, so after this many consecutive jobs that saw a full disk, the task itself
 * is the probable cause.
 */
export const MAX_DISK_FULL_DELAYS = 10;

/** The clock and the config that a transition reads. */
export interface TransitionContext {
  now: number;
  config: Config;
  configHash: string;
}

export const formatTransitionTime = ({ now }: Pick<TransitionContext, "now">): string => new Date(now).toISOString();

/** Doubles `retry_backoff_secs` for each consecutive failure. A `retry_at` in the future takes precedence. */
export function computeRetryDelay(
  { cause, reason, retry_at }: Pick<RetryDelay, "cause" | "reason"> & { retry_at?: string | null },
  failureCount: number,
  context: Pick<TransitionContext, "now" | "config">,
): RetryDelay {
  const { now, config } = context;
  const initialSecs = Math.max(config.limits.retry_backoff_secs, cause === "failure" ? 0 : MIN_OUTAGE_BACKOFF_SECS);
  const backoffSecs = Math.min(
    initialSecs * 2 ** Math.min(failureCount - 1, 30),
    Math.max(initialSecs, MAX_BACKOFF_SECS),
  );
  const requestedTime = Date.parse(retry_at ?? "");
  const retryTime = new Date(requestedTime > now ? requestedTime : now + backoffSecs * 1000).toISOString();
  return { cause, reason, since: formatTransitionTime(context), until: retryTime };
}
