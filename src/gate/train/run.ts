import { isDeepStrictEqual } from "node:util";
import { withStageSlot } from "../../jobs/stage-queue.ts";
import type { CommandRun } from "../../model/command-run.ts";
import { touchesArcCode } from "../../model/config.ts";
import { getGateCommands } from "../../model/flow.ts";
import type { TrainJob } from "../../model/jobs.ts";
import type { TrainResult } from "../../model/records.ts";
import { checkWithCachedTips, fetchRemoteSnapshot, type RemoteSnapshot } from "../../task-branch/remote-snapshot.ts";
import { withCommandRunner } from "../command-runner.ts";
import type { GateContext } from "../context.ts";
import { checkTrainIntegrity } from "../integrity/train-check.ts";
import { listProtectedPaths } from "../task-change.ts";
import { testMergeCommit } from "./merge-commit.ts";
import { buildTrainStack, type TrainStack } from "./stack.ts";
import { type StackTestResult, testStack } from "./stack-testing.ts";

/** Stacks `job.members` on main and determines which of them can land. Does not push: the loop lands the result. */
export async function runTrain(gate: GateContext<TrainJob>): Promise<TrainResult> {
  const flakyRunsByLog = new Map<string, CommandRun>();
  const result = await findLandableMembers({ ...gate, onFlakyRun: (run) => flakyRunsByLog.set(run.log, run) });
  return { ...result, ...(flakyRunsByLog.size > 0 && { flaky_runs: [...flakyRunsByLog.values()] }) };
}

async function findLandableMembers(gate: GateContext<TrainJob>): Promise<TrainResult> {
  if (gate.job.merged_sha) return testMergeCommit(gate, gate.job.merged_sha);
  const result = await checkTrainIntegrity(gate, await buildAndTestStack(gate));
  if (result) return result;
  // Main's tests fail on the stack, so it is halved until they pass or one member remains.
  const { members } = gate.job;
  const halfLength = Math.ceil(members.length / 2);
  const halfResult = await findLandableMembers({
    ...gate,
    job: { ...gate.job, members: members.slice(0, halfLength) },
  });
  const deferredMembers = members.slice(halfLength).map(({ task }) => ({ task, outcome: "deferred" as const }));
  return { ...halfResult, members: [...halfResult.members, ...deferredMembers] };
}

async function buildAndTestStack(gate: GateContext<TrainJob>): Promise<TrainResult> {
  const { job, signal } = gate;
  const initialStack = await checkWithCachedTips(
    job,
    async (listedAfter) => buildTrainStack(gate, await fetchMemberTips(gate, listedAfter)),
    ({ excludedMembers }) => excludedMembers.some(({ outcome }) => outcome !== "deferred"),
  );
  if (!needsCommandRun(gate, initialStack))
    return buildTrainResult(job, initialStack, createAllPassedResult(initialStack));
  return withStageSlot(job, "commands", signal, async (hasWaited) => {
    const stack = hasWaited ? await rebuildStackIfRemoteChanged(gate, initialStack) : initialStack;
    const testResult = needsCommandRun(gate, stack)
      ? await withCommandRunner(gate, (runSuite) => testStack(gate, stack, runSuite))
      : createAllPassedResult(stack);
    return buildTrainResult(job, stack, testResult);
  });
}

const fetchMemberTips = (gate: GateContext<TrainJob>, listedAfter?: number): Promise<RemoteSnapshot> =>
  fetchRemoteSnapshot(
    gate,
    gate.job.members.map(({ branch }) => branch),
    listedAfter,
  );

function needsCommandRun({ job, passCache }: GateContext<TrainJob>, { stackedCommits }: TrainStack): boolean {
  const tip = stackedCommits.at(-1);
  return tip !== undefined && getGateCommands(job).length > 0 && !passCache.hasPass(tip.tree);
}

const createAllPassedResult = ({ stackedCommits }: TrainStack): StackTestResult => ({
  passingCommits: stackedCommits,
  runs: [],
  failedMembers: [],
});

async function rebuildStackIfRemoteChanged(gate: GateContext<TrainJob>, stack: TrainStack): Promise<TrainStack> {
  const remote = await fetchMemberTips(gate);
  return isDeepStrictEqual(remote, stack.remote) ? stack : buildTrainStack(gate, remote);
}

async function buildTrainResult(
  job: TrainJob,
  { remote, excludedMembers }: TrainStack,
  { passingCommits, runs, failedMembers }: StackTestResult,
): Promise<TrainResult> {
  const passedMembers = await Promise.all(
    passingCommits.map(async ({ member, change, commit }) => ({
      task: member.task,
      outcome: "passed" as const,
      commit,
      touches_arc_code: touchesArcCode(job.config, change.paths),
      flaky: runs.some((run) => run.flaky),
      protected_paths: await listProtectedPaths(job.config.gate.protected_paths, change.paths),
    })),
  );
  const resultsByTask = new Map(
    [...passedMembers, ...failedMembers, ...excludedMembers].map((result) => [result.task, result]),
  );
  return {
    kind: "train",
    base_sha: remote.mainSha,
    creates_target: remote.createsTarget,
    top_sha: passingCommits.at(-1)?.commit ?? null,
    top_runs: runs,
    pid: process.pid,
    members: job.members.map(({ task }) => resultsByTask.get(task) ?? { task, outcome: "deferred" }),
  };
}
