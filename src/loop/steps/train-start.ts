// Selects the members of a new train.

import type { Backlog } from "../../model/backlog.ts";
import { isBatchMemberImminent, mayJoinBatch } from "../../model/batches.ts";
import { getPullRequestBlock } from "../../model/block-reasons.ts";
import type { Config } from "../../model/config.ts";
import type { RevertIndex } from "../../model/dependencies.ts";
import { getLandingDependencyBlock, hasStackChanged } from "../../model/dependencies.ts";
import { getGateCommands, isJobSandboxed, resolveFlow } from "../../model/flow.ts";
import { getTrainDirectory } from "../../model/jobs.ts";
import { usesPullRequests } from "../../model/pull-request-rules.ts";
import { getLandingReservationBlock } from "../../model/reservations.ts";
import { computeSchedulerUsage } from "../../model/scheduler-usage.ts";
import { getSkipReason } from "../../model/skip-reasons.ts";
import type { Task } from "../../model/task.ts";
import { isBatched } from "../../model/task.ts";
import type { TrainCandidate } from "../../model/train.ts";
import { createTrainRecord } from "../../model/train.ts";
import { recordGateStart } from "../../model/transitions/gate.ts";
import { getGateSettings } from "../../model/workers.ts";
import type { DecisionBuilder } from "../decision-builder.ts";
import type { LoopSnapshot } from "../snapshot.ts";
import { isApprovalValid } from "./approve.ts";
import { mayStartGate } from "./gate-run.ts";

/** Whether the verdicts, the approval and the predecessors of `task` still allow it to land. */
export function isEligibleForTrain(snapshot: LoopSnapshot, index: RevertIndex, task: TrainCandidate): boolean {
  const { digest } = task.status.verified;
  // A task that this decision verified has no digest in the snapshot yet.
  const hasSameVerdicts = (snapshot.verdictDigests.get(task.id) ?? digest) === digest;
  if (!hasSameVerdicts || getSkipReason(snapshot, task) || hasStackChanged(snapshot, index, task)) return false;
  return isBatched(task) ? mayJoinBatch(snapshot, task) : isApprovalValid(snapshot, task);
}

export function startTrain(builder: DecisionBuilder, target: string, tasks: TrainCandidate[]): void {
  const { snapshot } = builder;
  if (tasks.length === 0) return;
  const usage = computeSchedulerUsage(snapshot);
  const candidates = tasks.filter(
    (task) =>
      isEligibleForTrain(snapshot, usage, task) &&
      !getPullRequestBlock(snapshot, usage, task) &&
      mayStartGate(builder, task) &&
      !getLandingReservationBlock(snapshot, usage, task),
  );
  const selectedTasks = Map.groupBy(candidates, (task) => getPolicyKey(snapshot.config, task))
    .values()
    .map((compatibleTasks) => selectMembers(snapshot, usage, compatibleTasks))
    .find(({ length }) => length > 0);
  if (!selectedTasks) return;
  const mayGrow = selectedTasks.length < snapshot.config.integration.max_batch && selectedTasks.every(isBatched);
  if (mayGrow && !snapshot.scope && isBatchMemberImminent(snapshot, target)) return;
  const token = builder.createJobToken();
  const job = { token, directory: getTrainDirectory(token) };
  const members = selectedTasks.map((task) => builder.putTask(recordGateStart(task, job, snapshot)));
  builder.putTrain(createTrainRecord(job, target, members));
  builder.addEffect({ kind: "train", members, job });
}

/** The members of a train share a gate profile, a sandbox policy and a list of commands. */
function getPolicyKey(config: Config, task: Task): string {
  const job = { kind: "train", config, ...getGateSettings(task), is_batched: isBatched(task) } as const;
  return JSON.stringify([isJobSandboxed(job), resolveFlow(config, job.flow).profileName, getGateCommands(job)]);
}

/** Returns at most `max_batch` of `candidates` in claim order, except that a stacked task follows its predecessors. */
function selectMembers(backlog: Backlog, index: RevertIndex, candidates: Task[]): Task[] {
  const membersById = new Map<string, Task>();
  const hasRoomFor = (task: Task): boolean =>
    [task, ...membersById.values()].every(
      ({ gate }) => membersById.size < (gate?.max_train_size ?? Number.POSITIVE_INFINITY),
    );
  const isSelectable = (task: Task): boolean =>
    !membersById.has(task.id) &&
    hasRoomFor(task) &&
    !getLandingDependencyBlock(backlog, index, task, ({ id }) => membersById.has(id));
  // A forge merges one pull request at a time, so each must pass directly on the target.
  const maxSize = usesPullRequests(backlog.config) ? 1 : backlog.config.integration.max_batch;
  while (membersById.size < maxSize) {
    const task = candidates.find(isSelectable);
    if (!task) break;
    membersById.set(task.id, task);
  }
  return [...membersById.values()];
}
