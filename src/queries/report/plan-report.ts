// Builds the part of a report that describes one plan.
import { readUnsavedPaths } from "../../checkouts/unsaved-files.ts";
import { type GateActivity, readGateActivityLogs } from "../../jobs/gate-activity.ts";
import type { Backlog } from "../../model/backlog.ts";
import type { HostPaths } from "../../model/jobs.ts";
import type { Plan } from "../../model/plan.ts";
import type { SchedulerUsage } from "../../model/scheduler-usage.ts";
import { hasStatus, isMergedOrCancelled, type Task } from "../../model/task.ts";
import type { LoggedTransition } from "../../store/event-log.ts";
import type { Project } from "../../store/project.ts";
import { buildPlanFields } from "../plan-fields.ts";
import { buildPullRequestView } from "../pull-request-view.ts";
import type { RemovalView } from "../removal-view.ts";
import { buildRevertView } from "../revert-view.ts";
import { listSandboxDenials } from "../sandbox-denials.ts";
import { buildTaskView } from "../task-view.ts";
import { hasPassedVerification, listTestChangeViews } from "../test-changes.ts";
import {
  type AttemptRecords,
  findLatestSummary,
  listReportAttempts,
  type ReportAttempt,
  readAttemptRecords,
} from "./attempts.ts";
import { collectFlakyRuns, listIneffectiveChecks } from "./command-runs.ts";
import { listConflictingPaths } from "./conflicts.ts";
import { listEstimatedPurposes, splitCostByPurpose, sumCosts, sumCostsByWorker } from "./costs.ts";
import { buildIntervals, measureDurationSecs, summarizeTime, sumPhaseSeconds } from "./timeline.ts";
import type { PlanReport, ReportBreakdown, ReportCost, ReportItem, ReportTask } from "./types.ts";

export interface ReportContext {
  since: number | null;
  project: Project;
  backlog: Backlog;
  usage: SchedulerUsage;
  blockedIdsByDependent: Map<string, string>;
  /** The tasks of the report and of the backlog. */
  tasksById: Map<string, Task>;
  transitionsByTask: Map<string, LoggedTransition[]>;
  trainLogsByTask: Map<string, GateActivity[][]>;
  removalsByTask: Map<string, RemovalView>;
  hostPaths: HostPaths;
}

export function buildPlanReport(context: ReportContext, plan: Plan, tasks: Task[]): PlanReport {
  const { project, backlog, usage, since } = context;
  const histories = tasks.map((task) => {
    const records = readAttemptRecords(project, task);
    return { task, records, attempts: listReportAttempts(task, records) };
  });
  const attempts = histories.flatMap((history) => history.attempts);
  const attemptsByTask = Map.groupBy(
    attempts.filter(({ is_wait }) => !is_wait),
    ({ task }) => task,
  );
  const reportTasks = histories.map(({ task, records, attempts }) => buildReportTask(context, task, records, attempts));
  return {
    ...buildPlanFields(backlog.config, plan),
    ...summarizeTasks({ plans: [plan], tasks, reportTasks, attempts }, since),
    tasks: reportTasks,
    landed: tasks
      .filter((task) => hasStatus(task, "done.merged"))
      .map((task) => ({
        ...toReportItem(task),
        base_sha: task.base_sha,
        head_sha: task.head_sha,
        merged_sha: task.status.merged_sha,
        merged_at: task.status.at,
        attempts: Math.max(1, attemptsByTask.get(task.id)?.length ?? 0),
        waits: task.wait_count ?? 0,
        revert: buildRevertView(usage, task.id),
        removal: context.removalsByTask.get(task.id) ?? null,
      })),
    attempts,
    waiting: tasks.filter((task) => !isMergedOrCancelled(task)).map((task) => buildWaitingTask(context, task)),
    cancelled: tasks.filter((task) => hasStatus(task, "failed.cancelled")).map(toReportItem),
    conflicts: listConflictingPaths(tasks),
    ...collectFlakyRuns(project, histories),
    ineffective_checks: histories.flatMap(({ task, records }) => listIneffectiveChecks(task, records)),
    test_changes: tasks.flatMap((task) => listTestChangeViews(plan, task)),
    sandbox_denials: tasks.flatMap((task) =>
      listSandboxDenials(project, task).map((denial) => ({ task: task.id, ...denial })),
    ),
    tests_unchecked: tasks
      .filter((task) => hasPassedVerification(task) && task.head_sha && !task.test_integrity)
      .map(({ id }) => id),
  };
}

