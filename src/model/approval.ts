import { type Backlog, getPlan } from "./backlog.ts";
import { resolveFlow } from "./flow.ts";
import type { Plan } from "./plan.ts";
import { getFlowName, type Task, type TaskWithStatus } from "./task.ts";
import { listUnacceptedChanges, type TestChange } from "./test-changes.ts";

export type ApprovalBlockReason =
  | { kind: "test_changes"; changes: TestChange[]; reviewNote: string | null }
  | { kind: "protected_paths"; paths: string[] }
  | { kind: "note_ignored" }
  | { kind: "no_tests"; profileName: string }
  | { kind: "approval_required" };

/** Returns why the verified `task` needs the owner's approval, or `null` if the loop may approve it. */
export function getApprovalBlockReason(
  backlog: Backlog,
  task: TaskWithStatus<"review.awaiting_human" | "review.integrating">,
): ApprovalBlockReason | null {
  const changes = listUnacceptedChanges(task.test_integrity?.changes ?? []);
  if (changes.length > 0 && !allowsTestChanges(getPlan(backlog, task), task))
    return { kind: "test_changes", changes, reviewNote: task.test_integrity?.review_note ?? null };
  if (task.note_head_sha) return { kind: "note_ignored" };
  const paths = task.status.verified.protected_paths;
  if (paths.length > 0) return { kind: "protected_paths", paths };
  if (getPlan(backlog, task).auto !== "merge") return { kind: "approval_required" };
  const { hasTestPolicy, profileName } = resolveFlow(backlog.config, getFlowName(task));
  return hasTestPolicy || task.status.verified.has_effective_check ? null : { kind: "no_tests", profileName };
}

/** The setting of `task` takes precedence over that of its `plan`. */
export const allowsTestChanges = (plan: Plan, task: Task): boolean =>
  task.settings.allow_test_changes ?? plan.settings.allow_test_changes ?? false;

export const isApprovedByOwner = ({ status }: Task): boolean => "approver" in status && status.approver === "owner";
