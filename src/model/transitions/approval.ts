import type { ApprovedTask, Task, TaskWithStatus } from "../task.ts";
import type { TestChange } from "../test-changes.ts";
import type { TrainCandidate } from "../train.ts";
import { updateGateRun } from "./gate.ts";
import { updatePullRequest } from "./pull-request.ts";
import { setTaskStatus } from "./task.ts";

export function markTaskApproved(
  task: TaskWithStatus<"review.awaiting_human">,
  approver: "owner" | "auto",
): ApprovedTask {
  return {
    ...task,
    gate: null,
    note_head_sha: undefined,
    status: { name: "review.integrating", verified: task.status.verified, approver },
  };
}

/** Makes the owner the approver of `task`, and clears the hold, the delay and the failure counts of its gate. Its pull request is read again. */
export const renewApproval = (task: ApprovedTask): Task => ({
  ...updatePullRequest(updateGateRun(task, { hold: null, delay: null, crash_count: 0, error_count: 0 }), {
    error: null,
    observation: null,
  }),
  status: { ...task.status, approver: "owner" },
});

export const withdrawApproval = (task: ApprovedTask): Task =>
  setTaskStatus(task, { name: "review.awaiting_human", verified: task.status.verified });

/** Keeps the status of `task`, but stops its train and discards the train's result. */
export const removeFromTrain = (task: TrainCandidate): Task => ({ ...setTaskStatus(task, task.status), gate: null });

export const setProtectedPaths = (task: ApprovedTask, protected_paths: string[]): ApprovedTask => ({
  ...task,
  status: { ...task.status, verified: { ...task.status.verified, protected_paths } },
});

/** Adds the `changes` that a train found. The reviewer has not seen them, so its earlier answer is dropped. */
export const addTestChanges = (task: ApprovedTask, changes: TestChange[]): ApprovedTask => ({
  ...task,
  test_integrity: { changes: [...(task.test_integrity?.changes ?? []), ...changes], review_note: null },
});
