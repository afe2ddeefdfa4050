import { withStageSlot } from "../../jobs/stage-queue.ts";
import { readVerdict, writeVerdict } from "../../jobs/verdict-files.ts";
import type { VerifyJob } from "../../model/jobs.ts";
import { isBatchVerdict } from "../../model/records.ts";
import type { AutomatedStage, StageVerdict, VerdictHeader } from "../../model/stages.ts";
import { getIsoTimestamp } from "../../system/clock.ts";
import { commitCandidate, type MergeCandidate, validateAndMergeHead } from "../candidate.ts";
import type { GateContext } from "../context.ts";
import type { StageDefinition, StageResult, VerdictDetails } from "./definition.ts";
import { STAGE_DEFINITIONS } from "./registry.ts";

/** Returns the result of `stage` from an earlier gate's verdict, from the stage's cache, or from a run in a slot. */
export async function runStage(
  gate: GateContext<VerifyJob>,
  stage: AutomatedStage,
  initialCandidate: MergeCandidate,
): Promise<StageResult> {
  const { job } = gate;
  const previousResult = findPreviousResult(job, stage);
  if (previousResult) return previousResult;
  const definition = getDefinition(stage);
  const cachedDetails = await definition.findCachedResult?.(gate, initialCandidate);
  if (cachedDetails) return saveVerdict(gate, stage, initialCandidate, cachedDetails);

  return withStageSlot(job, stage, gate.signal, async (hasWaited) => {
    let candidate = initialCandidate;
    // Main may have advanced while this gate waited for the slot.
    if (hasWaited) {
      const mergedHead = await validateAndMergeHead(gate);
      if (mergedHead.failure) return { verdict: null, failure: mergedHead.failure };
      if (mergedHead.mainSha !== candidate.mainSha) candidate = await commitCandidate(gate, mergedHead);
    }
    return definition.evaluateCandidate(gate, candidate, (details) => saveVerdict(gate, stage, candidate, details));
  });
}

const getDefinition = (stage: AutomatedStage): StageDefinition<AutomatedStage> => STAGE_DEFINITIONS[stage];

/**
 * Returns `null` if the stored verdict is missing, invalid, for another head or a batch, or contradicted by its own
 * details.
 */
function findPreviousResult(job: VerifyJob, stage: AutomatedStage): StageResult | null {
  const verdict = readVerdict(job.dir, stage);
  if (verdict?.head_sha !== job.head_sha || isBatchVerdict(verdict)) return null;
  const failure = getDefinition(stage).findFailure(job, verdict, verdict.main_sha);
  return verdict.verdict === (failure ? "fail" : "pass") ? { verdict, failure } : null;
}

function saveVerdict(
  { job, diskMonitor }: GateContext<VerifyJob>,
  stage: AutomatedStage,
  candidate: MergeCandidate,
  details: VerdictDetails<AutomatedStage>,
): StageResult {
  const failure = getDefinition(stage).findFailure(job, details, candidate.mainSha);
  if (failure) diskMonitor?.assertNoShortage();
  const header: VerdictHeader = {
    schema_version: 1,
    verdict: failure ? "fail" : "pass",
    head_sha: job.head_sha,
    main_sha: candidate.mainSha,
    candidate_sha: candidate.commit,
    at: getIsoTimestamp(),
  };
  // `details` comes from the definition of `stage`, a correlation that TypeScript cannot express.
  const verdict = { ...header, stage, ...details } as StageVerdict<AutomatedStage>;
  writeVerdict(job.dir, verdict);
  return { verdict, failure };
}