const toReportItem = (task: Task): ReportItem => ({ id: task.id, title: task.settings.title, ...sumCosts([task]) });

function buildReportTask(
  context: ReportContext,
  task: Task,
  records: AttemptRecords[],
  attempts: ReportAttempt[],
): ReportTask {
  const { backlog, tasksById, transitionsByTask } = context;
  const mergeTimes = task.settings.after
    .flatMap((id) => tasksById.get(id) ?? [])
    .map(({ status }) => (status.name === "done.merged" ? Date.parse(status.at) : Number.POSITIVE_INFINITY));
  const intervals = buildIntervals({
    task,
    attempts,
    transitions: transitionsByTask.get(task.id) ?? [],
    dependenciesMergedMs: Math.max(0, ...mergeTimes),
    dependencyVerifiedTimesMs: task.settings.after
      .flatMap((id) => transitionsByTask.get(id) ?? [])
      .filter(({ to }) => to === "review.awaiting_human")
      .map(({ at }) => Date.parse(at)),
    gateLogs: [
      ...records.flatMap(({ directory }) => readGateActivityLogs(directory)),
      ...(context.trainLogsByTask.get(task.id) ?? []),
    ],
    now: backlog.now,
  });
  const item = toReportItem(task);
  return {
    ...item,
    state: task.status.name,
    after: task.settings.after,
    stacked_on: (task.stacked_on ?? []).map((predecessor) => predecessor.task),
    pull_request_url: task.pull_request?.url ?? null,
    pull_request: buildPullRequestView(task),
    duration_secs: measureDurationSecs(intervals),
    phase_secs: sumPhaseSeconds(intervals),
    intervals,
    cost_by_purpose: splitCostByPurpose(item.known_cost_usd, attempts),
    summary: findLatestSummary(records),
    unsaved_paths: readUnsavedPaths(
      context.hostPaths,
      attempts.map(({ attempt_id }) => attempt_id),
    ),
  };
}

function buildWaitingTask(context: ReportContext, task: Task): PlanReport["waiting"][number] {
  const { backlog, usage, blockedIdsByDependent } = context;
  const { waiting_on, next_command, alternative_command, failure_excerpt, question } = buildTaskView(
    backlog,
    usage,
    task,
  );
  return {
    ...toReportItem(task),
    state: task.status.name,
    waiting_on,
    next_command,
    alternative_command,
    failure_excerpt,
    question,
    test_review: (hasPassedVerification(task) && task.test_integrity?.review_note) || null,
    blocked_by: blockedIdsByDependent.get(task.id) ?? null,
  };
}

export function summarizeTasks(
  {
    plans,
    tasks,
    reportTasks,
    attempts,
  }: { plans: Plan[]; tasks: Task[]; reportTasks: ReportTask[]; attempts: ReportAttempt[] },
  sinceMs: number | null,
): ReportCost & ReportBreakdown {
  const cost = sumCosts(tasks, plans, sinceMs);
  const planningCost = sumCosts([], plans, sinceMs);
  return {
    ...cost,
    time: summarizeTime(reportTasks, sinceMs),
    cost_by_purpose: splitCostByPurpose(cost.known_cost_usd, attempts, planningCost.known_cost_usd),
    estimated_purposes: listEstimatedPurposes(tasks, attempts, planningCost),
    cost_by_worker: sumCostsByWorker(attempts),
  };
}
