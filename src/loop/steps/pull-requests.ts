// Applies what the forge polls recorded about each task's pull request.

import { getTaskBranch } from "../../model/backlog.ts";
import { getLandingDependencyBlock } from "../../model/dependencies.ts";
import { hasFlow } from "../../model/flow.ts";
import { getTrainDirectory } from "../../model/jobs.ts";
import { NEW_PULL_REQUEST_RECORD, type PullRequestObservation } from "../../model/pull-request.ts";
import {
  acceptsFeedback,
  findCurrentObservation,
  hasPullRequest,
  isWithdrawn,
  needsReopening,
  type PullRequestTask,
  usesPullRequests,
} from "../../model/pull-request-rules.ts";
import { getSkipReason } from "../../model/skip-reasons.ts";
import { getFlowName, hasStatus, isTaskInProgress, isTaskOpen, type Task } from "../../model/task.ts";
import { applyGateFailure, recordGateStart, updateGateRun } from "../../model/transitions/gate.ts";
import { addPlanSuggestions, createMergeEvents } from "../../model/transitions/landing.ts";
import {
  adoptBranchUpdate,
  adoptPushedCommit,
  applyReviews,
  holdForClosedPullRequest,
  holdForFailedChecks,
  markPullRequestMerged,
  queueFeedbackReply,
  recordMergeTest,
  requestReopening,
  updatePullRequest,
} from "../../model/transitions/pull-request.ts";
import { claimReverification } from "../../model/transitions/task.ts";
import type { DecisionBuilder } from "../decision-builder.ts";
import { isApprovalValid } from "./approve.ts";
import { collectGateResult, mayStartGate } from "./gate-run.ts";
import { indexReverts } from "./stacks.ts";
import { createGateFailureEvent } from "./verify.ts";

/** Runs before the steps that start jobs, so that none starts for a task whose pull request was merged or closed. */
export function applyPullRequestChanges(builder: DecisionBuilder): void {
  for (const task of builder.listTasksInScope()) {
    if (!hasPullRequest(task)) continue;
    const { merge, state, is_closure_handled } = task.pull_request;
    const observation = findCurrentObservation(task);
    if (merge) applyMerge(builder, task);
    else if (isWithdrawn(task) || hasStatus(task, "review.ready_to_merge")) continue;
    else if (state === "closed" && !is_closure_handled) applyClosure(builder, task);
    else if (observation && acceptsFeedback(task)) applyFeedback(builder, task, observation);
  }
}

/** Records the pull request of each approved task that has none, and the replies of the verified tasks. */
export function schedulePullRequestCalls(builder: DecisionBuilder): void {
  const { snapshot } = builder;
  for (const task of builder.listEligibleTasks("review.awaiting_human", "review.integrating")) {
    const mayOpen = (): boolean =>
      usesPullRequests(snapshot.config) &&
      hasStatus(task, "review.integrating") &&
      isApprovalValid(snapshot, task) &&
      !(task.stacked_on && getLandingDependencyBlock(snapshot, indexReverts(builder), task, () => false));
    if (!hasPullRequest(task)) {
      if (mayOpen()) builder.putTask({ ...task, pull_request: NEW_PULL_REQUEST_RECORD });
      continue;
    }
    const repliedTask = queueFeedbackReply(task);
    const updatedTask = needsReopening(task) && mayOpen() ? requestReopening(repliedTask) : repliedTask;
    if (updatedTask !== task) builder.putTask(updatedTask);
  }
}

function applyMerge(builder: DecisionBuilder, task: PullRequestTask): void {
  const { merge } = task.pull_request;
  if (!merge) return;
  if (isTaskInProgress(task)) builder.addEffect({ kind: "stop", job: task.status.job, task: task.id });
  else if (hasStatus(task, "done.merged")) {
    // A train records the tip of the target if a person merged the pull request before it started.
    if (task.status.merged_sha !== merge.commit) builder.putTask(markPullRequestMerged(task, merge, builder.snapshot));
    else if (merge.test === "pending") advanceMergeTest(builder, task);
  } else {
    const [mergedEvent, ...otherEvents] = createMergeEvents(task, merge);
    const mergedTask = builder.putTask(markPullRequestMerged(task, merge, builder.snapshot), mergedEvent);
    for (const event of otherEvents) builder.emitEvent(event);
    const plan = builder.getPlan(task);
    const updatedPlan = addPlanSuggestions(plan, [mergedTask]);
    if (updatedPlan !== plan) builder.putPlan(updatedPlan);
    if (
      (task.head_sha !== merge.head_sha && task.head_sha !== task.pull_request.head_sha) ||
      task.status.name.startsWith("todo.")
    )
      builder.emitEvent({
        type: "merged_during_rework",
        task: task.id,
        branch: getTaskBranch(builder.snapshot.config, task),
      });
  }
}

