// Reads the process table, from /proc on Linux and from `ps` on other systems.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import * as z from "zod/mini";
import { isLinux } from "./native.ts";

/** Identifies a process by pid and start time, because the kernel reuses pids. */
export const processIdSchema = z.object({ pid: z.int(), start: z.string() });
export type ProcessId = z.output<typeof processIdSchema>;

export interface ProcessInfo extends ProcessId {
  parentPid: number;
  groupId: number;
  isZombie: boolean;
}

export function readProcessInfo(pid: number): ProcessInfo | null {
  if (!isLinux) return listProcessesWithPs(["-p", String(pid)])[0] ?? null;
  const stat = readProcFile(pid, "stat");
  if (!stat) return null;
  // The second field is the command name, which may contain spaces and parentheses.
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  const [state, parentPid, groupId] = fields;
  return {
    pid,
    parentPid: Number(parentPid),
    groupId: Number(groupId),
    start: fields[19] ?? "",
    isZombie: state === "Z",
  };
}

export function listProcesses(): ProcessInfo[] {
  if (!isLinux) return listProcessesWithPs(["-A"]);
  return readdirSync("/proc").flatMap((name) => (/^\d+$/.test(name) && readProcessInfo(Number(name))) || []);
}

export function identifyProcess(pid: number): ProcessId | null {
  const processInfo = readProcessInfo(pid);
  return processInfo && { pid, start: processInfo.start };
}

let bootId: string | undefined;

/** Returns a string that changes when the machine reboots, or when the container of this process restarts. */
export function getBootId(): string {
  bootId ??= `${readProcFile("sys", "kernel/random/boot_id").trim()} ${readProcessInfo(1)?.start ?? ""}`;
  return bootId;
}

export function isProcessAlive({ pid, start }: ProcessId): boolean {
  const processInfo = readProcessInfo(pid);
  return processInfo !== null && processInfo.start === start && !processInfo.isZombie;
}

/** Returns the value of `name` in the initial environment of process `pid`, or `null` if it is unset or unreadable. */
export function readProcessEnvironmentVariable(pid: number, name: string): string | null {
  const entries = isLinux
    ? readProcFile(pid, "environ").split("\0")
    : runPs(["-E", "-ww", "-o", "command=", "-p", String(pid)]).split(/\s/);
  return entries.find((entry) => entry.startsWith(`${name}=`))?.slice(name.length + 1) ?? null;
}

/** Returns the soft `RLIMIT_LOCKS` of process `pid`, or `null` if it is unlimited or unavailable. */
export const readFileLockLimit = (pid: number): number | null =>
  (isLinux && Number(/^Max file locks +(\d+)/m.exec(readProcFile(pid, "limits"))?.[1])) || null;

/** Returns the content of `/proc/<pid>/<file>`, or an empty string if the process has exited or access is denied. */
function readProcFile(pid: number | "sys", file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "utf8");
  } catch {
    return "";
  }
}

function listProcessesWithPs(selectionArgs: string[]): ProcessInfo[] {
  const rows = runPs([...selectionArgs, "-o", "pid=,ppid=,pgid=,state=,lstart="]).split("\n");
  return rows.filter(Boolean).map((row) => {
    const [pid, parentPid, groupId, state, ...start] = row.trim().split(/\s+/);
    const isZombie = state?.startsWith("Z") ?? false;
    return {
      pid: Number(pid),
      parentPid: Number(parentPid),
      groupId: Number(groupId),
      start: start.join(" "),
      isZombie,
    };
  });
}

function runPs(args: string[]): string {
  try {
    return execFileSync("/bin/ps", args, { encoding: "utf8", env: { LC_ALL: "C", TZ: "UTC" }, maxBuffer: 1 << 26 });
  } catch {
    return "";
  }
}
