import { findAssignedEntry } from "../checkouts/pool.ts";
import { readUnsavedPaths, type UnsavedPath } from "../checkouts/unsaved-files.ts";
import { getJobLocation, tryReadJobRecord } from "../jobs/job-directory.ts";
import { allowsTestChanges } from "../model/approval.ts";
import type { Backlog } from "../model/backlog.ts";
import { formatBlockReason, formatReverifyLimit } from "../model/block-reason-format.ts";
import { findGateHold } from "../model/block-reasons.ts";
import { isReviewCostEstimated } from "../model/budget.ts";
import { getItemKind } from "../model/ids.ts";
import type { DiffComment } from "../model/owner-review.ts";
import { computeSchedulerUsage, type SchedulerUsage } from "../model/scheduler-usage.ts";
import { hasStatus, type Task } from "../model/task.ts";
import { readDiffComments } from "../store/owner-reviews.ts";
import type { Project } from "../store/project.ts";
import { getHostPaths } from "../store/project.ts";
import { type AttemptView, listAttemptViews } from "./attempts.ts";
import { getPlanListing, type PlanView } from "./list.ts";
import type { RemovalView } from "./removal-view.ts";
import { listSandboxDenials, type SandboxDenialView } from "./sandbox-denials.ts";
import { buildTaskView, type TaskView } from "./task-view.ts";
import { listTestChangeViews, type TestChangeView } from "./test-changes.ts";

export interface TaskDetail extends TaskView {
  body: string;
  session_id: string | null;
  worktree: string | null;
  rework_reason: string | null;
  /** The log tail, review findings or conflicted paths that explain `rework_reason`. */
  rework_detail: string | null;
  attempt_failure: string | null;
  /** The final report of the latest worker that wrote one. */
  report: string | null;
  reworks: string[];
  /** The owner's comments on the diff, which the next `rework` sends. */
  diff_comments: DiffComment[];
  /** The texts of `answer` and `tell`, oldest first. */
  messages: Task["messages"];
  /** The status and the job directory of the task's latest gate run. */
  gate: { status: string; deaths: number; dir: string; queue: string | null; runner: string | null } | null;
  /** The ref that stores the task's uncommitted edits. */
  saved_ref: string | null;
  /** The ignored files of its attempts that were not copied from the worktree. */
  unsaved_paths: UnsavedPath[];
  /** The directory with backups of the git control files that a restore overwrote. */
  displaced: string | null;
  attempts: AttemptView[];
  /** True if the cost that `attempts` do not account for was partly computed from token counts. */
  review_cost_estimated: boolean;
  sandbox_denials: SandboxDenialView[];
  /** The effective setting: that of the task, or else of its plan. */
  allow_test_changes: boolean;
  test_changes: TestChangeView[];
  /** The reviewer's answer about `test_changes`, or the reason that there is none. */
  test_review: string | null;
}

export interface PlanDetail extends PlanView {
  allow_test_changes: boolean;
  body: string;
}

/** `removal` needs git, so only `getItemDetail` provides it. */
export interface TaskDetailWithRemoval extends TaskDetail {
  removal: RemovalView | null;
}

export async function getItemDetail(project: Project, reference: string): Promise<TaskDetailWithRemoval | PlanDetail> {
  const id = project.store.records.resolveId(reference);
  if (getItemKind(id) === "task") {
    const detail = getTaskDetail(project, id);
    if (!detail.merged_sha) return { ...detail, removal: null };
    const { findRemovedLandings } = await import("./removed-landings.ts");
    const removals = await findRemovedLandings(project, [project.store.records.readTask(id)]);
    return { ...detail, removal: removals.get(id) ?? null };
  }
  const [plan] = getPlanListing(project, { plan: id }).plans as [PlanView];
  const { allow_test_changes = false } = project.store.records.readPlan(id).settings;
  return { ...plan, allow_test_changes, body: project.store.records.readBody(id) };
}

/** The TUI passes the same `backlog` for every key press until the store changes. */
const usageByBacklog = new WeakMap<Backlog, SchedulerUsage>();

export function getTaskDetail(
  project: Project,
  id: string,
  backlog: Backlog = project.store.readBacklog(),
): TaskDetail {
  const { store } = project;
  const task = backlog.tasks.get(id) ?? store.records.readTask(id);
  // Throws the plan's error if the task is missing from `backlog` because its plan record is corrupt.
  const plan = backlog.plans.get(task.plan) ?? store.records.readPlan(task.plan);
  const attempts = listAttemptViews(project, task);
  const hostPaths = getHostPaths(project, backlog.config);
  return {
    ...buildTaskView(backlog, usageByBacklog.getOrInsertComputed(backlog, computeSchedulerUsage), task),
    body: store.records.readBody(id),
    session_id: attempts.findLast((attempt) => attempt.session_id)?.session_id ?? null,
    worktree: task.attempt > 0 ? (findAssignedEntry(hostPaths, id)?.path ?? null) : null,
    ...describeRework(task),
    attempt_failure: task.attempt_failure,
    report: attempts.findLast((attempt) => attempt.report)?.report ?? null,
    reworks: task.rework_notes,
    diff_comments: readDiffComments(store.paths, id),
    messages: task.messages,
    gate: buildGateView(project, task),
    saved_ref: task.saved_ref,
    unsaved_paths: readUnsavedPaths(
      hostPaths,
      attempts.map((attempt) => attempt.id),
    ),
    displaced: task.displaced && store.paths.getRunDirectory(task.displaced),
    attempts,
    review_cost_estimated: isReviewCostEstimated(task, attempts),
    sandbox_denials: listSandboxDenials(project, task),
    allow_test_changes: allowsTestChanges(plan, task),
    test_changes: listTestChangeViews(plan, task),
    test_review: task.test_integrity?.review_note ?? null,
  };
}

function describeRework(task: Task): Pick<TaskDetail, "rework_reason" | "rework_detail"> {
  if (!hasStatus(task, "review.rework_pending")) {
    const gateHold = findGateHold(task);
    return { rework_reason: gateHold && formatBlockReason(gateHold, task), rework_detail: null };
  }
  const { reason, detail, reverify_limit } = task.status;
  if (!reverify_limit) return { rework_reason: reason, rework_detail: detail || null };
  return { rework_reason: formatReverifyLimit(reverify_limit), rework_detail: `${reason}\n\n${detail}` };
}

/** While the task record has `started`, the status is read from the gate's record, which is updated first. */
function buildGateView(project: Project, { gate }: Task): TaskDetail["gate"] {
  if (!gate) return null;
  const { dir } = getJobLocation(project, gate.job);
  const gateRecord = gate.status === "started" ? tryReadJobRecord(dir, "gate") : null;
  const status = gateRecord?.token === gate.job.token ? gateRecord.status : gate.status;
  const placement = tryReadJobRecord(dir, "gateRunner");
  const { queue = null, runner = null } = placement?.token === gate.job.token ? placement : {};
  return { status, deaths: gate.crash_count, dir, queue, runner };
}
