import { appendTrainSuite, type TrainSuite } from "../../jobs/suite-log.ts";
import type { CommandRun } from "../../model/command-run.ts";
import type { TrainJob } from "../../model/jobs.ts";
import type { TrainMemberResult } from "../../model/records.ts";
import { deduplicateDenials } from "../../model/sandbox-denial.ts";
import { abbreviateSha } from "../../model/text.ts";
import { readSandboxDenials } from "../../sandbox/denial-log.ts";
import type { CommandSuiteOptions, CommandSuiteResult, CommandSuiteRunner } from "../command-runner.ts";
import type { GateContext } from "../context.ts";
import { createBrokenMainFailure } from "../failures.ts";
import { getRetryLimit, isCommandFlaky } from "../flaky-commands.ts";
import { bisectTrain } from "./bisect.ts";
import { listPredecessorsInTrain, type StackedCommit, type StackTip, stackMember, type TrainStack } from "./stack.ts";

/** The result of the key commands on a stack. A member that is in neither list is deferred to the next train. */
export interface StackTestResult {
  /** The prefix of the stack on whose last commit the key commands passed. */
  passingCommits: StackedCommit[];
  /** The runs on the last of `passingCommits`. Empty if its tree was in the pass cache. */
  runs: CommandRun[];
  failedMembers: TrainMemberResult[];
}

/** Runs the key commands on the last of `stackedCommits`, and bisects the stack if they fail. */
export async function testStack(
  gate: GateContext<TrainJob>,
  { base, stackedCommits }: TrainStack,
  runSuite: CommandSuiteRunner,
): Promise<StackTestResult> {
  const getPrefixTip = (length: number): StackTip => stackedCommits[length - 1] ?? base;
  const getIsolatedStack = createIsolatedStackBuilder(gate, base, stackedCommits);
  const runSuiteOnTip = createLoggedSuiteRunner(gate, base, stackedCommits, runSuite);
  const testTip = async (tip: StackTip | undefined): Promise<boolean> =>
    !!tip && !(await runSuiteOnTip(tip)).createFailure;
  const runPrefixOnce = (length: number): Promise<CommandSuiteResult> =>
    runSuiteOnTip(getPrefixTip(length), { defersRetries: true });
  const isCachedAsPassing = (tip: StackTip | undefined): boolean => !!tip && gate.passCache.hasPass(tip.tree);

  const bisection = await bisectTrain(stackedCommits.length, {
    hasCachedPrefixPass: (length) => isCachedAsPassing(getPrefixTip(length)),
    hasCachedMemberPass: async (memberIndex) => isCachedAsPassing((await getIsolatedStack(memberIndex))[0]),
    hasFailedInFlakyCommand: async (length) =>
      (await runPrefixOnce(length)).runs.some(({ passed, line }) => !passed && isCommandFlaky(gate.job, line)),
    testPrefix: (length) => testTip(getPrefixTip(length)),
    testPrefixOnce: async (length) => !(await runPrefixOnce(length)).createFailure,
    testMemberInIsolation: async (memberIndex) => testTip((await getIsolatedStack(memberIndex))[0]),
  });

  // `runSuiteOnTip` memoizes its results, so the calls below do not run the commands again.
  const attributeFailure = async (
    commits: StackedCommit[],
    failingTip: StackTip,
    parentTip: StackTip,
  ): Promise<TrainMemberResult[]> => {
    const { runs, createFailure } = await runSuiteOnTip(failingTip);
    const failure = createFailure?.(parentTip.commit);
    // If the bisection showed that the command is flaky, the next train tests the member with the additional retry.
    const hasRetryLeft = runs.some(
      (run) => !run.passed && (run.failure_count ?? 0) <= getRetryLimit(gate.job, run.line),
    );
    if (!failure || (failure.cause === "commands" && hasRetryLeft)) return [];
    const fault = failingTip === base ? createBrokenMainFailure(failure) : failure;
    return commits.map(({ member }) => ({
      task: member.task,
      outcome: "fault",
      fault,
      suite: { commit: failingTip.commit, runs },
    }));
  };
  if (bisection.kind === "red_main") {
    return { passingCommits: [], runs: [], failedMembers: await attributeFailure(stackedCommits, base, base) };
  }
  const passingCommits =
    bisection.kind === "fixing_member"
      ? await getIsolatedStack(bisection.memberIndex)
      : stackedCommits.slice(0, bisection.length);
  const passingTip = passingCommits.at(-1);
  // Another gate may have invalidated the cached pass that the bisection relied on.
  if (passingTip && !(await testTip(passingTip))) return { passingCommits: [], runs: [], failedMembers: [] };
  const failingCommit = bisection.kind === "prefix" ? stackedCommits[bisection.length] : undefined;
  return {
    passingCommits,
    runs: passingTip ? (await runSuiteOnTip(passingTip)).runs : [],
    failedMembers: failingCommit ? await attributeFailure([failingCommit], failingCommit, passingTip ?? base) : [],
  };
}

