import type { VerifyJob } from "../../model/jobs.ts";
import type { GateFailure } from "../../model/records.ts";
import type { AutomatedStage, StageVerdict, VerdictHeader } from "../../model/stages.ts";
import type { MergeCandidate } from "../candidate.ts";
import type { GateContext } from "../context.ts";

/** The fields of a verdict that are specific to `Stage`. */
export type VerdictDetails<Stage extends AutomatedStage> = Omit<StageVerdict<Stage>, keyof VerdictHeader | "stage">;

export interface StageResult {
  /** `null` if `failure` prevented the stage from evaluating the candidate. */
  verdict: StageVerdict<AutomatedStage> | null;
  failure: GateFailure | null;
}

/** The behaviour of one automated stage. `runStage` handles queueing, verdict files and the reuse of verdicts. */
export interface StageDefinition<Stage extends AutomatedStage> {
  /** Returns the details of a result that is known without a run, so that no slot is acquired; otherwise `null`. */
  findCachedResult?(gate: GateContext<VerifyJob>, candidate: MergeCandidate): Promise<VerdictDetails<Stage> | null>;
  /**
   * Evaluates `candidate` while holding a slot. Calls `saveVerdict` before releasing its checkout, so that a crash
   * during the teardown does not lose the result.
   */
  evaluateCandidate(
    gate: GateContext<VerifyJob>,
    candidate: MergeCandidate,
    saveVerdict: (details: VerdictDetails<Stage>) => StageResult,
  ): Promise<StageResult>;
  /** Returns the failure that `details` describes, or `null` if the stage passed. */
  findFailure(job: VerifyJob, details: VerdictDetails<Stage>, mainSha: string): GateFailure | null;
}
