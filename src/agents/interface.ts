import type { Config } from "../model/config.ts";
import type { WorkerProgram } from "../model/flow.ts";
import type { Usage } from "../model/records.ts";
import type { SandboxScope } from "../sandbox/index.ts";
import type { ProcessExit } from "../system/process-supervisor.ts";

/** The options for one run of a worker or a reviewer. */
export interface ProgramRunOptions {
  program: WorkerProgram;
  cwd: string;
  env: NodeJS.ProcessEnv;
  /** The file to use as stdin. */
  briefPath: string;
  /** Replaces the content of `briefPath` if a built-in agent cannot resume `session`, and starts a new one. */
  newSessionBrief?: string;
  /** The file that receives the JSON lines on stdout, ending with the Result line. */
  outputPath: string;
  stderrPath: string;
  session: { id: string; resume: boolean };
  /** A directory that persists across the attempts of a task. It stores the mapping to agent session ids. */
  stateDir: string;
  /** The sandbox for a `radian exec` program. Ignored for a command program. */
  sandbox: SandboxScope | null;
  readOnly: boolean;
  /**
   * The JSON Schema of the final response, for agents that support one. Codex requires every property to be in
   * `required`.
   */
  answerSchema?: object;
  budgetUsd: number | null;
  /** Overrides the price library. */
  prices?: Config["prices"];
  /** The timeout between two output lines. 0 disables it. */
  stallSecs: number;
  maxOutputMb: number;
  graceSecs: number;
  signal: AbortSignal;
  /** Called immediately before arc sends SIGTERM. */
  onStop?: (reason: StopReason | "aborted") => void;
}

export type StopReason = "stall" | "output";

/** The parsed content of the last output line of type `Result`. */
export interface ProgramResult {
  outcome: string;
  text: string | null;
  /** An RFC 3339 timestamp, for the outcome `rate_limited`. */
  retryAt: string | null;
  spend: Usage;
}

export interface ProgramExit {
  /** Set with the outcome `no_price`. */
  unpricedModel?: string;
  /** The model that the agent reported. */
  model?: string;
  exit: ProcessExit<StopReason>;
  /** `null` if the program printed no Result line. */
  result: ProgramResult | null;
  /** The usage from the Result line, or else the usage that the agent reported before it was stopped. */
  spend: Usage;
}
