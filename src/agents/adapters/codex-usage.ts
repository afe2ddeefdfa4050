// Codex prints its usage only when a turn completes, but appends each request's usage to its rollout file.

import { globSync } from "node:fs";
import { join } from "node:path";
import { parse as parseToml } from "smol-toml";
import * as z from "zod/mini";
import { getSessionDirectory } from "../../sandbox/agent-directories.ts";
import { readOptionalText } from "../../sandbox/index.ts";
import { getCodexHome } from "../catalog.ts";
import type { ModelSources } from "../exec/adapter.ts";
import { findOptionValue, type TurnRequest } from "../exec/adapter.ts";
import { SessionLogFollower } from "../exec/session-log.ts";
import type { Transcript } from "../exec/transcript.ts";
import { createLenientSchema, tokenCountSchema, usageAmountSchema } from "../result.ts";

export const codexTokensSchema = z.pipe(
  z.object({
    input_tokens: usageAmountSchema,
    cached_input_tokens: tokenCountSchema,
    cache_write_input_tokens: tokenCountSchema,
    output_tokens: usageAmountSchema,
  }),
  z.transform((usage) => ({
    input: usage.input_tokens,
    cachedInput: usage.cached_input_tokens,
    cacheWrite: usage.cache_write_input_tokens,
    output: usage.output_tokens,
  })),
);

const textSchema = createLenientSchema(z.string());

const usageRecordSchema = z.object({
  type: z.literal("token_usage_record"),
  timestamp: z.string(),
  /** In a subagent's rollout, `session_id` is the id of the root thread. */
  payload: z.object({ session_id: z.string(), model: textSchema, usage: codexTokensSchema }),
});

/** Returns a function that records the new requests of the transcript's session. `model` is the default model. */
export function createCodexUsagePoller(turn: TurnRequest, transcript: Transcript, model?: string): () => void {
  const cwd = getSessionDirectory(getCodexHome(turn.env), "sessions", turn.sandbox);
  let sessionPaths: string[] = [];
  let requestCount = 0;
  const follower = new SessionLogFollower(() => {
    if (sessionPaths.length === 0)
      sessionPaths = globSync("*/*/*/*.jsonl", { cwd }).filter((path) => path.includes(transcript.session?.id ?? ""));
    // Discovery is throttled once any file is found, so the files of other sessions must not be found first.
    if (sessionPaths.length === 0) return [];
    // A subagent has a separate rollout, in the directory of the local date on which it starts.
    const date = new Date().toLocaleDateString("sv").replaceAll("-", "/");
    return [...sessionPaths, ...globSync(`${date}/*.jsonl`, { cwd })].map((path) => join(cwd, path));
  });
  return () => {
    if (!transcript.session) return;
    for (const record of follower.readRecords('"token_usage_record"')) {
      const { data } = usageRecordSchema.safeParse(record);
      if (data?.payload.session_id === transcript.session.id && follower.isCurrentTurn(data.timestamp))
        transcript.meter.recordRequestTokens(`${requestCount++}`, data.payload.model ?? model, data.payload.usage);
    }
  };
}

/** Returns the model that the arguments or the user's `config.toml` select, or `undefined` if that is not certain. */
export function findCodexModel({ model, agentArgs, env, cwd }: ModelSources): string | undefined {
  const argumentModel = findOptionValue(agentArgs, "--model", "-m") ?? model;
  const override = agentArgs.map((argument) => /^(?:--config=)?model\s*=\s*["']?([^"']+)/.exec(argument)?.[1]);
  if (argumentModel || override.some(Boolean)) return argumentModel ?? override.findLast(Boolean);
  if (findOptionValue(agentArgs, "--profile", "-p") || readOptionalText(join(cwd, ".codex/config.toml"))) return;
  try {
    const config = parseToml(readOptionalText(join(getCodexHome(env), "config.toml")) ?? "");
    return config.profile ? undefined : textSchema.parse(config.model);
  } catch {
    // Codex reports the syntax error itself.
    return undefined;
  }
}
