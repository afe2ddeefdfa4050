import { join } from "node:path";
import { JOB_FILES } from "../../../model/jobs.ts";
import { writeAtomicWithoutFsync } from "../../../system/files.ts";
import { createControlFilesFailure, createReviewFailure } from "../../failures.ts";
import type { StageDefinition } from "../definition.ts";
import { composeReviewBrief } from "./brief.ts";
import { reviewCandidate } from "./checkout.ts";
import { demoteFindingsOutsideRework, findReworkDiff } from "./rework.ts";

/** Runs a read-only reviewer in a separate checkout of the candidate. */
export const reviewStage: StageDefinition<"review"> = {
  async evaluateCandidate(gate, candidate, saveVerdict) {
    const { job, usageRecorder } = gate;
    const reworkDiff = await findReworkDiff(gate, candidate);
    const briefPath = join(job.dir, JOB_FILES.logs, "review-brief.md");
    writeAtomicWithoutFsync(briefPath, await composeReviewBrief(gate, candidate, reworkDiff));

    const { value: response, tampering } = await reviewCandidate(gate, candidate, briefPath);
    if (tampering) return { verdict: null, failure: createControlFilesFailure(tampering, candidate.mainSha) };

    const spend = usageRecorder.usage;
    if (typeof response === "string") {
      return saveVerdict({ summary: response, blocking: [], suggestions: [], spend, unusable: true });
    }
    const previousFindings = job.earlier_review?.blocking ?? [];
    const review = reworkDiff ? demoteFindingsOutsideRework(response, previousFindings, reworkDiff) : response;
    return saveVerdict({ ...review, spend, unusable: false });
  },

  findFailure: (_job, details, mainSha) =>
    details.unusable || details.blocking.length > 0 ? createReviewFailure(details, mainSha) : null,
};
