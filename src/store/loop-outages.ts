// Records the periods in which no loop ran because one ended before its work did. Only the holder of `runner.lock` writes.
import * as z from "zod/mini";
import { getIsoTimestamp } from "../system/clock.ts";
import { serializeJson, tryReadRecord, writeAtomicWithoutFsync } from "../system/files.ts";
import { getBootId } from "../system/process-table.ts";
import type { StorePaths } from "./paths.ts";

const MAX_RECORDED_OUTAGES = 100;

const loopOutageSchema = z.object({
  /** `stopped` follows SIGTERM or SIGINT, and `crashed` an error. `killed` is any end that the loop could not record. */
  cause: z.enum(["stopped", "crashed", "killed"]),
  /** The error message, if `cause` is `crashed`. */
  error: z.nullable(z.string()),
  started_at: z.iso.datetime(),
  /** The start of the next loop, or `null` if none has started. */
  ended_at: z.nullable(z.iso.datetime()),
  /** The result of `getBootId` in the loop that ended. */
  boot_id: z.optional(z.string()),
  has_rebooted: z.boolean(),
});
export type LoopOutage = z.output<typeof loopOutageSchema>;

const getOutagesPath = (paths: StorePaths): string => `${paths.root}/state/loop-outages.json`;

/**
 * Returns the recorded outages, oldest first. `unrecordedOutage` is appended unless the last loop recorded its own end.
 */
export function readLoopOutages(paths: StorePaths, unrecordedOutage: LoopOutage | null): LoopOutage[] {
  const outages = tryReadRecord(getOutagesPath(paths), z.array(loopOutageSchema)) ?? [];
  if (unrecordedOutage && outages.at(-1)?.ended_at !== null) outages.push(unrecordedOutage);
  return outages.map((outage) =>
    outage.ended_at ? outage : { ...outage, has_rebooted: (outage.boot_id ?? getBootId()) !== getBootId() },
  );
}

/** Records that the loop of this process ends at the current time. */
export function recordOutageStart(paths: StorePaths, cause: LoopOutage["cause"], error: string | null = null): void {
  const outage = { cause, error, started_at: getIsoTimestamp(), ended_at: null, has_rebooted: false };
  updateOutages(paths, () => readLoopOutages(paths, { ...outage, boot_id: getBootId() }));
}

/** Ends the current outage, if there is one. `unrecordedOutage` is as for `readLoopOutages`. */
export function recordOutageEnd(paths: StorePaths, unrecordedOutage: LoopOutage | null): void {
  updateOutages(paths, () => {
    const outages = readLoopOutages(paths, unrecordedOutage);
    if (outages.at(-1)?.ended_at !== null) return null;
    return outages.map((outage) => ({ ...outage, ended_at: outage.ended_at ?? getIsoTimestamp() }));
  });
}

/** Stores the result of `computeOutages`, unless it is `null`. */
function updateOutages(paths: StorePaths, computeOutages: () => LoopOutage[] | null): void {
  try {
    const outages = computeOutages();
    if (outages) writeAtomicWithoutFsync(getOutagesPath(paths), serializeJson(outages.slice(-MAX_RECORDED_OUTAGES)));
  } catch {
    // Only the report reads this file, so an error must not affect the loop.
  }
}
