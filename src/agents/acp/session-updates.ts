import type * as acp from "@agentclientprotocol/sdk";
import type { Transcript } from "../exec/transcript.ts";
import { parseUsdAsMicros } from "../exec/usage.ts";

const READ_ONLY_TOOL_KINDS: acp.ToolKind[] = ["read", "search", "think"];

/** The accumulated fields of each open tool call, by id. An update contains only the changed fields. */
export type OpenToolCalls = Map<string, Pick<acp.ToolCallUpdate, "kind" | "content">>;

export function applySessionUpdate(update: acp.SessionUpdate, calls: OpenToolCalls, transcript: Transcript): void {
  switch (update.sessionUpdate) {
    case "agent_message_chunk":
      if (update.content.type === "text") transcript.appendMessageChunk(update.content.text);
      break;
    case "agent_thought_chunk":
      transcript.recordActivity();
      break;
    case "tool_call":
    case "tool_call_update":
      applyToolCallUpdate(update, calls, transcript);
      break;
    case "usage_update":
      if (update.cost?.currency !== "USD") break;
      transcript.meter.recordSessionUsage({ micros: parseUsdAsMicros(update.cost.amount), tokens: null });
  }
}

/**
 * Selects `allow_once`, never `allow_always`. If `readOnly` is true, rejects tool kinds that are not in
 * `READ_ONLY_TOOL_KINDS`.
 */
export function answerPermissionRequest(
  { toolCall, options }: acp.RequestPermissionRequest,
  calls: OpenToolCalls,
  readOnly: boolean,
): acp.RequestPermissionResponse {
  const isAllowed =
    !readOnly || READ_ONLY_TOOL_KINDS.includes(toolCall.kind ?? calls.get(toolCall.toolCallId)?.kind ?? "other");
  const selectedOption = options.find(({ kind }) => kind === (isAllowed ? "allow_once" : "reject_once"));
  return {
    outcome: selectedOption ? { outcome: "selected", optionId: selectedOption.optionId } : { outcome: "cancelled" },
  };
}

function applyToolCallUpdate(update: acp.ToolCallUpdate, calls: OpenToolCalls, transcript: Transcript): void {
  const { toolCallId, title, status } = update;
  const previousFields = calls.get(toolCallId);
  const [kind, content] = [update.kind ?? previousFields?.kind, update.content ?? previousFields?.content];
  calls.set(toolCallId, { kind, content });
  transcript.recordToolCall(toolCallId, kind ?? "tool", title);
  if (status !== "completed" && status !== "failed") return;
  calls.delete(toolCallId);
  const texts = content?.map((part) =>
    part.type === "content" && part.content.type === "text" ? part.content.text : "",
  );
  transcript.recordToolResult(toolCallId, texts?.join("\n") ?? "", status === "failed");
}
