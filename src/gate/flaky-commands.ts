// Records the commands that recently passed only on a retry, as empty marker files. Losing a marker only removes a retry.
import { statSync } from "node:fs";
import { join } from "node:path";
import type { GateJob } from "../model/jobs.ts";
import { writeAtomicWithoutFsync } from "../system/files.ts";
import { computeSha256 } from "../system/hash.ts";

const MARKER_TTL_MS = 24 * 3600 * 1000;

export const markCommandFlaky = (job: GateJob, command: string): void =>
  writeAtomicWithoutFsync(getMarkerPath(job, command), "");

/** Returns true if `command` passed only on a retry within the last `MARKER_TTL_MS`. */
export function isCommandFlaky(job: GateJob, command: string): boolean {
  const marker = statSync(getMarkerPath(job, command), { throwIfNoEntry: false });
  return !!marker && Date.now() - marker.mtimeMs < MARKER_TTL_MS;
}

/**
 * Returns `gate.retries`, plus one if it is positive and `command` is flaky. With one retry, a command that fails one
 * run in five would still send back one correct task in 25 at each gate.
 */
export function getRetryLimit(job: GateJob, command: string): number {
  const { retries } = job.config.gate;
  return retries + Number(retries > 0 && isCommandFlaky(job, command));
}

const getMarkerPath = (job: GateJob, command: string): string =>
  join(job.host_paths.store, "shared", "flaky", computeSha256(command));
