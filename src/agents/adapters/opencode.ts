import * as z from "zod/mini";
import { ArcError } from "../../model/errors.ts";
import { parseJson } from "../../system/files.ts";
import { type AgentAdapter, buildOptionArguments, findOptionValue } from "../exec/adapter.ts";
import { createJsonLinesExchange } from "../exec/json-lines.ts";
import { classifyErrorMessage, classifyHttpStatus, type TurnResult } from "../exec/transcript.ts";
import { createLenientSchema } from "../result.ts";
import { OpencodeUsageRecorder, opencodeUsageSchema } from "./opencode-usage.ts";

const textSchema = createLenientSchema(z.string());
const sessionFields = { sessionID: textSchema };

const errorSchema = z.object({
  name: textSchema,
  data: createLenientSchema(
    z.object({
      message: textSchema,
      statusCode: createLenientSchema(z.number()),
      responseHeaders: createLenientSchema(z.object({ "retry-after": textSchema, "retry-after-ms": textSchema })),
    }),
  ),
});

const eventSchema = z.discriminatedUnion("type", [
  z.object({ ...sessionFields, type: z.literal("step_start") }),
  z.object({
    ...sessionFields,
    type: z.literal("text"),
    part: z.object({ text: z.string(), synthetic: createLenientSchema(z.boolean()) }),
  }),
  z.object({
    ...sessionFields,
    type: z.literal("tool_use"),
    part: z.object({
      callID: z.string(),
      tool: z.string(),
      state: z.object({ status: textSchema, input: z.optional(z.unknown()), output: textSchema, error: textSchema }),
    }),
  }),
  z.object({
    ...sessionFields,
    type: z.literal("step_finish"),
    part: z.extend(opencodeUsageSchema, { reason: textSchema }),
  }),
  z.object({ ...sessionFields, type: z.literal("error"), error: errorSchema }),
]);

const configSchema = z.looseObject({ agent: z.optional(z.looseObject({})) });
const REVIEWER_AGENT = {
  mode: "primary",
  permission: { "*": "deny", read: "allow", grep: "allow", glob: "allow", list: "allow" },
};

/** The adapter for opencode. It reports a tool call only on completion, so each step is tracked as an open call. */
export const createOpencodeDriver: AgentAdapter = (turn, transcript) => {
  // After a context overflow, opencode compacts the context and continues, but still exits with 1.
  let overflowResult: TurnResult | null = null;
  let lastFinishReason: string | undefined;
  let loggedError: string | undefined;
  const usageRecorder = new OpencodeUsageRecorder(turn, transcript);
  const model = findOptionValue(turn.agentArgs, "--model", "-m") ?? turn.model;

  const handleEvent = (event: z.output<typeof eventSchema>): void => {
    if (event.sessionID) transcript.startSession(event.sessionID);
    if (event.type === "step_start") {
      lastFinishReason = undefined;
      transcript.openCall("step");
    } else if (event.type === "text") transcript.recordMessage(event.part.synthetic ? "" : event.part.text);
    else if (event.type === "error") {
      lastFinishReason = undefined;
      if (event.error.name === "ContextOverflowError")
        overflowResult = { ...toFailureResult(event.error), isContextOverflow: true };
      else transcript.turnResult = toFailureResult(event.error);
    } else if (event.type === "tool_use") {
      const { callID, tool, state } = event.part;
      transcript.recordToolCall(callID, tool, state.input);
      transcript.recordToolResult(callID, state.output ?? state.error ?? "", state.status === "error");
    } else {
      lastFinishReason = event.part.reason;
      transcript.closeCall("step");
      usageRecorder.recordSubagentRequests();
      usageRecorder.recordRequest(event.part, model);
    }
  };

  return {
    argv: [
      // `--title` avoids a model request to generate the session title.
      ...["opencode", "run", "--format", "json", "--title", "arc", "--auto"],
      ...["--print-logs", "--log-level", "ERROR"],
      ...buildOptionArguments("--model", turn.model),
      ...buildOptionArguments("--session", turn.resumeSessionId),
      ...turn.agentArgs,
    ],
    env: turn.readOnly ? buildReviewerEnvironment(turn.env) : {},
    pollUsage: () => usageRecorder.pollSubagentRequests(),
    exchangeMessages: createJsonLinesExchange(turn.prompt, transcript, eventSchema, handleEvent),
    onLogLine(line) {
      // Retries are reported only on stderr.
      const linePrefix = line.slice(0, 4000);
      const text = /message="stream error" .*small=false .*error\.error="(.*)"/.exec(linePrefix)?.[1];
      if (text) transcript.recordRetry({ outcome: classifyErrorMessage(text), text });
      loggedError = / message=failed ref=\w+ error="((?:[^"\\]|\\.)+)"/.exec(linePrefix)?.[1] ?? loggedError;
    },
    onExit(code) {
      const isCompleted =
        code === 0 ? transcript.hasModelResponded : overflowResult !== null && lastFinishReason === "stop";
      transcript.turnResult ??= isCompleted ? { outcome: "completed" } : overflowResult;
      // For an error such as an unknown model, the event only refers to the log.
      if (loggedError && transcript.turnResult?.text?.includes("Check server logs"))
        transcript.turnResult.text = loggedError;
    },
  };
};

/**
 * Returns the variables that make opencode read-only. Per-agent permissions override global ones, so this defines the
 * agent `arc-reviewer`. Project config is disabled, because its plugins and MCP servers are under review and must not
 * run.
 */
function buildReviewerEnvironment({ OPENCODE_CONFIG_CONTENT: userConfig }: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const { data: config } = configSchema.safeParse(parseJson(userConfig || "{}"));
  if (!config)
    throw new ArcError(
      "refused",
      "OPENCODE_CONFIG_CONTENT is not plain JSON",
      "remove its comments and trailing commas",
    );
  const agent = { ...config.agent, "arc-reviewer": REVIEWER_AGENT };
  return {
    OPENCODE_CONFIG_CONTENT: JSON.stringify({ ...config, agent, default_agent: "arc-reviewer" }),
    OPENCODE_DISABLE_PROJECT_CONFIG: "1",
    // Applies if `agentArgs` selects a different opencode agent.
    OPENCODE_PERMISSION: JSON.stringify({ edit: "deny", bash: "deny", webfetch: "deny" }),
  };
}

function toFailureResult({ name, data }: z.output<typeof errorSchema>): TurnResult {
  const text = data?.message ?? name;
  if (name === "ProviderAuthError") return { outcome: "unauthorized", text };
  if (name === "ContentFilterError") return { outcome: "poisoned", text };
  // The `retry-after` header is either a number of seconds or an HTTP date.
  const { "retry-after": retryAfter = "", "retry-after-ms": retryAfterMs } = data?.responseHeaders ?? {};
  const delayMs = Number(retryAfterMs) || Number(retryAfter) * 1000;
  return {
    outcome: classifyHttpStatus(data?.statusCode, text),
    text,
    retryAt: new Date(delayMs ? Date.now() + delayMs : retryAfter),
  };
}
