import type { Worktree } from "../git/index.ts";
import { FORGE_TOKEN_VARIABLES } from "../model/credentials.ts";
import { isJobSandboxed, type JobFlowFields } from "../model/flow.ts";
import { type AttemptJob, getJobFilePath, type Job } from "../model/jobs.ts";
import { getCacheLocation, listDeniedPaths, type SandboxScope } from "../sandbox/index.ts";
import { isLockHeld } from "../system/lock.ts";
import { killTaggedProcesses } from "../system/processes.ts";

/** The fields of a job that checkout operations read. */
export type CheckoutClient = Pick<Job, "token" | "dir" | "host_paths"> &
  JobFlowFields & {
    task?: string;
    target?: string;
  };

/** A client that runs an agent. `task` and `attempt_id` become `ARC_TASK` and `ARC_ATTEMPT`. */
export type AttemptClient = CheckoutClient & Pick<AttemptJob, "task" | "attempt_id">;

/**
 * Kills the processes of `job`, unless it is the caller's own job or is still running. A running job that released a
 * checkout lock is about to write its final record.
 */
export async function killOrphanedJobProcesses(
  job: Pick<CheckoutClient, "token" | "dir">,
  callerToken: string,
): Promise<void> {
  if (job.token !== callerToken && !isLockHeld(getJobFilePath(job))) await killTaggedProcesses(job.token);
}

export const findSandboxScope = (client: CheckoutClient, worktree: Worktree): SandboxScope | null =>
  isJobSandboxed(client) ? createSandboxScope(client, worktree) : null;

export function createSandboxScope(
  { config, host_paths, dir, task }: CheckoutClient,
  worktree: Worktree,
): SandboxScope {
  return {
    worktree: worktree.path,
    gitDir: worktree.gitDir,
    commonDir: host_paths.commonDir,
    remote: config.repository.remote,
    taskId: task,
    sessionGroup: task,
    store: host_paths.store,
    settings: config.sandbox,
    cache: getCacheLocation(worktree.path),
    denialLogDirectory: dir,
  };
}

/** Matches the variables that would redirect a child's git to another repository, and the fleet's secrets. */
const EXCLUDED_VARIABLE_PATTERN =
  /^(GIT_(DIR|WORK_TREE|COMMON_DIR|INDEX_FILE|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|NAMESPACE|PREFIX|CONFIG|GRAFT_FILE|SHALLOW_FILE|QUARANTINE_PATH|IMPLICIT_WORK_TREE)$|ARC_FLEET_)/;

/** Returns the environment for workers, gate commands and hooks. It has only the forge tokens in `allowedNames`. */
export function getInheritedEnvironment(allowedNames: readonly string[]): NodeJS.ProcessEnv {
  const isExcluded = (name: string): boolean =>
    EXCLUDED_VARIABLE_PATTERN.test(name) || (FORGE_TOKEN_VARIABLES.includes(name) && !allowedNames.includes(name));
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !isExcluded(name)));
}

/** Returns the environment for every program that runs in `worktree`. */
export function buildCheckoutEnvironment(
  { config }: CheckoutClient,
  worktree: Worktree,
  slotNumber: number,
  pinnedEnvironment: Record<string, string>,
): NodeJS.ProcessEnv {
  // `HUSKY=0` prevents a package install from writing `core.hooksPath` to the repository's config.
  return {
    // npm's update notice would end every log, and so every rework note.
    npm_config_update_notifier: "false",
    ...getInheritedEnvironment(config.sandbox.env),
    ...pinnedEnvironment,
    HUSKY: "0",
    PWD: worktree.path,
    ARC_SLOT: String(slotNumber),
  };
}

/** Returns the `ARC_*` variables that describe the attempt to a worker, a reviewer or a planner. */
export function buildAttemptEnvironment(
  job: AttemptClient,
  worktree: Worktree,
  session: AttemptJob["session"],
  stateDir: string,
): Record<string, string> {
  return {
    ARC_TASK: job.task,
    ARC_ATTEMPT: job.attempt_id,
    ARC_WORKTREE: worktree.path,
    ARC_SESSION: session.id,
    ARC_SESSION_START: session.resume ? "resume" : "new",
    ARC_GIT_DIR: worktree.gitDir,
    ARC_GIT_COMMON_DIR: job.host_paths.commonDir,
    ARC_DENY_READ: listDeniedPaths(job.host_paths.store, job.config.sandbox).join(":"),
    ARC_STATE_DIR: stateDir,
    ...(job.worker?.model && { ARC_MODEL: job.worker.model }),
  };
}
