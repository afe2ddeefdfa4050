// Opens the pull request of an approved task at most once, whenever the process is killed.
import type { PullRequest } from "../../forge/interface.ts";
import { getTaskBranch } from "../../model/backlog.ts";
import { ArcError } from "../../model/errors.ts";
import { isWithdrawn } from "../../model/pull-request-rules.ts";
import { hasStatus } from "../../model/task.ts";
import {
  acceptPushedCommit,
  fetchTaskTips,
  hasStackBase,
  mergeOwnChange,
  pushBranch,
  type SubmittedTask,
} from "./branch.ts";
import { createObservation, observePullRequest, type PullRequestChange } from "./observe.ts";
import { updateTaskBranch } from "./record.ts";
import type { ForgeSession } from "./session.ts";
import { composePullRequest, formatTaskMarker } from "./text.ts";

/** Allows for the difference between the clocks of this machine and of the forge. */
const MAX_CLOCK_SKEW_MS = 24 * 3600 * 1000;

/** Handles the state `opening`. In that state, `number` is that of an earlier pull request of `task`, if it has one. */
export async function openPullRequest(session: ForgeSession, task: SubmittedTask): Promise<PullRequestChange> {
  const { forge, config } = session;
  const { number, is_closure_handled } = task.pull_request;
  // The flag is cleared before anything is created, so that a later cancellation closes what a crash left unrecorded.
  if (is_closure_handled && !isWithdrawn(task)) return { is_closure_handled: false };
  const unrecordedPullRequest = await findUnrecordedPullRequest(session, task);
  if (unrecordedPullRequest) return observePullRequest(session, task, unrecordedPullRequest);
  const earlierPullRequest = number === null ? null : await forge.getPullRequest(number);
  const earlierChange = earlierPullRequest && (await observePullRequest(session, task, earlierPullRequest));
  if (earlierChange?.state === "open" || earlierChange?.merge) return earlierChange;
  if (!hasStatus(task, "review.integrating")) return { is_closure_handled: isWithdrawn(task) };

  const obstacle = await prepareBranches(session, task);
  if (obstacle) return obstacle;
  const reopenedPullRequest =
    earlierPullRequest?.state === "closed" &&
    (await forge.updatePullRequest(earlierPullRequest.number, { state: "open" }));
  const pullRequest =
    reopenedPullRequest ||
    (await forge.createPullRequest({
      head: getTaskBranch(config, task),
      base: task.target,
      ...composePullRequest(session.context, task),
    }));
  return observePullRequest(session, task, pullRequest);
}

/** Returns the pull request that a killed process created, or an open one that a person created from the task's branch. */
async function findUnrecordedPullRequest(
  { forge, config }: ForgeSession,
  task: SubmittedTask,
): Promise<PullRequest | undefined> {
  const since = new Date(Date.parse(task.created_at) - MAX_CLOCK_SKEW_MS).toISOString();
  return (await forge.findPullRequests(getTaskBranch(config, task), since)).find(
    ({ number, state, baseBranch, body }) =>
      (state === "open" && baseBranch === task.target) ||
      (number > (task.pull_request.number ?? 0) && body.includes(formatTaskMarker(task))),
  );
}

/**
 * Creates the target branch if it is missing, and moves a stacked task onto it. Returns the observation that prevents
 * the pull request from being opened now, or `null`.
 */
async function prepareBranches(session: ForgeSession, task: SubmittedTask): Promise<PullRequestChange | null> {
  const tips = await fetchTaskTips(session, task);
  const { mainSha } = tips;
  if (!tips.taskTip)
    throw new ArcError(
      "refused",
      `the remote has no branch ${getTaskBranch(session.config, task)}; to push it again: radian arc reverify ${task.id}`,
    );
  const pushed_sha = await acceptPushedCommit(session, task, tips);
  if (pushed_sha) return { observation: createObservation(task, { pushed_sha }) };
  const merge = await mergeOwnChange(session, task, mainSha);
  if ("conflict" in merge) return { observation: createObservation(task, merge) };
  // An empty change needs no pull request. An observation without an unmet rule lets its train start.
  if (merge.tree === (await session.git.history.getTreeId(mainSha)))
    return { observation: createObservation(task, {}) };
  if (await hasStackBase(session, task, mainSha)) {
    await updateTaskBranch(session, task, { mainSha, tree: merge.tree, isRequired: false });
    return { observation: null };
  }
  if (tips.createsTarget) await pushBranch(session, { branch: task.target, to: mainSha, expected: null });
  return null;
}
