// The adapter for Agent Client Protocol agents. It is a separate bundle because of the size of the SDK.

import { Writable } from "node:stream";
import { ReadableStream } from "node:stream/web";
import { setImmediate } from "node:timers/promises";
import * as acp from "@agentclientprotocol/sdk";
import { MAX_BYTES } from "../../model/limits.ts";
import type { AgentAdapter, TurnRequest } from "../exec/adapter.ts";
import { classifyErrorMessage, classifyHttpStatus, type Transcript, type TurnResult } from "../exec/transcript.ts";
import { answerPermissionRequest, applySessionUpdate, type OpenToolCalls } from "./session-updates.ts";

const AUTH_REQUIRED_CODE = -32000;

const RESULTS_BY_STOP_REASON: Record<acp.StopReason, TurnResult> = {
  end_turn: { outcome: "completed" },
  refusal: { outcome: "poisoned", text: "the model refused the task" },
  max_tokens: { outcome: "error", text: "the agent reached its token limit" },
  max_turn_requests: { outcome: "error", text: "the agent reached its request limit" },
  cancelled: { outcome: "error", text: "the agent cancelled its turn" },
};

export function createAcpAdapter(command: string[]): AgentAdapter {
  return (turn, transcript) => ({
    argv: [...command, ...turn.agentArgs],
    async exchangeMessages(stdin, stdout) {
      const stream = acp.ndJsonStream(Writable.toWeb(stdin), ReadableStream.from(stdout), {
        maxMessageBytes: MAX_BYTES.resultLine,
      });
      const calls: OpenToolCalls = new Map();
      const client = acp
        .client({ name: "radian" })
        .onRequest("session/request_permission", async ({ params }) => {
          await waitForPendingHandlers();
          return answerPermissionRequest(params, calls, turn.readOnly);
        })
        .onNotification("session/update", ({ params }) => {
          // Updates that arrive before `startSession` are replayed history, and are ignored.
          if (transcript.session && !transcript.turnResult) applySessionUpdate(params.update, calls, transcript);
        });
      transcript.turnResult = await client
        .connectWith(stream, (agent) => runPromptTurn(agent, turn, transcript))
        .catch(toFailureResult);
      stdin.end();
    },
  });
}

async function runPromptTurn(agent: acp.ClientContext, turn: TurnRequest, transcript: Transcript): Promise<TurnResult> {
  const expectedVersion = acp.PROTOCOL_VERSION;
  const initializeResponse = await agent.request("initialize", {
    protocolVersion: expectedVersion,
    clientCapabilities: {},
  });
  if (initializeResponse.protocolVersion !== expectedVersion)
    return {
      outcome: "error",
      text: `the agent uses ACP version ${initializeResponse.protocolVersion}, but arc requires version ${expectedVersion}`,
    };
  const { sessionId, configOptions } = await openSession(agent, initializeResponse, turn);
  if (typeof sessionId !== "string") return { outcome: "error", text: "the agent's session response has no sessionId" };
  if (turn.model) {
    const configId = configOptions?.find(({ category }) => category === "model")?.id;
    if (!configId)
      return {
        outcome: "error",
        text: "--model is not supported: the agent has no model option in ACP; pass its model flag after --",
      };
    await agent.request("session/set_config_option", { sessionId, configId, value: turn.model });
  }
  await waitForPendingHandlers();
  transcript.startSession(sessionId);
  const promptResponse = await agent.request("session/prompt", {
    sessionId,
    prompt: [{ type: "text", text: turn.prompt }],
  });
  await waitForPendingHandlers();
  if (Object.hasOwn(RESULTS_BY_STOP_REASON, promptResponse.stopReason))
    return RESULTS_BY_STOP_REASON[promptResponse.stopReason] as TurnResult;
  return { outcome: "error", text: `the agent stopped: ${promptResponse.stopReason}` };
}

async function openSession(
  agent: acp.ClientContext,
  { agentCapabilities: capabilities }: acp.InitializeResponse,
  { cwd, resumeSessionId }: TurnRequest,
): Promise<acp.NewSessionResponse> {
  const method = capabilities?.sessionCapabilities?.resume
    ? "session/resume"
    : capabilities?.loadSession && "session/load";
  if (!resumeSessionId || !method) return agent.request("session/new", { cwd, mcpServers: [] });
  return {
    ...(await agent.request(method, { sessionId: resumeSessionId, cwd, mcpServers: [] })),
    sessionId: resumeSessionId,
  };
}

/** Waits for pending notification handlers, because the SDK can deliver a later response or request before they run. */
const waitForPendingHandlers = (): Promise<void> => setImmediate();

/**
 * Converts `error` to a turn result. A connection error gets no `text`, so that the exit status and stderr are reported
 * instead.
 */
function toFailureResult(error: unknown): TurnResult {
  if (!(error instanceof acp.RequestError)) return { outcome: "error" };
  const { errorKind, details } = (error.data ?? {}) as Record<string, unknown>;
  const text = typeof details === "string" ? `${error.message}: ${details}` : error.message;
  // Gemini CLI uses the code 500 for every error that has no HTTP status.
  const httpStatus = error.code === 500 ? null : error.code;
  const outcome = error.code === AUTH_REQUIRED_CODE ? "unauthorized" : classifyHttpStatus(httpStatus);
  return {
    outcome:
      outcome === "error" ? classifyErrorMessage(`${typeof errorKind === "string" ? errorKind : ""} ${text}`) : outcome,
    text,
  };
}
