// Lists the processes of one chaos run, identified by their process tag. Linux only.
import { readdirSync, readFileSync } from "node:fs";
import { readProcessInfo } from "../../src/system/process-table.ts";
import { listProcessTags } from "../../src/system/processes.ts";

/**
 * `foreignPids` caches the processes of other programs between calls, which makes frequent polling cheap. It may
 * include a process that was inspected during its `exec`.
 */
export function listScenarioProcesses({ processTag }, foreignPids = new Set()) {
  const pids = new Set(readdirSync("/proc").map(Number).filter(Boolean));
  for (const pid of foreignPids.difference(pids)) foreignPids.delete(pid);
  return [...pids.difference(foreignPids)].flatMap((pid) => {
    const processInfo = listProcessTags(pid).includes(processTag) && readProcessInfo(pid);
    if (!processInfo || processInfo.isZombie) {
      foreignPids.add(pid);
      return [];
    }
    const commandLine = readProcFile(pid, "cmdline").replaceAll("\0", " ");
    return { ...processInfo, commandLine, role: ROLE_PATTERNS.find(([, pattern]) => pattern.test(commandLine))?.[0] };
  });
}

export const readResidentMb = (pid) => Number(/VmRSS:\s+(\d+)/.exec(readProcFile(pid, "status"))?.[1] ?? 0) / 1024;

const ROLE_PATTERNS = [
  ["loop", /\.cjs serve /],
  ["wrapper", /(\.cjs|^radian) arc work /],
  ["gate", /(\.cjs|^radian) arc gate /],
  ["owner", /\.cjs (cancel|reverify|merge|gc|answer|rework) /],
  ["worker", /^(\S*sh \S*(worker\.sh|claude)|bwrap) /],
  ["git", /^(\S*\/)?git[ -]/],
];

function readProcFile(pid, file) {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "utf8");
  } catch {
    return "";
  }
}
