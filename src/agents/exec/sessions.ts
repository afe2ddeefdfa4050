// Stores the mapping from arc's session ids to agent session ids.
import { join } from "node:path";
import * as z from "zod/mini";
import { usageSchema } from "../../model/records.ts";
import { parseJson, readTail, serializeJson, writeAtomicWithoutFsync } from "../../system/files.ts";
import { computeSha256 } from "../../system/hash.ts";
import { AGENTS } from "../catalog.ts";
import { type ExecArguments, resolveAgent } from "../exec-arguments.ts";

const MAX_RECORD_BYTES = 4096;

const sessionSchema = z.object({
  /** Passed as a command-line argument, so it must not start with `-`. */
  id: z.string().check(z.regex(/^[^-]/)),
  /** The latest cumulative usage that the agent reported for the session. */
  total: usageSchema,
});
export type AgentSession = z.output<typeof sessionSchema>;

/**
 * Returns the path of the record for session `id`. The key includes the agent, and `cwd` unless its sessions are
 * portable.
 */
export function getSessionPath(stateDir: string, execArgs: ExecArguments, id: string, cwd: string): string {
  const isPortable = !execArgs.acp && AGENTS[resolveAgent(execArgs)].hasPortableSessions;
  const key = JSON.stringify([execArgs.acp ?? resolveAgent(execArgs), id, isPortable || cwd]);
  return join(stateDir, "sessions", `${computeSha256(key).slice(0, 32)}.json`);
}

/** Returns `null` if the record at `path` is missing or invalid, in which case a new session is started. */
export const readSession = (path: string): AgentSession | null =>
  sessionSchema.safeParse(parseJson(readTail(path, MAX_RECORD_BYTES))).data ?? null;

export const writeSession = (path: string, session: AgentSession): void =>
  writeAtomicWithoutFsync(path, serializeJson({ schema_version: 1, ...session }));
