// Derives the periods in which a worker was unusable from the attempts that ended in a wait.
import { AGENT_OUTAGE_CAUSES } from "../../model/records.ts";
import type { ReportAttempt } from "./attempts.ts";

const WAIT_CAUSES = [...AGENT_OUTAGE_CAUSES, "no_price"] as const;
export type WaitCause = (typeof WAIT_CAUSES)[number];

export interface AgentOutage {
  program: string | null;
  flow: string | null;
  cause: WaitCause;
  /** Oldest first. `ended_at` is `null` while the outage lasts. */
  periods: { started_at: string; ended_at: string | null }[];
  /** The ids of the tasks with an attempt that ended in this outage. */
  tasks: string[];
}

export interface OutageWindow {
  sinceMs: number | null;
  now: number;
  /** The flows whose model still has no price. */
  unpricedFlows: Set<string | null>;
}

/** Returns `undefined` if `attempt` is no wait, or if its cause is not its worker. */
export const findWaitCause = ({ is_wait, outcome }: ReportAttempt): WaitCause | undefined =>
  is_wait ? WAIT_CAUSES.find((cause) => cause === outcome) : undefined;

/** Returns one outage for each worker and cause, oldest first. Omits the periods that ended before `window.sinceMs`. */
export function listAgentOutages(attempts: ReportAttempt[], window: OutageWindow): AgentOutage[] {
  const attemptsByWorker = Map.groupBy(attempts, ({ program, flow }) => JSON.stringify([program, flow]));
  return [...attemptsByWorker.values()]
    .flatMap((workerAttempts) => WAIT_CAUSES.flatMap((cause) => buildOutage(workerAttempts, cause, window) ?? []))
    .sort((a, b) => (a.periods[0]?.started_at ?? "").localeCompare(b.periods[0]?.started_at ?? ""));
}

const getWaitStart = ({ started_at, finished_at }: ReportAttempt): string => finished_at ?? started_at;

/**
 * A period has the waits that precede the same recovery: the start of an attempt that is no wait. It ends at that
 * recovery, or earlier if its last cooldown does.
 */
function buildOutage(workerAttempts: ReportAttempt[], cause: WaitCause, window: OutageWindow): AgentOutage | null {
  const waits = workerAttempts
    .filter((attempt) => findWaitCause(attempt) === cause)
    .sort((a, b) => getWaitStart(a).localeCompare(getWaitStart(b)));
  if (!waits[0]) return null;
  const { program, flow } = waits[0];
  const recoveryTimestamps = workerAttempts.flatMap(({ is_wait, started_at }) => (is_wait ? [] : started_at)).sort();
  const waitsByRecovery = Map.groupBy(waits, (wait) => recoveryTimestamps.find((at) => at > getWaitStart(wait)));
  const outage: AgentOutage = { program, flow, cause, periods: [], tasks: [] };
  const taskIds = new Set<string>();
  for (const [recoveredAt, periodWaits] of waitsByRecovery) {
    const recoveryMs = recoveredAt === undefined ? Number.POSITIVE_INFINITY : Date.parse(recoveredAt);
    // A missing price has no cooldown.
    const lastsUntilRecovery = cause === "no_price" && (recoveredAt !== undefined || window.unpricedFlows.has(flow));
    const cooldownEndsMs = periodWaits.map((wait) => Date.parse(wait.cooldown_until ?? getWaitStart(wait)));
    const endMs = lastsUntilRecovery ? recoveryMs : Math.min(recoveryMs, Math.max(...cooldownEndsMs));
    if (!periodWaits[0] || endMs < (window.sinceMs ?? 0)) continue;
    const ended_at = endMs <= window.now ? new Date(endMs).toISOString() : null;
    outage.periods.push({ started_at: getWaitStart(periodWaits[0]), ended_at });
    for (const { task } of periodWaits) taskIds.add(task);
  }
  return outage.periods.length > 0 ? { ...outage, tasks: [...taskIds] } : null;
}
