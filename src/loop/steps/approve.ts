import { getApprovalBlockReason } from "../../model/approval.ts";
import type { Backlog } from "../../model/backlog.ts";
import type { ApprovedTask, TaskWithStatus } from "../../model/task.ts";
import { formatAttemptId } from "../../model/task.ts";
import { markTaskApproved, withdrawApproval } from "../../model/transitions/approval.ts";
import type { DecisionBuilder } from "../decision-builder.ts";

/** Step 6, first part: approves the verified tasks that need no approval from the owner. */
export function approveVerifiedTasks(builder: DecisionBuilder): void {
  const { snapshot } = builder;
  if (snapshot.scope || !snapshot.mayLaunch) return;
  for (const task of builder.listEligibleTasks("review.awaiting_human")) {
    if (!getApprovalBlockReason(snapshot, task)) grantApproval(builder, task, "auto");
  }
}

/** Approves `task` and writes its `human` verdict. The `merge` command calls this too. */
export function grantApproval(
  builder: DecisionBuilder,
  task: TaskWithStatus<"review.awaiting_human">,
  approver: "owner" | "auto",
): ApprovedTask {
  const event = { type: "approved", task: task.id, attempt: formatAttemptId(task) } as const;
  const approvedTask = builder.putTask(markTaskApproved(task, approver), event);
  builder.addEffect({ kind: "approve", task: approvedTask });
  return approvedTask;
}

/** An automatic approval is valid only while the loop could grant it again. */
export const isApprovalValid = (backlog: Backlog, task: ApprovedTask): boolean =>
  task.status.approver === "owner" || !getApprovalBlockReason(backlog, task);

export function withdrawInvalidApproval(builder: DecisionBuilder, task: ApprovedTask): void {
  if (isApprovalValid(builder.snapshot, task)) return;
  const kind = getApprovalBlockReason(builder.snapshot, task)?.kind;
  builder.moveTask(
    withdrawApproval(task),
    kind === "protected_paths" || kind === "test_changes" || kind === "no_tests" ? kind : "auto_merge_ended",
  );
}
