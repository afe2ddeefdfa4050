// Distinguishes a command that another process killed, such as the kernel's OOM killer, from one that failed.
import { readFileSync } from "node:fs";
import { constants } from "node:os";
import { readTail } from "../system/files.ts";
import type { ProcessExit } from "../system/process-supervisor.ts";

/** Signals such as SIGSEGV and SIGABRT are excluded, because a defect in the tested code raises them. */
const EXTERNAL_SIGNALS = ["SIGKILL", "SIGTERM"] as const;
/** A shell, npm and bubblewrap exit with this offset plus the number of the signal that killed their child. */
const SIGNAL_EXIT_CODE_OFFSET = 128;
const LOG_TAIL_BYTES = 8000;

/** The lines with which tools report that a child process received SIGKILL, before they exit with an ordinary code. */
const KILLED_CHILD_PATTERNS = [
  /^g?make(\[\d+\])?: \*\*\* \[.{1,500}\] (Killed(: 9)?|Error 137)$/m,
  // go test
  /^signal: killed$/m,
  // cargo
  /process didn't exit successfully: .{1,2000} \(signal: 9, SIGKILL: kill\)$/m,
  // Jest
  /A jest worker process \(pid=\d+\) was terminated by another process: signal=SIGKILL/,
  // The TAP reporter of node --test
  /^ +exitCode: ~\n +signal: 'SIGKILL'$/m,
  // dash and bash. Only near the end of the log, because a test may also kill a process on purpose.
  /(^|\n)(Killed|[^\n]{1,200}: line \d+: +\d+ Killed\b[^\n]*)(\n[^\n]*){0,3}$/,
  // Gradle
  /^> Process '.{1,200}' finished with non-zero exit value 137$/m,
  // Maven Surefire
  /^\[ERROR\] Process Exit Code: 137$/m,
];

/**
 * Returns the number of processes that the OOM killer has killed in this process's cgroup, or 0 without cgroup v2. It
 * reveals a killed child for a test runner that prints no signal.
 */
export function readOomKillCount(): number {
  try {
    const cgroupPath = /^0::(.*)$/m.exec(readFileSync("/proc/self/cgroup", "utf8"))?.[1] ?? "";
    const events = readFileSync(`/sys/fs/cgroup${cgroupPath}/memory.events`, "utf8");
    return Number(/^oom_kill (\d+)$/m.exec(events)?.[1] ?? 0);
  } catch {
    return 0;
  }
}

/**
 * Returns true if a process other than arc killed the command or one of its children.
 * `initialOomKillCount` is the result of `readOomKillCount` before the command started.
 */
export function wasKilledExternally(
  { code, signal, stopReason }: ProcessExit<string>,
  logPath: string,
  initialOomKillCount: number,
): boolean {
  if (stopReason !== null || code === 0) return false;
  if (EXTERNAL_SIGNALS.some((name) => signal === name || code === SIGNAL_EXIT_CODE_OFFSET + constants.signals[name]))
    return true;
  if (readOomKillCount() > initialOomKillCount) return true;
  const logTail = readTail(logPath, LOG_TAIL_BYTES);
  return KILLED_CHILD_PATTERNS.some((pattern) => pattern.test(logTail));
}
