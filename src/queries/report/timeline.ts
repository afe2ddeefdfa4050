// Divides the life of each task into phases, and finds the chain of tasks that determined the elapsed time.

import type { GateActivity } from "../../jobs/gate-activity.ts";
import type { Task } from "../../model/task.ts";
import type { TaskStatusName } from "../../model/task-status.ts";
import type { LoggedTransition } from "../../store/event-log.ts";
import type { ReportAttempt } from "./attempts.ts";
import { ACTIVE_PHASES, PHASES, type Phase } from "./format.ts";
import { listGateWaits } from "./gate-waits.ts";

export type PhaseSeconds = Record<Phase, number>;

export interface PhaseInterval {
  phase: Phase;
  started_at: string;
  ended_at: string;
}

export interface TaskTimeline {
  id: string;
  after: string[];
  intervals: PhaseInterval[];
}

/** Covers the period from the first to the last moment at which any task was in one of `ACTIVE_PHASES`. */
export interface TimeSummary {
  started_at: string;
  ended_at: string;
  elapsed_secs: number;
  /** Summed over all tasks, so the total exceeds `elapsed_secs` if tasks overlap. */
  phase_secs: PhaseSeconds;
  /** The task that was active last, preceded by the dependencies that it waited for. */
  critical_path: { tasks: string[]; phase_secs: PhaseSeconds };
}

export interface TaskHistory {
  task: Task;
  transitions: LoggedTransition[];
  attempts: ReportAttempt[];
  /** The time at which the last `after` task landed: 0 if there is none, and infinity if one has not landed. */
  dependenciesMergedMs: number;
  /** The times at which an `after` task was verified. */
  dependencyVerifiedTimesMs?: number[];
  /** The activity logs of the task's verifications and trains. */
  gateLogs?: GateActivity[][];
  now: number;
}

/** A phase that lasts until the next change. A `phase` of `null` is not counted. */
interface PhaseChange {
  phase: Phase | null;
  timeMs: number;
}

const PHASE_BY_STATUS: Record<TaskStatusName, Phase | null> = {
  "todo.proposed": null,
  "todo.ready": "waiting",
  "todo.retry_wait": "waiting",
  "todo.paused_budget": "owner",
  "todo.needs_input": "owner",
  "doing.starting": "working",
  "doing.running": "working",
  "doing.reconciling": "working",
  "review.verifying": "testing",
  "review.rework_pending": "owner",
  "review.awaiting_human": "owner",
  "review.integrating": "landing",
  "review.ready_to_merge": "landing",
  "done.merged": null,
  "failed.exhausted": "owner",
  "failed.irrecoverable": "owner",
  "failed.cancelled": null,
};

/** A state that the loop ends for one of these causes did not wait for the owner. */
const AUTOMATIC_CAUSES = new Set<string | undefined>(["auto_rework", "retest_due"]);

/** Returns the intervals of a task in order. They never overlap, even if the clock was set back. */
export function buildIntervals(history: TaskHistory): PhaseInterval[] {
  const changes = markGateWaits(markDependencyWait(listPhaseChanges(history), history), history);
  const intervals: PhaseInterval[] = [];
  let cursorMs = 0;
  for (const [index, { phase, timeMs }] of changes.entries()) {
    const endMs = Math.min(changes[index + 1]?.timeMs ?? history.now, history.now);
    cursorMs = Math.max(cursorMs, timeMs);
    if (phase === null || !(endMs > cursorMs)) continue;
    const [started_at, ended_at] = [new Date(cursorMs).toISOString(), new Date(endMs).toISOString()];
    const previous = intervals.at(-1);
    if (previous?.phase === phase && previous.ended_at === started_at) previous.ended_at = ended_at;
    else intervals.push({ phase, started_at, ended_at });
  }
  return intervals;
}

/** The event log may start after the task did, or lack its last entry. The attempt and task records fill those gaps. */
function listPhaseChanges({ task, transitions, attempts, dependencyVerifiedTimesMs = [] }: TaskHistory): PhaseChange[] {
  const { status, gate } = task;
  const changes: PhaseChange[] = transitions.flatMap(({ at, to, cause }, index): PhaseChange[] => {
    const next = transitions[index + 1];
    const phase = AUTOMATIC_CAUSES.has(next?.cause) ? "waiting" : PHASE_BY_STATUS[to];
    const timeMs = Date.parse(at);
    if (cause !== "predecessor_changed") return [{ phase, timeMs }];
    // A stacked task is tested again only after its predecessors have been verified.
    const endMs = next ? Date.parse(next.at) : Number.POSITIVE_INFINITY;
    const resumeTimesMs = dependencyVerifiedTimesMs.filter((verifiedMs) => verifiedMs >= timeMs && verifiedMs <= endMs);
    return [
      { phase: "dependency", timeMs },
      ...(resumeTimesMs.length > 0 ? [{ phase, timeMs: Math.max(...resumeTimesMs) }] : []),
    ];
  });
  if (transitions.at(-1)?.to !== status.name)
    changes.push({
      phase: PHASE_BY_STATUS[status.name],
      timeMs: Date.parse("at" in status ? status.at : task.updated_at),
    });
  if (gate?.hold && isActivePhase(PHASE_BY_STATUS[status.name]))
    changes.push({ phase: "owner", timeMs: Date.parse(gate.hold.at) });
  const firstLoggedMs = changes[0]?.timeMs ?? 0;
  const unloggedChanges = attempts.flatMap(({ started_at, finished_at }): PhaseChange[] =>
    finished_at && Date.parse(finished_at) <= firstLoggedMs
      ? [
          { phase: "working", timeMs: Date.parse(started_at) },
          { phase: null, timeMs: Date.parse(finished_at) },
        ]
      : [],
  );
  return [...unloggedChanges, ...changes].filter(({ timeMs }) => Number.isFinite(timeMs));
}

