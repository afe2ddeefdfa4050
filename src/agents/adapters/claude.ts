import * as z from "zod/mini";
import { UNKNOWN_USAGE } from "../../model/records.ts";
import { type AgentAdapter, buildOptionArguments } from "../exec/adapter.ts";
import { createJsonLinesExchange } from "../exec/json-lines.ts";
import {
  classifyHttpStatus,
  createFailedRequestResult,
  type Transcript,
  type TurnOutcome,
  type TurnResult,
} from "../exec/transcript.ts";
import { addUsage, parseUsdAsMicros } from "../exec/usage.ts";
import { createLenientSchema, tokenCountSchema } from "../result.ts";

/** A scheduled wakeup would end the turn with an interim message, which is indistinguishable from a final report. */
const WORKER_ARGS = ["--disallowedTools", "ScheduleWakeup,CronCreate", "--allowedTools", "Bash,WebFetch,WebSearch"];
/**
 * Loads user settings, which may contain credentials, but not project settings, whose hooks are under review and must
 * not run.
 */
const REVIEWER_ARGS =
  "--setting-sources user --strict-mcp-config --tools Read,Grep,Glob --permission-mode dontAsk".split(" ");

const textSchema = createLenientSchema(z.string());
const numberSchema = createLenientSchema(z.number());

const requestUsageSchema = createLenientSchema(
  z.object({
    input_tokens: tokenCountSchema,
    cache_read_input_tokens: tokenCountSchema,
    cache_creation_input_tokens: tokenCountSchema,
    output_tokens: tokenCountSchema,
  }),
);
const streamEventSchema = z.object({
  message: createLenientSchema(z.object({ id: z.string(), model: textSchema, usage: requestUsageSchema })),
  usage: requestUsageSchema,
});

const blockSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text"), text: z.string() }),
  z.object({ type: z.literal("tool_use"), id: z.string(), name: z.string(), input: z.unknown() }),
  z.object({
    type: z.literal("tool_result"),
    tool_use_id: z.string(),
    content: createLenientSchema(z.union([z.string(), z.array(z.object({ text: textSchema }))])),
    is_error: createLenientSchema(z.boolean()),
  }),
]);

const resultSchema = z.object({
  type: z.literal("result"),
  subtype: textSchema,
  is_error: createLenientSchema(z.boolean()),
  result: textSchema,
  errors: createLenientSchema(z.array(z.string())),
  structured_output: z.optional(z.unknown()),
  stop_reason: textSchema,
  terminal_reason: textSchema,
  api_error_status: numberSchema,
  total_cost_usd: numberSchema,
  permission_denials: createLenientSchema(z.array(z.object({ tool_name: z.string() }))),
  modelUsage: createLenientSchema(
    z.record(
      z.string(),
      z.object({
        inputTokens: tokenCountSchema,
        cacheReadInputTokens: tokenCountSchema,
        cacheCreationInputTokens: tokenCountSchema,
        outputTokens: tokenCountSchema,
      }),
    ),
  ),
});

const eventSchema = z.discriminatedUnion("type", [
  z.object({
    type: z.literal("system"),
    subtype: textSchema,
    session_id: textSchema,
    error: textSchema,
    error_status: numberSchema,
    retry_delay_ms: numberSchema,
  }),
  z.object({ type: z.literal("stream_event"), event: createLenientSchema(streamEventSchema) }),
  z.object({
    type: z.enum(["assistant", "user"]),
    error: textSchema,
    message: z.object({ content: z.array(createLenientSchema(blockSchema)) }),
  }),
  z.object({
    type: z.literal("rate_limit_event"),
    rate_limit_info: z.object({ status: textSchema, resetsAt: numberSchema }),
  }),
  resultSchema,
]);

/** Maps the `error` field of a failed request to a turn outcome. */
const OUTCOMES_BY_ERROR = new Map<string | undefined, TurnOutcome>([
  ["rate_limit", "rate_limited"],
  ["overloaded", "rate_limited"],
  ["server_error", "unavailable"],
  ["authentication_failed", "unauthorized"],
  ["oauth_org_not_allowed", "unauthorized"],
  ["account_on_hold", "unauthorized"],
  ["verification_required", "unauthorized"],
  ["cloud_credential_error", "unauthorized"],
  ["billing_error", "unauthorized"],
]);

