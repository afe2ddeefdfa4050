// The agent-independent events that `radian exec` writes before its Result line.
import * as z from "zod/mini";
import { tokensSchema } from "../model/records.ts";

export const agentEventSchema = z.discriminatedUnion("type", [
  /** `id` is the session id that the agent assigned. */
  z.object({ type: z.literal("Session"), id: z.string(), resumed: z.boolean() }),
  z.object({ type: z.literal("Text"), text: z.string() }),
  z.object({ type: z.literal("ToolCall"), id: z.string(), name: z.string(), input: z.string() }),
  z.object({ type: z.literal("ToolResult"), id: z.string(), output: z.string(), failed: z.boolean() }),
  /** The cumulative usage of the current run. */
  z.object({
    type: z.literal("Usage"),
    cost: z.optional(z.object({ micros: z.number(), estimated: z.optional(z.boolean()) })),
    tokens: z.optional(tokensSchema),
  }),
  z.object({ type: z.literal("Notice"), text: z.string() }),
  /** A heartbeat, emitted while the agent is active but produces no other event. */
  z.object({ type: z.literal("Progress") }),
]);

export type AgentEvent = z.output<typeof agentEventSchema>;
