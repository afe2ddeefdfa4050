import type { LoopOutage } from "../../store/loop-outages.ts";
import { ACTIVE_PHASES } from "./format.ts";
import type { TaskTimeline } from "./timeline.ts";

export type ReportOutage = Omit<LoopOutage, "boot_id">;

/**
 * Returns the `outages` that explain a delay of one of `timelines`, and the abnormal ones that started since `sinceMs`. A
 * loop that the owner stopped while no task needed it is no problem.
 */
export function selectReportOutages(
  outages: LoopOutage[],
  timelines: TaskTimeline[],
  sinceMs: number | null,
): ReportOutage[] {
  const intervals = timelines
    .flatMap((timeline) => timeline.intervals)
    .filter(({ phase }) => phase === "waiting" || ACTIVE_PHASES.includes(phase));
  const isRelevant = ({ cause, started_at, ended_at }: LoopOutage): boolean => {
    const [startMs, endMs] = [Date.parse(started_at), ended_at ? Date.parse(ended_at) : Number.POSITIVE_INFINITY];
    if (sinceMs !== null && endMs < sinceMs) return false;
    if (cause !== "stopped" && sinceMs !== null && startMs >= sinceMs) return true;
    // Timestamps in this format compare as strings, which avoids parsing each interval for each outage.
    const lastTimestamp = cause === "stopped" ? started_at : ended_at;
    return intervals.some(
      (interval) => interval.ended_at > started_at && (lastTimestamp === null || interval.started_at <= lastTimestamp),
    );
  };
  return outages.filter(isRelevant).map(({ boot_id: _, ...outage }) => outage);
}
