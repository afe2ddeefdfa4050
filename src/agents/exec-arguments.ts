// Parses the arguments of `radian exec`. The `exec_args` setting has the same syntax.
import { basename } from "node:path";
import { parseArgs } from "node:util";
import { ArcError } from "../model/errors.ts";
import { findClosestMatch } from "../model/text.ts";
import { findProgram } from "../system/programs.ts";
import { AGENT_NAMES, AGENTS, type AgentName } from "./catalog.ts";

const FLAGS = {
  agent: { type: "string" },
  acp: { type: "string" },
  model: { type: "string" },
  workspace: { type: "string" },
  "session-id": { type: "string" },
  resume: { type: "boolean" },
  "deny-read": { type: "string" },
  "read-only": { type: "boolean" },
  "max-cost-usd": { type: "string" },
  "no-sandbox": { type: "boolean" },
} as const;

const MAX_FLAGS_LENGTH = 16_000;

export type ExecFlag = keyof typeof FLAGS;

export interface ExecArguments {
  /** The values of each flag that was passed. A boolean flag has an empty array. */
  flags: Map<ExecFlag, string[]>;
  /** The value of `--agent`, or `undefined` if `acp` is set or arc selects the agent. */
  agent: AgentName | undefined;
  /** The argv of an Agent Client Protocol agent. */
  acp: string[] | undefined;
  model: string | undefined;
  maxCostUsd: number | null;
  /** The arguments after `--`, which are passed to the agent. */
  agentArgs: string[];
}

/** Parses `args`. Throws a usage error for an unknown flag or an invalid value. */
export function parseExecArgs(args: string[]): ExecArguments {
  const separatorIndex = args.includes("--") ? args.indexOf("--") : args.length;
  const flags = parseFlags(args.slice(0, separatorIndex));
  const parseLastValue = <T>(flag: ExecFlag, parseValue: (value: string) => T): T | undefined =>
    flags.get(flag)?.map(parseValue).at(-1);
  if (flags.has("agent") && flags.has("acp"))
    throw createUsageError("--agent and --acp cannot both be given", "keep one of them");
  return {
    flags,
    agent: parseLastValue("agent", parseAgentName),
    acp: parseLastValue("acp", splitCommand),
    model: parseLastValue("model", String),
    maxCostUsd: parseLastValue("max-cost-usd", parseUsdAmount) ?? null,
    agentArgs: args.slice(separatorIndex + 1),
  };
}

export const listInstalledAgents = (): AgentName[] => AGENT_NAMES.filter((name) => findProgram(name));

/** Returns `execArgs.agent`, or else the first installed agent. Not meaningful if `execArgs.acp` is set. */
export const resolveAgent = (execArgs: ExecArguments): AgentName =>
  execArgs.agent ?? listInstalledAgents()[0] ?? AGENT_NAMES[0];

export const getAgentDisplayName = (execArgs: ExecArguments): string =>
  execArgs.acp ? basename(execArgs.acp[0] ?? "") : resolveAgent(execArgs);

/** Throws if the executable of the agent that `execArgs` selects is not found. */
export function assertAgentInstalled(execArgs: ExecArguments): void {
  const program = execArgs.acp?.[0] ?? resolveAgent(execArgs);
  if (findProgram(program)) return;
  if (execArgs.acp)
    throw new ArcError("refused", `${program} is not installed`, "install it, or give --acp its full path");
  const message = execArgs.agent
    ? `${program} is not installed: it is not on PATH`
    : `no agent is installed: none of ${AGENT_NAMES.join(", ")} is on PATH`;
  const hint = `npm install -g ${AGENTS[resolveAgent(execArgs)].npmPackage}, or set worker.command to a program of your own`;
  throw new ArcError("refused", message, hint);
}

function parseFlags(args: string[]): Map<ExecFlag, string[]> {
  if (args.join(" ").length > MAX_FLAGS_LENGTH)
    throw createUsageError(
      `the flags are longer than ${MAX_FLAGS_LENGTH} characters`,
      "put a long command in a script",
    );
  const flags = new Map<ExecFlag, string[]>();
  for (const token of parseArgs({ args, options: FLAGS, strict: false, tokens: true }).tokens) {
    if (token.kind !== "option") throw createUsageError(`unexpected argument ${args[token.index]}`, AGENT_ARGS_HINT);
    const { name, rawName, value, inlineValue } = token;
    if (!isFlag(name)) {
      const suggestion = findClosestMatch(name, Object.keys(FLAGS), 2);
      throw createUsageError(`unknown flag ${rawName}`, suggestion ? `did you mean --${suggestion}?` : AGENT_ARGS_HINT);
    }
    const isBoolean = FLAGS[name].type === "boolean";
    if (isBoolean && value !== undefined) throw createUsageError(`${rawName} takes no value`, `write ${rawName} alone`);
    if (!isBoolean && (!value || (!inlineValue && value.startsWith("--")))) {
      throw createUsageError(`${rawName} needs a value`, `write ${rawName} and then its value`);
    }
    flags.set(name, [...(flags.get(name) ?? []), ...(value ? [value] : [])]);
  }
  return flags;
}

const AGENT_ARGS_HINT = "see radian exec --help; the agent's own arguments go after --";

const isFlag = (name: string): name is ExecFlag => Object.hasOwn(FLAGS, name);

function parseAgentName(value: string): AgentName {
  const agent = AGENT_NAMES.find((name) => name === value.toLowerCase());
  if (agent) return agent;
  throw createUsageError(`unknown agent ${value}`, `use one of ${AGENT_NAMES.join(", ")}, or --acp CMD for another`);
}

/** Splits `value` into an argv at unquoted whitespace. Performs no shell expansion. */
function splitCommand(value: string): string[] {
  const argumentPattern = /(?:"[^"]*"|'[^']*'|[^\s"'])+/g;
  const argv = (value.match(argumentPattern) ?? []).map((text) => text.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));
  if (!argv[0] || value.replace(argumentPattern, "").trim())
    throw createUsageError(`--acp ${value} is not a command`, "check its quotes");
  return argv;
}

function parseUsdAmount(value: string): number {
  if (/^(\d{1,9}|\d{0,9}\.\d+)$/.test(value)) return Number(value);
  throw createUsageError(`--max-cost-usd ${value} is not an amount`, "give dollars as a number, such as 2.50");
}

const createUsageError = (message: string, hint: string): ArcError => new ArcError("usage", message, hint);
