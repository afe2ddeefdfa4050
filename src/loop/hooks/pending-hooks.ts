// The hook process. An event is removed from its task record only after its commands ran, so each runs at least once.

import { rmSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod/mini";
import { getTargetBranch, getTaskBranch } from "../../model/backlog.ts";
import { addPlannerCost, convertMicrosToUsd } from "../../model/budget.ts";
import type { Config } from "../../model/config.ts";
import { formatErrorLines, toArcError } from "../../model/errors.ts";
import { hasStatus, type Task } from "../../model/task.ts";
import { getFirstLine, toSingleLine } from "../../model/text.ts";
import { createLoopLogWriter } from "../../store/loop-log.ts";
import type { Project } from "../../store/project.ts";
import { INHERITED_LOCK_FD } from "../../system/detached-process.ts";
import { serializeJson, tryReadRecord, writeAtomicWithoutFsync } from "../../system/files.ts";
import { generateToken } from "../../system/hash.ts";
import { createFileLock, type FileLock, tryAcquireLock } from "../../system/lock.ts";
import { killTaggedProcesses, tagChildProcesses } from "../../system/processes.ts";
import { type HookVariables, runHook } from "./hook-commands.ts";
import { getHookPaths } from "./paths.ts";

/** Limits the retries of a hook that crashes this process. */
const MAX_TRIES = 3;

const currentHookSchema = z.object({ key: z.string(), tries: z.int(), mark: z.string() });

type HookEvent = Task["pending_hook_events"][number];
type PendingHook = { id: string; event: HookEvent };

/** Runs the hooks of all pending events, oldest first. The parent process must pass the hook lock. */
export async function runPendingHooks(project: Project, signal: AbortSignal): Promise<void> {
  const { paths } = project.store;
  const processTag = `hooks-${generateToken()}`;
  tagChildProcesses(processTag);
  let lock: FileLock | null = createFileLock(INHERITED_LOCK_FD);
  try {
    while (lock) {
      for (const pendingHook of listPendingHooks(project))
        await runPendingHook(project, pendingHook, processTag, signal);
      lock.release();
      // An event that was enqueued while this process held the lock started no other process, so check again.
      lock = listPendingHooks(project).length > 0 ? tryAcquireLock(getHookPaths(paths).lock) : null;
    }
  } catch (error) {
    if (signal.aborted) return;
    createLoopLogWriter(paths.loopLog, () => undefined)(formatErrorLines(toArcError(error)));
    throw error;
  } finally {
    writeAtomicWithoutFsync(paths.wakeFile, processTag);
  }
}

function listPendingHooks({ store }: Project): PendingHook[] {
  return [...store.readBacklog().tasks.values()]
    .flatMap(({ id, pending_hook_events: events }) => events.map((event) => ({ id, event })))
    .sort((a, b) => Date.parse(a.event.at) - Date.parse(b.event.at));
}

async function runPendingHook(
  project: Project,
  { id, event }: PendingHook,
  processTag: string,
  signal: AbortSignal,
): Promise<void> {
  const { store } = project;
  const hookPaths = getHookPaths(store.paths);
  const key = `${id} ${event.point} ${event.at}`;
  const interruptedHook = tryReadRecord(hookPaths.current, currentHookSchema);
  if (interruptedHook) await killTaggedProcesses(interruptedHook.mark);
  const tryCount = interruptedHook?.key === key ? interruptedHook.tries : 0;
  writeAtomicWithoutFsync(
    hookPaths.current,
    serializeJson({ schema_version: 1, key, tries: tryCount + 1, mark: processTag }),
  );

  const { config } = store.readConfig();
  const warnings =
    tryCount < MAX_TRIES
      ? await runHook(
          project,
          config,
          event.point,
          buildHookVariables(project, config, store.records.readTask(id), event),
          signal,
        )
      : [`hooks.${event.point} was cut short ${MAX_TRIES} times, and is not run again`];
  for (const [index, warning] of warnings.entries()) {
    const text = toSingleLine(`radian arc: ${id}: ${warning}`);
    createLoopLogWriter(store.paths.loopLog, () => undefined)([text]);
    writeAtomicWithoutFsync(join(hookPaths.warnings, `${Date.now()}-${index}_${id}`), text);
  }
  await store.runTransaction((transaction) => {
    const task = store.records.readTask(id);
    const eventIndex = task.pending_hook_events.findIndex(
      (candidate) => candidate.point === event.point && candidate.at === event.at,
    );
    transaction.putTask({
      ...task,
      pending_hook_events: task.pending_hook_events.filter((_, index) => index !== eventIndex),
    });
  });
  rmSync(hookPaths.current, { force: true });
}

function buildHookVariables({ store }: Project, config: Config, task: Task, event: HookEvent): HookVariables {
  const plan = store.records.readPlan(task.plan);
  const { state, at, attempt_id, head_sha, reason } = event;
  const planVariables = { plan: plan.id, plan_title: plan.settings.title, target: getTargetBranch(config, plan), at };
  if (event.point === "after_plan_finished") {
    const { merged, cancelled, micros, cost_unknown, cost_estimated } = addPlannerCost(
      store.readPlanTotals(plan.id),
      plan,
    );
    return {
      message: toSingleLine(
        `${plan.id} is finished, ${merged} landed and ${cancelled} cancelled: ${plan.settings.title}`,
        300,
      ),
      ...planVariables,
      merged_count: String(merged),
      cancelled_count: String(cancelled),
      ...buildCostVariables({ total: micros, unknown: cost_unknown, estimated: cost_estimated }),
    };
  }
  return {
    message: toSingleLine(`${task.id} is ${state}: ${getFirstLine(reason) || task.settings.title}`, 300),
    task: task.id,
    title: task.settings.title,
    ...planVariables,
    state,
    reason,
    ...(event.point === "after_needs_input" && { question: reason }),
    attempt: attempt_id,
    branch: getTaskBranch(config, task),
    head_sha,
    merged_sha: event.point === "after_merge" && hasStatus(task, "done.merged") ? task.status.merged_sha : "",
    ...buildCostVariables(task.cost),
  };
}

const buildCostVariables = (cost: Pick<Task["cost"], "total" | "unknown" | "estimated">): Record<string, string> => ({
  cost_usd: cost.unknown ? "unknown" : String(convertMicrosToUsd(cost.total)),
  cost_estimated: String(cost.estimated ?? false),
});
