// Applies the result of a train to its members, and records the landing of those that passed.

import { posix } from "node:path";
import { allowsTestChanges } from "../../model/approval.ts";
import type { CommandOutcome } from "../../model/command-run.ts";
import { getLandingDependencyBlock } from "../../model/dependencies.ts";
import type { TrainMemberResult, TrainResult } from "../../model/records.ts";
import type { StageVerdict } from "../../model/stages.ts";
import type { ApprovedTask, BatchedTask, Task } from "../../model/task.ts";
import { formatAttemptId, getAttemptDirectory, isBatched } from "../../model/task.ts";
import { listUnacceptedChanges } from "../../model/test-changes.ts";
import type { Train, TrainCandidate } from "../../model/train.ts";
import { addTestChanges, setProtectedPaths } from "../../model/transitions/approval.ts";
import type { TransitionContext } from "../../model/transitions/context.ts";
import { formatTransitionTime } from "../../model/transitions/context.ts";
import { applyGateFailure, markTaskVerified, recordTrainCompletion } from "../../model/transitions/gate.ts";
import { recordLanding } from "../../model/transitions/landing.ts";
import { transitionToVerifying } from "../../model/transitions/task.ts";
import type { DecisionBuilder } from "../decision-builder.ts";
import { grantApproval } from "./approve.ts";
import { collectGateResult, createGateRetryEvent } from "./gate-run.ts";
import { indexReverts } from "./stacks.ts";
import { isEligibleForTrain } from "./train-start.ts";
import { createGateFailureEvent } from "./verify.ts";

type PassedResult = Extract<TrainMemberResult, { outcome: "passed" }>;

export function collectTrainResult(builder: DecisionBuilder, train: Train, testedMembers: TrainCandidate[]): void {
  const { snapshot } = builder;
  const result = collectGateResult(builder, testedMembers)?.result;
  if (result?.kind !== "train") return;
  const memberResults = new Map(result.members.map((member) => [member.task, member]));
  const members = testedMembers
    .map((task, memberIndex) => addTrainRuns(task, memberIndex === 0 ? result.flaky_runs : []))
    .flatMap((task) => applyTrainFindings(builder, recordTrainCompletion(task), memberResults.get(task.id)) ?? []);
  const index = indexReverts(builder);
  const mayLand = (task: TrainCandidate): boolean =>
    isEligibleForTrain(snapshot, index, task) &&
    task.gate?.config_hash === snapshot.configHash &&
    !getLandingDependencyBlock(snapshot, index, task, ({ id }) => memberResults.get(id)?.outcome === "passed");
  const landableIds = new Set(members.filter(mayLand).map(({ id }) => id));
  const passedMembers = result.members.filter(({ outcome }) => outcome === "passed");
  // Only the top of the stack was tested, so the result is void if a passed member can no longer land.
  const isResultValid = passedMembers.every(({ task }) => landableIds.has(task));
  for (const task of members) {
    const memberResult = isResultValid ? memberResults.get(task.id) : undefined;
    const verdict = isBatched(task) && memberResult && createBatchVerdict(snapshot, task, train, result, memberResult);
    if (verdict) builder.addEffect({ kind: "batch_verdict", task, verdict });
    if (memberResult?.outcome !== "passed") {
      applyMemberFailure(builder, task, memberResult);
      continue;
    }
    const approvedTask = isBatched(task) ? approveBatchedTask(builder, task, result) : task;
    const stableRuns = memberResult === passedMembers.at(-1) ? result.top_runs?.filter(({ flaky }) => !flaky) : [];
    recordMemberLanding(builder, addTrainRuns(approvedTask, stableRuns), memberResult, train);
  }
  if (!isResultValid || passedMembers.length === 0) return;
  const { base_sha, top_sha, creates_target } = result;
  const push = { base_sha, top_sha: top_sha ?? base_sha, creates_target };
  builder.addEffect({
    kind: "land",
    train: builder.putTrain({ ...train, push, members: passedMembers.map(({ task }) => task) }),
    push: true,
  });
}

/**
 * `gate.protected_paths`, the gate's commands and main may have changed since `task` was verified. Returns `null` for
 * a batched task with such a finding, which leaves the train: only its own verification can ask the reviewer.
 */
