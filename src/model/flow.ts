import { type Config, DEFAULT_GATE_PROFILE, type GateProfile } from "./config.ts";
import type { GateJob, Job } from "./jobs.ts";

/** The program of a worker or a reviewer: `radian exec` with `args`, or a custom `argv`. */
export type WorkerProgram = { kind: "exec"; args: string[] } | { kind: "command"; argv: string[] };

/** The worker of an attempt: the program of `flow`, with `model` if it is set. */
export interface WorkerSelection {
  flow: string | null;
  model?: string;
}

/** The resolved settings of a flow. */
export interface Flow {
  program: WorkerProgram;
  reviewer: WorkerProgram;
  profileName: string;
  profile: GateProfile;
  /** False if the profile has neither a `commands` key nor a key command. `commands = []` opts out of tests. */
  hasTestPolicy: boolean;
  escalationFlow: string | undefined;
  concurrency: number;
}

/** Returns the settings of the flow `name`. `null` selects the default flow, from `[worker]` and `[gate]`. */
export function resolveFlow(config: Config, name: string | null): Flow {
  const flowConfig = name === null ? undefined : config.flows[name];
  const program = findProgram(flowConfig) ?? findProgram(config.worker) ?? { kind: "exec", args: [] };
  const profileName = flowConfig?.gate_profile ?? config.gate.profile;
  const profile = config.gate.profiles[profileName] ?? DEFAULT_GATE_PROFILE;
  return {
    program,
    reviewer: findProgram(config.gate.review) ?? (program.kind === "exec" ? program : { kind: "exec", args: [] }),
    profileName,
    profile: { ...profile, commands: profile.commands ?? [] },
    hasTestPolicy: profile.commands !== undefined || !!profile.key_commands?.length,
    escalationFlow: flowConfig?.escalation_flow ?? config.worker.escalation_flow,
    concurrency: flowConfig?.concurrency ?? config.limits.concurrency,
  };
}

/** Returns the fallback flows of the flow `name`, without itself. Their own `fallback_flows` are not followed. */
export function listFallbackFlows(config: Config, name: string | null): string[] {
  const names = (name === null ? undefined : config.flows[name]?.fallback_flows) ?? config.worker.fallback_flows;
  return names ? [...new Set(names)].filter((fallbackName) => fallbackName !== name) : [];
}

/** Returns the program of `worker`. Its `model` overrides a `--model` in `exec_args`, because the last value applies. */
export function resolveWorkerProgram(config: Config, { flow, model }: WorkerSelection): WorkerProgram {
  const { program } = resolveFlow(config, flow);
  if (program.kind === "command" || model === undefined) return program;
  const separatorIndex = program.args.includes("--") ? program.args.indexOf("--") : program.args.length;
  return { kind: "exec", args: program.args.toSpliced(separatorIndex, 0, "--model", model) };
}

/** Returns the reviewers of the flow `name` in order. One that `[gate.review]` specifies has no fallback. */
export const listReviewers = (config: Config, name: string | null): WorkerProgram[] => [
  resolveFlow(config, name).reviewer,
  ...(findProgram(config.gate.review) ? [] : listBuiltinFallbacks(config, name)),
];

/** Returns the planners in order. One that `[planner]` specifies has no fallback. */
export function listPlanners(config: Config): WorkerProgram[] {
  const { program, table } = resolvePlanner(config);
  return [program, ...(table === "planner" ? [] : listBuiltinFallbacks(config, null))];
}

const listBuiltinFallbacks = (config: Config, name: string | null): WorkerProgram[] =>
  listFallbackFlows(config, name)
    .map((flowName) => resolveFlow(config, flowName).program)
    .filter(({ kind }) => kind === "exec");

/** Returns the program of `[planner]`, or else the worker's, and the config table that specifies it. */
export function resolvePlanner(config: Config): { program: WorkerProgram; table: "planner" | "worker" } {
  const program = findProgram(config.planner);
  return program ? { program, table: "planner" } : { program: resolveFlow(config, null).program, table: "worker" };
}

/** The fields of a job that select its programs, its queue and its sandbox policy. */
export type JobFlowFields = Pick<Job, "config" | "flow" | "worker" | "has_builtin_attempt">;

export const getJobWorker = ({ flow, worker }: Pick<Job, "flow" | "worker">): WorkerSelection => worker ?? { flow };

/**
 * Whether the commands of a job run in arc's sandbox. An attempt's do if its worker is a built-in agent. A gate's do if
 * the task's flow has a built-in agent, or if any attempt had one.
 */
export const isJobSandboxed = (job: JobFlowFields): boolean =>
  job.config.sandbox.enabled &&
  (!!job.has_builtin_attempt || resolveFlow(job.config, getJobWorker(job).flow).program.kind === "exec");

export const DEFAULT_QUEUE = "default";

/**
 * Returns the fleet queue of a job. The `queue` of a gate's profile, or of the flow of an attempt's worker, takes
 * precedence over that of the task's flow.
 */
export function resolveJobQueue({ config, flow, worker, kind }: JobFlowFields & Pick<Job, "kind">): string {
  const findQueue = (name: string | null = null): string | undefined =>
    name === null ? undefined : config.flows[name]?.queue;
  const preferredQueue = kind === "attempt" ? findQueue(worker?.flow) : resolveFlow(config, flow).profile.queue;
  return preferredQueue ?? findQueue(flow) ?? DEFAULT_QUEUE;
}

/** Returns `null` for the default flow, and the name of every other flow. */
export const listFlowNames = (config: Config): (string | null)[] => [null, ...Object.keys(config.flows)];

export const hasFlow = (config: Config, name: string | null): boolean =>
  name === null || Object.hasOwn(config.flows, name);

/** Returns the commands that must pass on a tree before it is pushed to main. */
export const getKeyCommands = (profile: GateProfile): string[] => profile.key_commands ?? profile.commands;

/** Returns the distinct commands that the verifications and the trains of `profile` run. */
export const listProfileCommands = (profile: GateProfile): string[] => [
  ...new Set([...(profile.stages.includes("commands") ? profile.commands : []), ...getKeyCommands(profile)]),
];

/** Returns the commands of a gate. A batch is a verification and a train at once, so it runs the commands of both. */
export function getGateCommands(job: Pick<GateJob, "kind" | "config" | "flow" | "is_batched">): string[] {
  const { profile } = resolveFlow(job.config, job.flow);
  if (job.kind === "verify") return profile.commands;
  const keyCommands = getKeyCommands(profile);
  if (!job.is_batched) return keyCommands;
  return [...profile.commands, ...keyCommands.filter((command) => !profile.commands.includes(command))];
}

function findProgram(section: { command?: string[]; exec_args?: string[] } | undefined): WorkerProgram | undefined {
  if (section?.command) return { kind: "command", argv: section.command };
  return section?.exec_args && { kind: "exec", args: section.exec_args };
}
