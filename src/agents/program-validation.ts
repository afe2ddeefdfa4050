import { ArcError, toArcError } from "../model/errors.ts";
import type { WorkerProgram } from "../model/flow.ts";
import { assertSandboxAvailable } from "../sandbox/index.ts";
import { AGENTS } from "./catalog.ts";
import { assertAgentInstalled, type ExecFlag, parseExecArgs, resolveAgent } from "./exec-arguments.ts";
import { getProgramName } from "./program-runner.ts";

/** The flags that arc sets for each run, each with the hint for a user who puts it in `exec_args`. */
const RESERVED_FLAG_HINTS: Partial<Record<ExecFlag, string>> = {
  workspace: "remove it; checkouts.dir sets the worktree directory",
  "session-id": "remove it; worker.rework_session determines the session ids",
  resume: 'remove it, and set worker.rework_session = "resume"',
  "deny-read": "remove it, and list the path in sandbox.deny_read",
  "read-only": "remove it; a reviewer is always read-only, and a worker never is",
  "max-cost-usd": "remove it, and set limits.max_cost_usd",
  "no-sandbox": "remove it, and set sandbox.enabled = false",
};

/**
 * Throws if `program` is a `radian exec` program that cannot run. The error cites the config key `key`. Writes no file.
 */
export async function validateProgram(
  program: WorkerProgram,
  isSandboxed: boolean,
  key = "worker.exec_args",
): Promise<void> {
  if (program.kind === "command") return;
  try {
    const execArgs = parseExecArgs(program.args);
    const reservedFlag = [...execArgs.flags.keys()].find((flag) => RESERVED_FLAG_HINTS[flag]);
    if (reservedFlag)
      throw new ArcError("refused", `arc sets --${reservedFlag} itself`, RESERVED_FLAG_HINTS[reservedFlag]);
    assertAgentInstalled(execArgs);
    if (isSandboxed) await assertSandboxAvailable();
  } catch (error) {
    const { message, hint } = toArcError(error);
    throw new ArcError("refused", `the radian exec line (${key}) is rejected: ${message}`, hint);
  }
}

/** Returns the login instruction for `program` as an imperative phrase, such as "run codex login". */
export function getLoginHint(program: WorkerProgram): string {
  const execArgs = program.kind === "exec" ? parseExecArgs(program.args) : null;
  return execArgs && !execArgs.acp
    ? AGENTS[resolveAgent(execArgs)].loginHint
    : `log in to the agent that ${getProgramName(program)} runs`;
}
