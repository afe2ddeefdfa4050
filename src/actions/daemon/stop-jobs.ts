// Implements `stop --all`, which must work even with an invalid config or a corrupt task record.

import { existsSync } from "node:fs";
import { getJobLocation, listAttemptPaths, listJobs } from "../../jobs/job-directory.ts";
import { findActiveJob } from "../../model/task.ts";
import type { Project } from "../../store/project.ts";
import { Store } from "../../store/store.ts";
import { killTaggedProcesses } from "../../system/processes.ts";
import { runScopedScheduler } from "../tasks/scoped-scheduler.ts";
import { createLauncher } from "./launcher.ts";

/**
 * Stops every wrapper and gate, and returns their task ids. If `shouldWait` is `false`, the next loop records the
 * stops.
 */
export async function stopAllJobs(originalProject: Project, shouldWait: boolean): Promise<string[]> {
  const project = getProjectWithReadableConfig(originalProject);
  const launcher = createLauncher(project);
  await launcher.synchronize?.();
  const { tasks, corruptRecords } = project.store.readBacklog();
  const recordedJobs = [...tasks.values()].flatMap((task) => {
    const job = findActiveJob(task);
    return job ? [{ id: task.id, location: getJobLocation(project, job) }] : [];
  });
  const unrecordedJobs = [...corruptRecords.keys()].flatMap((id) =>
    listAttemptPaths(project, id)
      .flatMap(listJobs)
      .map((location) => ({ id, location })),
  );
  const stoppedJobs = [...recordedJobs, ...unrecordedJobs.filter(({ location }) => launcher.probeJob(location).alive)];
  // If a wrapper was killed, its worker can be found only by its process tag.
  await Promise.all(
    [...recordedJobs, ...unrecordedJobs].map(({ location }) =>
      launcher.stopJob(location).then(() => killTaggedProcesses(location.token)),
    ),
  );
  const ids = recordedJobs.map(({ id }) => id);
  if (project === originalProject)
    await runScopedScheduler(project, { taskIds: ids, isTaskDone: () => true, drainOnly: true }, { wait: shouldWait });
  return [...new Set(stoppedJobs.map(({ id }) => id))];
}

/** Returns `project`, or if its config is invalid, a copy that reads the config backup from the last state change. */
export function getProjectWithReadableConfig(project: Project): Project {
  const { paths } = project.store;
  try {
    project.store.readConfig();
    return project;
  } catch (error) {
    if (!existsSync(paths.configBackup)) throw error;
    return { ...project, store: new Store(paths.root, paths.configBackup) };
  }
}