function applyTrainFindings(
  builder: DecisionBuilder,
  task: TrainCandidate,
  result: TrainMemberResult | undefined,
): TrainCandidate | null {
  if (result?.outcome !== "passed") return task;
  if (!isBatched(task)) {
    const updatedTask = result.new_test_changes ? addTestChanges(task, result.new_test_changes) : task;
    return result.protected_paths ? setProtectedPaths(updatedTask, result.protected_paths) : updatedTask;
  }
  const changes = listUnacceptedChanges([...(task.test_integrity?.changes ?? []), ...(result.new_test_changes ?? [])]);
  const hasHeldChange = changes.length > 0 && !allowsTestChanges(builder.getPlan(task), task);
  if (!hasHeldChange && !result.protected_paths?.length) return task;
  builder.moveTask(transitionToVerifying(task, { alone: true }), "left_batch");
  return null;
}

/** Each run of a train is stored in only one member, so that the report counts it once. */
const addTrainRuns = <Member extends Task>(task: Member, runs: CommandOutcome[] = []): Member =>
  runs.length > 0 ? { ...task, train_runs: [...(task.train_runs ?? []), ...runs] } : task;

/** Emits the same events as a task that is verified, approved and integrated separately. */
function approveBatchedTask(builder: DecisionBuilder, task: BatchedTask, { pid = 0 }: TrainResult): ApprovedTask {
  const event = { type: "verified", task: task.id, attempt: formatAttemptId(task) } as const;
  const verifiedTask = builder.putTask(markTaskVerified(task, task.status.verified), event);
  const approvedTask = grantApproval(builder, verifiedTask, "auto");
  builder.emitEvent({ type: "integration_started", task: task.id, pid });
  return { ...approvedTask, gate: task.gate };
}

function recordMemberLanding(builder: DecisionBuilder, task: ApprovedTask, result: PassedResult, train: Train): void {
  const landing = { train: train.job, commit: result.commit, touches_arc_code: result.touches_arc_code };
  builder.putTask({ ...recordLanding(task, landing), flaky_train: result.flaky }, "train_passed");
}

/** A member with no `result`, or a deferred one, keeps its status and joins the next train. */
function applyMemberFailure(builder: DecisionBuilder, task: Task, result: TrainMemberResult | undefined): void {
  if (result?.outcome === "fault") {
    const failedTask = applyGateFailure(task, result.fault, builder.snapshot);
    builder.putTask(failedTask, createGateFailureEvent(task, failedTask, result.fault));
  } else if (result?.outcome === "moved") builder.moveTask(transitionToVerifying(task), "branch_moved");
  else if (task.gate?.config_hash === builder.snapshot.configHash) builder.putTask(task);
  else
    builder.putTask(task, createGateRetryEvent(task, { cause: "error", message: "config.toml changed while it ran" }));
}

/** Returns `null` if the batch did not judge `task`. */
function createBatchVerdict(
  context: TransitionContext,
  task: Task,
  train: Train,
  result: TrainResult,
  memberResult: TrainMemberResult,
): StageVerdict<"commands"> | null {
  const failedResult = memberResult.outcome === "fault" ? memberResult : null;
  const suite =
    memberResult.outcome === "passed" ? { commit: result.top_sha, runs: result.top_runs ?? [] } : failedResult?.suite;
  if (!suite || !task.head_sha) return null;
  // A verdict's paths are relative to the attempt directory.
  const trainPath = posix.relative(`/${getAttemptDirectory(task)}`, `/${train.job.directory}`);
  const testedMembers = result.members.filter((member) => member.outcome === "passed" || member === memberResult);
  return {
    schema_version: 1,
    stage: "commands",
    verdict: failedResult ? "fail" : "pass",
    head_sha: task.head_sha,
    main_sha: result.base_sha,
    candidate_sha: suite.commit ?? result.base_sha,
    at: formatTransitionTime(context),
    commands: suite.runs.map((run) => ({ ...run, log: posix.join(trainPath, run.log) })),
    reused: suite.runs.length === 0,
    red_main: failedResult?.fault.cause === "red_main",
    batch: testedMembers.map((member) => member.task),
  };
}
