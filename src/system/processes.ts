// Tags the processes that arc starts, so that it can find and kill them without affecting any other process.
import { pollUntil } from "./clock.ts";
import { computeSha256 } from "./hash.ts";
import { withFileLockLimit } from "./native.ts";
import {
  isProcessAlive,
  listProcesses,
  type ProcessId,
  type ProcessInfo,
  readFileLockLimit,
  readProcessEnvironmentVariable,
  readProcessInfo,
} from "./process-table.ts";

const TAG_VARIABLE = "ARC_MARK";
const KILL_TIMEOUT_MS = 5000;

/**
 * Returns the variable that adds `tag` to a process and its descendants. The tags in `env` are kept, so the
 * subprocesses of a worker also have the tag of its job.
 */
export function createProcessTagEnvironment(tag: string, env: NodeJS.ProcessEnv = process.env): Record<string, string> {
  return { [TAG_VARIABLE]: [env[TAG_VARIABLE], tag].filter(Boolean).join(":") };
}

export const listProcessTags = (pid: number): string[] =>
  readProcessEnvironmentVariable(pid, TAG_VARIABLE)?.split(":") ?? [];

let currentTag: string | undefined;

/** Adds `tag` to every process that this process starts after the call. */
export function tagChildProcesses(tag: string, inheritedEnv: NodeJS.ProcessEnv = process.env): void {
  Object.assign(process.env, createProcessTagEnvironment(tag, inheritedEnv));
  currentTag = tag;
}

/**
 * Calls `start` with the soft `RLIMIT_LOCKS` set to a hash of the process tag. Children inherit the limit, so a daemon
 * that overwrites its environment with its title, as Redis and nginx do, can still be identified.
 */
export const spawnWithRlimitTag = <T>(start: () => T): T =>
  currentTag ? withFileLockLimit(computeRlimitTag(currentTag), start) : start();

/** Hashes `tag` to a value of at least 2^52, which cannot collide with a realistic configured limit. */
const computeRlimitTag = (tag: string): number => 2 ** 52 + Number.parseInt(computeSha256(tag).slice(0, 13), 16);

/** Returns the processes that match `isRoot` and all their descendants, excluding the current process. */
export function listProcessTree(isRoot: (processInfo: ProcessInfo) => boolean): ProcessInfo[] {
  const otherProcesses = listProcesses().filter(({ pid }) => pid !== process.pid);
  const tree = new Set(otherProcesses.filter(isRoot));
  for (const member of tree)
    for (const processInfo of otherProcesses) if (processInfo.parentPid === member.pid) tree.add(processInfo);
  return [...tree];
}

/** Kills every process that has `tag`, together with its process group and its descendants. */
export function killTaggedProcesses(tag: string): Promise<void> {
  const rlimitTag = computeRlimitTag(tag);
  return killAllProcesses(() => {
    const taggedProcesses = listProcessTree(
      ({ pid }) => listProcessTags(pid).includes(tag) || readFileLockLimit(pid) === rlimitTag,
    );
    const groupIds = new Set(taggedProcesses.map(({ groupId }) => groupId));
    // The current process group belongs to the caller, even if its leader has exited.
    groupIds.delete(readProcessInfo(process.pid)?.groupId ?? 0);
    // Exclude each group whose leader is alive and untagged: arc did not create it.
    const untaggedLeaders = listProcesses().filter(
      ({ pid }) => groupIds.has(pid) && !taggedProcesses.some((taggedProcess) => taggedProcess.pid === pid),
    );
    for (const { pid, isZombie } of untaggedLeaders) if (!isZombie) groupIds.delete(pid);
    return taggedProcesses.length === 0
      ? []
      : [...taggedProcesses, ...listProcessTree(({ groupId }) => groupIds.has(groupId))];
  });
}

/**
 * Sends SIGKILL to the result of `listTargets` until it has no live process, because a process may fork before it is
 * killed.
 */
export async function killAllProcesses(listTargets: () => ProcessInfo[]): Promise<void> {
  const killRemaining = (): boolean => {
    const liveProcesses = listTargets().filter(({ isZombie }) => !isZombie);
    for (const { pid } of liveProcesses) sendSignal(pid, "SIGKILL");
    return liveProcesses.length === 0;
  };
  await pollUntil(killRemaining, { timeoutMs: KILL_TIMEOUT_MS });
}

/** Sends `signal` to `id.pid`, unless that process has exited or the pid has been reused. */
export function signalProcess(id: ProcessId, signal: NodeJS.Signals): void {
  if (isProcessAlive(id)) sendSignal(id.pid, signal);
}

/** Sends `signal` to `pid`, or to a process group if `pid` is negative. Ignores errors. */
export function sendSignal(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch {
    // The process has already exited.
  }
}
