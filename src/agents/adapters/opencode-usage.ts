// opencode prints the usage of its main session, but stores that of a subagent only in its database.

import { join } from "node:path";
import * as z from "zod/mini";
import { getSessionDirectory } from "../../sandbox/agent-directories.ts";
import { tryLstat } from "../../system/directories.ts";
import { parseJson } from "../../system/files.ts";
import { getOpencodeDataDirectory } from "../catalog.ts";
import type { TurnRequest } from "../exec/adapter.ts";
import type { Transcript } from "../exec/transcript.ts";
import { parseUsdAsMicros } from "../exec/usage.ts";
import { createLenientSchema, tokenCountSchema } from "../result.ts";

const POLL_INTERVAL_MS = 500;

const SUBAGENT_MESSAGES_QUERY = `
  WITH RECURSIVE subagent(id) AS (
    SELECT id FROM session WHERE parent_id = ?
    UNION SELECT session.id FROM session JOIN subagent ON session.parent_id = subagent.id
  )
  SELECT id, data FROM message WHERE session_id IN subagent AND time_created >= ?`;
const TABLE_COUNT_QUERY =
  "SELECT count(*) AS count FROM sqlite_schema WHERE type = 'table' AND name IN ('session', 'message')";

export const opencodeUsageSchema = z.object({
  cost: createLenientSchema(z.number()),
  tokens: createLenientSchema(
    z.object({
      input: tokenCountSchema,
      output: tokenCountSchema,
      reasoning: tokenCountSchema,
      cache: z.object({ read: tokenCountSchema, write: tokenCountSchema }),
    }),
  ),
});
const messageSchema = z.extend(opencodeUsageSchema, { modelID: z.string(), finish: z.string() });

/** Records the usage of the requests of one turn. */
export class OpencodeUsageRecorder {
  private readonly startMs = Date.now();
  private readonly recordedMessageIds = new Set<unknown>();
  private lastPollMs = 0;
  private requestCount = 0;

  constructor(
    private readonly turn: TurnRequest,
    private readonly transcript: Transcript,
  ) {}

  recordRequest({ cost, tokens: tokenCounts }: z.output<typeof opencodeUsageSchema>, model: string | undefined): void {
    const { meter } = this.transcript;
    const tokens = tokenCounts && {
      input: tokenCounts.input + tokenCounts.cache.read + tokenCounts.cache.write,
      output: tokenCounts.output + tokenCounts.reasoning,
    };
    // opencode reports a cost of 0 for a model that it has no price for.
    if (tokens && !cost && (this.turn.budgetUsd !== null || meter.hasPrice(model))) {
      const { read: cachedInput, write: cacheWrite } = tokenCounts.cache;
      meter.recordRequestTokens(`${this.requestCount++}`, model, { ...tokens, cachedInput, cacheWrite });
    } else meter.recordRequestUsage({ micros: parseUsdAsMicros(cost), tokens: tokens ?? null });
  }

  /** Calls `recordSubagentRequests` at most once in `POLL_INTERVAL_MS`. */
  pollSubagentRequests(): void {
    if (Math.abs(Date.now() - this.lastPollMs) >= POLL_INTERVAL_MS) this.recordSubagentRequests();
  }

  /** Records the requests that the subagents of the transcript's session have finished since the last call. */
  recordSubagentRequests(): void {
    const { session } = this.transcript;
    if (!session) return;
    this.lastPollMs = Date.now();
    const directory = getSessionDirectory(getOpencodeDataDirectory(this.turn.env), ".", this.turn.sandbox);
    for (const { id, data } of readSubagentMessages(join(directory, "opencode.db"), session.id, this.startMs)) {
      const message = !this.recordedMessageIds.has(id) && messageSchema.safeParse(parseJson(String(data))).data;
      if (!message) continue;
      this.recordedMessageIds.add(id);
      this.recordRequest(message, message.modelID);
    }
  }
}

/**
 * Returns no rows if the database at `path` is missing, locked or has another schema. The sandbox can write it, so a
 * special file or a view, either of which could block forever, is not read.
 */
function readSubagentMessages(path: string, sessionId: string, startMs: number): Record<string, unknown>[] {
  const hasSpecialFile = ["-wal", "-shm", "-journal"].some((suffix) => tryLstat(path + suffix)?.isFile() === false);
  if (hasSpecialFile || !tryLstat(path)?.isFile()) return [];
  const { DatabaseSync } = process.getBuiltinModule("node:sqlite");
  try {
    using database = new DatabaseSync(path, { readOnly: true });
    if (database.prepare(TABLE_COUNT_QUERY).get()?.count !== 2) return [];
    return database.prepare(SUBAGENT_MESSAGES_QUERY).all(sessionId, startMs);
  } catch {
    return [];
  }
}
