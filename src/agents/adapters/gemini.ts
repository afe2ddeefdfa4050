import { existsSync } from "node:fs";
import * as z from "zod/mini";
import { isLinux } from "../../system/native.ts";
import type { ModelSources } from "../exec/adapter.ts";
import { type AgentAdapter, buildOptionArguments, findOptionValue } from "../exec/adapter.ts";
import { createJsonLinesExchange } from "../exec/json-lines.ts";
import { classifyHttpStatus, createFailedRequestResult } from "../exec/transcript.ts";
import { createLenientSchema } from "../result.ts";
import { createGeminiUsagePoller, geminiTotalsSchema } from "./gemini-usage.ts";

const textSchema = createLenientSchema(z.string());
const errorSchema = createLenientSchema(z.object({ type: textSchema, message: textSchema }));

const eventSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("init"), session_id: z.string() }),
  z.object({ type: z.literal("message"), role: z.literal("assistant"), content: z.string() }),
  z.object({
    type: z.literal("tool_use"),
    tool_id: z.string(),
    tool_name: z.string(),
    parameters: z.optional(z.unknown()),
  }),
  z.object({
    type: z.literal("tool_result"),
    tool_id: z.string(),
    status: textSchema,
    output: textSchema,
    error: errorSchema,
  }),
  z.object({ type: z.literal("error"), severity: textSchema, message: z.string() }),
  z.object({
    type: z.literal("result"),
    status: z.string(),
    error: errorSchema,
    stats: createLenientSchema(
      z.looseObject({ models: createLenientSchema(z.record(z.string(), geminiTotalsSchema)) }),
    ),
  }),
]);

const AUTH_ERROR_EXIT_CODE = 41;
/** Gemini CLI resolves these names to a model for each request. */
const MODEL_ALIAS_PATTERN = /^(auto(-.*)?|pro|flash|flash-lite)$/;

const findGeminiModel = ({ agentArgs, model, env }: ModelSources): string | undefined =>
  findOptionValue(agentArgs, "--model", "-m") ?? model ?? env.GEMINI_MODEL;

/** Returns `undefined` for an alias, which Gemini CLI resolves for each request. */
export function findGeminiModelToPrice(sources: ModelSources): string | undefined {
  const model = findGeminiModel(sources);
  return MODEL_ALIAS_PATTERN.test(model ?? "") ? undefined : model;
}

/**
 * A read-only tool policy. `--approval-mode` is insufficient: the model can enter plan mode, and exiting it enables
 * `yolo`.
 */
const READ_ONLY_POLICY = `[[rule]]
toolName = "*"
decision = "deny"
priority = 998

[[rule]]
toolName = ["read_file", "read_many_files", "list_directory", "glob", "grep_search"]
decision = "allow"
priority = 999
`;

/**
 * Disables recursive file search, which replaces each `@name` in a brief with the path of a file that matches `name`.
 */
const DEFAULT_SETTINGS = JSON.stringify({ context: { fileFiltering: { enableRecursiveFileSearch: false } } });
const SYSTEM_CONFIG_DIRECTORY = isLinux ? "/etc/gemini-cli" : "/Library/Application Support/GeminiCli";

/** The adapter for Gemini CLI. */
export const createGeminiDriver: AgentAdapter = (turn, transcript) => {
  // A `result` event that fails on an invalid model response has no `error`, so the preceding error event is used.
  let lastErrorMessage: string | undefined;

  const model = findGeminiModel(turn);
  const pollChat = createGeminiUsagePoller(turn, transcript);
  // The totals of the `result` event are final, and a later record would be counted twice.
  let hasResult = false;
  const pollUsage = (): void => (hasResult ? undefined : pollChat());

  const handleEvent = (event: z.output<typeof eventSchema>): void => {
    if (event.type === "init") transcript.startSession(event.session_id);
    else if (event.type === "message") transcript.appendMessageChunk(event.content);
    else if (event.type === "error") {
      transcript.emitNotice(event.message);
      if (event.severity === "error") lastErrorMessage = event.message;
    } else if (event.type === "tool_use") transcript.recordToolCall(event.tool_id, event.tool_name, event.parameters);
    else if (event.type === "tool_result") {
      transcript.recordToolResult(event.tool_id, event.output ?? event.error?.message ?? "", event.status === "error");
    } else {
      const { stats, status, error } = event;
      const failureOutcome = error?.type?.endsWith("QuotaError") ? "rate_limited" : "error";
      transcript.turnResult =
        status === "success"
          ? { outcome: "completed" }
          : { outcome: failureOutcome, text: error?.message ?? lastErrorMessage };
      pollUsage();
      hasResult = true;
      // The totals also cover requests that the chat file omits, such as those for routing and compression.
      const modelTotals = Object.entries(stats?.models ?? {});
      const total = geminiTotalsSchema.safeParse(stats).data;
      if (modelTotals.length > 0) transcript.meter.recordTurnTokens(modelTotals);
      else if (total) transcript.meter.recordTurnTokens([[model, total]]);
    }
  };

  // Gemini CLI reads only one system defaults file, so an existing one must not be overridden.
  const hasDefaults =
    turn.env.GEMINI_CLI_SYSTEM_DEFAULTS_PATH || existsSync(`${SYSTEM_CONFIG_DIRECTORY}/system-defaults.json`);
  return {
    argv: [
      ...["gemini", "--skip-trust", "--output-format", "stream-json"],
      // In non-interactive mode, `default` disables every tool that requires approval.
      ...["--approval-mode", turn.readOnly ? "default" : "yolo"],
      ...buildOptionArguments(
        "--admin-policy",
        turn.readOnly ? turn.writeTemporaryFile("read-only.toml", READ_ONLY_POLICY) : null,
      ),
      ...buildOptionArguments("--model", turn.model),
      ...buildOptionArguments("--resume", turn.resumeSessionId),
      ...turn.agentArgs,
    ],
    env: {
      ...(!hasDefaults && {
        GEMINI_CLI_SYSTEM_DEFAULTS_PATH: turn.writeTemporaryFile("defaults.json", DEFAULT_SETTINGS),
      }),
      ...(turn.sandbox && { GEMINI_SANDBOX: "false" }),
    },
    modelToPrice: findGeminiModelToPrice(turn),
    pollUsage,
    exchangeMessages: createJsonLinesExchange(turn.prompt, transcript, eventSchema, handleEvent),
    onLogLine(line) {
      // Retries are reported only on stderr. A retry with a delay and no status is a quota error.
      const retryMatch = /^Attempt \d+ failed(?: with (?:status )?(\d{3})|:.* Retrying after \d+ms)/.exec(line);
      if (retryMatch) transcript.recordRetry(createFailedRequestResult(Number(retryMatch[1] ?? 429)));
    },
    onExit(code) {
      // After a failed request, the exit code is the HTTP status modulo 256.
      const outcome =
        code === AUTH_ERROR_EXIT_CODE
          ? "unauthorized"
          : classifyHttpStatus(code + 256, transcript.turnResult?.text ?? "");
      if (outcome !== "error") transcript.turnResult = { ...transcript.turnResult, outcome };
    },
  };
};
