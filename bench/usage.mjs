import { readFileSync } from "node:fs";

const TICKS_PER_SECOND = 100;

/** Returns the CPU time and the peak resident memory of process `pid`, from `/proc`. */
export function readProcessUsage(pid) {
  const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
  const [userTicks, systemTicks] = stat
    .slice(stat.lastIndexOf(")") + 2)
    .split(" ")
    .slice(11, 13)
    .map(Number);
  const peakKb = Number(/^VmHWM:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]);
  return { cpuSeconds: (userTicks + systemTicks) / TICKS_PER_SECOND, peakMb: peakKb / 1024 };
}
