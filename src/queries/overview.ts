import type { Backlog } from "../model/backlog.ts";
import {
  formatBlockReason,
  getNextCommand,
  getResumeCommand,
  summarizeBlockReason,
} from "../model/block-reason-format.ts";
import { getBlockReason, getStartBlockReason } from "../model/block-reasons.ts";
import type { DiffComment } from "../model/owner-review.ts";
import { usesPullRequests } from "../model/pull-request-rules.ts";
import type { SchedulerUsage } from "../model/scheduler-usage.ts";
import { computeSchedulerUsage } from "../model/scheduler-usage.ts";
import { isBatched, type Task } from "../model/task.ts";
import { isActionAllowed } from "../model/task-actions.ts";
import type { TaskStatusName } from "../model/task-status.ts";
import { toSingleLine } from "../model/text.ts";
import { listReviewedTaskIds, readDiffComments, readReviewedRange } from "../store/owner-reviews.ts";
import type { Project } from "../store/project.ts";
import { getPlanListing, type PlanListing, type PlanView } from "./list.ts";
import type { TaskView } from "./task-view.ts";
import { listTestChanges } from "./test-changes.ts";

const MAX_REASON_LENGTH = 600;

/** The task fields that a list row needs. Kept small, because a list may have thousands of rows. */
export interface TaskSummary
  extends Pick<
    TaskView,
    | "id"
    | "plan"
    | "title"
    | "after"
    | "stacked_on"
    | "revert"
    | "pull_request"
    | "pull_request_url"
    | "attempt"
    | "wait_count"
    | "head_sha"
    | "cost_usd"
    | "cost_unknown"
    | "cost_estimated"
  > {
  status: TaskStatusName;
  /** The time of the last update to the task's record. */
  updatedAtMs: number;
  blockReason: string | null;
  /** A shorter form of `blockReason`, for a row that also shows the state. */
  blockSummary: string | null;
  /** The reason why `start` would refuse the task although its state allows the command. */
  startBlockReason: string | null;
  /** The command that advances the task, such as `merge`, and the plan or task id to pass to it. */
  nextCommand: { verb: string; id: string } | null;
  needsOwner: boolean;
  hasWork: boolean;
  isChangedExternally: boolean;
  /** Whether a verification or a train is running for the task. */
  isGateRunning: boolean;
  /** Whether the task's `commands` stage is left to a train. */
  isBatched: boolean;
  /** The full question of a task in `todo.needs_input`. */
  question: string | null;
  checkCount: number;
  testChangeCount: number;
  /** Whether the task waits for the owner because of those changes. */
  isHeldForTestChanges: boolean;
  /** The owner's comments on the diff, which the next rework sends. */
  comments: DiffComment[];
  /** The task's head at the owner's last review. */
  reviewedSha: string | null;
}

type ReviewFields = Pick<TaskSummary, "comments" | "reviewedSha">;

export interface PlanSummary extends Omit<PlanView, "tasks"> {
  /** The command that the owner must run on the plan itself, and the reason. */
  requiredAction: { reason: string; verb: string } | null;
  /** Whether the plan's target differs from the main branch, so that a pull request can be created. */
  hasOwnTargetBranch: boolean;
  /** Whether each of its tasks lands through a pull request rather than on a train. */
  usesPullRequests: boolean;
}

export interface BacklogOverview {
  plans: PlanSummary[];
  tasks: TaskSummary[];
  damaged: PlanListing["damaged"];
}

/** Returns the plan listing as flat summaries, with the actions that each item requires from the owner. */
export function buildBacklogOverview(project: Project, backlog: Backlog, includesAll: boolean): BacklogOverview {
  const { plans, damaged } = getPlanListing(project, { all: includesAll }, backlog);
  const usage = computeSchedulerUsage(backlog);
  const { paths } = project.store;
  const reviewedTaskIds = listReviewedTaskIds(paths);
  const readReview = ({ id, merged_sha }: TaskView): ReviewFields =>
    reviewedTaskIds.has(id) && !merged_sha
      ? { comments: readDiffComments(paths, id), reviewedSha: readReviewedRange(paths, id)?.head_sha ?? null }
      : { comments: [], reviewedSha: null };
  return {
    plans: plans.map(({ tasks: _, ...plan }) => ({
      ...plan,
      requiredAction: findRequiredAction(backlog, plan),
      hasOwnTargetBranch: plan.target !== backlog.config.repository.main_branch,
      usesPullRequests: usesPullRequests(backlog.config),
    })),
    tasks: plans.flatMap(({ tasks }) =>
      tasks.map((view) => buildTaskSummary(backlog, usage, view, backlog.tasks.get(view.id), readReview(view))),
    ),
    damaged,
  };
}

function findRequiredAction(backlog: Backlog, plan: Omit<PlanView, "tasks">): PlanSummary["requiredAction"] {
  if (plan.state === "cancelled") return null;
  if (plan.changed_outside_arc) return { reason: "its file changed outside arc", verb: "adopt" };
  if (plan.state === "draft" && plan.counts.tasks > 0) return { reason: "waiting to be confirmed", verb: "confirm" };
  const record = backlog.plans.get(plan.id);
  const command = record && getResumeCommand(record);
  return command && plan.paused_reason ? { reason: plan.paused_reason, verb: command.verb } : null;
}

function buildTaskSummary(
  backlog: Backlog,
  usage: SchedulerUsage,
  view: TaskView,
  task: Task | undefined,
  review: ReviewFields,
): TaskSummary {
  const reason = task && getBlockReason(backlog, usage, task);
  const command = reason && getNextCommand(reason, task);
  const startReason = task && isActionAllowed("start", task.status.name) && getStartBlockReason(backlog, usage, task);
  return {
    id: view.id,
    plan: view.plan,
    title: view.title,
    after: view.after,
    stacked_on: view.stacked_on,
    revert: view.revert,
    pull_request: view.pull_request,
    pull_request_url: view.pull_request_url,
    attempt: view.attempt,
    wait_count: view.wait_count,
    head_sha: view.head_sha,
    cost_usd: view.cost_usd,
    cost_unknown: view.cost_unknown,
    cost_estimated: view.cost_estimated,
    status: task?.status.name ?? (`${view.state}.${view.phase}` as TaskStatusName),
    updatedAtMs: Date.parse(view.updated_at),
    blockReason: view.waiting_on && toSingleLine(view.waiting_on, MAX_REASON_LENGTH),
    nextCommand: command?.id ? { verb: command.verb, id: command.id } : null,
    blockSummary: reason ? toSingleLine(summarizeBlockReason(reason, task), MAX_REASON_LENGTH) : null,
    startBlockReason: startReason ? formatBlockReason(startReason, task) : null,
    needsOwner: command?.id === view.id && !(reason?.kind === "rework_pending" && reason.isAutomatic),
    hasWork: view.base_sha !== null,
    isChangedExternally: view.changed_outside_arc,
    isGateRunning: task?.gate?.status === "started",
    isBatched: !!task && isBatched(task),
    question: view.phase === "needs_input" ? view.question : null,
    checkCount: view.checks.length,
    testChangeCount: task ? listTestChanges(task).length : 0,
    isHeldForTestChanges: reason?.kind === "test_changes",
    ...review,
  };
}
