// Runs the programs of an attempt, the setup commands and the worker, each under the control-file guard.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { findBlockedReason } from "../agents/blocked-marker.ts";
import { updateSharedCooldown } from "../agents/cooldowns.ts";
import type { ProgramExit } from "../agents/interface.ts";
import { getProgramModel, getProgramName, runProgram } from "../agents/program-runner.ts";
import { getLoginHint } from "../agents/program-validation.ts";
import { buildAttemptEnvironment, type CheckoutLease, getTaskStateDirectory } from "../checkouts/index.ts";
import { getJobWorker, resolveWorkerProgram, type WorkerProgram } from "../model/flow.ts";
import { JOB_FILES } from "../model/jobs.ts";
import { MAX_QUESTION_LENGTH } from "../model/messages.ts";
import { appendOutputSummary, OUTPUT_SUMMARY_BYTES, summarizeOutput } from "../model/output-summary.ts";
import { AGENT_OUTAGE_CAUSES, type ExecutionRecord, isAgentOutage } from "../model/records.ts";
import { formatCodeBlock, toSingleLine, truncateMiddle } from "../model/text.ts";
import { getIsoTimestamp } from "../system/clock.ts";
import { readTail, serializeJson, writeAtomicWithoutFsync } from "../system/files.ts";
import { describeExit } from "../system/process-supervisor.ts";
import { AttemptError } from "../task-branch/context.ts";
import type { AttemptContext } from "./context.ts";
import type { PreparedWorktree } from "./prepare.ts";

/** The worker outcomes that are recorded as the `ending` of the same name. Any other failure is `failed`. */
const OUTCOMES_WITH_ENDING = [...AGENT_OUTAGE_CAUSES, "poisoned"] as const;
const MAX_EXCERPT_BYTES = 2000;

/**
 * Runs `checkouts.setup`, and returns notes for the brief. A failure throws only if `preparedWorktree.matchesMain`:
 * otherwise the task's change may be the cause, so the worker is asked to fix it.
 */
export async function runSetupCommands(
  attempt: AttemptContext,
  lease: CheckoutLease,
  preparedWorktree: PreparedWorktree,
): Promise<string[]> {
  const { job } = attempt;
  if (job.config.checkouts.setup.length === 0) return [];
  const logPath = join(job.dir, JOB_FILES.logs, "setup.log");
  const failedRun = await runWithControlFileGuard(attempt, lease, "a setup command", () => lease.runSetup(logPath));
  if (!failedRun) return [];
  const failure = `setup command \`${toSingleLine(failedRun.line, 200)}\` ${failedRun.ending}`;
  if (preparedWorktree.matchesMain) {
    const summary = summarizeOutput(readTail(logPath, OUTPUT_SUMMARY_BYTES));
    throw new AttemptError("failed", `${appendOutputSummary(`the ${failure}`, summary)}; its output is in ${logPath}`);
  }
  const logTail = formatCodeBlock(readTail(logPath, MAX_EXCERPT_BYTES));
  return [`The checkout's ${failure}. Fix the cause, and run it again. Its output ended with:\n\n${logTail}`];
}

