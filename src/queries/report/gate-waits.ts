// Finds the parts of a verification or an integration in which no gate ran for the task. The browser loads this module too.
import type { GateActivity } from "../../jobs/gate-activity.ts";

/** A shorter gap is the time that a gate takes to start, or the loop to collect its result. */
const MIN_WAIT_MS = 1000;

export interface TimeRange {
  startMs: number;
  endMs: number;
}

/**
 * Returns the parts of `range` in which no gate of `gateLogs` ran, or all its unfinished stages were queued.
 * Returns none if no gate started in `range`, because its logs may have been removed or never written.
 * A gate that was killed runs until the next one starts.
 */
export function listGateWaits(gateLogs: GateActivity[][], range: TimeRange): TimeRange[] {
  const getStartMs = (log: GateActivity[] | undefined): number => Date.parse(log?.[0]?.at ?? "");
  const logs = gateLogs
    .filter((log) => getStartMs(log) >= range.startMs && getStartMs(log) < range.endMs)
    .sort((a, b) => getStartMs(a) - getStartMs(b));
  if (logs.length === 0) return [];
  const waits: TimeRange[] = [];
  let waitStartMs: number | null = range.startMs;
  for (const [index, log] of logs.entries()) {
    const logEndMs = getStartMs(logs[index + 1]) || range.endMs;
    const statesByStage = new Map<string, GateActivity["state"]>();
    for (const { at, state, stage } of log) {
      if (stage) statesByStage.set(stage, state);
      const stageStates = new Set(statesByStage.values());
      const isRunning = stage ? stageStates.has("running") || !stageStates.has("queued") : state === "running";
      const timeMs = Math.min(Date.parse(at), logEndMs);
      if (isRunning && waitStartMs !== null) waits.push({ startMs: waitStartMs, endMs: timeMs });
      waitStartMs = isRunning ? null : (waitStartMs ?? timeMs);
    }
  }
  if (waitStartMs !== null) waits.push({ startMs: waitStartMs, endMs: range.endMs });
  return waits.filter(({ startMs, endMs }) => endMs - startMs >= MIN_WAIT_MS);
}
