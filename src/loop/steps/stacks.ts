// Keeps the verdicts of stacked tasks consistent with their predecessors.
import {
  formatStackKey,
  hasStackChanged,
  listUnmergedPredecessors,
  type RevertIndex,
} from "../../model/dependencies.ts";
import { indexEffectiveReverts } from "../../model/reverts.ts";
import { findVerified, hasStatus, type Task } from "../../model/task.ts";
import { transitionToVerifying } from "../../model/transitions/task.ts";
import type { DecisionBuilder } from "../decision-builder.ts";

export const indexReverts = ({ snapshot }: DecisionBuilder): RevertIndex => ({
  revertsByTaskId: indexEffectiveReverts(snapshot.tasks.values()),
});

/** Verifies again each stacked task that was judged on a predecessor which has changed since. */
export function invalidateChangedStacks(builder: DecisionBuilder): void {
  const stackedTasks = builder
    .listEligibleTasks("review.verifying", "review.rework_pending", "review.awaiting_human", "review.integrating")
    .filter((task) => task.stacked_on && dependsOnPredecessors(task));
  if (stackedTasks.length === 0) return;
  const index = indexReverts(builder);
  for (const task of stackedTasks)
    if (hasStackChanged(builder.snapshot, index, task))
      builder.moveTask(transitionToVerifying(task, { discard: true }), "predecessor_changed");
}

/** Whether `task` has a gate or a result that its predecessors' changes may have determined. */
function dependsOnPredecessors(task: Task): boolean {
  if (hasStatus(task, "review.rework_pending"))
    return task.status.cause === "commands" || task.status.cause === "red_main";
  return findVerified(task) !== undefined || task.gate !== null;
}

/** Stores `task`, which then waits until one of its predecessors lands or changes. */
export function holdForStackConflict(builder: DecisionBuilder, task: Task): void {
  const predecessors = listUnmergedPredecessors(builder.snapshot, indexReverts(builder), task);
  builder.moveTask({ ...task, conflicting_stack_key: formatStackKey(predecessors) }, "stack_conflict");
}
