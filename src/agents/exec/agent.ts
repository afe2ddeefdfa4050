import { mkdtempDisposableSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { formatMissingPrice, UNNAMED_MODEL } from "../../model/budget.ts";
import { isAgentOutage, ZERO_USAGE } from "../../model/records.ts";
import { appendSandboxDenials } from "../../model/sandbox-denial.ts";
import { describeExit, type ProcessExit } from "../../system/process-supervisor.ts";
import { createClaudeDriver } from "../adapters/claude.ts";
import { createCodexDriver } from "../adapters/codex.ts";
import { createGeminiDriver } from "../adapters/gemini.ts";
import { createOpencodeDriver } from "../adapters/opencode.ts";
import { findBlockedReason } from "../blocked-marker.ts";
import type { AgentName } from "../catalog.ts";
import { assertAgentInstalled, type ExecArguments, getAgentDisplayName, resolveAgent } from "../exec-arguments.ts";
import type { ProgramExit, ProgramResult, StopReason } from "../interface.ts";
import { serializeProgramResult } from "../result.ts";
import type { AgentAdapter, TurnRequest } from "./adapter.ts";
import { type AgentRunOptions, runAgentProcess } from "./agent-process.ts";
import { loadCostEstimator } from "./pricing.ts";
import { type AgentSession, getSessionPath, readSession, writeSession } from "./sessions.ts";
import { isContextOverflow, Transcript, type TurnResult } from "./transcript.ts";
import { addUsage } from "./usage.ts";
import { type InternalStopReason, isInternalStopReason } from "./watchdog.ts";

const ADAPTERS: Record<AgentName, AgentAdapter> = {
  claude: createClaudeDriver,
  codex: createCodexDriver,
  gemini: createGeminiDriver,
  opencode: createOpencodeDriver,
};

/**
 * Runs one agent turn, writing its events and then a Result line. Writes no Result if the turn is stopped externally.
 */
export async function runAgent(execArgs: ExecArguments, options: AgentRunOptions): Promise<ProgramExit> {
  assertAgentInstalled(execArgs);
  const sessionPath = options.session && getSessionPath(options.stateDir, execArgs, options.session.id, options.cwd);
  const priorSession = sessionPath && options.session?.resume ? readSession(sessionPath) : null;
  const saveSession = (session: AgentSession): void => (sessionPath ? writeSession(sessionPath, session) : undefined);

  const newSessionOptions = { ...options, prompt: options.newSessionPrompt ?? options.prompt };
  let completedTurn = await runTurn(execArgs, priorSession ? options : newSessionOptions, priorSession, saveSession);
  const resumeFailure = priorSession && describeResumeFailure(completedTurn);
  if (resumeFailure) {
    const { usage: failedUsage } = completedTurn.transcript;
    completedTurn.transcript.emitNotice(
      `${getAgentDisplayName(execArgs)} ${resumeFailure}, so a new session is started`,
    );
    const budgetUsd = options.budgetUsd && Math.max(0, options.budgetUsd - (failedUsage.micros ?? 0) / 1e6);
    completedTurn = await runTurn(execArgs, { ...newSessionOptions, budgetUsd }, null, saveSession);
    completedTurn.transcript.usage = addUsage(failedUsage, completedTurn.transcript.usage);
  }

  const { transcript, turnResult, exit } = completedTurn;
  const result = turnResult && toProgramResult(turnResult, transcript);
  if (options.mayBlock && result?.outcome === "completed" && findBlockedReason(result.text ?? "") !== null)
    result.outcome = "blocked";
  if (result) (options.writeResultLine ?? options.writeLine)(serializeProgramResult(result));
  const stopReason = isInternalStopReason(exit.stopReason) ? null : exit.stopReason;
  // An agent that is aborted before it opens a session has sent no request.
  const wasAbortedAtStartup = stopReason === "aborted" && !transcript.session && !transcript.hasModelResponded;
  const spend = result?.spend ?? (wasAbortedAtStartup ? ZERO_USAGE : transcript.usage);
  const unpricedModel = result?.outcome === "no_price" && transcript.meter.unpricedModel;
  return {
    exit: { ...exit, stopReason },
    result,
    spend,
    model: transcript.meter.latestModel,
    ...(unpricedModel && { unpricedModel }),
  };
}

/** Returns why a resumed turn must be repeated in a new session, or `null` if it need not be. */
function describeResumeFailure({ transcript, turnResult }: CompletedTurn): string | null {
  if (isContextOverflow(turnResult)) return "exceeded the context window in its resumed session";
  return !transcript.session && turnResult?.outcome === "error" ? "could not resume its session" : null;
}

interface CompletedTurn {
  transcript: Transcript;
  /** `null` if the turn was stopped externally. */
  turnResult: TurnResult | null;
  exit: ProcessExit<StopReason | InternalStopReason>;
}

async function runTurn(
  execArgs: ExecArguments,
  options: AgentRunOptions,
  priorSession: AgentSession | null,
  saveSession: (session: AgentSession) => void,
): Promise<CompletedTurn> {
  const adapter = execArgs.acp
    ? (await import("../acp/main.ts")).createAcpAdapter(execArgs.acp)
    : ADAPTERS[resolveAgent(execArgs)];
  const transcript = new Transcript(
    priorSession,
    (event) => options.writeLine(JSON.stringify(event)),
    saveSession,
    await loadCostEstimator(options.prices),
  );
  using cleanup = new DisposableStack();
  let temporaryDirectory: string | undefined;
  const writeTemporaryFile: TurnRequest["writeTemporaryFile"] = (name, content) => {
    temporaryDirectory ??= cleanup.use(mkdtempDisposableSync(join(tmpdir(), "arc-exec-"))).path;
    const path = join(temporaryDirectory, name);
    writeFileSync(path, content);
    return path;
  };
  const { prompt, cwd, env, readOnly, answerSchema, budgetUsd, sandbox } = options;
  const { model, agentArgs } = execArgs;
  const turn: TurnRequest = {
    ...{ prompt, cwd, env, readOnly, answerSchema, budgetUsd, model, agentArgs, writeTemporaryFile },
    resumeSessionId: priorSession?.id ?? null,
    sandbox,
  };
  const driver = adapter(turn, transcript);
  if (budgetUsd !== null && driver.modelToPrice && !transcript.meter.hasPrice(driver.modelToPrice)) {
    transcript.meter.unpricedModel = driver.modelToPrice;
    transcript.usage = ZERO_USAGE;
    const turnResult: TurnResult = { outcome: "no_price", text: formatMissingPrice(driver.modelToPrice) };
    return { transcript, turnResult, exit: { code: null, signal: null, stopReason: "no_price" } };
  }
  const { exit, stderrTail, denials } = await runAgentProcess(driver, transcript, execArgs, options);
  transcript.flush();
  const turnResult = resolveTurnResult(transcript, exit, getAgentDisplayName(execArgs), stderrTail);
  if (turnResult?.text && ["error", "unauthorized", "unavailable"].includes(turnResult.outcome))
    turnResult.text = appendSandboxDenials(turnResult.text, denials);
  return { transcript, exit, turnResult };
}

function resolveTurnResult(
  { turnResult, retryableError, meter }: Transcript,
  processExit: CompletedTurn["exit"],
  agentName: string,
  stderrTail: string,
): TurnResult | null {
  if (processExit.stopReason !== null && !isInternalStopReason(processExit.stopReason)) return null;
  if (processExit.stopReason === "budget") return { outcome: "budget", text: "the cost limit is reached" };
  if (processExit.stopReason === "no_price")
    return { outcome: "no_price", text: formatMissingPrice(meter.unpricedModel ?? UNNAMED_MODEL) };
  if (processExit.stopReason === "retry_timeout" && retryableError) return retryableError;
  const exitMessage = [`${agentName} ${describeExit(processExit)} before it answered`, stderrTail]
    .filter(Boolean)
    .join(": ");
  if (turnResult)
    return turnResult.outcome === "completed" ? turnResult : { ...turnResult, text: turnResult.text || exitMessage };
  return retryableError ?? { outcome: "error", text: exitMessage };
}

function toProgramResult(turnResult: TurnResult, transcript: Transcript): ProgramResult {
  const { outcome, retryAt } = turnResult;
  const { usage, hasModelResponded } = transcript;
  const wasRejected = !hasModelResponded && isAgentOutage(outcome);
  return {
    outcome,
    text: transcript.getFinalText(turnResult),
    retryAt: outcome === "rate_limited" && retryAt && retryAt.getTime() > Date.now() ? retryAt.toISOString() : null,
    spend: wasRejected ? { ...usage, micros: usage.micros ?? 0 } : usage,
  };
}
