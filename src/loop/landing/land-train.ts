// The only code that pushes main: a fast-forward from exactly the base that the train was tested on.

import type { Git } from "../../git/index.ts";
import { createGitFromConfig } from "../../git/index.ts";
import { getLandingLockPath } from "../../jobs/job-directory.ts";
import { groupTasksByPlan } from "../../model/backlog.ts";
import { formatTaskTrailer } from "../../model/commit-message.ts";
import type { Config } from "../../model/config.ts";
import { isArcError } from "../../model/errors.ts";
import type { LoopEvent } from "../../model/events.ts";
import { usesPullRequests } from "../../model/pull-request-rules.ts";
import { findTargetTip, listTargetBranches } from "../../model/target-branch.ts";
import type { Task, TaskWithStatus } from "../../model/task.ts";
import { hasStatus } from "../../model/task.ts";
import type { Train, TrainPush } from "../../model/train.ts";
import type { PushOutcome } from "../../model/transitions/landing.ts";
import {
  addPlanSuggestions,
  applyPushOutcome,
  createMergeEvents,
  recordLandingOutage,
} from "../../model/transitions/landing.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { FileLock } from "../../system/lock.ts";
import { tryAcquireLock } from "../../system/lock.ts";
import { createProcessTagEnvironment, killTaggedProcesses } from "../../system/processes.ts";
import { getTipCacheOption } from "../../task-branch/remote-snapshot.ts";
import type { LoopContext } from "../context.ts";
import { readSubmittedTask } from "../forge/record.ts";
import { createGateRetryEvent } from "../steps/gate-run.ts";
import { mergePullRequest } from "./merge-pull-request.ts";

type LandingMember = TaskWithStatus<"review.ready_to_merge">;

/**
 * Pushes `train` and records the outcome for each member. `pushLock` is the landing lock that was acquired before the
 * landing was recorded. If it is `null`, nothing is pushed: the remote is only asked what an earlier push landed.
 */
export async function landTrain(
  context: LoopContext,
  config: Config,
  train: Train,
  pushLock: FileLock | null,
  signal: AbortSignal,
): Promise<void> {
  using lock = pushLock ?? tryAcquireLock(getLandingLockPath(context, train.job));
  if (!lock) return;
  const members = readLandingMembers(context, train);
  const [firstMember] = members;
  if (!firstMember) return;
  const tag = `landing-${train.id}`;
  if (!pushLock) await killTaggedProcesses(tag);
  const env = createProcessTagEnvironment(tag);
  const push = pushLock && train.push;
  // A train that adds no commit has nothing to merge.
  const isForgeMerge = usesPullRequests(config) && !(push && push.top_sha === push.base_sha);
  const task = isForgeMerge && readSubmittedTask(context, config, firstMember.id);
  // Without `await`, `lock` would be released before the merge ends.
  if (task) return await mergePullRequest(context, config, task, push, { signal, env });
  const git = createGitFromConfig(context.repository, config, {
    signal,
    env,
    tipCache: getTipCacheOption(context.store.paths.root, config),
  });
  const recordResult = await pushAndVerify(git, config, train.target, push, members).then(
    (outcomes) => (transaction: Transaction) => recordOutcomes(context, transaction, train, outcomes),
    (error: unknown) => {
      if (!isArcError(error, "unreachable")) throw error;
      return (transaction: Transaction) => recordOutage(context, transaction, train, error.message);
    },
  );
  for (const event of await context.store.runTransaction(recordResult)) context.emitEvent(event);
}

const readLandingMembers = ({ store }: LoopContext, train: Train): LandingMember[] =>
  train.members
    .map((id) => store.records.readTask(id))
    .filter((task) => hasStatus(task, "review.ready_to_merge"))
    .filter(({ status }) => status.landing.train.token === train.id);

/** Returns the outcome of each member, by task id. */
async function pushAndVerify(
  git: Git,
  config: Config,
  target: string,
  push: TrainPush | null,
  members: LandingMember[],
): Promise<Map<string, PushOutcome>> {
  const update = push &&
    push.top_sha !== push.base_sha && {
      branch: target,
      to: push.top_sha,
      expected: push.creates_target ? null : push.base_sha,
    };
  const [result] = update ? await git.remote.pushBranches([update]) : [];
  if (result?.status === "ok") return new Map(members.map(({ id }) => [id, { outcome: "merged" }]));
  // A push can succeed although it reported a failure, so the history of the target decides.
  const tip = findTargetTip(config, target, await git.remote.fetchBranches(listTargetBranches(config, target)));
  const failure: PushOutcome =
    result?.status === "refused" && push && tip === push.base_sha
      ? { outcome: "refused", message: result.message, target, base_sha: push.base_sha }
      : { outcome: "missed" };
  // Concurrently: in a busy loop, each sequential call would wait for a whole decision.
  const entries = members.map(async (member): Promise<[string, PushOutcome]> => {
    const { id, status } = member;
    const isMerged = tip && (await git.history.isAncestor(status.landing.commit, tip));
    return [id, isMerged ? { outcome: "merged", commit: await findUnreportedMerge(git, member) } : failure];
  });
  return new Map(await Promise.all(entries));
}

/**
 * Returns the commit with which a forge merged the pull request of `member` without reporting it, as Gitea may if its
 * client is killed. The recorded commit is then only the tip of the target, which may be another task's.
 */
async function findUnreportedMerge(git: Git, member: LandingMember): Promise<string | undefined> {
  if (!member.pull_request || !member.base_sha) return undefined;
  const commits = await git.history.listCommitDetails(member.base_sha, member.status.landing.commit);
  return commits.findLast(({ message }) => message.split("\n").includes(formatTaskTrailer(member.id)))?.sha;
}

function recordOutage(context: LoopContext, transaction: Transaction, train: Train, message: string): LoopEvent[] {
  const { store } = context;
  const storedTrain = store.records.findTrain(train.id) ?? train;
  transaction.putTrain(recordLandingOutage(storedTrain, message, { now: Date.now(), ...store.readConfig() }));
  return readLandingMembers(context, train).map((task) => createGateRetryEvent(task, { cause: "error", message }));
}

function recordOutcomes(
  context: LoopContext,
  transaction: Transaction,
  train: Train,
  outcomes: Map<string, PushOutcome>,
): LoopEvent[] {
  const { store } = context;
  const transitionContext = { now: Date.now(), ...store.readConfig() };
  const mergedTasks: Task[] = [];
  const events = readLandingMembers(context, train).flatMap((member): LoopEvent[] => {
    const pushOutcome = outcomes.get(member.id) ?? { outcome: "missed" };
    const task = applyPushOutcome(member, pushOutcome, transitionContext);
    transaction.putTask(task, `push_${pushOutcome.outcome}`);
    if (pushOutcome.outcome !== "merged") return [createGateRetryEvent(task, { cause: "target_moved" })];
    mergedTasks.push(task);
    const { landing } = member.status;
    return createMergeEvents(task, { ...landing, commit: pushOutcome.commit ?? landing.commit });
  });
  for (const [id, tasks] of groupTasksByPlan(mergedTasks)) {
    const plan = store.records.readPlan(id);
    const updatedPlan = addPlanSuggestions(plan, tasks);
    if (updatedPlan !== plan) transaction.putPlan(updatedPlan);
  }
  return events;
}
