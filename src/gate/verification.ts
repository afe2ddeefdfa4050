import { dequeueGateJob, listQueuedStages } from "../jobs/stage-queue.ts";
import { computeVerdictDigest } from "../jobs/verdict-files.ts";
import type { CommandRun } from "../model/command-run.ts";
import { resolveFlow } from "../model/flow.ts";
import type { VerifyJob } from "../model/jobs.ts";
import type { GateFailure, VerificationResult } from "../model/records.ts";
import { GATE_STAGES } from "../model/stages.ts";
import { toSingleLine } from "../model/text.ts";
import type { MergeCandidate } from "./candidate.ts";
import { commitCandidate, type MergedHead, validateAndMergeHead } from "./candidate.ts";
import { type GateContext, GateRefusedError } from "./context.ts";
import { formatInlinePaths } from "./failures.ts";
import { checkCandidateIntegrity, classifyForBatch } from "./integrity/verification-check.ts";
import type { StageResult } from "./stages/definition.ts";
import { runStage } from "./stages/run-stage.ts";
import { listProtectedPaths } from "./task-change.ts";

/** Conflict reservations ignore any further path of a task, which can only cost another rework. */
const MAX_RECORDED_PATHS = 500;

/** If several stages fail, the loop acts on the cause that comes first in this list. */
const CAUSE_PRECEDENCE: GateFailure["cause"][] = [
  "stack_conflict",
  "control_files",
  "rewound",
  "delivery",
  "conflict",
  "review",
  "commands",
  "red_main",
  "review_unusable",
];
/** The causes that a worker cannot fix. */
const EXTERNAL_CAUSES: GateFailure["cause"][] = ["red_main", "review_unusable"];

/** Runs the profile's stages concurrently on `job.head_sha` merged with main. */
export async function verifyAttempt(initialGate: GateContext<VerifyJob>): Promise<VerificationResult> {
  assertStagesSupported(initialGate.job);
  const head = await validateAndMergeHead(initialGate);
  const changedPaths = head.change?.paths ?? [];
  const protectedPaths = await listProtectedPaths(initialGate.job.config.gate.protected_paths, changedPaths);
  const mayBatch = !head.failure && initialGate.job.is_batched && protectedPaths.length === 0;
  const batchIntegrity = mayBatch
    ? await classifyForBatch(initialGate, await commitCandidate(initialGate, head))
    : null;
  const job = { ...initialGate.job, is_batched: batchIntegrity !== null };
  const flakyRunsByLog = new Map<string, CommandRun>();
  const gate = { ...initialGate, job, onFlakyRun: (run: CommandRun) => flakyRunsByLog.set(run.log, run) };
  const results = head.failure ? [] : await runEnabledStages(gate, head);
  const verdicts = results.flatMap(({ verdict }) => verdict ?? []);
  const reviewVerdict = verdicts.find((verdict) => verdict.stage === "review");
  const acceptanceVerdict = verdicts.find((verdict) => verdict.stage === "acceptance");
  const outcome = head.failure
    ? head.failure
    : (combineFailures(results.flatMap((result) => result.failure ?? [])) ??
      batchIntegrity ??
      (await checkCandidateIntegrity(gate, await findTestedCandidate(gate, head, verdicts))));
  const failure =
    "cause" in outcome ? (job.stack ? relateFailureToTarget(job, outcome, head.targetSha) : outcome) : null;
  for (const { log } of verdicts.flatMap((verdict) => ("commands" in verdict ? verdict.commands : [])))
    flakyRunsByLog.delete(log);
  return {
    kind: "verify",
    fault: failure,
    main_sha: failure?.main_sha ?? verdicts[0]?.main_sha ?? head.mainSha,
    base_sha: head.change?.baseSha ?? job.base_sha,
    candidate_sha: verdicts[0]?.candidate_sha ?? null,
    digest: computeVerdictDigest(job.dir),
    protected_paths: protectedPaths,
    changed_paths: changedPaths.slice(0, MAX_RECORDED_PATHS),
    is_batched: job.is_batched,
    ...("changes" in outcome && { test_integrity: outcome }),
    ...(flakyRunsByLog.size > 0 && { flaky_runs: [...flakyRunsByLog.values()] }),
    ...(acceptanceVerdict && {
      has_effective_check: job.checks?.some(
        (checkCommand) => !acceptanceVerdict.passing_on_main.includes(checkCommand),
      ),
    }),
    blocking: reviewVerdict?.blocking ?? [],
    suggestions: reviewVerdict?.suggestions ?? [],
  };
}

