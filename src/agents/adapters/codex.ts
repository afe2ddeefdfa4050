import * as z from "zod/mini";
import { type AgentAdapter, buildOptionArguments } from "../exec/adapter.ts";
import { createJsonLinesExchange } from "../exec/json-lines.ts";
import { classifyHttpStatus, type Transcript, type TurnResult } from "../exec/transcript.ts";
import { createLenientSchema } from "../result.ts";
import { codexTokensSchema, createCodexUsagePoller, findCodexModel } from "./codex-usage.ts";

const textSchema = createLenientSchema(z.string());

const itemSchema = z.object({
  id: z.string(),
  type: z.string(),
  status: textSchema,
  text: textSchema,
  message: textSchema,
  command: textSchema,
  aggregated_output: textSchema,
  tool: textSchema,
  query: textSchema,
  arguments: z.optional(z.unknown()),
  result: createLenientSchema(z.object({ content: z.array(z.object({ text: textSchema })) })),
  error: createLenientSchema(z.object({ message: z.string() })),
  changes: createLenientSchema(z.array(z.object({ path: z.string() }))),
});

const eventSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("thread.started"), thread_id: z.string() }),
  z.object({ type: z.enum(["item.started", "item.completed"]), item: itemSchema }),
  z.object({
    type: z.literal("turn.completed"),
    usage: createLenientSchema(codexTokensSchema),
  }),
  z.object({ type: z.literal("turn.failed"), error: z.object({ message: z.string() }) }),
  z.object({ type: z.literal("error"), message: z.string() }),
]);

const TOOL_ITEM_TYPES = ["command_execution", "file_change", "mcp_tool_call", "collab_tool_call", "web_search"];
const RATE_LIMITED_PATTERN =
  /hit your (usage limit|spend cap)|^quota exceeded|rate limit (reached|exceeded)|^selected model is at capacity|^policy-restricted capacity|reached its spend limit|^flex capacity unavailable/i;
const UNAVAILABLE_PATTERN =
  /experiencing high demand|error sending request|an error occurred while processing your request/i;
const UNAUTHORIZED_PATTERN =
  /^(your access token could not be refreshed|missing environment variable|your workspace is out of credits|to use codex with your chatgpt plan)/i;

/** The adapter for Codex. */
export const createCodexDriver: AgentAdapter = (turn, transcript) => {
  const model = findCodexModel(turn);
  const pollRollout = createCodexUsagePoller(turn, transcript, model);
  // The usage is final once the turn completes, and a later record would be counted twice.
  let isTurnCompleted = false;
  const pollUsage = (): void => (isTurnCompleted ? undefined : pollRollout());
  const handleEvent = (event: z.output<typeof eventSchema>): void => {
    if (event.type === "thread.started") transcript.startSession(event.thread_id);
    else if (event.type === "error") transcript.recordRetry(toFailureResult(event.message));
    else if (event.type === "turn.failed") transcript.turnResult = toFailureResult(event.error.message);
    else if (event.type === "turn.completed") {
      transcript.turnResult = { outcome: "completed" };
      pollUsage();
      isTurnCompleted = true;
      if (event.usage && !transcript.meter.hasEstimatedRequests)
        transcript.meter.recordSessionTokens(model, event.usage);
    } else recordItem(event.item, event.type === "item.completed", transcript);
  };

  // Codex's sandbox blocks commits, so it is enabled only for a reviewer that runs outside arc's sandbox.
  const sandboxMode = turn.readOnly && !turn.sandbox ? "read-only" : "danger-full-access";
  const schemaPath = turn.answerSchema && turn.writeTemporaryFile("answer.json", JSON.stringify(turn.answerSchema));
  return {
    argv: [
      ...["codex", "exec", "--json", "--skip-git-repo-check", "--sandbox", sandboxMode],
      // Without `--cd`, a resumed session uses its original working directory.
      ...["--config", 'approval_policy="never"', "--cd", turn.cwd],
      ...buildOptionArguments("--model", turn.model),
      ...buildOptionArguments("--output-schema", schemaPath),
      ...turn.agentArgs,
      ...buildOptionArguments("resume", turn.resumeSessionId),
      "-",
    ],
    modelToPrice: model,
    pollUsage,
    exchangeMessages: createJsonLinesExchange(turn.prompt, transcript, eventSchema, handleEvent),
  };
};

function recordItem(item: z.output<typeof itemSchema>, isCompleted: boolean, transcript: Transcript): void {
  if (item.type === "error") transcript.emitNotice(item.message ?? "");
  else if (item.type === "agent_message" && isCompleted) transcript.recordMessage(item.text ?? "");
  else if (!TOOL_ITEM_TYPES.includes(item.type)) transcript.recordActivity();
  else {
    const input = item.command ?? item.query ?? item.changes?.map(({ path }) => path).join(" ") ?? item.arguments;
    const output =
      item.aggregated_output ?? item.error?.message ?? item.result?.content.map((part) => part.text).join("\n");
    transcript.recordToolCall(item.id, item.tool ?? item.type, input);
    if (isCompleted)
      transcript.recordToolResult(item.id, output ?? "", item.status === "failed" || item.status === "declined");
  }
}

/** Classifies a failed request by `message`, because Codex reports no structured error code. */
function toFailureResult(message: string): TurnResult & { text: string } {
  if (RATE_LIMITED_PATTERN.test(message))
    return { outcome: "rate_limited", text: message, retryAt: parseResetTime(message) };
  if (UNAVAILABLE_PATTERN.test(message)) return { outcome: "unavailable", text: message };
  if (UNAUTHORIZED_PATTERN.test(message)) return { outcome: "unauthorized", text: message };
  return { outcome: classifyHttpStatus(Number(/\bstatus:? (\d{3})\b/.exec(message)?.[1])), text: message };
}

/**
 * Parses `try again at 3:38 PM` or `try again at Jan 5th, 2027 3:38 PM` as local time, and returns the end of that
 * minute. Returns `null` if `message` has no time.
 */
function parseResetTime(message: string): Date | null {
  const [, day, time] = /try again at (\w{3} \d\d?\w\w, \d{4} )?(\d\d?:\d\d\s[AP]M)/i.exec(message) ?? [];
  const date = day?.replace(/(\d)[a-z]+/, "$1") ?? new Date().toDateString();
  return time ? new Date(Date.parse(`${date} ${time}`) + 60_000) : null;
}
