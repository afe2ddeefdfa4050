// Starts and stops a loop in a detached process.

import { buildArcCommand } from "../../installation.ts";
import { ArcError } from "../../model/errors.ts";
import { findLoopProcess, type LoopProcess } from "../../store/loop-lock.ts";
import type { Project } from "../../store/project.ts";
import { pollUntil } from "../../system/clock.ts";
import { readProcessError, startDetachedProcess } from "../../system/detached-process.ts";
import { isProcessAlive } from "../../system/process-table.ts";
import { signalProcess } from "../../system/processes.ts";
import { getProjectWithReadableConfig, stopAllJobs } from "./stop-jobs.ts";

const START_TIMEOUT_MS = 20_000;
/** Added to the grace periods that the loop allows for its gates and then for a push. */
const STOP_TIMEOUT_MS = 15_000;

export const findProjectLoopProcess = ({ store }: Project): LoopProcess | null => findLoopProcess(store.paths);

/** Returns the running loop process, after starting a detached one if there is none. */
export async function ensureLoopRunning(project: Project): Promise<LoopProcess> {
  const existingLoop = findProjectLoopProcess(project);
  if (existingLoop) return existingLoop;
  const stderrPath = `${project.store.paths.root}/state/serve.stderr`;
  let hasFailed = false;
  await startDetachedProcess(buildArcCommand("serve"), {
    cwd: project.repository.root,
    stderrPath,
    reportErrors: true,
    onExit: (exitCode) => {
      // Exit code 4 means that another loop acquired the lock first, which counts as success.
      hasFailed = exitCode !== 4;
    },
  });
  const pollOptions = { timeoutMs: START_TIMEOUT_MS, maxIntervalMs: 20 };
  await pollUntil(() => hasFailed || findProjectLoopProcess(project), pollOptions);
  const startedLoop = findProjectLoopProcess(project);
  if (startedLoop) return startedLoop;
  const { message, hint = "radian arc serve" } = readProcessError(stderrPath);
  throw new ArcError("refused", `the loop did not start: ${message}`, hint);
}

export interface StopLoopResult {
  pid: number | null;
  /** The tasks whose jobs were stopped. */
  tasks: string[];
}

/** Stops the loop and its gates. With `all`, also stops the workers, whose tasks become ready without using a retry. */
export async function stopLoop(project: Project, { all = false, wait = true } = {}): Promise<StopLoopResult> {
  const loop = findProjectLoopProcess(project);
  if (loop) {
    for (const signal of ["SIGTERM", "SIGCONT"] as const) signalProcess(loop, signal);
    const hasExited = (): boolean => !isProcessAlive(loop);
    if (!(await pollUntil(hasExited, { timeoutMs: STOP_TIMEOUT_MS }))) {
      const timeoutMs =
        2 * getProjectWithReadableConfig(project).store.readConfig().config.limits.cancel_grace_secs * 1000;
      if (!(await pollUntil(hasExited, { timeoutMs }))) signalProcess(loop, "SIGKILL");
      await pollUntil(hasExited, { timeoutMs: STOP_TIMEOUT_MS });
    }
  }
  return { pid: loop?.pid ?? null, tasks: all ? await stopAllJobs(project, wait) : [] };
}
