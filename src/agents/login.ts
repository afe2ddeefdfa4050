// Checks whether an agent is logged in, from inside the sandbox that a worker uses.

import { existsSync, mkdtempDisposableSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import type { Config } from "../model/config.ts";
import { MAX_BYTES } from "../model/limits.ts";
import { type SandboxScope, wrapInSandbox } from "../sandbox/index.ts";
import { removeRecursively } from "../system/directories.ts";
import { readText } from "../system/files.ts";
import { AGENTS, type AgentName, listSessionRoots } from "./catalog.ts";
import { type ExecArguments, resolveAgent } from "./exec-arguments.ts";
import { createModelGrant } from "./model-access.ts";
import { shareLogins } from "./shared-login.ts";

const STATUS_TIMEOUT_MS = 30_000;
const REQUEST_TIMEOUT_MS = 120_000;

/** `found`: credentials exist but are untested. `works`: the model responded. `broken`: the agent failed to run. */
export interface LoginStatus {
  state: "works" | "found" | "missing" | "unknown" | "broken";
  output: string;
}

interface StatusCommandResult {
  succeeded: boolean;
  text: string;
  /** Returns the path of `name` in the agent's configuration directory. */
  getAgentFilePath(name: string): string;
}

const hasVariable = (...names: string[]): boolean => names.some((name) => process.env[name]);

/** For each agent, the arguments of a status command that makes no model request, and the parser for its result. */
const STATUS_COMMANDS: Record<
  AgentName,
  { args: string[]; parseState(result: StatusCommandResult): LoginStatus["state"] }
> = {
  claude: {
    args: ["auth", "status"],
    parseState: ({ succeeded, text }) =>
      /"loggedIn":\s*false/.test(text) ? "missing" : succeeded ? "found" : "broken",
  },
  codex: {
    args: ["login", "status"],
    parseState({ succeeded, text, getAgentFilePath }) {
      if (succeeded) return "found";
      if (!/not logged in/i.test(text)) return "broken";
      // `codex login status` ignores `CODEX_API_KEY` and the keys of other providers.
      if (hasVariable("CODEX_API_KEY")) return "found";
      return /^[ \t]*model_provider[ \t]*=/m.test(readText(getAgentFilePath("config.toml"), MAX_BYTES.config) ?? "")
        ? "unknown"
        : "missing";
    },
  },
  gemini: {
    args: ["--version"],
    parseState({ succeeded, getAgentFilePath }) {
      if (!succeeded) return "broken";
      const hasCredentialsFile = ["oauth_creds.json", "gemini-credentials.json"].some((name) =>
        existsSync(getAgentFilePath(name)),
      );
      return hasCredentialsFile || hasVariable("GEMINI_API_KEY", "GOOGLE_API_KEY") ? "found" : "unknown";
    },
  },
  opencode: {
    args: ["auth", "list"],
    parseState: ({ succeeded, text }) =>
      succeeded ? (/\b[1-9]\d* (credential|environment variable)/.test(text) ? "found" : "unknown") : "broken",
  },
};

/**
 * If `isLiveCheck` is true, sends the agent one short prompt, which consumes tokens. Otherwise runs its status command.
 */
export async function checkLogin(
  execArgs: ExecArguments,
  storeDirectory: string,
  config: Config,
  isLiveCheck: boolean,
): Promise<LoginStatus> {
  using temporaryDirectory = mkdtempDisposableSync(join(tmpdir(), "arc-login-"));
  const cwd = realpathSync(temporaryDirectory.path);
  using cleanup = new DisposableStack();
  cleanup.defer(() => listSessionRoots(cwd).forEach(removeRecursively));
  const settings = config.sandbox;
  const scope = settings.enabled
    ? { worktree: cwd, gitDir: cwd, commonDir: cwd, store: storeDirectory, settings }
    : null;
  if (isLiveCheck) return await sendTestPrompt(execArgs, cwd, scope);
  return execArgs.acp ? { state: "unknown", output: "" } : await runStatusCommand(resolveAgent(execArgs), cwd, scope);
}

async function runStatusCommand(agent: AgentName, cwd: string, scope: SandboxScope | null): Promise<LoginStatus> {
  const { runProbeCommand } = await import("../system/probe-command.ts");
  const { args, parseState } = STATUS_COMMANDS[agent];
  const agentDirectories = AGENTS[agent].listDirectories(process.env);
  using _sharedLogins = shareLogins(scope ? agentDirectories : []);
  const { argv, env, dispose } = await wrapInSandbox([agent, ...args], process.env, scope, {
    readOnly: true,
    agentDirectories,
    grants: scope ? [createModelGrant(agent, args, process.env)] : [],
  });
  const { status, stdout, stderr } = await runProbeCommand(argv, { cwd, env, timeoutMs: STATUS_TIMEOUT_MS }).finally(
    dispose,
  );
  const text =
    status === "timed_out" ? formatTimeoutMessage(STATUS_TIMEOUT_MS) : stripVTControlCharacters(`${stdout}${stderr}`);
  const getAgentFilePath = (name: string): string => join(agentDirectories[0]?.path ?? "", name);
  return { state: parseState({ succeeded: status === "succeeded", text, getAgentFilePath }), output: text };
}

const formatTimeoutMessage = (timeoutMs: number): string => `timed out after ${timeoutMs / 1000} s`;

async function sendTestPrompt(
  execArgs: ExecArguments,
  cwd: string,
  sandbox: SandboxScope | null,
): Promise<LoginStatus> {
  const { runAgent } = await import("./exec/agent.ts");
  const { result } = await runAgent(execArgs, {
    ...{ cwd, sandbox, env: process.env, stateDir: cwd, session: null, readOnly: true },
    ...{ budgetUsd: null, stallSecs: 0, graceSecs: 1, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) },
    prompt: "Answer with the word ok, and use no tool.",
    writeLine: () => undefined,
    writeLog: () => undefined,
  });
  const output = result ? `${result.outcome}: ${result.text ?? ""}` : formatTimeoutMessage(REQUEST_TIMEOUT_MS);
  if (result?.outcome === "completed") return { state: "works", output };
  return { state: result?.outcome === "unauthorized" ? "missing" : "broken", output };
}
