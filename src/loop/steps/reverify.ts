import type { LoopEvent } from "../../model/events.ts";
import { computeRedMainRetests } from "../../model/red-main.ts";
import { isDelayElapsed } from "../../model/retry-delay.ts";
import { hasStatus, type Task } from "../../model/task.ts";
import { claimReverification, markReverifyLimitReached, updateTaskCounts } from "../../model/transitions/task.ts";
import type { DecisionBuilder } from "../decision-builder.ts";
import { getTargetTipObservedAfter, isAwaitingReverify } from "./remote.ts";

/** Step 3: main may have caused a command failure, so the task is verified again once for each new tip of main. */
export function scheduleReverifications(builder: DecisionBuilder): void {
  const { snapshot } = builder;
  // While a landing is unresolved, the polled tip of main may be about to change.
  if (!snapshot.mayLaunch || [...snapshot.tasks.values()].some((task) => hasStatus(task, "review.ready_to_merge")))
    return;
  for (const task of builder.listEligibleTasks("review.rework_pending")) {
    if (!isAwaitingReverify(snapshot, task)) continue;
    // Commands that fail on main itself may be misconfigured, so a config change triggers a reverification.
    if (task.status.cause === "red_main" && task.gate?.config_hash !== snapshot.configHash) {
      startReverification(builder, task, {
        type: "moved",
        task: task.id,
        to: "review.verifying",
        cause: "config_changed",
      });
      continue;
    }
    const mainSha = getTargetTipObservedAfter(snapshot, task, task.status.at);
    if (!mainSha || mainSha === task.status.main_sha) continue;
    const usedCount = task.counts.auto_reverifies;
    const maxCount = snapshot.config.limits.max_auto_reverify;
    const countsTowardLimit = task.status.cause !== "red_main";
    if (countsTowardLimit && usedCount >= maxCount) {
      const limit = { used: usedCount, max: maxCount };
      builder.putTask(markReverifyLimitReached(task, mainSha, limit), {
        type: "auto_reverify",
        task: task.id,
        main: mainSha,
        limit,
      });
    } else {
      const updatedTask = updateTaskCounts(task, { auto_reverifies: usedCount + Number(countsTowardLimit) });
      startReverification(builder, updatedTask, { type: "auto_reverify", task: task.id, main: mainSha, limit: null });
    }
  }
  startDueRetests(builder);
}

/** Verifies one task again for each failing commit whose retest is due. */
function startDueRetests(builder: DecisionBuilder): void {
  const retests = computeRedMainRetests(builder.snapshot);
  for (const task of builder.listEligibleTasks("review.rework_pending")) {
    const retest = retests.get(task.id);
    if (retest?.taskId !== task.id || !retest.delay || !isDelayElapsed(retest.delay, builder.snapshot)) continue;
    const red_main_retests = { main_sha: task.status.main_sha, count: retest.count + 1 };
    const event = { type: "moved", task: task.id, to: "review.verifying", cause: "retest_due" } as const;
    startReverification(builder, { ...task, red_main_retests }, event);
  }
}

function startReverification(builder: DecisionBuilder, task: Task, event: LoopEvent): void {
  builder.addEffect({
    kind: "open_attempt",
    task: builder.putTask(claimReverification(task, { rerun: false }), event),
  });
}
