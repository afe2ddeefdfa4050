// The interface between `radian exec` and the adapter for one agent.

import type { Readable, Writable } from "node:stream";
import type { SandboxScope } from "../../sandbox/scope.ts";
import type { Transcript } from "./transcript.ts";

/** The input of one turn: a prompt and the agent's activity up to its final response. */
export interface TurnRequest {
  prompt: string;
  cwd: string;
  env: NodeJS.ProcessEnv;
  model: string | undefined;
  /** User-supplied arguments to pass to the agent. */
  agentArgs: string[];
  /** The agent's id for the session to resume, or `null` to start a new session. */
  resumeSessionId: string | null;
  readOnly: boolean;
  /** `null` if the agent runs without a sandbox. */
  sandbox: SandboxScope | null;
  answerSchema: object | undefined;
  budgetUsd: number | null;
  /** Writes `content` to a temporary file that exists until the turn ends, and returns its path. */
  writeTemporaryFile(name: string, content: string): string;
}

/** Runs one turn, and records the agent's output in the `Transcript` that was passed to the adapter. */
export interface AgentDriver {
  argv: string[];
  env?: NodeJS.ProcessEnv;
  /** The signal on which the agent reports its usage before it exits. Default: SIGTERM. */
  interruptSignal?: NodeJS.Signals;
  /** True if the agent stops itself at `budgetUsd`. */
  enforcesBudget?: boolean;
  /** The model whose price a budget requires, if it is known before the agent starts. */
  modelToPrice?: string;
  /** Records the usage that the agent has written to its session files since the last call. */
  pollUsage?(): void;
  /** Sends the prompt and reads the agent's messages. Settles after the last message. */
  exchangeMessages(stdin: Writable, stdout: Readable): Promise<void>;
  /** Called with each line of the agent's stderr. */
  onLogLine?(line: string): void;
  /** Called with the exit code, unless the agent was stopped by arc or killed by a signal. */
  onExit?(code: number): void;
}

export type AgentAdapter = (turn: TurnRequest, transcript: Transcript) => AgentDriver;

/** Returns `[name, value]`, or an empty array if `value` is `null` or `undefined`. */
export const buildOptionArguments = (name: string, value: string | number | null | undefined): string[] =>
  value === null || value === undefined ? [] : [name, String(value)];

/** Returns the last value in `args` of an option with one of `names`, as `name value` or `name=value`. */
export const findOptionValue = (args: string[], ...names: string[]): string | undefined =>
  args
    .flatMap((argument, index) => {
      const [name = "", ...valueParts] = argument.split("=");
      return names.includes(name) ? valueParts.join("=") || args[index + 1] : [];
    })
    .at(-1);

/** The fields of a turn that determine its model. */
export type ModelSources = Pick<TurnRequest, "model" | "agentArgs" | "env" | "cwd">;