/** Runs the key commands on a merge commit whose tree no train has tested. */
function advanceMergeTest(builder: DecisionBuilder, task: PullRequestTask): void {
  const { snapshot } = builder;
  const finishTest = (failure: string | null): void => {
    const { pull_request } = builder.putTask(recordMergeTest(updateGateRun(task, { status: "done" }), failure));
    const message = pull_request?.merge?.test_failure;
    if (message) builder.emitEvent({ type: "warning", task: task.id, message });
  };
  if (task.gate?.status === "started") {
    const result = collectGateResult(builder, [task])?.result;
    const [member] = result?.kind === "train" ? result.members : [];
    if (member) finishTest(member.outcome === "fault" ? member.fault.reason : null);
  } else if (task.gate?.hold) finishTest(`its test cannot run: ${task.gate.hold.reason}`);
  else if (hasFlow(snapshot.config, getFlowName(task)) && mayStartGate(builder, task)) {
    const token = builder.createJobToken();
    const job = { token, directory: getTrainDirectory(token) };
    builder.addEffect({ kind: "train", members: [builder.putTask(recordGateStart(task, job, snapshot))], job });
  }
}

/** A running attempt finishes first, so that its work is pushed. */
function applyClosure(builder: DecisionBuilder, task: PullRequestTask): void {
  if (isTaskInProgress(task)) return;
  if (isTaskOpen(task)) builder.moveTask(holdForClosedPullRequest(task, builder.snapshot), "pull_request_closed");
  else builder.putTask(updatePullRequest(task, { is_closure_handled: true }));
}

function applyFeedback(builder: DecisionBuilder, task: PullRequestTask, observation: PullRequestObservation): void {
  const { snapshot } = builder;
  if (getSkipReason(snapshot, task)) return;
  const { pushed_sha, new_reviews, failed_checks, conflict, unmet_rules } = observation;
  const { update } = task.pull_request;
  const holdCause = hasStatus(task, "review.rework_pending") ? task.status.cause : null;
  const isVerified = hasStatus(task, "review.awaiting_human", "review.integrating");
  const areChecksPassing =
    failed_checks.length === 0 &&
    !unmet_rules.some(({ kind }) => kind === "checks_pending" || kind === "head_outdated");

  if (update && pushed_sha === update.sha && isVerified && task.gate?.status !== "started")
    builder.putTask(adoptBranchUpdate(task, update));
  else if (pushed_sha) startVerification(builder, adoptPushedCommit(task, pushed_sha), "branch_pushed");
  else if (new_reviews.length > 0) builder.moveTask(applyReviews(task, observation), "changes_requested");
  else if (holdCause === "closed")
    startVerification(builder, claimReverification(task, { rerun: false }), "pull_request_reopened");
  else if (holdCause === "checks" && areChecksPassing) {
    const reverifiedTask = claimReverification(task, { rerun: false });
    startVerification(builder, updatePullRequest(reverifiedTask, { unanswered_feedback: null }), "checks_passed");
  } else if (isVerified && conflict) {
    const failedTask = applyGateFailure(task, conflict, snapshot);
    builder.putTask(failedTask, createGateFailureEvent(task, failedTask, conflict));
  } else if (isVerified && failed_checks.length > 0) {
    const heldTask = holdForFailedChecks(task, observation, snapshot);
    const reason = hasStatus(heldTask, "review.rework_pending") ? heldTask.status.reason : "";
    builder.putTask(heldTask, { type: "gate_failed", task: task.id, gate: "integration", reason });
  }
}

function startVerification(
  builder: DecisionBuilder,
  task: Task,
  cause: "branch_pushed" | "pull_request_reopened" | "checks_passed",
): void {
  builder.addEffect({ kind: "open_attempt", task: builder.moveTask(task, cause) });
}
