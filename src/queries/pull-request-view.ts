import type { PullRequestRecord } from "../model/pull-request.ts";
import { formatPullRequestError } from "../model/pull-request-format.ts";
import type { Task } from "../model/task.ts";

/** A task's pull request, as of the latest poll of the forge. */
export interface PullRequestView {
  number: number;
  state: Exclude<PullRequestRecord["state"], "opening">;
  /** The latest failure of a forge call, which the loop repeats. */
  error: string | null;
  /** The result of the key commands on the merge commit, or `null` before the merge. */
  merge_test: "pending" | "passed" | "failed" | null;
  merge_test_failure: string | null;
}

export function buildPullRequestView({ pull_request: record }: Task): PullRequestView | null {
  if (!record || record.number === null) return null;
  return {
    number: record.number,
    // A record that is `opening` and has a number is about to reopen that pull request.
    state: record.state === "opening" ? "closed" : record.state,
    error: record.error && formatPullRequestError(record.error),
    merge_test: record.merge?.test ?? null,
    merge_test_failure: record.merge?.test_failure ?? null,
  };
}
