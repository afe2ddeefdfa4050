import { convertMicrosToUsd, formatUsd } from "../model/budget.ts";
import type { Usage } from "../model/records.ts";
import { sanitizeProgramOutput, toSingleLine } from "../model/text.ts";
import { parseJson } from "../system/files.ts";
import { type AgentEvent, agentEventSchema } from "./events.ts";
import type { ProgramResult } from "./interface.ts";
import { parseProgramResult } from "./result.ts";

const MAX_RAW_ENTRY_LENGTH = 2000;

/** One entry of an agent log. The kind `raw` is an unrecognized output line of a command worker. */
export interface LogEntry {
  kind: "text" | "tool_call" | "tool_result" | "usage" | "notice" | "result" | "raw";
  /** The text without colors and with control characters escaped. It may contain newlines. */
  text: string;
  /** True for a failed tool call, or for an outcome other than `completed`. */
  failed?: boolean;
}

/** Parses one `line` of `result.jsonl`. Returns an empty array for a blank line or a `Progress` event. */
export function parseLogEntries(line: string): LogEntry[] {
  const value = line.trimStart().startsWith("{") ? parseJson(line.trim()) : undefined;
  const result = parseProgramResult(value);
  const event = agentEventSchema.safeParse(value).data;
  const entries = result ? createResultEntries(result) : event ? createEventEntries(event) : [createRawEntry(line)];
  return entries
    .map((entry) => ({ ...entry, text: sanitizeProgramOutput(entry.text.trimEnd()) }))
    .filter(({ text }) => text !== "");
}

function createEventEntries(event: AgentEvent): LogEntry[] {
  switch (event.type) {
    case "Session":
      return [{ kind: "notice", text: `${event.resumed ? "resumed" : "started"} session ${event.id}` }];
    case "Text":
      return [{ kind: "text", text: event.text }];
    case "ToolCall":
      return [{ kind: "tool_call", text: toSingleLine(`${event.name} ${event.input}`) }];
    case "ToolResult":
      return [{ kind: "tool_result", text: event.output || (event.failed ? "failed" : ""), failed: event.failed }];
    case "Usage":
      return [
        {
          kind: "usage",
          text: formatUsage({
            micros: event.cost?.micros ?? null,
            tokens: event.tokens ?? null,
            estimated: event.cost?.estimated,
          }),
        },
      ];
    case "Notice":
      return [{ kind: "notice", text: event.text }];
    case "Progress":
      return [];
  }
}

function createResultEntries({ outcome, text, spend }: ProgramResult): LogEntry[] {
  const heading = `${outcome} (${formatUsage(spend)})`;
  return [{ kind: "result", text: text ? `${heading}: ${text}` : heading, failed: outcome !== "completed" }];
}

function createRawEntry(line: string): LogEntry {
  return { kind: "raw", text: line.length > MAX_RAW_ENTRY_LENGTH ? `${line.slice(0, MAX_RAW_ENTRY_LENGTH)}…` : line };
}

function formatUsage({ micros, tokens, estimated }: Usage): string {
  const cost = micros === null ? "cost unknown" : formatUsd(convertMicrosToUsd(micros), estimated);
  return tokens ? `${cost}, ${tokens.input} tokens in, ${tokens.output} out` : cost;
}
