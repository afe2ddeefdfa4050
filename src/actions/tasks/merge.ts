import { createGitFromConfig, toBranchRef } from "../../git/index.ts";
import type { DecisionBuilder } from "../../loop/decision-builder.ts";
import { grantApproval } from "../../loop/steps/approve.ts";
import { indexReverts } from "../../loop/steps/stacks.ts";
import { getTaskBranch, getTaskTarget, listPlanTasks } from "../../model/backlog.ts";
import {
  getLandingDependencyBlock,
  listUnapprovedPredecessorIds,
  listUnmergedPredecessors,
} from "../../model/dependencies.ts";
import { ArcError } from "../../model/errors.ts";
import { getItemKind } from "../../model/ids.ts";
import { isAdvancingInForeground } from "../../model/progress.ts";
import { computeSchedulerUsage } from "../../model/scheduler-usage.ts";
import { getSkipReason } from "../../model/skip-reasons.ts";
import { hasStatus, isTaskOpen, type Task } from "../../model/task.ts";
import { isActionAllowed } from "../../model/task-actions.ts";
import { isTrainCandidate } from "../../model/train.ts";
import { renewApproval } from "../../model/transitions/approval.ts";
import { writeReviewedRanges } from "../../store/owner-reviews.ts";
import type { Project } from "../../store/project.ts";
import {
  assertNotBlocked,
  createIncompleteTaskError,
  createInvalidStateError,
  createRefusalError,
  requireBacklogTask,
} from "./refusal-errors.ts";
import { type ProgressOptions, runScopedScheduler, type ScopedRunOptions } from "./scoped-scheduler.ts";

/** Approves the tasks and lands them, on one train if possible. Waits for a task that is still being verified. */
export async function mergeTasks(
  project: Project,
  references: string[],
  progress: ProgressOptions = {},
): Promise<Task[]> {
  const { records } = project.store;
  const taskIds = [...new Set(references.flatMap((reference) => resolveMergeTargets(project, reference)))];
  const unmergedIds = taskIds.filter((id) => !hasStatus(records.readTask(id), "done.merged"));
  // The approval applies only to the current `head_sha` of each task, never to that of a later attempt.
  const approvedHeads = new Map(unmergedIds.map((id) => [id, records.readTask(id).head_sha]));
  const verifiedTasks = unmergedIds
    .map((id) => records.readTask(id))
    .filter((task) => hasStatus(task, "review.awaiting_human"));
  await assertNoUnverifiedCommits(project, verifiedTasks);
  writeReviewedRanges(project.store.paths, verifiedTasks);
  const approveVerifiedTasks = (builder: DecisionBuilder): void => {
    for (const task of builder.listEligibleTasks("review.awaiting_human")) {
      const areVerdictsUnchanged = builder.snapshot.verdictDigests.get(task.id) === task.status.verified.digest;
      if (task.head_sha === approvedHeads.get(task.id) && areVerdictsUnchanged) grantApproval(builder, task, "owner");
    }
  };
  const applyInitialChange = (builder: DecisionBuilder): void => {
    for (const id of unmergedIds)
      prepareOwnerApproval(builder, requireBacklogTask(project, builder.snapshot, id, "merge"), progress);
    approveVerifiedTasks(builder);
    assertPredecessorsApproved(builder, unmergedIds);
    const targets = new Set(builder.listTasksInScope().map((task) => getTaskTarget(builder.snapshot, task)));
    for (const train of builder.snapshot.trains.values()) {
      if (train.delay && targets.has(train.target)) builder.putTrain({ ...train, delay: null });
    }
  };
  const isTaskDone: ScopedRunOptions["isTaskDone"] = (task, snapshot) =>
    !(
      task.stacked_on ? [task, ...listUnmergedPredecessors(snapshot, computeSchedulerUsage(snapshot), task)] : [task]
    ).some((stackTask) => isAdvancingInForeground(snapshot, stackTask));
  await runScopedScheduler(
    project,
    { taskIds: unmergedIds, applyInitialChange, applyDeferredChange: approveVerifiedTasks, isTaskDone },
    // A forge error that persists is the reason in the error below.
    { ...progress, onEvent: (event) => (event.type === "forge_error" ? undefined : progress.onEvent?.(event)) },
  );

  const tasks = taskIds.map((id) => records.readTask(id));
  const unmergedTask = tasks.find((task) => !hasStatus(task, "done.merged"));
  if (unmergedTask && progress.wait !== false) throw createIncompleteTaskError(project, unmergedTask);
  return tasks;
}

/**
 * Throws if the local branch of one of `tasks` is ahead of its verified head, so that `diff` shows more than would
 * land.
 */
async function assertNoUnverifiedCommits(project: Project, tasks: Task[]): Promise<void> {
  const { config } = project.store.readConfig();
  const git = createGitFromConfig(project.repository, config);
  for (const task of tasks) {
    const branch = getTaskBranch(config, task);
    const localTip = await git.refs.resolveRef(toBranchRef(branch));
    if (!localTip || !task.head_sha || localTip === task.head_sha) continue;
    if (await git.history.isAncestor(task.head_sha, localTip))
      throw createRefusalError(task, "merge", {
        reason: `the local ${branch} has commits that were not verified`,
        command: { verb: "reverify", id: task.id },
      });
  }
}

/** Returns the id of the task `reference`, or the ids of the verified tasks of the plan `reference`. */
function resolveMergeTargets({ store }: Project, reference: string): string[] {
  const id = store.records.resolveId(reference);
  if (getItemKind(id) === "task") return [id];
  const tasks = listPlanTasks(store.readBacklog(), id).filter((task) => isActionAllowed("merge", task.status.name));
  if (tasks.length === 0) throw new ArcError("refused", `${id} has no verified task to merge`, `radian arc show ${id}`);
  return tasks.map((task) => task.id);
}

/** Throws if one of the tasks `ids` is stacked on a task that is neither among them nor on its way to main. */
function assertPredecessorsApproved(builder: DecisionBuilder, ids: string[]): void {
  const { snapshot } = builder;
  const index = indexReverts(builder);
  const willLand = (task: Task): boolean =>
    ids.includes(task.id) || isTrainCandidate(task) || hasStatus(task, "review.ready_to_merge");
  for (const task of ids.flatMap((id) => snapshot.tasks.get(id) ?? [])) {
    const reason = isTaskOpen(task) ? getLandingDependencyBlock(snapshot, index, task, willLand) : null;
    if (reason?.kind !== "dependency" || reason.status !== "review.awaiting_human")
      assertNotBlocked(task, "merge", reason);
    else
      throw createRefusalError(task, "merge", {
        reason: `it is stacked on ${reason.id}, which is not approved`,
        command: { verb: "merge", precedingIds: listUnapprovedPredecessorIds(snapshot, index, task), id: task.id },
      });
  }
}

/**
 * Throws if `task` cannot be merged. For an approved task, sets the approver to the owner and retries a held landing.
 */
function prepareOwnerApproval(builder: DecisionBuilder, task: Task, { wait }: ProgressOptions): void {
  if (hasStatus(task, "done.merged")) return;
  const shouldAwaitVerification = hasStatus(task, "review.verifying") && wait !== false;
  if (!shouldAwaitVerification && !isActionAllowed("merge", task.status.name))
    throw createInvalidStateError(builder.snapshot, task, "merge");
  assertNotBlocked(task, "merge", getSkipReason(builder.snapshot, task));
  if (hasStatus(task, "review.integrating"))
    builder.addEffect({ kind: "approve", task: builder.putTask(renewApproval(task)) });
}
