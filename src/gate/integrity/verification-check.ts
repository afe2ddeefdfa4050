// Checks the test integrity of a candidate that has passed its stages.
import { join } from "node:path";
import { withStageSlot } from "../../jobs/stage-queue.ts";
import { JOB_FILES, type VerifyJob } from "../../model/jobs.ts";
import type { GateFailure } from "../../model/records.ts";
import { listUnacceptedChanges, TEST_CHANGE_ARBITERS, type TestIntegrity } from "../../model/test-changes.ts";
import { toSingleLine } from "../../model/text.ts";
import { writeAtomicWithoutFsync } from "../../system/files.ts";
import type { MergeCandidate } from "../candidate.ts";
import type { GateContext } from "../context.ts";
import { createControlFilesFailure } from "../failures.ts";
import { reviewCandidate } from "../stages/review/checkout.ts";
import { applyOriginalTestResult, runOriginalTests } from "./original-tests.ts";
import { composeQuestionBrief, hasReviewer, parseQuestionAnswer } from "./reviewer-question.ts";
import { classifySubmission } from "./task-classification.ts";

const LOG_NAME = "test-review";
const MAX_NOTE_LENGTH = 300;

/**
 * Returns the test changes of a candidate that may join a batch, with its edited tests accepted on condition that main's
 * versions pass on the batch. Returns `null` if the candidate must be verified alone.
 */
export async function classifyForBatch(
  gate: GateContext<VerifyJob>,
  { mainSha, commit }: MergeCandidate,
): Promise<TestIntegrity | null> {
  const { allow_test_changes, checks = [], stack = [] } = gate.job;
  const { changes, originalFiles } = await classifySubmission(gate, gate.job, mainSha, commit);
  if (allow_test_changes) return { changes, review_note: null };
  // A batch runs no acceptance check, and restores tests from main, which lacks those that a predecessor wrote.
  const needsOwnRun = originalFiles.some(
    ({ path }) => stack.length > 0 || checks.some((command) => command.includes(path)),
  );
  const acceptedChanges = applyOriginalTestResult(changes, null);
  return needsOwnRun || listUnacceptedChanges(acceptedChanges).length > 0
    ? null
    : { changes: acceptedChanges, review_note: null };
}

/** Returns a GateFailure only if the tests or the reviewer modified git's control files. */
export async function checkCandidateIntegrity(
  gate: GateContext<VerifyJob>,
  candidate: MergeCandidate,
): Promise<TestIntegrity | GateFailure> {
  const { job } = gate;
  const { mainSha, commit } = candidate;
  const classification = await classifySubmission(gate, job, mainSha, commit);
  const needsOwner = classification.changes.some(({ kind }) => TEST_CHANGE_ARBITERS[kind] === "owner");
  // In both cases, neither a run nor the reviewer's answer can change whether the task lands.
  if (job.allow_test_changes || needsOwner) return { changes: classification.changes, review_note: null };

  const testResult = await runOriginalTests(gate, { mainSha, commit, files: classification.originalFiles });
  if (testResult?.failure?.cause === "control_files") return testResult.failure;
  const changes = applyOriginalTestResult(classification.changes, testResult);
  const questionedChanges = listUnacceptedChanges(changes);
  if (questionedChanges.length === 0) return { changes, review_note: null };
  if (!hasReviewer(job)) return { changes, review_note: "[gate.review] names no reviewer to ask" };

  const briefPath = join(job.dir, JOB_FILES.logs, `${LOG_NAME}-brief.md`);
  writeAtomicWithoutFsync(
    briefPath,
    await composeQuestionBrief(gate, candidate, questionedChanges, testResult?.failure),
  );
  const { value: response, tampering } = await withStageSlot(job, "review", gate.signal, () =>
    reviewCandidate(gate, candidate, briefPath, LOG_NAME),
  );
  if (tampering) return createControlFilesFailure(tampering, mainSha);
  if (typeof response === "string") return { changes, review_note: toSingleLine(response, MAX_NOTE_LENGTH) };
  const { isAccepted, text } = parseQuestionAnswer(response);
  return {
    changes: isAccepted ? changes.map((change) => ({ ...change, accepted: true })) : changes,
    review_note: toSingleLine(`asked whether the brief requires this, the reviewer ${text}`, MAX_NOTE_LENGTH),
  };
}
