import { expect, test } from "vitest";
import { reconcileSelection } from "../../src/tui/state/selection.ts";

function createMergePageState(queuedIds, selectedId) {
  const reviewQueue = queuedIds.map((id) => ({ id }));
  const tasks = new Map(reviewQueue.map((task) => [task.id, task]));
  return { page: "Merge", selectedId, viewModel: { reviewQueue, orderedTasks: reviewQueue, tasks, plans: new Map() } };
}

test.each([
  { remainingIds: ["a", "d", "e"], expectedId: "d" },
  { remainingIds: ["a", "b"], expectedId: "a" },
])(
  "when the review queue shrinks to $remainingIds, the selection moves to $expectedId",
  ({ remainingIds, expectedId }) => {
    const previousState = createMergePageState(["a", "b", "c", "d", "e"], "c");
    expect(reconcileSelection(previousState, createMergePageState(remainingIds, "c")).selectedId).toBe(expectedId);
  },
);
