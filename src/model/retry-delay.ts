import * as z from "zod/mini";
import { AGENT_OUTAGE_CAUSES } from "./records.ts";

/** A backoff that ends at `until`. Only the cause `failure` counts toward a task's retry limit. */
export const retryDelaySchema = z.object({
  cause: z.enum(["failure", "unreachable", "disk_full", ...AGENT_OUTAGE_CAUSES]),
  reason: z.string(),
  since: z.optional(z.string()),
  until: z.string(),
});
export type RetryDelay = z.output<typeof retryDelaySchema>;

/**
 * A `delay` whose `since` is after `now` counts as elapsed: the clock was set back, which would otherwise extend it.
 */
export const isDelayElapsed = (delay: Pick<RetryDelay, "since" | "until"> | null, { now }: { now: number }): boolean =>
  !delay || Date.parse(delay.until) <= now || Date.parse(delay.since ?? "") > now;
