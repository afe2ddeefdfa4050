import type { Scheduler } from "../../loop/scheduler.ts";
import type { LoopSnapshot } from "../../loop/snapshot.ts";
import { isQuiescent } from "../../model/progress.ts";
import { recordOutageStart } from "../../store/loop-outages.ts";
import type { Project } from "../../store/project.ts";
import { sleep } from "../../system/clock.ts";
import { limitHeapGrowth } from "../../system/heap.ts";
import { ExecutableWatcher, reapInheritedChildren } from "../../system/self-restart.ts";
import { type LoopOutput, SchedulerLoop } from "./scheduler-loop.ts";

/** The delay before heap growth is limited. By then the loop has loaded most of its modules. */
const HEAP_LIMIT_DELAY_MS = 3000;

export interface DaemonOptions {
  intervalSecs: number;
  untilIdle: boolean;
  signal: AbortSignal;
}

/** Applies every transition that is due and waits for background operations. Jobs that it starts keep running. */
export async function runSinglePass(project: Project, output: LoopOutput, signal: AbortSignal): Promise<void> {
  const loop = await SchedulerLoop.open(project, output, Number.POSITIVE_INFINITY, signal);
  await loop.runAndClose(async () => {
    const { scheduler } = loop;
    let snapshot = await scheduler.runPass();
    while (scheduler.hasPendingOperations && !signal.aborted) {
      await scheduler.waitForChange(snapshot, 1000);
      snapshot = await scheduler.runPass();
    }
    loop.printSummary(snapshot);
  });
}

/** Runs passes until `signal` aborts or, if `untilIdle` is set, until no task can advance without the owner. */
export async function runDaemon(
  project: Project,
  output: LoopOutput,
  { intervalSecs, untilIdle, signal }: DaemonOptions,
): Promise<void> {
  const executableWatcher = new ExecutableWatcher();
  let wakeScheduler = (): void => undefined;
  reapInheritedChildren(() => wakeScheduler());
  const loop = await SchedulerLoop.open(project, output, intervalSecs * 1000, signal);
  const { scheduler } = loop;
  wakeScheduler = scheduler.wake;
  setTimeout(limitHeapGrowth, HEAP_LIMIT_DELAY_MS).unref();
  const runPasses = async (): Promise<void> => {
    while (!signal.aborted) {
      const snapshot = await loop.tryRunPass();
      // Starts after the first pass, so that loading the heartbeat library does not delay the first jobs.
      await loop.lock.startHeartbeat();
      if (snapshot && untilIdle && isIdle(project, scheduler, snapshot)) return loop.printSummary(snapshot);
      const summaryDueMs = snapshot && loop.printSummaryIfDue(snapshot);
      if (await executableWatcher.wasReplaced(signal)) await loop.restart(executableWatcher);
      // After an error, sleeps for the full interval to give the owner time to fix the cause.
      if (snapshot)
        await scheduler.waitForChange(
          snapshot,
          Math.min(intervalSecs * 1000, summaryDueMs ?? Number.POSITIVE_INFINITY),
        );
      else await sleep(intervalSecs * 1000, signal);
    }
    await loop.stopGates();
    const snapshot = await scheduler.runPass().catch((error) => loop.reportError(error));
    if (snapshot) loop.printSummary(snapshot, true);
    recordOutageStart(project.store.paths, "stopped");
  };
  const recordCrash = (error: unknown): void =>
    recordOutageStart(project.store.paths, "crashed", loop.describeError(error));
  process.once("uncaughtExceptionMonitor", recordCrash);
  const loopCompletion = loop
    .runAndClose(() =>
      runPasses().catch((error: unknown) => {
        recordCrash(error);
        throw error;
      }),
    )
    .finally(() => process.off("uncaughtExceptionMonitor", recordCrash));
  await loopCompletion.catch((error: unknown) => loop.runStopHookAndRethrow(error, signal));
}

/** The whole backlog is checked last, because `snapshot` lacks a task whose file system event was missed. */
function isIdle({ store }: Project, scheduler: Scheduler, snapshot: LoopSnapshot): boolean {
  return (
    !scheduler.hasPendingOperations &&
    !scheduler.hookStarter.isBusy &&
    isQuiescent(snapshot) &&
    isQuiescent(store.readBacklog())
  );
}
