// Each function returns the reason that a key is disabled, or `null` if it is enabled. The action validates again under
// the store lock.
import { isActionAllowed, type TaskAction } from "../../model/task-actions.ts";
import type { PlanSummary, TaskSummary } from "../../queries/overview.ts";
import type { Selection } from "../state/selection.ts";
import { abbreviateIds, isMergedOrCancelled } from "../text/status-format.ts";

export type DisabledReasonGetter = (selection: Selection) => string | null;

const requireTask =
  (getReason: (task: TaskSummary) => string | null): DisabledReasonGetter =>
  ({ task }) => {
    if (!task) return "no task is selected";
    // Until the loop records the outcome of the push, the task may already be on the target branch.
    return task.status === "review.ready_to_merge" ? "its train is landing" : getReason(task);
  };

const requirePlan =
  (getReason: (plan: PlanSummary) => string | null): DisabledReasonGetter =>
  ({ plan }) =>
    plan ? (plan.state === "cancelled" ? "the plan is cancelled" : getReason(plan)) : "no plan is selected";

/** Disables a key if the task's status does not allow `action`, and otherwise if `getReason` returns a reason. */
const requireAction = (
  action: TaskAction,
  expectedState: string,
  getReason?: (task: TaskSummary) => string | null,
): DisabledReasonGetter =>
  requireTask((task) =>
    isActionAllowed(action, task.status) ? (getReason?.(task) ?? null) : `it is not ${expectedState}`,
  );

export const getPlanDisabledReason: DisabledReasonGetter = requirePlan(() => null);

/** `merge` accepts an approved task too, but the key is enabled for one only if that command would unblock it. */
export const getMergeDisabledReason: DisabledReasonGetter = requireAction("merge", "up for approval", (task) =>
  task.status === "review.integrating" && task.nextCommand?.verb !== "merge" ? "it is already approved" : null,
);

export const getReworkDisabledReason: DisabledReasonGetter = requireAction("rework", "in review");

export const getRejectDisabledReason: DisabledReasonGetter = requireAction("reject", "in review");

export const getReverifyDisabledReason: DisabledReasonGetter = requireAction("reverify", "in review", (task) =>
  task.hasWork ? null : "it has no work to verify",
);

export const getStartDisabledReason: DisabledReasonGetter = requireAction(
  "start",
  "ready",
  (task) => task.startBlockReason && abbreviateIds(task.startBlockReason),
);

export const getAnswerDisabledReason: DisabledReasonGetter = requireTask((task) =>
  task.nextCommand?.verb === "answer" ? null : "it has no open question",
);

export const getTellDisabledReason: DisabledReasonGetter = requireAction("tell", "running or ready");

export const getShellDisabledReason: DisabledReasonGetter = requireTask((task) =>
  task.attempt > 0 ? null : "it has no branch yet",
);

/** For a key that only displays something, and so also applies to a task that is landing. */
export const requireTaskProperty =
  (hasProperty: (task: TaskSummary) => boolean, reason: string): DisabledReasonGetter =>
  ({ task }) =>
    task ? (hasProperty(task) ? null : reason) : "no task is selected";

export const getRevertDisabledReason: DisabledReasonGetter = requireAction("revert", "merged");

export const getRetryDisabledReason: DisabledReasonGetter = requireAction("retry", "failed or delayed");

/** For the keys that apply to any open task or plan: edit, reset budget and cancel. */
export const getItemDisabledReason: DisabledReasonGetter = (selection) =>
  (selection.task
    ? requireTask((task) => (isMergedOrCancelled(task) ? "it is not open" : null))
    : getPlanDisabledReason)(selection);

export const getConfirmDisabledReason: DisabledReasonGetter = (selection) =>
  (selection.task ? requireAction("confirm", "proposed") : getPlanDisabledReason)(selection);

export const getAutoDisabledReason: DisabledReasonGetter = requirePlan((plan) =>
  plan.state === "draft" ? "the plan is a draft" : null,
);

export const getReviseDisabledReason: DisabledReasonGetter = requirePlan((plan) =>
  plan.state === "draft" ? null : "the plan is not a draft",
);

export const getAdoptDisabledReason: DisabledReasonGetter = ({ task, plan }) =>
  task?.isChangedExternally || plan?.changed_outside_arc ? null : "its file is unchanged";

export const getPullRequestDisabledReason: DisabledReasonGetter = requirePlan((plan) =>
  plan.hasOwnTargetBranch ? null : `it lands on ${plan.target} itself`,
);
