import { closeSync, fstatSync, ftruncateSync, mkdirSync, openSync, writeSync } from "node:fs";
import { dirname } from "node:path";
import type { Config } from "../model/config.ts";
import { ArcError } from "../model/errors.ts";
import { appendSandboxDenials } from "../model/sandbox-denial.ts";
import { type SandboxGrant, type SandboxScope, wrapInSandbox } from "../sandbox/index.ts";
import { readTail } from "../system/files.ts";
import { describeExit, superviseProcess } from "../system/process-supervisor.ts";
import { readOomKillCount, wasKilledExternally } from "./external-kill.ts";

/** The length of a failed command's output, from its end, that is searched for the effects of the sandbox. */
const MAX_INSPECTED_BYTES = 2 ** 18;

export interface ShellCommandResult {
  line: string;
  passed: boolean;
  /** Describes the exit, for example `exited with 1` or `timed out after 60 s`, and what the sandbox denied. */
  ending: string;
  seconds: number;
  /** True if a process other than arc killed the command, so its failure does not indicate a defect in the code. */
  wasKilled: boolean;
  /** True if `ending` names something that the sandbox denied. */
  hasDenials?: boolean;
}

export interface ShellCommandOptions {
  logPath: string;
  /** 0 disables the timeout. */
  timeoutSecs: number;
}

export interface ShellContext {
  cwd: string;
  env: NodeJS.ProcessEnv;
  sandbox: SandboxScope | null;
  grants?: SandboxGrant[];
  /** Shell code that runs before the command, and is not reported as part of it. */
  prefix?: string;
  limits: Config["limits"];
  signal?: AbortSignal;
}

/**
 * Runs `command` with `sh -c`, and appends its output to `logPath`. Throws if `context.signal` aborts, so that an abort
 * is never reported as a failed command.
 */
export async function runShellCommand(
  context: ShellContext,
  command: string,
  { logPath, timeoutSecs }: ShellCommandOptions,
): Promise<ShellCommandResult> {
  const { max_output_mb, cancel_grace_secs } = context.limits;
  mkdirSync(dirname(logPath), { recursive: true });
  const { argv, env, terminate, collectDenials, dispose } = await wrapInSandbox(
    ["sh", "-c", (context.prefix ?? "") + command],
    context.env,
    context.sandbox,
    { grants: context.grants, signal: context.signal },
  );
  using cleanup = new DisposableStack();
  cleanup.defer(dispose);
  const logFd = cleanup.adopt(openSync(logPath, "a"), closeSync);
  const startOffset = fstatSync(logFd).size;
  const maxLogBytes = startOffset + Math.ceil(max_output_mb * 2 ** 20);
  const enforceOutputLimit = (): string | null => {
    if (max_output_mb === 0 || fstatSync(logFd).size <= maxLogBytes) return null;
    ftruncateSync(logFd, maxLogBytes);
    return `wrote more than ${max_output_mb} MB of output`;
  };
  const initialOomKillCount = readOomKillCount();
  const startTimeMs = performance.now();
  const processExit = await superviseProcess<string>({
    argv,
    env,
    terminateProcess: terminate,
    cwd: context.cwd,
    stdio: ["ignore", logFd, logFd],
    graceSecs: cancel_grace_secs,
    signal: context.signal,
    checkLimits: (elapsedMs) =>
      enforceOutputLimit() ??
      (timeoutSecs > 0 && elapsedMs >= timeoutSecs * 1000 ? `timed out after ${timeoutSecs} s` : null),
  });
  if (processExit.stopReason === "aborted") throw new ArcError("io", `stopped while running: ${command}`);
  const outputLimitReason = enforceOutputLimit();
  const stopReason = processExit.stopReason ?? outputLimitReason;
  if (stopReason) writeSync(logFd, `\n[arc: the command ${stopReason}]\n`);
  const seconds = Math.round(performance.now() - startTimeMs) / 1000;
  const hasPassed = processExit.code === 0 && !stopReason;
  const outputBytes = Math.min(Math.max(fstatSync(logFd).size - startOffset, 0), MAX_INSPECTED_BYTES);
  const denials = hasPassed ? [] : collectDenials(readTail(logPath, outputBytes));
  return {
    line: command,
    passed: hasPassed,
    ending: appendSandboxDenials(stopReason ?? describeExit(processExit), denials),
    seconds,
    ...(denials.length > 0 && { hasDenials: true }),
    wasKilled: wasKilledExternally({ ...processExit, stopReason }, logPath, initialOomKillCount),
  };
}
