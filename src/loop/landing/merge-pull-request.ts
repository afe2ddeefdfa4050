// Lands a train of one task by merging its pull request, if the target is still the base that it was tested on.

import { escapeReferences } from "../../forge/text.ts";
import { getTaskBranch } from "../../model/backlog.ts";
import type { Config } from "../../model/config.ts";
import { ArcError } from "../../model/errors.ts";
import type { LoopEvent } from "../../model/events.ts";
import { isReadyToMerge } from "../../model/pull-request-rules.ts";
import { hasStatus, type Task } from "../../model/task.ts";
import type { TrainPush } from "../../model/train.ts";
import { applyPushOutcome, cancelLanding } from "../../model/transitions/landing.ts";
import type { LoopContext } from "../context.ts";
import { fetchTaskTips, type SubmittedTask } from "../forge/branch.ts";
import { observePullRequest, type PullRequestChange } from "../forge/observe.ts";
import { createErrorChange, savePullRequestChange, updateTaskBranch } from "../forge/record.ts";
import { type ForgeSession, handleForgeError, openForgeSession } from "../forge/session.ts";
import { createGateRetryEvent } from "../steps/gate-run.ts";

interface MergeOutcome {
  change: PullRequestChange;
  hasTargetMoved?: boolean;
}

/**
 * With `push` set to `null`, only reads whether an earlier landing merged. Unless the task merged, it returns to
 * `review.integrating`, even if the result is unknown: a later poll detects a merge in any state.
 */
export async function mergePullRequest(
  context: LoopContext,
  config: Config,
  task: SubmittedTask,
  push: TrainPush | null,
  { signal, env }: { signal: AbortSignal; env: Record<string, string> },
): Promise<void> {
  const { change, hasTargetMoved } = await openForgeSession(context, config, signal, env)
    .then((session) => requestMerge(session, task, push))
    .catch((error: unknown): MergeOutcome => {
      return { change: { ...createErrorChange(task, handleForgeError(error, signal), config), observation: null } };
    });
  const endLanding = (storedTask: Task): { task: Task; cause: string; event?: LoopEvent } => {
    if (!hasStatus(storedTask, "review.ready_to_merge")) return { task: storedTask, cause: "update" };
    if (!hasTargetMoved) return { task: cancelLanding(storedTask), cause: "merge_deferred" };
    const transitionContext = { now: Date.now(), ...context.store.readConfig() };
    const missedTask = applyPushOutcome(storedTask, { outcome: "missed" }, transitionContext);
    return {
      task: missedTask,
      cause: "push_missed",
      event: createGateRetryEvent(missedTask, { cause: "target_moved" }),
    };
  };
  await savePullRequestChange(context, task, change, change.merge ? undefined : endLanding);
}

async function requestMerge(session: ForgeSession, task: SubmittedTask, push: TrainPush | null): Promise<MergeOutcome> {
  const { forge, git, config } = session;
  const { number, state } = task.pull_request;
  if (number === null || state === "opening") return { change: { observation: null } };
  const observe = async (): Promise<PullRequestChange> => ({
    ...(await observePullRequest(session, task, await forge.getPullRequest(number))),
    error: null,
  });
  const change = await observe();
  if (!push || change.state !== "open" || !change.observation || !isReadyToMerge(change.observation)) return { change };

  const { subject, body } = splitCommitMessage((await git.history.getCommitDetails(push.top_sha)).message);
  const { mainSha, taskTip } = await fetchTaskTips(session, task);
  if (mainSha !== push.base_sha) return { change, hasTargetMoved: true };
  if (!taskTip) throw new ArcError("refused", `the remote has no branch ${getTaskBranch(config, task)}`);
  const request = {
    headSha: task.head_sha,
    style: config.integration.style,
    title: escapeReferences(subject),
    message: body,
  };
  const result = await forge.mergePullRequest(number, request);
  if (result.status === "merged") return { change: await observe() };
  if (result.status === "behind" && !(await git.history.isAncestor(mainSha, task.head_sha))) {
    await updateTaskBranch(session, task, {
      mainSha,
      tree: await git.history.getTreeId(push.top_sha),
      isRequired: true,
    });
    return { change: await observe() };
  }
  const message = result.status === "refused" ? result.message : `the branch is behind ${task.target}`;
  return { change: { ...(await observe()), ...createErrorChange(task, { cause: "merge_refused", message }, config) } };
}

function splitCommitMessage(message: string): { subject: string; body: string } {
  const [subject = "", ...lines] = message.trim().split("\n");
  return { subject, body: lines.join("\n").trim() };
}
