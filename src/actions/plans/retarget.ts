import { type Backlog, computeTotalsByPlan, getPlan, getTargetBranch } from "../../model/backlog.ts";
import { ArcError } from "../../model/errors.ts";
import type { Plan } from "../../model/plan.ts";
import { hasStatus, isMergedOrCancelled, type Task } from "../../model/task.ts";
import { isTrainCandidate } from "../../model/train.ts";
import { removeFromTrain } from "../../model/transitions/approval.ts";

/**
 * Validates a change of the target branch from that of `plan` to that of `revisedPlan`, and returns the updated tasks.
 * Approved and batched tasks must be tested again on the new target, so their train and gate hold are cleared.
 */
export function retargetPlanTasks(backlog: Backlog, plan: Plan, revisedPlan: Plan): Task[] {
  const [oldTarget, newTarget] = [getTargetBranch(backlog.config, plan), getTargetBranch(backlog.config, revisedPlan)];
  if (oldTarget === newTarget) return [];
  const createRetargetError = (reason: string, hint: string): ArcError =>
    new ArcError("refused", `${plan.id} cannot land on ${newTarget}: ${reason}`, hint);
  const { main_branch } = backlog.config.repository;
  const openTasks = [...backlog.tasks.values()].filter((task) => !isMergedOrCancelled(task));
  const planTasks = openTasks.filter((task) => task.plan === plan.id);

  // A new target branch is created from main, so it lacks the commits that landed on any other branch.
  if (oldTarget !== main_branch && computeTotalsByPlan(backlog).get(plan.id)?.merged)
    throw createRetargetError(
      `some of its work is on ${oldTarget} already`,
      "restore the previous value of onto, or add a new plan",
    );
  if (newTarget === main_branch && planTasks.some((task) => task.attempt > 0))
    throw createRetargetError(
      `work on it has begun, for ${oldTarget}`,
      "restore the previous value of onto, or add a new plan",
    );
  const landingTask = planTasks.find((task) => hasStatus(task, "review.ready_to_merge"));
  if (landingTask)
    throw createRetargetError(`${landingTask.id} is landing on ${oldTarget}`, `radian arc wait ${landingTask.id}`);

  const planTaskIds = new Set(planTasks.map(({ id }) => id));
  const includesNewTarget = (task: Task): boolean =>
    newTarget === main_branch || getTargetBranch(backlog.config, getPlan(backlog, task)) === newTarget;
  const dependentTask = openTasks.find(
    (task) =>
      !planTaskIds.has(task.id) && !includesNewTarget(task) && task.settings.after.some((id) => planTaskIds.has(id)),
  );
  if (dependentTask) {
    throw createRetargetError(
      `${dependentTask.id} depends on one of its tasks, but lands on another branch`,
      `first: radian arc edit ${dependentTask.plan} --onto ${newTarget}`,
    );
  }
  return planTasks.filter(isTrainCandidate).map(removeFromTrain);
}
