import { isDeepStrictEqual } from "node:util";
import { type Checkout, getTaskStateDirectory } from "../../../checkouts/index.ts";
import {
  describeOutage,
  filterAvailablePrograms,
  formatResponseExcerpt,
  type ReadOnlyRunResult,
  runReadOnlyAgent,
  subtractFromBudget,
  sumUsage,
} from "../../../checkouts/read-only-agent.ts";
import { listReviewers, type WorkerProgram } from "../../../model/flow.ts";
import type { VerifyJob } from "../../../model/jobs.ts";
import { isAgentOutage, UNKNOWN_USAGE } from "../../../model/records.ts";
import { type GateContext, ReviewerUnavailableError } from "../../context.ts";
import { parseReviewResponse, REVIEW_RESPONSE_JSON_SCHEMA, type ReviewResponse } from "./response.ts";

const MAX_REVIEWER_RUNS = 2;

/**
 * Returns the reviewer's response, or an error message if no run produced a valid one. Adds the cost of each run to
 * `gate.usageRecorder`. `logName` is the prefix of the log files. A reviewer in an outage is replaced by its fallback.
 */
export async function runReviewerWithRetry(
  gate: GateContext<VerifyJob>,
  checkout: Checkout,
  briefPath: string,
  logName = "review",
): Promise<ReviewResponse | string> {
  const { config, flow } = gate.job;
  const errors: ReviewerUnavailableError[] = [];
  for (const program of filterAvailablePrograms(listReviewers(config, flow))) {
    try {
      const runName = errors.length > 0 ? `${logName}-fallback${errors.length}` : logName;
      return await requestReview(gate, program, checkout, briefPath, runName);
    } catch (error) {
      if (!(error instanceof ReviewerUnavailableError)) throw error;
      errors.push(error);
    }
  }
  // The gate is repeated when the first reviewer may be available. An error without `retryAt` has a short backoff.
  throw errors.reduce((earliestError, error) =>
    (error.retryAt ?? "") < (earliestError.retryAt ?? "") ? error : earliestError,
  );
}

async function requestReview(
  gate: GateContext<VerifyJob>,
  program: WorkerProgram,
  checkout: Checkout,
  briefPath: string,
  logName: string,
): Promise<ReviewResponse | string> {
  const { job, signal, usageRecorder } = gate;
  for (let runNumber = 1; ; runNumber++) {
    signal.throwIfAborted();
    usageRecorder.saveUsage(UNKNOWN_USAGE);
    const runName = `${logName}-${runNumber}`;
    const run = await runReadOnlyAgent(job, checkout, {
      program,
      briefPath,
      runName,
      session: { id: `${job.attempt_id}-${runName}`, resume: false },
      stateDir: getTaskStateDirectory(job.host_paths, job.task),
      answerSchema: REVIEW_RESPONSE_JSON_SCHEMA,
      budgetUsd: subtractFromBudget(job.budget_usd, usageRecorder.usage),
      timeoutSecs: job.config.gate.review.timeout_secs,
      signal,
    });
    usageRecorder.usage = sumUsage(usageRecorder.usage, run.spend);
    usageRecorder.saveUsage(usageRecorder.usage);
    signal.throwIfAborted();
    const isFallback = !isDeepStrictEqual(program, listReviewers(job.config, job.flow)[0]);
    if (isFallback && run.result?.outcome === "no_price") {
      const reason = `the reviewer is unavailable, and its fallback cannot run${formatResponseExcerpt(run.result.text)}`;
      throw new ReviewerUnavailableError(reason, "rate_limited", null);
    }
    const response = parseReviewerRun(program, run);
    if (typeof response !== "string") return response;
    if (runNumber === MAX_REVIEWER_RUNS || subtractFromBudget(job.budget_usd, usageRecorder.usage) === 0)
      return `the reviewer gave no usable answer: ${response}`;
  }
}

function parseReviewerRun(program: WorkerProgram, { result, failure }: ReadOnlyRunResult): ReviewResponse | string {
  if (result && isAgentOutage(result.outcome)) {
    const reason = `the reviewer ${describeOutage(program, result.outcome, result.text)}`;
    throw new ReviewerUnavailableError(reason, result.outcome, result.retryAt);
  }
  return (
    failure ??
    parseReviewResponse(result?.text ?? "") ??
    `its text does not end in a JSON object with summary and blocking${formatResponseExcerpt(result?.text)}`
  );
}
