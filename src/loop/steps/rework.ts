import { isAutoReworkEligible, isAutoReworkEnabled } from "../../model/block-reasons.ts";
import { pausePlan } from "../../model/plan.ts";
import { applyAutoRework, markReworkLimitReached } from "../../model/transitions/task.ts";
import type { DecisionBuilder } from "../decision-builder.ts";

/** Requeues the tasks whose failure cause is in `gate.auto_rework`, up to `limits.max_auto_rework` times. */
export function scheduleAutoReworks(builder: DecisionBuilder): void {
  const { snapshot } = builder;
  for (const task of builder.listEligibleTasks("review.rework_pending")) {
    const { status } = task;
    const [usedCount, maxCount] = [task.counts.auto_reworks, snapshot.config.limits.max_auto_rework];
    if (isAutoReworkEligible(snapshot, task)) {
      builder.putTask(applyAutoRework(task), {
        type: "auto_rework",
        task: task.id,
        cause: status.cause,
        used: usedCount + 1,
        max: maxCount,
      });
    } else if (isAutoReworkEnabled(snapshot, task) && status.cause === "review" && !status.limit_reached) {
      const reason = `${task.id} used ${usedCount} automatic reworks and [limits] max_auto_rework is ${maxCount}`;
      builder.putTask(markReworkLimitReached(task));
      builder.putPlan(pausePlan(builder.getPlan(task), "rework", reason));
      builder.emitEvent({ type: "plan_paused", task: task.id, plan: task.plan, reason });
    }
  }
}
