import { isAbsolute, posix, resolve } from "node:path";
import { createGitFromConfig, type Repository, toTrackingRef } from "../git/index.ts";
import type { Backlog } from "../model/backlog.ts";
import type { Config } from "../model/config.ts";
import { ArcError } from "../model/errors.ts";
import { hasFlow, listFallbackFlows, resolveFlow } from "../model/flow.ts";
import { getFlowName, isTaskOpen } from "../model/task.ts";
import { getFleetSecret } from "../system/fleet-secrets.ts";
import { findProgram } from "../system/programs.ts";

/**
 * Throws if the reviewer of the flow `name`, or any worker that a task of that flow may use, cannot run. Call it before
 * claiming such a task.
 */
export async function validateFlow(repository: Repository, config: Config, name: string | null): Promise<void> {
  // A fleet runner has its own agents, and validates their arguments itself.
  if (config.fleet.url) return void getFleetSecret();
  const primaryFlows = [name, resolveFlow(config, name).escalationFlow ?? name];
  for (const flowName of new Set(
    primaryFlows.flatMap((primaryFlow) => [primaryFlow, ...listFallbackFlows(config, primaryFlow)]),
  ))
    await validateWorker(repository, config, flowName);
  await validateReviewer(config, name);
}

/** Throws if the worker of the flow `name` cannot run. If `repository` is `null`, a relative path is not checked. */
export async function validateWorker(
  repository: Repository | null,
  config: Config,
  name: string | null,
): Promise<void> {
  const { program } = resolveFlow(config, name);
  const field = program.kind === "exec" ? "exec_args" : "command";
  const key = `${name !== null && config.flows[name]?.[field] ? `flows.${name}` : "worker"}.${field}`;
  if (program.kind === "exec") {
    const { validateProgram } = await import("../agents/program-validation.ts");
    return validateProgram(program, config.sandbox.enabled, key);
  }
  const [command = ""] = program.argv;
  if (await isCommandMissing(repository, config, command))
    throw new ArcError(
      "refused",
      `${key} names ${command}, which cannot be run`,
      "correct the path, or make the file executable",
    );
}

export async function validateReviewer(config: Config, name: string | null): Promise<void> {
  const { reviewer, profile } = resolveFlow(config, name);
  if (!profile.stages.includes("review") || reviewer.kind !== "exec") return;
  const { validateProgram } = await import("../agents/program-validation.ts");
  await validateProgram(reviewer, config.sandbox.enabled, "gate.review.exec_args");
}

/**
 * A relative path starts at the task's worktree. It is missing only if neither the owner's checkout nor the remote main
 * has it, and no setup command could create it.
 */
async function isCommandMissing(repository: Repository | null, config: Config, command: string): Promise<boolean> {
  if (isAbsolute(command) || !command.includes("/")) return !findProgram(command);
  if (!repository || config.checkouts.setup.length > 0 || findProgram(resolve(repository.root, command))) return false;
  const git = createGitFromConfig(repository, config);
  const mainSha = await git.refs.resolveRef(toTrackingRef(config.repository.remote, config.repository.main_branch));
  return !mainSha || (await git.history.readFile(mainSha, posix.normalize(command))) === null;
}

/** Validates the flows of the open tasks, and also the default flow if the config defines no named flow. */
export async function validateActiveFlows(repository: Repository, { config, tasks }: Backlog): Promise<void> {
  const names = new Set([...tasks.values()].filter(isTaskOpen).map(getFlowName));
  if (Object.keys(config.flows).length === 0) names.add(null);
  for (const name of names) if (hasFlow(config, name)) await validateFlow(repository, config, name);
}
