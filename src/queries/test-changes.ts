// A task's changes to tests and gate commands, as `show`, `report` and the TUI list them.
import { allowsTestChanges, isApprovedByOwner } from "../model/approval.ts";
import type { Plan } from "../model/plan.ts";
import { hasStatus, type Task } from "../model/task.ts";
import { formatTestChange, type TestChange, type TestChangeKind } from "../model/test-changes.ts";

export const RESOLUTION_LABELS = {
  held: "held",
  original_tests: "main's version did not fail",
  reviewer: "the reviewer found that the brief requires it",
  allowed: "allowed by allow_test_changes",
  owner: "approved by you",
};

export interface TestChangeView {
  task: string;
  path: string;
  /** `deleted` if the whole file was deleted. */
  change: "modified" | "deleted";
  kind: TestChangeKind;
  description: string;
  resolution: keyof typeof RESOLUTION_LABELS;
}

/** In any other state, `task.test_integrity` is missing or describes an earlier head. */
export const hasPassedVerification = (task: Task): boolean =>
  hasStatus(task, "review.awaiting_human", "review.integrating", "review.ready_to_merge", "done.merged");

/** Omits the edit of a file that has a more specific change. */
export function listTestChanges(task: Task): TestChange[] {
  const changes = hasPassedVerification(task) ? (task.test_integrity?.changes ?? []) : [];
  const specificPaths = new Set(changes.filter(({ kind }) => kind !== "test_edited").map(({ path }) => path));
  return changes.filter(({ kind, path }) => kind !== "test_edited" || !specificPaths.has(path));
}

export const formatTestChangeView = ({ description, resolution }: TestChangeView): string =>
  `${description} (${RESOLUTION_LABELS[resolution]})`;

export function listTestChangeViews(plan: Plan, task: Task): TestChangeView[] {
  return listTestChanges(task).map((change) => ({
    task: task.id,
    path: change.path,
    change: change.kind === "test_deleted" && change.subject === null ? "deleted" : "modified",
    kind: change.kind,
    description: formatTestChange(change),
    resolution: getResolution(plan, task, change),
  }));
}

function getResolution(plan: Plan, task: Task, { accepted, kind }: TestChange): TestChangeView["resolution"] {
  if (accepted) return kind === "test_edited" ? "original_tests" : "reviewer";
  if (allowsTestChanges(plan, task)) return "allowed";
  return isApprovedByOwner(task) || hasStatus(task, "done.merged") ? "owner" : "held";
}

/** Returns one line for each of `test_changes`, followed by the reviewer's answer. */
export function formatTestChangeList(detail: { test_changes: TestChangeView[]; test_review: string | null }): string {
  const lines = detail.test_changes.map(formatTestChangeView);
  return [...lines, ...(lines.length > 0 && detail.test_review ? [`Note: ${detail.test_review}`] : [])].join("\n");
}
