// Converts the state of a pull request on the forge to a change of its record. Writes nothing to the forge.
import type { PullRequest } from "../../forge/interface.ts";
import type { PullRequestObservation, PullRequestRecord, UnmetRule } from "../../model/pull-request.ts";
import {
  acceptsFeedback,
  findCurrentObservation,
  getObservationKey,
  isWithdrawn,
} from "../../model/pull-request-rules.ts";
import type { Task } from "../../model/task.ts";
import { getIsoTimestamp } from "../../system/clock.ts";
import { acceptPushedCommit, fetchTaskTips, findMerge, mergeOwnChange, type SubmittedTask } from "./branch.ts";
import { readCheckStatus, readReviewStatus } from "./feedback.ts";
import type { ForgeSession } from "./session.ts";

export type PullRequestChange = Partial<PullRequestRecord>;

export const createObservation = (task: Task, fields: Partial<PullRequestObservation>): PullRequestObservation => ({
  key: getObservationKey(task),
  since: findCurrentObservation(task)?.since ?? getIsoTimestamp(),
  updated_at: "",
  unmet_rules: [],
  failed_checks: [],
  new_reviews: [],
  pushed_sha: null,
  conflict: null,
  ...fields,
});

export async function observePullRequest(
  session: ForgeSession,
  task: SubmittedTask,
  pullRequest: PullRequest,
): Promise<PullRequestChange> {
  const { number, url, state, headSha, baseBranch } = pullRequest;
  const { is_closure_handled } = task.pull_request;
  const fields = { number, url, observation: null, is_closure_handled: is_closure_handled || isWithdrawn(task) };
  if (state === "open") {
    const observation = acceptsFeedback(task) ? await observeOpenPullRequest(session, task, pullRequest) : null;
    return {
      ...fields,
      state,
      head_sha: headSha,
      is_closure_handled: is_closure_handled && isWithdrawn(task),
      observation,
    };
  }
  const merge = state === "merged" ? await findMerge(session, task, pullRequest) : null;
  if (merge) return { ...fields, state, merge };
  // A merge into another branch ends the pull request as a closure does.
  if (state === "closed" || baseBranch !== task.target) return { ...fields, state: "closed" };
  return { ...fields, state, observation: createObservation(task, { unmet_rules: [{ kind: "merge_missing" }] }) };
}

async function observeOpenPullRequest(
  session: ForgeSession,
  task: SubmittedTask,
  pullRequest: PullRequest,
): Promise<PullRequestObservation> {
  const { headSha, baseBranch, isDraft, mayConflict, updatedAt: updated_at } = pullRequest;
  const { update } = task.pull_request;
  const isHeadCurrent = headSha === task.head_sha;
  // A forge updates a pull request some time after a push, so the remote's tips decide.
  const isUpdatePending = update !== null && update.previous_sha === task.head_sha;
  const tips = !isHeadCurrent || mayConflict || isUpdatePending ? await fetchTaskTips(session, task) : null;
  const pushed_sha = tips && (await acceptPushedCommit(session, task, tips));
  if (pushed_sha) return createObservation(task, { updated_at, pushed_sha });
  if (!isHeadCurrent) return createObservation(task, { updated_at, unmet_rules: [{ kind: "head_outdated" }] });

  const checks = await readCheckStatus(session, pullRequest, task.pull_request);
  const reviews = await readReviewStatus(session, pullRequest, task.pull_request);
  const unmet_rules: UnmetRule[] = [...checks.unmet_rules, ...reviews.unmet_rules];
  if (isDraft) unmet_rules.push({ kind: "draft" });
  if (baseBranch !== task.target) unmet_rules.push({ kind: "base_changed", base: baseBranch });
  if ((await session.getBranchRules(baseBranch)).requiresMergeQueue) unmet_rules.push({ kind: "merge_queue" });
  // A forge may run no checks on a pull request that conflicts, so the conflict cannot be left to the train.
  const merge = tips && mayConflict ? await mergeOwnChange(session, task, tips.mainSha) : null;
  const conflict = merge && "conflict" in merge ? merge.conflict : null;
  return createObservation(task, { ...checks, ...reviews, updated_at, unmet_rules, conflict });
}