/**
 * Returns a memoized function that runs the commands on a tip, and records in the suite log which members the tip
 * contains and what the sandbox denied during its runs.
 */
function createLoggedSuiteRunner(
  { job }: GateContext<TrainJob>,
  base: StackTip,
  stackedCommits: StackedCommit[],
  runSuite: CommandSuiteRunner,
): (tip: StackTip | StackedCommit, options?: CommandSuiteOptions) => Promise<CommandSuiteResult> {
  const entriesByTip = new Map<StackTip, { result: CommandSuiteResult; denials: TrainSuite["denials"] }>();
  return async (tip, options) => {
    const entry = entriesByTip.get(tip);
    if (entry && (options?.defersRetries || !entry.result.hasDeferredRetries)) return entry.result;
    // A tip that is not in `stackedCommits` is one member, stacked directly on `base`.
    const prefix = stackedCommits.slice(0, stackedCommits.findLastIndex(({ commit }) => commit === tip.commit) + 1);
    const members = !("member" in tip) ? [] : prefix.length > 0 ? prefix : [tip];
    const suite = {
      log_prefix: tip === base ? "main" : abbreviateSha(tip.commit),
      commit: tip.commit,
      tasks: members.map(({ member }) => member.task),
      denials: entry?.denials ?? [],
    };
    const earlierDenialCount = readSandboxDenials(job.dir).length;
    appendTrainSuite(job.dir, { ...suite, passed: null });
    const result = await runSuite(tip.commit, suite.log_prefix, options);
    const denials = deduplicateDenials([...suite.denials, ...readSandboxDenials(job.dir).slice(earlierDenialCount)]);
    appendTrainSuite(job.dir, { ...suite, passed: !result.createFailure, denials });
    entriesByTip.set(tip, { result, denials });
    return result;
  };
}

/**
 * Returns a memoized function that stacks the member at `memberIndex` directly on `base`. Its result is empty if that
 * member needs the preceding members.
 */
function createIsolatedStackBuilder(
  gate: GateContext<TrainJob>,
  base: StackTip,
  stackedCommits: StackedCommit[],
): (memberIndex: number) => Promise<StackedCommit[]> {
  const stacksByIndex = new Map<number, Promise<StackedCommit[]>>();
  const buildStack = async (memberIndex: number): Promise<StackedCommit[]> => {
    const stackedCommit = stackedCommits[memberIndex];
    const isIndependent = stackedCommit && listPredecessorsInTrain(gate.job, stackedCommit.member).length === 0;
    const commitOrConflicts = isIndependent ? await stackMember(gate, base, stackedCommit) : [];
    return Array.isArray(commitOrConflicts) ? [] : [commitOrConflicts];
  };
  return (memberIndex) => stacksByIndex.getOrInsertComputed(memberIndex, buildStack);
}
