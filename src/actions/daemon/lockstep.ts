import { listJobDirectories, listJobs } from "../../jobs/job-directory.ts";
import { formatLoopEvent, getEventLevel } from "../../loop/event-format.ts";
import { Scheduler } from "../../loop/scheduler.ts";
import type { LoopEvent } from "../../model/events.ts";
import { isQuiescent } from "../../model/progress.ts";
import { createLoopLogWriter } from "../../store/loop-log.ts";
import type { Project } from "../../store/project.ts";
import { pollUntil } from "../../system/clock.ts";
import { createLoopContext } from "./launcher.ts";

/**
 * Runs passes until no task can advance without the owner, or until `signal` aborts. Each pass starts only after every
 * job has exited, so the order of events and the members of a batch do not depend on the speed of the machine.
 */
export async function runLockstepLoop(
  project: Project,
  onEvent: (event: LoopEvent) => void,
  signal: AbortSignal,
): Promise<void> {
  const appendToLog = createLoopLogWriter(project.store.paths.loopLog, () => undefined);
  const context = createLoopContext(project, (event) => {
    appendToLog([formatLoopEvent(event)], getEventLevel(event));
    onEvent(event);
  });
  const scheduler = new Scheduler(context, { intervalMs: 1000, signal });
  const isAnyJobAlive = (): boolean =>
    listJobDirectories(context).some((directory) =>
      listJobs(directory).some((job) => context.launcher.probeJob(job).alive),
    );
  try {
    while (!signal.aborted) {
      const snapshot = await scheduler.runPass();
      if (!scheduler.hasPendingOperations && isQuiescent(snapshot)) return;
      await scheduler.backgroundOperations.waitUntilIdle();
      await pollUntil(() => !isAnyJobAlive(), { signal });
    }
  } finally {
    await scheduler.close();
  }
}