/** Before the first attempt, the part of a wait that precedes `dependenciesMergedMs` is the phase `dependency`. */
function markDependencyWait(changes: PhaseChange[], { dependenciesMergedMs, now }: TaskHistory): PhaseChange[] {
  const firstWorkIndex = changes.findIndex(({ phase }) => phase === "working");
  return changes.flatMap((change, index): PhaseChange[] => {
    const hasStarted = firstWorkIndex >= 0 && index > firstWorkIndex;
    if (change.phase !== "waiting" || hasStarted || change.timeMs >= dependenciesMergedMs) return [change];
    return [
      { ...change, phase: "dependency" },
      { phase: "waiting", timeMs: Math.min(dependenciesMergedMs, changes[index + 1]?.timeMs ?? now) },
    ];
  });
}

/** The time in a queue for a gate, a batch or a train is the phase `waiting`. A pull request's wait remains `landing`. */
function markGateWaits(changes: PhaseChange[], { task, gateLogs = [], now }: TaskHistory): PhaseChange[] {
  return changes.flatMap((change, index): PhaseChange[] => {
    const { phase, timeMs } = change;
    if (phase !== "testing" && (phase !== "landing" || task.pull_request)) return [change];
    const waits = listGateWaits(gateLogs, { startMs: timeMs, endMs: changes[index + 1]?.timeMs ?? now });
    return [
      change,
      ...waits.flatMap(({ startMs, endMs }): PhaseChange[] => [
        { phase: "waiting", timeMs: startMs },
        { phase, timeMs: endMs },
      ]),
    ];
  });
}

const isActivePhase = (phase: Phase | null): boolean => phase !== null && ACTIVE_PHASES.includes(phase);

/** Returns the parts of `intervals` between `startMs` and `endMs`. */
export const clipIntervals = (intervals: PhaseInterval[], startMs: number, endMs: number): PhaseInterval[] =>
  intervals.flatMap((interval) => {
    const [intervalStartMs, intervalEndMs] = [Date.parse(interval.started_at), Date.parse(interval.ended_at)];
    if (Math.max(intervalStartMs, startMs) >= Math.min(intervalEndMs, endMs)) return [];
    return {
      phase: interval.phase,
      started_at: intervalStartMs < startMs ? new Date(startMs).toISOString() : interval.started_at,
      ended_at: intervalEndMs > endMs ? new Date(endMs).toISOString() : interval.ended_at,
    };
  });

export function sumPhaseSeconds(intervals: PhaseInterval[]): PhaseSeconds {
  const totalMs = new Map<Phase, number>();
  for (const { phase, started_at, ended_at } of intervals)
    totalMs.set(phase, (totalMs.get(phase) ?? 0) + Date.parse(ended_at) - Date.parse(started_at));
  return Object.fromEntries(PHASES.map((phase) => [phase, (totalMs.get(phase) ?? 0) / 1000])) as PhaseSeconds;
}

/** Returns the start of the first and the end of the last active interval after `sinceMs`, or `null` without one. */
function findActivePeriod(intervals: PhaseInterval[], sinceMs: number): { startMs: number; endMs: number } | null {
  const activeIntervals = intervals.filter(
    ({ phase, ended_at }) => isActivePhase(phase) && Date.parse(ended_at) > sinceMs,
  );
  const [first, last] = [activeIntervals[0], activeIntervals.at(-1)];
  if (!first || !last) return null;
  return { startMs: Math.max(sinceMs, Date.parse(first.started_at)), endMs: Date.parse(last.ended_at) };
}

/** Returns the seconds from the first to the last activity in `intervals`, or `null` if none is recorded. */
export function measureDurationSecs(intervals: PhaseInterval[]): number | null {
  const period = findActivePeriod(intervals, 0);
  return period && (period.endMs - period.startMs) / 1000;
}

/** Returns `null` if none of `timelines` was active after `sinceMs`. */
export function summarizeTime(timelines: TaskTimeline[], sinceMs: number | null): TimeSummary | null {
  const activeTasks = timelines
    .flatMap((timeline) => {
      const period = findActivePeriod(timeline.intervals, sinceMs ?? 0);
      return period ? { ...timeline, ...period } : [];
    })
    .sort((a, b) => a.endMs - b.endMs);
  const lastTask = activeTasks.at(-1);
  if (!lastTask) return null;
  const startMs = activeTasks.reduce((earliestMs, task) => Math.min(earliestMs, task.startMs), lastTask.startMs);

  // `activeTasks` is sorted by end time, so the first dependency found backwards is the one that finished last.
  const path = [lastTask];
  for (const candidate of activeTasks.toReversed()) {
    const dependent = path.at(-1) ?? lastTask;
    const confirmedMs = Date.parse(dependent.intervals[0]?.started_at ?? "");
    if (dependent.after.includes(candidate.id) && candidate.endMs > confirmedMs) path.push(candidate);
  }
  path.reverse();
  const pathIntervals = path.flatMap((task, index) =>
    clipIntervals(task.intervals, path[index - 1]?.endMs ?? startMs, task.endMs),
  );
  return {
    started_at: new Date(startMs).toISOString(),
    ended_at: new Date(lastTask.endMs).toISOString(),
    elapsed_secs: (lastTask.endMs - startMs) / 1000,
    phase_secs: sumPhaseSeconds(
      timelines.flatMap(({ intervals }) => clipIntervals(intervals, startMs, lastTask.endMs)),
    ),
    critical_path: { tasks: path.map(({ id }) => id), phase_secs: sumPhaseSeconds(pathIntervals) },
  };
}
