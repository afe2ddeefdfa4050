// The cooldowns of built-in agents, which all of the user's repositories share. Each is one file, whose name is a hash
// of the agent, the model, the endpoint and the credential. A cooldown only saves requests, so I/O errors are ignored.
import { rmSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod/mini";
import type { Config } from "../model/config.ts";
import type { WorkerProgram } from "../model/flow.ts";
import { AGENT_OUTAGE_CAUSES, isAgentOutage } from "../model/records.ts";
import type { RetryDelay } from "../model/retry-delay.ts";
import { isDelayElapsed } from "../model/retry-delay.ts";
import { computeRetryDelay } from "../model/transitions/context.ts";
import { getCooldownDirectory } from "../sandbox/index.ts";
import { listDirectory, serializeJson, tryReadRecord, writeAtomicWithoutFsync } from "../system/files.ts";
import { computeSha256 } from "../system/hash.ts";
import { parseExecArgs, resolveAgent } from "./exec-arguments.ts";
import type { ProgramResult } from "./interface.ts";
import { listAccountInputs } from "./model-access.ts";
import { getProgramName } from "./program-runner.ts";

/** An outage that begins within this time after a cooldown ended doubles its backoff. An older file is deleted. */
const RETENTION_MS = 3_600_000;

const timestampSchema = z.iso.datetime();

/** Contains no error message, because a provider may quote the credential in it. */
const cooldownSchema = z.object({
  cause: z.enum(AGENT_OUTAGE_CAUSES),
  since: timestampSchema,
  until: timestampSchema,
  failure_count: z.int().check(z.gte(1)),
});
type SharedCooldown = z.output<typeof cooldownSchema>;

/** Returns true if any agent has a cooldown. Unlike `findSharedCooldown`, it reads no agent's configuration. */
export const hasSharedCooldowns = (now: number): boolean =>
  tryOperation(() => listCooldownPaths().some((path) => Date.parse(readCooldown(path)?.until ?? "") > now)) ?? false;

/** Returns the cooldown of `program` that has not elapsed at `now`, or `null`. */
export function findSharedCooldown(program: WorkerProgram, now: number): RetryDelay | null {
  const path = findCooldownPath(program);
  const cooldown = path && readCooldown(path);
  if (!cooldown) return null;
  const { cause, since, until } = cooldown;
  const delay = {
    cause,
    since,
    until,
    reason: `${getProgramName(program)} reported it for the same account and model`,
  };
  return isDelayElapsed(delay, { now }) ? null : delay;
}

/**
 * Starts the cooldown of `program` if `result` is an outage. If the run completed, ends a cooldown that began before
 * `startTime`, the start of the run in epoch milliseconds.
 */
export function updateSharedCooldown(
  program: WorkerProgram,
  result: ProgramResult | null,
  config: Config,
  startTime: number,
): void {
  tryOperation(() => {
    const now = Date.now();
    const paths = listCooldownPaths();
    for (const path of paths)
      if (Date.parse(readCooldown(path)?.until ?? "") < now - RETENTION_MS) rmSync(path, { force: true });
    const cause = result && isAgentOutage(result.outcome) ? result.outcome : null;
    const path = cause || paths.length > 0 ? findCooldownPath(program) : null;
    if (!path || !result) return;
    const previousCooldown = readCooldown(path);
    const isConcurrent = previousCooldown !== null && Date.parse(previousCooldown.since) >= startTime;
    if (!cause) return result.outcome === "completed" && !isConcurrent ? rmSync(path, { force: true }) : undefined;
    // Runs that fail at the same time count as one failure.
    const failure_count =
      previousCooldown?.cause === cause ? previousCooldown.failure_count + Number(!isConcurrent) : 1;
    const { since, until } = computeRetryDelay({ cause, reason: "", retry_at: result.retryAt }, failure_count, {
      now,
      config,
    });
    if (isConcurrent && previousCooldown.until > until) return;
    writeAtomicWithoutFsync(path, serializeJson({ schema_version: 1, cause, since, until, failure_count }), 0o600);
  });
}

export function deleteSharedCooldown(program: WorkerProgram): void {
  const path = findCooldownPath(program);
  if (path) tryOperation(() => rmSync(path, { force: true }));
}

/** Returns `null` for a command program, whose account arc cannot identify, and for invalid arguments. */
function findCooldownPath(program: WorkerProgram): string | null {
  if (program.kind === "command") return null;
  return tryOperation(() => {
    const execArgs = parseExecArgs(program.args);
    const { acp, model, agentArgs } = execArgs;
    const agent = acp ? null : resolveAgent(execArgs);
    const key = [acp ?? agent, model, listAccountInputs(agent, agentArgs, process.env)];
    return join(getCooldownDirectory(), `${computeSha256(JSON.stringify(key))}.json`);
  });
}

const listCooldownPaths = (): string[] =>
  listDirectory(getCooldownDirectory())
    .filter((name) => name.endsWith(".json"))
    .map((name) => join(getCooldownDirectory(), name));

const readCooldown = (path: string): SharedCooldown | null => tryOperation(() => tryReadRecord(path, cooldownSchema));

/** Returns the result of `operation`, or `null` if it throws. */
function tryOperation<T>(operation: () => T): T | null {
  try {
    return operation();
  } catch {
    return null;
  }
}
