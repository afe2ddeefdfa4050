import type { ChildProcess, ChildProcessWithoutNullStreams } from "node:child_process";
import { stripVTControlCharacters } from "node:util";
import { formatSandboxDenials, type SandboxDenial } from "../../model/sandbox-denial.ts";
import { wrapInSandbox } from "../../sandbox/index.ts";
import { sleep } from "../../system/clock.ts";
import { type ProcessExit, superviseProcess } from "../../system/process-supervisor.ts";
import { AGENT_NAMES, AGENTS } from "../catalog.ts";
import { type ExecArguments, resolveAgent } from "../exec-arguments.ts";
import type { ProgramRunOptions, StopReason } from "../interface.ts";
import { createDriverGrant, createModelGrant } from "../model-access.ts";
import { shareLogins } from "../shared-login.ts";
import type { AgentDriver } from "./adapter.ts";
import { forEachLine } from "./json-lines.ts";
import type { Transcript } from "./transcript.ts";
import { createTurnWatchdog, getBudgetStopReason, type InternalStopReason, isInternalStopReason } from "./watchdog.ts";

/** The timeout for stdout and stderr to close after the agent exits, in case an untracked process inherited them. */
const DRAIN_TIMEOUT_MS = 2000;
const STDERR_TAIL_LENGTH = 1500;

export interface AgentRunOptions
  extends Omit<ProgramRunOptions, "program" | "briefPath" | "outputPath" | "stderrPath" | "session" | "maxOutputMb"> {
  prompt: string;
  /** Replaces `prompt` if the session cannot be resumed. */
  newSessionPrompt?: string;
  /** `null` if the session will never be resumed. */
  session: ProgramRunOptions["session"] | null;
  /** True if `prompt` explains the `BLOCKED:` line, which then gives the outcome `blocked`. */
  mayBlock?: boolean;
  writeLine(line: string): void;
  /** Defaults to `writeLine`. */
  writeResultLine?(line: string): void;
  writeLog(chunk: Buffer): void;
  checkLimits?(elapsedMs: number): StopReason | null;
}

/** Runs the agent process until it exits. `stderrTail` is the last `STDERR_TAIL_LENGTH` characters of its stderr. */
export async function runAgentProcess(
  driver: AgentDriver,
  transcript: Transcript,
  execArgs: ExecArguments,
  options: AgentRunOptions,
): Promise<{ exit: ProcessExit<StopReason | InternalStopReason>; stderrTail: string; denials: SandboxDenial[] }> {
  // An ACP command that contains the name of a known agent is assumed to use that agent's directories.
  const agents = execArgs.acp
    ? AGENT_NAMES.filter((name) => execArgs.acp?.join(" ").includes(name))
    : [resolveAgent(execArgs)];
  const agentDirectories = agents.flatMap((name) => AGENTS[name].listDirectories(options.env));
  const env = { ...options.env, PWD: options.cwd, ...driver.env };
  using _sharedLogins = shareLogins(options.sandbox ? agentDirectories : []);
  const command = await wrapInSandbox(driver.argv, env, options.sandbox, {
    readOnly: options.readOnly,
    signal: options.signal,
    agentDirectories,
    grants: options.sandbox
      ? [...agents.map((name) => createModelGrant(name, driver.argv, env)), createDriverGrant(driver)]
      : [],
  });
  transcript.onToolOutput = command.collectDenials;
  const checkWatchdog = createTurnWatchdog(transcript, options.stallSecs);

  let stderrTail = "";
  const handleStderrLine = (text: string): void => {
    stderrTail = `${stderrTail}\n${text}`.slice(-STDERR_TAIL_LENGTH);
    command.collectDenials(text);
    driver.onLogLine?.(text);
  };
  // A write error, such as a full disk, stops the agent and is rethrown after it exits.
  const errorController = new AbortController();
  const abortWithError = (error: unknown): null => {
    errorController.abort(error);
    return null;
  };
  const runOrAbort = <T>(callback: () => T): T | null => {
    try {
      return callback();
    } catch (error) {
      return abortWithError(error);
    }
  };
  // Aborted with an `InternalStopReason`. The agent gets `driver.interruptSignal`, so it can still report its cost.
  const interruptController = new AbortController();
  // The budget is checked on each event, because the agent can send its next request before the next poll.
  transcript.onSpend = () => {
    const reason = driver.enforcesBudget ? null : getBudgetStopReason(transcript, options.budgetUsd);
    if (reason && !options.signal.aborted) interruptController.abort(reason);
  };
  const pollUsage = (): unknown => runOrAbort(() => driver.pollUsage?.());
  let streamsClosed: Promise<unknown> = Promise.resolve();
  const attachStreams = (child: ChildProcess): void => {
    const { stdin, stdout, stderr } = child as ChildProcessWithoutNullStreams;
    // Ignore EPIPE: the agent may exit without reading its prompt.
    stdin.on("error", () => undefined);
    stderr.on("data", (chunk: Buffer) => runOrAbort(() => options.writeLog(chunk)));
    stdout.on("data", pollUsage);
    streamsClosed = Promise.all([driver.exchangeMessages(stdin, stdout), forEachLine(stderr, handleStderrLine)]).catch(
      abortWithError,
    );
  };

  const drainController = new AbortController();
  try {
    const processExit = await superviseProcess<StopReason | InternalStopReason>({
      argv: command.argv,
      env: command.env,
      terminateProcess: command.terminate,
      abortSignalName: driver.interruptSignal,
      cwd: options.cwd,
      stdio: ["pipe", "pipe", "pipe"],
      graceSecs: options.graceSecs,
      signal: AbortSignal.any([options.signal, errorController.signal, interruptController.signal]),
      checkLimits: (elapsedMs) => {
        pollUsage();
        const reason = runOrAbort(() => checkWatchdog(elapsedMs) ?? options.checkLimits?.(elapsedMs) ?? null);
        if (reason === "retry_timeout") interruptController.abort(reason);
        return reason;
      },
      onStop: (reason) =>
        isInternalStopReason(reason) || errorController.signal.aborted || interruptController.signal.aborted
          ? undefined
          : options.onStop?.(reason),
      onSpawn: attachStreams,
    });
    await Promise.race([streamsClosed, sleep(DRAIN_TIMEOUT_MS, drainController.signal)]);
    pollUsage();
    errorController.signal.throwIfAborted();
    if (processExit.stopReason === "aborted" && interruptController.signal.aborted && !options.signal.aborted)
      processExit.stopReason = interruptController.signal.reason as InternalStopReason;
    if (processExit.stopReason === null && processExit.code !== null) driver.onExit?.(processExit.code);
    const denials = command.collectDenials();
    for (const notice of formatSandboxDenials(denials)) transcript.emitNotice(notice);
    return { exit: processExit, denials, stderrTail: stripVTControlCharacters(stderrTail).trim() };
  } finally {
    drainController.abort();
    command.dispose();
  }
}