/** The adapter for Claude Code. */
export const createClaudeDriver: AgentAdapter = (turn, transcript) => {
  let errorOutcome: TurnOutcome | undefined;
  let retryAt: Date | null = null;
  let currentRequest: z.output<typeof streamEventSchema>["message"];

  /** Estimates each request's cost, for a turn that is stopped before its `result` event. */
  const recordStreamUsage = (event: z.output<typeof streamEventSchema> | undefined): void => {
    currentRequest = event?.message ?? currentRequest;
    const usage = currentRequest?.usage;
    if (!currentRequest || !usage || !event?.usage) return;
    const { cache_read_input_tokens: cachedInput, cache_creation_input_tokens: cacheWrite } = usage;
    const inputTokens = usage.input_tokens + cachedInput + cacheWrite;
    const tokens = { input: inputTokens, cachedInput, cacheWrite, output: event.usage.output_tokens };
    transcript.meter.recordRequestTokens(currentRequest.id, currentRequest.model, tokens);
  };

  const handleEvent = (event: z.output<typeof eventSchema>): void => {
    if (event.type === "stream_event") {
      transcript.recordActivity();
      recordStreamUsage(event.event);
    } else if (event.type === "rate_limit_event") {
      const { status, resetsAt } = event.rate_limit_info;
      retryAt = status === "rejected" && resetsAt ? new Date(resetsAt * 1000) : null;
    } else if (event.type === "system") {
      if (event.subtype === "init" && event.session_id) transcript.startSession(event.session_id);
      if (event.subtype !== "api_retry") return;
      transcript.recordRetry({
        ...createFailedRequestResult(event.error_status),
        outcome: OUTCOMES_BY_ERROR.get(event.error) ?? classifyHttpStatus(event.error_status),
        retryAt: new Date(Math.max(Date.now() + (event.retry_delay_ms ?? 0), retryAt?.getTime() || 0)),
      });
    } else if (event.type === "result") {
      recordResultUsage(event, transcript);
      const isContextOverflow = event.terminal_reason === "prompt_too_long";
      const isPromptTooLong = isContextOverflow && !transcript.hasModelResponded && !turn.resumeSessionId;
      transcript.turnResult = {
        ...toTurnResult(event, isPromptTooLong ? "poisoned" : errorOutcome),
        retryAt,
        isContextOverflow,
      };
      const deniedTools = new Set(event.permission_denials?.map(({ tool_name }) => tool_name));
      if (deniedTools.size === 0) return;
      const notice = `Claude Code's permission rules denied calls to ${[...deniedTools].join(", ")}.`;
      transcript.emitNotice(notice);
      // The notice comes first, because a `BLOCKED:` line must end the report.
      if (!turn.readOnly) transcript.turnResult.text = `${notice}\n\n${transcript.getFinalText(transcript.turnResult)}`;
    } else {
      errorOutcome = OUTCOMES_BY_ERROR.get(event.error);
      if (!event.error) for (const block of event.message.content) recordContentBlock(block, event.type, transcript);
    }
  };

  return {
    argv: [
      ..."claude -p --output-format stream-json --verbose --include-partial-messages".split(" "),
      // `acceptEdits` denies MCP tools and files such as `.npmrc`, so it applies only outside the sandbox.
      ...(turn.readOnly
        ? REVIEWER_ARGS
        : [...WORKER_ARGS, "--permission-mode", turn.sandbox ? "bypassPermissions" : "acceptEdits"]),
      ...buildOptionArguments("--settings", turn.sandbox ? '{"sandbox":{"enabled":false}}' : null),
      ...buildOptionArguments("--model", turn.model),
      ...buildOptionArguments("--resume", turn.resumeSessionId),
      // `--max-budget-usd` must be greater than 0.
      ...buildOptionArguments(
        "--max-budget-usd",
        turn.budgetUsd === null ? null : Math.max(turn.budgetUsd, 1e-6).toFixed(6),
      ),
      ...buildOptionArguments("--json-schema", turn.answerSchema && JSON.stringify(turn.answerSchema)),
      ...turn.agentArgs,
    ],
    env: {
      // Background tasks would keep the process running after its result.
      CLAUDE_CODE_DISABLE_BACKGROUND_TASKS: "1",
      // Without this, Claude Code fails at a `Retry-After` of over a minute, and does not report its value.
      ...(turn.env.CLAUDE_CODE_MAX_RETRIES === undefined && {
        CLAUDE_CODE_RETRY_WATCHDOG: turn.env.CLAUDE_CODE_RETRY_WATCHDOG ?? "1",
      }),
      // Claude Code accepts `bypassPermissions` from the root user only in a sandbox.
      ...(turn.sandbox && { IS_SANDBOX: "1" }),
    },
    enforcesBudget: true,
    interruptSignal: "SIGINT",
    exchangeMessages: createJsonLinesExchange(turn.prompt, transcript, eventSchema, handleEvent),
  };
};

function recordContentBlock(
  block: z.output<typeof blockSchema> | undefined,
  role: string,
  transcript: Transcript,
): void {
  if (block?.type === "text" && role === "assistant") transcript.recordMessage(block.text);
  if (block?.type === "tool_use") transcript.recordToolCall(block.id, block.name, block.input);
  if (block?.type === "tool_result") {
    const { content = "" } = block;
    const output = typeof content === "string" ? content : content.map((part) => part.text ?? "").join("\n");
    transcript.recordToolResult(block.tool_use_id, output, block.is_error ?? false);
  }
}

function recordResultUsage(
  { total_cost_usd, modelUsage = {} }: z.output<typeof resultSchema>,
  transcript: Transcript,
): void {
  const modelUsages = Object.values(modelUsage).map((usage) => {
    const inputTokens = usage.inputTokens + usage.cacheReadInputTokens + usage.cacheCreationInputTokens;
    return { micros: null, tokens: { input: inputTokens, output: usage.outputTokens } };
  });
  transcript.meter.recordSessionUsage(
    modelUsages.reduce(addUsage, { ...UNKNOWN_USAGE, micros: parseUsdAsMicros(total_cost_usd) }),
  );
}

function toTurnResult(result: z.output<typeof resultSchema>, errorOutcome: TurnOutcome | undefined): TurnResult {
  const message = result.result || result.errors?.join("\n");
  if (result.stop_reason === "refusal") return { outcome: "poisoned", text: message };
  if (result.subtype === "error_max_budget_usd") return { outcome: "budget", text: message };
  // A failed request also has the subtype `success`, so `is_error` must be checked.
  if (result.is_error || result.subtype !== "success") {
    return { outcome: errorOutcome ?? classifyHttpStatus(result.api_error_status, message), text: message };
  }
  return { outcome: "completed", text: result.structured_output ? JSON.stringify(result.structured_output) : message };
}
