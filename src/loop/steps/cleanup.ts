import { getPlan } from "../../model/backlog.ts";
import { findActiveJob, hasStatus, isTaskOpen, type Task } from "../../model/task.ts";
import type { DecisionBuilder } from "../decision-builder.ts";
import type { LoopSnapshot } from "../snapshot.ts";

/** How long the branch of a merged task may wait to be deleted in one push with others. */
const MAX_CLEANUP_DELAY_MS = 30_000;

/**
 * Stops the jobs in `jobs_to_stop`, cleans up finished tasks, and proposes the follow-up task of each finished plan.
 */
export function scheduleCleanup(builder: DecisionBuilder): void {
  const { snapshot } = builder;
  const tasks = builder.listTasksInScope();
  for (const task of tasks)
    for (const job of task.jobs_to_stop) builder.addEffect({ kind: "stop", job, task: task.id });
  const tasksToCleanUp = tasks.filter((task) => task.cleanup_pending && task.jobs_to_stop.length === 0);
  const isDue = tasksToCleanUp.length > 0 && !snapshot.stopping && !mayDelayCleanup(snapshot, tasksToCleanUp);
  if (isDue) builder.addEffect({ kind: "cleanup", tasks: tasksToCleanUp });

  const openPlanIds = new Set([...snapshot.tasks.values()].filter(isTaskOpen).map((task) => task.plan));
  for (const plan of snapshot.plans.values()) {
    if (plan.suggestions.length === 0 || plan.status === "cancelled" || openPlanIds.has(plan.id)) continue;
    builder.putPlan({ ...plan, suggestions: [] });
    if (snapshot.config.gate.review.propose_followups) builder.addEffect({ kind: "follow_up", plan });
  }
}

/**
 * Returns true while a worker, a gate or a landing is running, so that more branches may soon need deleting. Applies
 * only to tasks merged at `auto merge`, which have already released their worktrees.
 */
function mayDelayCleanup(snapshot: LoopSnapshot, tasks: Task[]): boolean {
  const isRecentlyMerged = (task: Task): boolean => {
    if (!hasStatus(task, "done.merged") || getPlan(snapshot, task).auto !== "merge") return false;
    return Math.abs(snapshot.now - Date.parse(task.status.at)) < MAX_CLEANUP_DELAY_MS;
  };
  if (snapshot.scope || !tasks.every(isRecentlyMerged)) return false;
  // A landing that this decision records holds no lock yet.
  const isLanding =
    snapshot.landingTrainTokens.size > 0 || snapshot.trains.values().some(({ push, delay }) => push && !delay);
  return isLanding || snapshot.tasks.values().some(findActiveJob);
}
