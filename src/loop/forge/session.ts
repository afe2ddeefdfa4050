import { createForge } from "../../forge/index.ts";
import { type BranchRules, type Forge, isForgeTokenError } from "../../forge/interface.ts";
import { createGitFromConfig, type Git } from "../../git/index.ts";
import type { Backlog } from "../../model/backlog.ts";
import type { Config } from "../../model/config.ts";
import { getErrorMessage, isArcError } from "../../model/errors.ts";
import type { PullRequestError } from "../../model/pull-request.ts";
import { getTipCacheOption } from "../../task-branch/remote-snapshot.ts";
import type { LoopContext } from "../context.ts";

/** The clients of one poll or one landing. Branch rules and permissions are read once in each session. */
export interface ForgeSession {
  context: LoopContext;
  config: Config;
  forge: Forge;
  git: Git;
  signal: AbortSignal;
  getBranchRules(branch: string): Promise<BranchRules>;
  hasWriteAccess(login: string): Promise<boolean>;
}

/** Work that a loop, but no other command, does once in each `forge.poll_interval_secs`. */
export interface ForgeSync {
  isEnabled(backlog: Backlog): boolean;
  /** Returns a key for each item that `run` must report to the forge without waiting for the interval. */
  listPendingWork(backlog: Backlog): string[];
  /** Must be safe to repeat after a kill. An error is logged once, and the next interval tries again. */
  run(session: ForgeSession): Promise<void>;
}

/** Runs `steps` in order, then throws the first error. Only an outage, which every step would meet, ends them early. */
export async function runIndependently(steps: (() => Promise<void>)[]): Promise<void> {
  const errors: unknown[] = [];
  for (const runStep of steps) {
    await runStep().catch((error: unknown) => {
      if (isArcError(error, "unreachable")) throw error;
      errors.push(error);
    });
  }
  if (errors.length > 0) throw errors[0];
}

/** A scheduler's sessions share a client, which caches responses for conditional requests. */
const clientsBySignal = new WeakMap<AbortSignal, { configKey: string; forge: Forge }>();

/** `signal` must be the same for all sessions of a scheduler. `env` is added to the environment of git. */
export async function openForgeSession(
  context: LoopContext,
  config: Config,
  signal: AbortSignal,
  env?: Record<string, string>,
): Promise<ForgeSession> {
  const configKey = JSON.stringify([config.forge, config.repository, config.limits]);
  const client = clientsBySignal.get(signal);
  const forge = client?.configKey === configKey ? client.forge : await createForge(context.repository, config, signal);
  clientsBySignal.set(signal, { configKey, forge });
  const rulesByBranch = new Map<string, Promise<BranchRules>>();
  const accessByLogin = new Map<string, Promise<boolean>>();
  const tipCache = getTipCacheOption(context.store.paths.root, config);
  return {
    context,
    config,
    forge,
    signal,
    git: createGitFromConfig(context.repository, config, { signal, env, tipCache }),
    getBranchRules: (branch) => rulesByBranch.getOrInsertComputed(branch, () => forge.getBranchRules(branch)),
    hasWriteAccess: (login) => accessByLogin.getOrInsertComputed(login, () => forge.hasWriteAccess(login)),
  };
}

export type ForgeFailure = Pick<PullRequestError, "cause" | "message">;

/**
 * Classifies the `error` of a session, and rethrows it if `signal` has aborted. After a token error, the next session
 * reads the token again.
 */
export function handleForgeError(error: unknown, signal: AbortSignal): ForgeFailure {
  if (signal.aborted) throw error;
  if (!isForgeTokenError(error))
    return { cause: isArcError(error, "unreachable") ? "unreachable" : "failure", message: getErrorMessage(error) };
  clientsBySignal.delete(signal);
  return { cause: "unauthorized", message: [error.message, error.hint].filter(Boolean).join("; ") };
}
