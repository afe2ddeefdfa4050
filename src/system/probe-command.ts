// Runs short diagnostic commands. Load this module with `import()`: execa is too slow to load at start-up.
import { execa } from "execa";

export interface ProbeOptions {
  timeoutMs: number;
  cwd?: string;
  /** The complete environment. Defaults to `process.env`. */
  env?: NodeJS.ProcessEnv;
}

export interface ProbeResult {
  status: "succeeded" | "failed" | "not_found" | "timed_out";
  stdout: string;
  stderr: string;
  /** Describes the spawn error, exit code or signal. Empty if `status` is `succeeded`. */
  errorMessage: string;
}

/** Runs `argv` with an empty stdin and captures its output. Kills its process group after `timeoutMs`. */
export async function runProbeCommand(argv: string[], { timeoutMs, cwd, env }: ProbeOptions): Promise<ProbeResult> {
  const [program = "", ...args] = argv;
  const { failed, timedOut, code, stdout, stderr, shortMessage } = await execa(program, args, {
    cwd,
    env: env ?? process.env,
    extendEnv: false,
    stdin: "ignore",
    stripFinalNewline: false,
    timeout: timeoutMs,
    killSignal: "SIGKILL",
    killDescendants: true,
    reject: false,
  });
  const failureStatus = timedOut ? "timed_out" : code === "ENOENT" ? "not_found" : "failed";
  return {
    status: failed ? failureStatus : "succeeded",
    stdout: stdout ?? "",
    stderr: stderr ?? "",
    errorMessage: shortMessage ?? "",
  };
}
