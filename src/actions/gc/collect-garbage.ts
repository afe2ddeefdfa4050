import { isTaskMerged } from "../../model/task.ts";
import type { Project } from "../../store/project.ts";
import { sweepBranches, sweepFetchedRefs } from "./branches.ts";
import { reportSavedWork, sweepCheckouts } from "./checkouts.ts";
import { GcContext, type GcItem } from "./context.ts";
import { packLooseObjects } from "./objects.ts";
import { removeAllArcData } from "./remove-all.ts";
import { sweepSandboxData } from "./sandbox-data.ts";
import { sweepLogs, sweepOrphanedFiles } from "./store-files.ts";
import { readTargetHistory } from "./target-history.ts";

const DAY_MS = 24 * 3600 * 1000;

export type { GcItem };

export interface GcOptions {
  dryRun?: boolean;
  all?: boolean;
  /** The minimum age of the logs to remove, in days. */
  olderThan: number;
}

/** Removes data that arc no longer needs, or all of arc's data if `options.all` is set. Never deletes unmerged work. */
export async function collectGarbage(
  project: Project,
  options: GcOptions,
  onItem: (gcItem: GcItem) => void,
): Promise<void> {
  const context = new GcContext(project, options.dryRun ?? false, onItem);
  if (options.all) return removeAllArcData(context);
  await sweepCheckouts(context);
  const cutoffMs = Date.now() - options.olderThan * DAY_MS;
  sweepSandboxData(context, cutoffMs);
  sweepLogs(context, cutoffMs);
  await sweepOrphanedFiles(context);
  const mergedTasks = [...context.readTasks().values()].filter(isTaskMerged);
  const history = await readTargetHistory(context, mergedTasks);
  await sweepBranches(context, history, mergedTasks);
  await sweepFetchedRefs(context, history, mergedTasks);
  await packLooseObjects(context);
  await reportSavedWork(context);
}
