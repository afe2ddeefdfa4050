// Runs the setup and a list of commands on one commit, with retries.
import { rmSync } from "node:fs";
import { join } from "node:path";
import type { Checkout, ControlFileTampering, ShellCommandResult } from "../checkouts/index.ts";
import type { CommandRun } from "../model/command-run.ts";
import { JOB_FILES } from "../model/jobs.ts";
import { type GateContext, GateRefusedError } from "./context.ts";
import { formatCommandExit } from "./failures.ts";
import { getRetryLimit, markCommandFlaky } from "./flaky-commands.ts";

/** The number of times that a command is run again after it was killed from outside, whatever `gate.retries` is. */
const MAX_KILL_RERUNS = 2;

export interface SuiteOptions {
  commit: string;
  commands: string[];
  /** The prefix of the log file names. */
  logPrefix: string;
  /** If true, a failure is neither retried nor prevents the subsequent commands. */
  isFailureExpected?: boolean;
  /** If true, the first failure ends the run, and its retries are left to `SuiteRun.runRetries`. */
  defersRetries?: boolean;
}

export interface SuiteRun {
  /** The last run of each command that started. A setup is listed only if it failed at least once. */
  runs: CommandRun[];
  tampering: ControlFileTampering | null;
  /** Set if `defersRetries` ended the run. Runs the remaining retries, and returns the final result. */
  runRetries?(): Promise<SuiteRun>;
}

/** The setup or one command, with its results so far. */
interface SuiteStep {
  logName: string;
  /** Returns `null` if the setup passed. */
  execute(logPath: string): Promise<ShellCommandResult | null>;
  failureCount: number;
  killCount: number;
  lastRun: CommandRun | null;
}

/**
 * Runs the suite until it passes or a command has used its retries. Each retry starts from a clean checkout, so that a
 * command cannot pass because of files that its failed run wrote. Throws `GateRefusedError` if a command is killed from
 * outside more than `MAX_KILL_RERUNS` times, which is no verdict on the commit.
 */
export function runSuiteWithRetries(
  gate: GateContext,
  checkout: Checkout,
  { commit, commands, logPrefix, isFailureExpected = false, defersRetries = false }: SuiteOptions,
): Promise<SuiteRun> {
  const timeoutSecs = gate.job.config.gate.command_timeout_secs;
  const steps = [
    createStep(`${logPrefix}-setup`, (logPath) => checkout.runSetup(logPath)),
    ...commands.map((command, index) =>
      createStep(`${logPrefix}-${index + 1}`, (logPath) => checkout.runShellCommand(command, { logPath, timeoutSecs })),
    ),
  ];
  const runUntilFinished = async (stopsAtFailure: boolean): Promise<SuiteRun> => {
    for (;;) {
      await checkout.loadCommit(commit);
      const { value, tampering } = await checkout.withControlFileGuard(() => runSteps(gate, steps, isFailureExpected));
      gate.signal.throwIfAborted();
      const { runs, outcome } = value;
      if (tampering || outcome === "finished") return { runs, tampering };
      if (outcome === "killed") throw createKilledCommandError(runs.at(-1) as CommandRun);
      if (outcome === "retry" && stopsAtFailure) return { runs, tampering, runRetries: () => runUntilFinished(false) };
    }
  };
  return runUntilFinished(defersRetries);
}

const createStep = (logName: string, executeStep: SuiteStep["execute"]): SuiteStep => ({
  logName,
  execute: executeStep,
  failureCount: 0,
  killCount: 0,
  lastRun: null,
});

/**
 * Runs each of `steps` once, stopping at the first failure unless `isFailureExpected`. The first is the setup. The
 * `outcome` is `retry` if a failed step has a retry left, and `rerun` if a step that was killed has a rerun left.
 */
async function runSteps(
  { job, diskMonitor, onFlakyRun }: GateContext,
  steps: SuiteStep[],
  isFailureExpected: boolean,
): Promise<{ runs: CommandRun[]; outcome: "finished" | "retry" | "rerun" | "killed" }> {
  const runs: CommandRun[] = [];
  for (const step of steps) {
    const wasKilled = await runStep(job.dir, step);
    const run = step.lastRun;
    if (!run) continue;
    if (!run.passed) diskMonitor?.assertNoShortage();
    runs.push(step === steps[0] ? { ...run, is_setup: true } : run);
    if (run.flaky && !isFailureExpected) {
      markCommandFlaky(job, run.line);
      onFlakyRun?.(run);
    }
    if (wasKilled && step.killCount <= MAX_KILL_RERUNS) return { runs, outcome: "rerun" };
    if (run.passed || isFailureExpected) continue;
    if (wasKilled) return { runs, outcome: "killed" };
    return { runs, outcome: step.failureCount <= getRetryLimit(job, run.line) ? "retry" : "finished" };
  }
  return { runs, outcome: "finished" };
}

/** Runs `step` and updates its counts and `lastRun`. Returns true if it was killed from outside. */
async function runStep(jobDirectory: string, step: SuiteStep): Promise<boolean> {
  const retryCount = step.failureCount + step.killCount;
  const logPath = `${JOB_FILES.logs}/${step.logName}${retryCount > 0 ? `-retry-${retryCount}` : ""}.log`;
  rmSync(join(jobDirectory, logPath), { force: true });
  const result =
    (await step.execute(join(jobDirectory, logPath))) ??
    (step.lastRun && { ...step.lastRun, passed: true, ending: "exited with 0", wasKilled: false });
  if (!result) return false;
  const { line, passed, ending, seconds, wasKilled } = result;
  if (wasKilled) step.killCount++;
  else if (!passed) step.failureCount++;
  const isFlaky = passed && step.failureCount > 0;
  step.lastRun = { line, passed, ending, seconds, log: logPath, flaky: isFlaky, failure_count: step.failureCount };
  return wasKilled;
}

const createKilledCommandError = (run: CommandRun): GateRefusedError =>
  new GateRefusedError(
    `a command was killed from outside ${MAX_KILL_RERUNS + 1} times, as when memory runs out: ${formatCommandExit(run)}`,
    false,
  );
