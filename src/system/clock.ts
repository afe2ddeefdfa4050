import { setTimeout } from "node:timers/promises";

const TICK_MS = 100;
const MAX_TICK_GAP_MS = 5000;

export const getIsoTimestamp = (): string => new Date().toISOString();

/** Resolves after `durationMs` milliseconds, or as soon as `signal` aborts. Never rejects. */
export async function sleep(durationMs: number, signal?: AbortSignal): Promise<void> {
  await setTimeout(durationMs, undefined, { signal }).catch(() => undefined);
}

/**
 * Calls `pollValue` with exponential backoff until it returns a truthy value, and returns that value. Returns `null`
 * after `timeoutMs`, or when `signal` aborts.
 */
export async function pollUntil<T>(
  pollValue: () => T | null | undefined | false,
  { timeoutMs = Number.POSITIVE_INFINITY, signal, maxIntervalMs = 50 }: PollOptions = {},
): Promise<T | null> {
  for (
    let elapsedMs = 0, intervalMs = 1;
    ;
    elapsedMs += intervalMs, intervalMs = Math.min(intervalMs * 2, maxIntervalMs)
  ) {
    const value = pollValue();
    if (value) return value;
    if (elapsedMs >= timeoutMs || signal?.aborted) return null;
    await sleep(intervalMs, signal);
  }
}

interface PollOptions {
  timeoutMs?: number;
  signal?: AbortSignal;
  maxIntervalMs?: number;
}

/**
 * Calls `onTick` every 100 ms with the elapsed time in milliseconds, excluding system suspend: a gap longer than
 * `MAX_TICK_GAP_MS` counts as one tick. Returns a function that clears the interval.
 */
export function startSuspendAwareInterval(onTick: (elapsedMs: number) => void): () => void {
  let elapsedMs = 0;
  let lastTickSecs = process.uptime();
  const timer = setInterval(() => {
    const gapMs = (process.uptime() - lastTickSecs) * 1000;
    lastTickSecs = process.uptime();
    elapsedMs += gapMs > MAX_TICK_GAP_MS ? TICK_MS : gapMs;
    onTick(elapsedMs);
  }, TICK_MS);
  return () => clearInterval(timer);
}

/**
 * Calls `onTimeout` after `timeoutSecs` seconds, excluding system suspend. A `timeoutSecs` of 0 disables the timeout.
 * Returns a function that cancels it.
 */
export function startSuspendAwareTimeout(timeoutSecs: number, onTimeout: () => void): () => void {
  if (timeoutSecs <= 0) return () => undefined;
  const cancelInterval = startSuspendAwareInterval((elapsedMs) => {
    if (elapsedMs < timeoutSecs * 1000) return;
    cancelInterval();
    onTimeout();
  });
  return cancelInterval;
}