/** Runs the worker with `brief` on stdin, and waits for it to exit. Throws unless its outcome is `completed`. */
export async function runWorker(
  attempt: AttemptContext,
  lease: CheckoutLease,
  preparedWorktree: PreparedWorktree,
  brief: string,
  newSessionBrief: string | undefined,
): Promise<void> {
  const { job, limits, partialRecord } = attempt;
  const worker = getJobWorker(job);
  const program = resolveWorkerProgram(job.config, worker);
  const briefPath = join(job.dir, JOB_FILES.brief);
  const stderrPath = join(job.dir, JOB_FILES.stderr);
  const stateDir = getTaskStateDirectory(job.host_paths, job.task);
  const execution: ExecutionRecord = {
    schema_version: 1,
    token: job.token,
    session_id: job.session.id,
    started_at: getIsoTimestamp(),
    worktree: lease.path,
    git_dir: lease.worktree.gitDir,
    base_sha: preparedWorktree.baseSha,
    start_sha: preparedWorktree.tipSha,
    program: getProgramName(program),
    flow: worker.flow,
    model: worker.model ?? getProgramModel(program),
  };
  limits.signal.throwIfAborted();
  mkdirSync(stateDir, { recursive: true });
  writeAtomicWithoutFsync(join(job.dir, JOB_FILES.execution), serializeJson(execution));
  writeAtomicWithoutFsync(briefPath, brief);

  const workerExit = await runWithControlFileGuard(attempt, lease, "the worker", async () => {
    const programExit = await runProgram({
      program,
      cwd: lease.path,
      env: { ...lease.env, ...buildAttemptEnvironment(job, lease.worktree, job.session, stateDir) },
      briefPath,
      newSessionBrief,
      outputPath: join(job.dir, JOB_FILES.output),
      stderrPath,
      session: job.session,
      stateDir,
      sandbox: lease.sandbox,
      readOnly: false,
      budgetUsd: job.budget_usd,
      prices: job.config.prices,
      stallSecs: job.stall_timeout_secs,
      maxOutputMb: job.config.limits.max_output_mb,
      graceSecs: job.config.limits.cancel_grace_secs,
      signal: limits.signal,
      onStop: (reason) => reason !== "aborted" && limits.stopAttempt(reason),
    });
    const { exit, result, spend } = programExit;
    updateSharedCooldown(program, result, job.config, Date.parse(execution.started_at));
    if (exit.stopReason && exit.stopReason !== "aborted") limits.stopAttempt(exit.stopReason);
    // The text of these outcomes is an error of arc or of the agent's provider, which the record has as its `reason`.
    const isErrorText = program.kind === "exec" && (isAgentOutage(result?.outcome ?? "") || programExit.unpricedModel);
    Object.assign(partialRecord, {
      spend,
      model: programExit.model,
      report: isErrorText ? null : (result?.text ?? null),
      retry_at: result?.retryAt ?? null,
    });
    if (programExit.unpricedModel) partialRecord.unpriced_model = programExit.unpricedModel;
    attempt.outcome = limits.stopCause?.outcome ?? result?.outcome ?? "terminated";
    return programExit;
  });
  limits.signal.throwIfAborted();
  if (attempt.outcome === "blocked") throw recordQuestion(attempt);
  if (attempt.outcome !== "completed") throw createWorkerError(program, workerExit, stderrPath);
}

/** Stores the question of a worker whose outcome is `blocked`, and returns the error that ends the attempt. */
function recordQuestion({ partialRecord }: AttemptContext): AttemptError {
  const report = partialRecord.report?.trim() || "(The worker gave no reason.)";
  partialRecord.question = truncateMiddle(findBlockedReason(report) ?? report, MAX_QUESTION_LENGTH);
  return new AttemptError("blocked", `the worker asks: ${toSingleLine(partialRecord.question, 300)}`);
}

/** Returns the result of `callback`. A change to the control files takes precedence over an error that it throws. */
async function runWithControlFileGuard<T>(
  { partialRecord }: AttemptContext,
  lease: CheckoutLease,
  programName: string,
  callback: () => Promise<T>,
): Promise<T> {
  const { value, tampering } = await lease.withControlFileGuard(() => Promise.allSettled([callback()]), programName);
  if (tampering) {
    partialRecord.displaced = tampering.displaced;
    throw new AttemptError("control_files", tampering.reason);
  }
  const [settledResult] = value;
  if (settledResult.status === "rejected") throw settledResult.reason;
  return settledResult.value;
}

function createWorkerError(program: WorkerProgram, { exit, result }: ProgramExit, stderrPath: string): AttemptError {
  const appendOutput = (summary: string, output: string): string =>
    output.trim() ? `${summary}: ${toSingleLine(output, 300)}` : summary;
  if (!result) {
    const lastLine = readTail(stderrPath, MAX_EXCERPT_BYTES).trimEnd().split("\n").at(-1) ?? "";
    const summary = `terminated: the worker ${describeExit(exit)} and wrote no Result`;
    return new AttemptError("failed", appendOutput(summary, lastLine));
  }
  const attemptEnding = OUTCOMES_WITH_ENDING.find((outcome) => outcome === result.outcome) ?? "failed";
  const summary = `the worker ended with the outcome ${toSingleLine(result.outcome, 100)}`;
  const hint = attemptEnding === "unauthorized" ? `; ${getLoginHint(program)}` : "";
  return new AttemptError(attemptEnding, appendOutput(summary, result.text?.slice(0, MAX_EXCERPT_BYTES) ?? "") + hint);
}
