// Gemini CLI prints its usage only when a turn ends, but appends each request's usage to its chat file.

import { globSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod/mini";
import { getSessionDirectory } from "../../sandbox/agent-directories.ts";
import { getGeminiHome } from "../catalog.ts";
import type { TurnRequest } from "../exec/adapter.ts";
import { SessionLogFollower } from "../exec/session-log.ts";
import type { Transcript } from "../exec/transcript.ts";
import { createLenientSchema, tokenCountSchema, usageAmountSchema } from "../result.ts";

/** `output_tokens` excludes thinking tokens, which are billed as output and appear only in `total_tokens`. */
export const geminiTotalsSchema = z.pipe(
  z.object({
    input_tokens: usageAmountSchema,
    output_tokens: usageAmountSchema,
    cached: tokenCountSchema,
    total_tokens: tokenCountSchema,
  }),
  z.transform(({ input_tokens: inputTokens, output_tokens: outputTokens, cached, total_tokens: total }) => ({
    input: inputTokens,
    cachedInput: cached,
    cacheWrite: 0,
    output: Math.max(outputTokens, total - inputTokens),
  })),
);

/** A message is appended again, with the same `id`, each time that it changes. */
const messageSchema = z.object({
  type: z.literal("gemini"),
  id: z.string(),
  timestamp: z.string(),
  model: createLenientSchema(z.string()),
  tokens: z.object({
    input: tokenCountSchema,
    output: tokenCountSchema,
    cached: tokenCountSchema,
    thoughts: tokenCountSchema,
  }),
});

/** Returns a function that records the new requests of the transcript's session, and those of its subagents. */
export function createGeminiUsagePoller(turn: TurnRequest, transcript: Transcript): () => void {
  const cwd = getSessionDirectory(getGeminiHome(turn.env), "tmp", turn.sandbox);
  const follower = new SessionLogFollower(() => {
    const id = transcript.session?.id ?? "";
    if (!/^[\w-]{8,100}$/.test(id)) return [];
    const patterns = [`*/chats/session-*-${id.slice(0, 8)}.jsonl`, `*/chats/${id}/*.jsonl`];
    return globSync(patterns, { cwd }).map((path) => join(cwd, path));
  });
  return () => {
    for (const record of follower.readRecords('"tokens"')) {
      const { data } = messageSchema.safeParse(record);
      if (!data || !follower.isCurrentTurn(data.timestamp)) continue;
      const { input, output, cached, thoughts } = data.tokens;
      const tokens = { input, cachedInput: cached, cacheWrite: 0, output: output + thoughts };
      transcript.meter.recordRequestTokens(data.id, data.model, tokens);
    }
  };
}
