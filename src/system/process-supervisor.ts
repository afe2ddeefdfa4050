import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { ArcError, getErrorMessage } from "../model/errors.ts";
import { startSuspendAwareInterval } from "./clock.ts";
import { generateToken } from "./hash.ts";
import { enableChildSubreaper, hasChildProcesses, isLinux, reapChild } from "./native.ts";
import { listProcesses, type ProcessInfo, readProcessInfo } from "./process-table.ts";
import {
  createProcessTagEnvironment,
  killAllProcesses,
  listProcessTags,
  listProcessTree,
  sendSignal,
  spawnWithRlimitTag,
} from "./processes.ts";

type Stdio = number | "pipe" | "ignore";

export interface SupervisionOptions<Reason> {
  argv: string[];
  cwd: string;
  env: NodeJS.ProcessEnv;
  stdio: [Stdio, Stdio, Stdio, ...Stdio[]];
  /** The delay between SIGTERM and SIGKILL. */
  graceSecs: number;
  /** Aborting it stops the process with the stop reason `aborted`. */
  signal?: AbortSignal;
  /** Called every 100 ms with the elapsed time, excluding system suspend. Returning a reason stops the process. */
  checkLimits?: (elapsedMs: number) => Reason | null;
  /** Called immediately before SIGTERM is sent. */
  onStop?: (reason: Reason | "aborted") => void;
  onSpawn?: (child: ChildProcess) => void;
  /** Replaces the default SIGTERM to the process group, for cases where that would skip the grace period. */
  terminateProcess?: (pid: number, signal: NodeJS.Signals) => void;
  /** Sent instead of SIGTERM when `signal` aborts. */
  abortSignalName?: NodeJS.Signals;
}

export interface ProcessExit<Reason> {
  code: number | null;
  signal: NodeJS.Signals | null;
  /** The reason that arc stopped the process, or `null` if arc did not stop it. */
  stopReason: Reason | "aborted" | null;
}

/** The process tag of each running detached child, by process group id. */
const tagsByGroupId = new Map<number, string>();

/**
 * Runs `options.argv` in a new session until it exits or exceeds a limit. Kills all its descendants before returning.
 */
export async function superviseProcess<Reason = never>(
  options: SupervisionOptions<Reason>,
): Promise<ProcessExit<Reason>> {
  if (options.signal?.aborted) return { code: null, signal: null, stopReason: "aborted" };
  enableChildSubreaper();
  const tag = generateToken();
  const existingChildPids = listChildPids();
  const [program = "", ...args] = options.argv;
  const env = { ...options.env, ...createProcessTagEnvironment(tag) };
  const child = spawnWithRlimitTag(() =>
    spawn(program, args, { cwd: options.cwd, env, stdio: options.stdio, detached: true }),
  );
  const { pid } = child;
  if (pid === undefined) {
    const [error] = await once(child, "error");
    throw new ArcError(
      "io",
      `cannot start ${program}: ${getErrorMessage(error)}`,
      "check that it exists and is executable",
    );
  }
  const unregisterChild = registerDetachedChild(pid, tag);
  const exitPromise = once(child, "exit") as Promise<[number | null, NodeJS.Signals | null]>;

  let stopReason: ProcessExit<Reason>["stopReason"] = null;
  let killDeadlineMs = Number.POSITIVE_INFINITY;
  let lastElapsedMs = 0;
  const stopProcess = (reason: Reason | "aborted"): void => {
    if (stopReason !== null) return;
    stopReason = reason;
    killDeadlineMs = lastElapsedMs + options.graceSecs * 1000;
    try {
      options.onStop?.(reason);
    } catch {
      // An error in `onStop`, such as a full disk, must not prevent termination.
    }
    const signalName = (reason === "aborted" && options.abortSignalName) || "SIGTERM";
    if (options.terminateProcess) options.terminateProcess(pid, signalName);
    else sendSignal(-pid, signalName);
  };
  const onAbort = (): void => stopProcess("aborted");
  const stopPolling = startSuspendAwareInterval((elapsedMs) => {
    lastElapsedMs = elapsedMs;
    if (elapsedMs > killDeadlineMs) sendSignal(-pid, "SIGKILL");
    const reason = options.checkLimits?.(elapsedMs);
    if (reason) stopProcess(reason);
  });
  options.signal?.addEventListener("abort", onAbort);
  try {
    options.onSpawn?.(child);
    const [code, signal] = await exitPromise;
    return { code, signal, stopReason };
  } finally {
    stopPolling();
    options.signal?.removeEventListener("abort", onAbort);
    unregisterChild();
    await killDescendants(pid, tag, existingChildPids);
  }
}

/** Excludes the detached child `pid` from orphan cleanup. Returns a function that unregisters it. */
export function registerDetachedChild(pid: number, tag = ""): () => void {
  tagsByGroupId.set(pid, tag);
  return () => tagsByGroupId.delete(pid);
}

/** Formats an exit status as a predicate, such as `exited with 1`. */
export const describeExit = ({ code, signal }: ProcessExit<unknown>): string =>
  signal ? `was killed by ${signal}` : `exited with ${code}`;

/**
 * Returns the pids of the current children, which orphan cleanup must exclude. For example, the loop has wrapper
 * processes, including those started before it restarted.
 */
const listChildPids = (): number[] =>
  isLinux && hasChildProcesses()
    ? listProcesses().flatMap(({ pid, parentPid }) => (parentPid === process.pid ? [pid] : []))
    : [];

async function killDescendants(leaderPid: number, tag: string, existingChildPids: number[]): Promise<void> {
  // This process is a subreaper, so if it has no children then no descendant remains.
  if (isLinux && !hasChildProcesses()) return;
  const currentGroupId = readProcessInfo(process.pid)?.groupId;
  const isOrphan = ({ pid, parentPid, groupId }: ProcessInfo): boolean =>
    parentPid === process.pid &&
    !existingChildPids.includes(pid) &&
    groupId !== currentGroupId &&
    !tagsByGroupId.has(groupId) &&
    !listProcessTags(pid).some((otherTag) => [...tagsByGroupId.values()].includes(otherTag));
  await killAllProcesses(() => {
    const descendants = listProcessTree(
      (processInfo) =>
        processInfo.groupId === leaderPid || isOrphan(processInfo) || listProcessTags(processInfo.pid).includes(tag),
    );
    for (const { pid, parentPid, isZombie } of descendants) if (isZombie && parentPid === process.pid) reapChild(pid);
    return descendants;
  });
}
