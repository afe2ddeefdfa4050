// Runs an agent that only reads a checkout and responds with text: a reviewer or a planner.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { findSharedCooldown, updateSharedCooldown } from "../agents/cooldowns.ts";
import { addUsage } from "../agents/exec/usage.ts";
import type { ProgramExit, ProgramRunOptions } from "../agents/interface.ts";
import { runProgram } from "../agents/program-runner.ts";
import { getLoginHint } from "../agents/program-validation.ts";
import { convertMicrosToUsd } from "../model/budget.ts";
import type { WorkerProgram } from "../model/flow.ts";
import { JOB_FILES } from "../model/jobs.ts";
import type { AgentOutageCause, Usage } from "../model/records.ts";
import { toSingleLine } from "../model/text.ts";
import { startSuspendAwareTimeout } from "../system/clock.ts";
import { describeExit } from "../system/process-supervisor.ts";
import { type AttemptClient, buildAttemptEnvironment, createSandboxScope } from "./client.ts";
import type { Checkout } from "./lease.ts";

const MAX_EXCERPT_LENGTH = 300;
const OUTAGE_DESCRIPTIONS: Record<AgentOutageCause, string> = {
  rate_limited: "is rate limited",
  unauthorized: "is not logged in",
  unavailable: "cannot reach its provider",
};

export interface ReadOnlyRunOptions
  extends Pick<
    ProgramRunOptions,
    "program" | "briefPath" | "session" | "stateDir" | "answerSchema" | "budgetUsd" | "signal"
  > {
  /** The base name of the log files in the `logs` directory of the client. */
  runName: string;
  timeoutSecs: number;
}

export interface ReadOnlyRunResult extends ProgramExit {
  /** Why the run has no complete response, as a clause that starts with "it" or "its", or `null` if it has one. */
  failure: string | null;
}

/** Returns the path of the JSON lines that the run `runName` of the client in `dir` writes. */
export const getRunOutputPath = (dir: string, runName: string): string => join(dir, JOB_FILES.logs, `${runName}.jsonl`);

/** Returns the `programs` that have no cooldown, or all of them if each has one. */
export function filterAvailablePrograms(programs: WorkerProgram[]): WorkerProgram[] {
  const availablePrograms = programs.filter((program) => !findSharedCooldown(program, Date.now()));
  return availablePrograms.length > 0 ? availablePrograms : programs;
}

/** Runs `options.program` in `checkout`. The caller must hold the control file guard. */
export async function runReadOnlyAgent(
  client: AttemptClient,
  checkout: Checkout,
  { runName, timeoutSecs, signal, ...options }: ReadOnlyRunOptions,
): Promise<ReadOnlyRunResult> {
  const { limits, sandbox, prices } = client.config;
  const { program, session, stateDir } = options;
  mkdirSync(stateDir, { recursive: true });
  const timeoutController = new AbortController();
  using cleanup = new DisposableStack();
  cleanup.defer(startSuspendAwareTimeout(timeoutSecs, () => timeoutController.abort()));
  // A worker must not be able to write the memory that its reviewer loads.
  const scope = { ...createSandboxScope(client, checkout.worktree), sessionGroup: `${client.task}.read-only` };
  const startTime = Date.now();
  const programExit = await runProgram({
    ...options,
    cwd: checkout.worktree.path,
    env: { ...checkout.env, ...buildAttemptEnvironment(client, checkout.worktree, session, stateDir) },
    outputPath: getRunOutputPath(client.dir, runName),
    stderrPath: join(client.dir, JOB_FILES.logs, `${runName}.log`),
    // `checkout.sandbox` is set only if the worker is sandboxed, but a built-in agent is always sandboxed.
    sandbox: program.kind === "exec" && sandbox.enabled ? scope : null,
    readOnly: true,
    prices,
    stallSecs: 0,
    maxOutputMb: limits.max_output_mb,
    graceSecs: limits.cancel_grace_secs,
    signal: AbortSignal.any([signal, timeoutController.signal]),
  });
  updateSharedCooldown(program, programExit.result, client.config, startTime);
  return { ...programExit, failure: describeRunFailure(programExit, limits.max_output_mb, timeoutSecs) };
}

function describeRunFailure({ exit, result }: ProgramExit, maxOutputMb: number, timeoutSecs: number): string | null {
  if (exit.stopReason === "output") return `it wrote more than ${maxOutputMb} MB of output`;
  if (exit.stopReason) return `it timed out after ${timeoutSecs} s`;
  if (!result) return `it ${describeExit(exit)} and printed no Result`;
  if (result.outcome === "completed") return null;
  return `its outcome was ${toSingleLine(result.outcome, MAX_EXCERPT_LENGTH)}${formatResponseExcerpt(result.text)}`;
}

/** Formats an outage as a predicate, such as `is rate limited`. `text` is the text of the Result line. */
export function describeOutage(program: WorkerProgram, cause: AgentOutageCause, text: string | null): string {
  const hint = cause === "unauthorized" ? `; ${getLoginHint(program)}` : "";
  return `${OUTAGE_DESCRIPTIONS[cause]}${formatResponseExcerpt(text)}${hint}`;
}

/** Returns the start of `text` as the suffix of a message, or `""` if `text` is blank. */
export const formatResponseExcerpt = (text: string | null | undefined): string =>
  text?.trim() ? `: ${toSingleLine(text, MAX_EXCERPT_LENGTH)}` : "";

/** Returns `budgetUsd` minus the cost in `usage`, or `null` if there is no budget. */
export const subtractFromBudget = (budgetUsd: number | null, usage: Usage): number | null =>
  budgetUsd === null ? null : Math.max(0, budgetUsd - convertMicrosToUsd(usage.micros ?? 0));

/** Sums `a` and `b`. `micros` is `null` if either cost is unknown, because a partial sum would be too low. */
export const sumUsage = (a: Usage, b: Usage): Usage => ({
  ...addUsage(a, b),
  ...((a.micros === null || b.micros === null) && { micros: null }),
});
