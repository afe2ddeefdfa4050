// Selects the plans and tasks of a report, and sums their totals.
import { readTrainLogsByTask } from "../../jobs/gate-activity.ts";
import { listTrainPaths } from "../../jobs/job-directory.ts";
import { type Backlog, comparePlansByPriority, groupTasksByPlan } from "../../model/backlog.ts";
import { compareIdsByNumber } from "../../model/ids.ts";
import { listCurrentMissingPrices } from "../../model/missing-prices.ts";
import { findBlockedDependents } from "../../model/progress.ts";
import { computeSchedulerUsage } from "../../model/scheduler-usage.ts";
import { hasStatus, isMergedOrCancelled, type Task } from "../../model/task.ts";
import { includeArchivedTasks, RECENT_TASK_COUNT } from "../../store/archive.ts";
import { readTransitionsByTask } from "../../store/event-log.ts";
import { listLoopOutages } from "../../store/loop-lock.ts";
import { getHostPaths, type Project } from "../../store/project.ts";
import { findRemovedLandings } from "../removed-landings.ts";
import { listAgentOutages } from "./agent-outages.ts";
import { selectReportOutages } from "./outages.ts";
import { buildPlanReport, type ReportContext, summarizeTasks } from "./plan-report.ts";
import type { ProjectReport } from "./types.ts";

const DAY_MS = 24 * 60 * 60 * 1000;

/**
 * Reports on `options.plan`, or else on all open tasks and those finished since `options.since` (default: 24 hours
 * ago). Uses no network.
 */
export async function buildReport(
  project: Project,
  options: { plan?: string; since?: number } = {},
): Promise<ProjectReport> {
  const { store } = project;
  const backlog = store.readBacklog();
  const selectedPlan = options.plan === undefined ? null : store.records.resolvePlan(options.plan);
  const sinceMs = options.since ?? (selectedPlan ? null : backlog.now - DAY_MS);
  const tasks = listReportTasks(project, backlog, sinceMs)
    .filter((task) => !selectedPlan || task.plan === selectedPlan.id)
    .sort((a, b) => compareIdsByNumber(a.id, b.id));
  const tasksByPlan = groupTasksByPlan(tasks);
  const plans = selectedPlan
    ? [selectedPlan]
    : [...tasksByPlan.keys()].map((id) => store.records.readPlan(id)).sort(comparePlansByPriority);
  const usage = computeSchedulerUsage(backlog);
  const context: ReportContext = {
    since: sinceMs,
    project,
    backlog,
    usage,
    blockedIdsByDependent: findBlockedDependents(backlog, usage),
    tasksById: new Map([...backlog.tasks.values(), ...tasks].map((task) => [task.id, task])),
    trainLogsByTask: readTrainLogsByTask(listTrainPaths(project)),
    removalsByTask: await findRemovedLandings(project, tasks),
    hostPaths: getHostPaths(project, backlog.config),
    transitionsByTask: readTransitionsByTask(store.paths, new Set(tasks.map(({ id }) => id))),
  };
  const reports = plans.map((plan) => buildPlanReport(context, plan, tasksByPlan.get(plan.id) ?? []));
  const reportTasks = reports.flatMap((report) => report.tasks);
  const attempts = reports.flatMap((report) => report.attempts);
  const unpricedFlows = new Set(
    backlog.tasks.values().flatMap((task) => listCurrentMissingPrices(backlog, task).map(({ worker }) => worker.flow)),
  );
  return {
    generated_at: new Date(backlog.now).toISOString(),
    since: sinceMs === null ? null : new Date(sinceMs).toISOString(),
    ...summarizeTasks(
      {
        plans,
        tasks,
        reportTasks,
        attempts,
      },
      sinceMs,
    ),
    loop_outages: selectReportOutages(listLoopOutages(store.paths), reportTasks, sinceMs),
    agent_outages: listAgentOutages(attempts, { sinceMs, now: backlog.now, unpricedFlows }),
    plans: reports,
    damaged: [...backlog.corruptRecords].map(([id, reason]) => ({ id, reason })),
  };
}

/**
 * Returns the open tasks and those finished since `sinceMs`. The newest `RECENT_TASK_COUNT` finished tasks are never
 * archived, so the archive is read only if all of them are in the period.
 */
function listReportTasks({ store }: Project, backlog: Backlog, sinceMs: number | null): Task[] {
  const isInPeriod = (timestamp: string): boolean => sinceMs === null || Date.parse(timestamp) >= sinceMs;
  const backlogTasks = [...backlog.tasks.values()];
  const recentlyFinishedTasks = backlogTasks.filter((task) => isMergedOrCancelled(task) && isInPeriod(task.updated_at));
  const candidateTasks =
    sinceMs === null || recentlyFinishedTasks.length >= RECENT_TASK_COUNT
      ? includeArchivedTasks(store.paths, backlogTasks)
      : backlogTasks;
  return candidateTasks.filter(
    (task) => !hasStatus(task, "done.merged", "failed.cancelled") || isInPeriod(task.status.at),
  );
}