/** Returns the candidate of the `commands` verdict, which has a newer main than `head` if the stage waited for a slot. */
async function findTestedCandidate(
  gate: GateContext<VerifyJob>,
  head: MergedHead,
  verdicts: NonNullable<StageResult["verdict"]>[],
): Promise<MergeCandidate> {
  const candidate = await commitCandidate(gate, head);
  const verdict = verdicts.find(({ stage }) => stage === "commands");
  const isNewer =
    verdict &&
    verdict.main_sha !== candidate.mainSha &&
    (await gate.git.history.hasCommit(verdict.candidate_sha)) &&
    (await gate.git.history.isAncestor(candidate.mainSha, verdict.main_sha));
  return isNewer ? { ...candidate, commit: verdict.candidate_sha, mainSha: verdict.main_sha } : candidate;
}

/** The loop compares `main_sha` with the tip of the target branch, which the base of a stacked task never equals. */
const relateFailureToTarget = ({ stack = [] }: VerifyJob, failure: GateFailure, targetSha: string): GateFailure => ({
  ...failure,
  main_sha: targetSha,
  ...(failure.cause === "red_main" &&
    stack.length > 0 && {
      reason: `with ${formatInlinePaths(stack.map(({ task }) => task))} merged, ${failure.reason}`,
    }),
});

function assertStagesSupported(job: VerifyJob): void {
  const { profile, profileName } = resolveFlow(job.config, job.flow);
  const unknownStage = profile.stages.find((name) => !GATE_STAGES.some((stage) => stage === name));
  if (unknownStage === undefined) return;
  const problem = `gate.profiles.${profileName} has a stage this build does not run: ${unknownStage}`;
  throw new GateRefusedError(toSingleLine(`${problem} (it runs ${GATE_STAGES.join(", ")})`), false);
}

/** Returns the results in the order of `AUTOMATED_STAGES`. If several stages throw, rethrows the last one's error. */
async function runEnabledStages(gate: GateContext<VerifyJob>, mergedHead: MergedHead): Promise<StageResult[]> {
  const stages = listQueuedStages(gate.job);
  if (stages.length === 0) return [];
  const candidate = await commitCandidate(gate, mergedHead);
  const runs = stages.map((stage) => runStage(gate, stage, candidate).finally(() => dequeueGateJob(gate.job, stage)));
  // After an error the other stages still finish, so that the next gate can reuse their verdicts.
  const rejection = (await Promise.allSettled(runs)).findLast((result) => result.status === "rejected");
  if (rejection) throw rejection.reason;
  return Promise.all(runs);
}

/** Returns the failure with the highest precedence, extended with the other failures that the next worker must fix. */
function combineFailures(failures: GateFailure[]): GateFailure | null {
  const [primaryFailure, ...otherFailures] = failures.toSorted(
    (a, b) => CAUSE_PRECEDENCE.indexOf(a.cause) - CAUSE_PRECEDENCE.indexOf(b.cause),
  );
  if (!primaryFailure) return null;
  const reportedFailures = [
    primaryFailure,
    ...otherFailures.filter(
      ({ cause, reason }) => reason !== primaryFailure.reason && !EXTERNAL_CAUSES.includes(cause),
    ),
  ];
  return {
    ...primaryFailure,
    reason: reportedFailures.map(({ reason }) => reason).join("; also "),
    detail: reportedFailures.map(({ detail }) => detail).join("\n\n"),
  };
}
