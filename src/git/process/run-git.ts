import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { ArcError, getErrorMessage } from "../../model/errors.ts";
import { pollUntil, startSuspendAwareTimeout } from "../../system/clock.ts";
import { listDirectory } from "../../system/files.ts";
import { generateToken } from "../../system/hash.ts";
import { registerDetachedChild } from "../../system/process-supervisor.ts";
import type { ProcessInfo } from "../../system/process-table.ts";
import {
  createProcessTagEnvironment,
  killAllProcesses,
  listProcessTags,
  listProcessTree,
  sendSignal,
} from "../../system/processes.ts";
import type { GitContext } from "../context.ts";
import type { Repository } from "../types.ts";
import { createGitAbortError, createGitError, createGitStartError, GitTimeoutError } from "./errors.ts";
import { buildInvocation, type InvocationOptions } from "./invocation.ts";

/** The time between SIGTERM and SIGKILL, in which git removes its lock files. */
const GRACE_PERIOD_MS = 250;
/** How long a descendant may hold git's output pipes open after git has exited. */
const DRAIN_TIMEOUT_MS = 500;
const MAX_STDERR_CHARS = 64 * 1024;

export interface RunGitOptions extends InvocationOptions {
  input?: string | Uint8Array;
  /** The exit codes for which `runGit` returns instead of throwing. The default is `[0]`. */
  acceptedExitCodes?: number[] | "any";
  /** Applies `remoteTimeoutSecs` to the command. */
  isRemote?: boolean;
  /** Terminates git once its stdout exceeds this size. */
  maxBytes?: number;
}

export interface GitResult {
  /** `null` if git was killed by a signal. */
  code: number | null;
  stdoutBytes: Buffer;
  stdout: string;
  stderr: string;
}

interface GitProcess {
  child: ChildProcess;
  pid: number;
  /** The process tag that identifies descendants which left the process group. */
  tag: string;
  command: string | undefined;
}

/** Runs git in a new session, so that a timeout or an abort terminates all its descendants. */
export async function runGit(context: GitContext, args: string[], options: RunGitOptions = {}): Promise<GitResult> {
  const [command] = args;
  const { spawnGit } = await import("./libraries.ts");
  const hookSettings = await listHookDisablingSettings(context, options);
  if (context.options.signal?.aborted) throw createGitAbortError(command);
  const { cwd, env, settings } = buildInvocation(context, options);
  const tag = generateToken();
  const child = spawnGit(
    { cwd, env: { ...env, ...createProcessTagEnvironment(tag, env) }, settings: [...settings, ...hookSettings] },
    args,
    options.input === undefined ? "ignore" : "pipe",
  );
  if (child.pid === undefined) {
    const [error] = await once(child, "error");
    if (!existsSync(cwd)) throw new ArcError("io", `cannot run git in ${cwd}: the directory does not exist`);
    throw createGitStartError(getErrorMessage(error));
  }
  const result = await waitForResult(context, { child, pid: child.pid, tag, command }, options);
  const { acceptedExitCodes = [0], maxBytes = Number.POSITIVE_INFINITY } = options;
  const isAccepted = acceptedExitCodes === "any" || acceptedExitCodes.includes(result.code ?? -1);
  if (isAccepted || result.stdoutBytes.length > maxBytes) return result;
  throw createGitError(command, result);
}

/** Runs git and returns its stdout without the final newline. */
export const readGitOutput = async (context: GitContext, args: string[], options?: RunGitOptions): Promise<string> =>
  (await runGit(context, args, options)).stdout.replace(/\n$/, "");

/** Splits git's output at each `terminator`, and drops empty records. */
export const splitRecords = (text: string, terminator = "\0"): string[] => text.split(terminator).filter(Boolean);

/** Git 2.54 can disable a hook that the config defines only by the hook's name. */
async function listHookDisablingSettings(
  { cache }: GitContext,
  { omitSettings, worktree }: RunGitOptions,
): Promise<string[]> {
  const settings = omitSettings || worktree === null ? [] : ((await cache.settings) ?? []);
  return settings
    .filter(({ key }) => /^hook\..+\.command$/.test(key))
    .map(({ key }) => key.replace(/command$/, "enabled=false"));
}

async function waitForResult(
  { options, repository }: GitContext,
  gitProcess: GitProcess,
  { input, isRemote, maxBytes = Number.POSITIVE_INFINITY }: RunGitOptions,
): Promise<GitResult> {
  const { child, pid, tag, command } = gitProcess;
  const stdoutChunks: Buffer[] = [];
  let stdoutSize = 0;
  let stderr = "";
  let termination: Promise<ArcError | null> | undefined;
  const terminateWith = (error: ArcError | null): void => {
    termination ??= terminateProcessTree(gitProcess).then(() => error);
  };
  child.stdout?.on("data", (chunk: Buffer) => {
    if (termination) return;
    stdoutChunks.push(chunk);
    stdoutSize += chunk.length;
    if (stdoutSize > maxBytes) terminateWith(null);
  });
  child.stderr?.setEncoding("utf8").on("data", (text: string) => {
    stderr = (stderr + text).slice(-MAX_STDERR_CHARS);
  });
  child.stdin?.on("error", () => undefined).end(input);

  const unregisterChild = registerDetachedChild(pid, tag);
  const onAbort = (): void => terminateWith(createGitAbortError(command));
  const timeoutSecs = isRemote || isPartialClone(repository) ? options.remoteTimeoutSecs : 0;
  const cancelTimeout = startSuspendAwareTimeout(timeoutSecs, () =>
    terminateWith(new GitTimeoutError(command, options)),
  );
  options.signal?.addEventListener("abort", onAbort);
  let drainTimer: NodeJS.Timeout | undefined;
  child.once("exit", () => {
    if (isRemote && !termination) sendSignal(-pid, "SIGKILL");
    drainTimer = setTimeout(
      () => void killProcessTree(gitProcess).then(() => child.stderr?.destroy()),
      DRAIN_TIMEOUT_MS,
    );
  });
  const [code] = (await once(child, "close")) as [number | null];
  clearTimeout(drainTimer);
  cancelTimeout();
  options.signal?.removeEventListener("abort", onAbort);
  const error = await termination;
  unregisterChild();
  if (error) throw error;
  const stdoutBytes = Buffer.concat(stdoutChunks);
  return { code, stdoutBytes, stdout: stdoutBytes.toString(), stderr };
}

/** In a partial clone, any command may fetch a missing object from the remote. */
export const isPartialClone = ({ commonDir }: Repository): boolean =>
  listDirectory(join(commonDir, "objects", "pack")).some((name) => name.endsWith(".promisor"));

const listGitProcesses = ({ pid, tag }: GitProcess): ProcessInfo[] =>
  listProcessTree((processInfo) => processInfo.groupId === pid || listProcessTags(processInfo.pid).includes(tag));

const killProcessTree = (gitProcess: GitProcess): Promise<void> => killAllProcesses(() => listGitProcesses(gitProcess));

async function terminateProcessTree(gitProcess: GitProcess): Promise<void> {
  sendSignal(-gitProcess.pid, "SIGTERM");
  await pollUntil(() => listGitProcesses(gitProcess).every(({ isZombie }) => isZombie), { timeoutMs: GRACE_PERIOD_MS });
  await killProcessTree(gitProcess);
}
