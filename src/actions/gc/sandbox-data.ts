// Removes what sandboxes share: the caches, the mirror of the git objects, and the agents' sessions.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { listSessionRoots } from "../../agents/catalog.ts";
import { walkPaths } from "../../checkouts/file-tree.ts";
import { getSharedCacheDirectory, listCheckouts, removeSharedCache } from "../../checkouts/index.ts";
import { getMirrorPaths } from "../../git/index.ts";
import { isTaskOpen } from "../../model/task.ts";
import { listDirectory } from "../../system/files.ts";
import { tryAcquireLock } from "../../system/lock.ts";
import { DIRECTORY_KIND, type GcContext, measureDiskUsage } from "./context.ts";

/** Does nothing while a checkout is in use. Keeps the sessions of open tasks, and those used after `cutoffMs`. */
export function sweepSandboxData(context: GcContext, cutoffMs: number): void {
  const mirror = getMirrorPaths(context.hostPaths.commonDir);
  // A job locks its checkout first, so one that starts after the check below waits for this lock.
  using mirrorLock = existsSync(mirror.gitDir) ? tryAcquireLock(mirror.lock) : null;
  if (listCheckouts(context.hostPaths).some(({ inUse }) => inUse)) return;
  if (mirrorLock) context.removePaths(DIRECTORY_KIND, mirror.gitDir, [mirror.stateFile, mirror.gitDir]);
  sweepSharedCache(context);
  const tasks = context.readTasks();
  for (const sessionRoot of listSessionRoots(context.hostPaths.commonDir)) {
    for (const group of listDirectory(sessionRoot)) {
      const task = tasks.get(group.split(".")[0] ?? "");
      const path = join(sessionRoot, group);
      if (!(task && isTaskOpen(task)) && getLatestModificationMs(path) <= cutoffMs)
        context.removePaths("sessions", path);
    }
  }
}

function sweepSharedCache(context: GcContext): void {
  const path = getSharedCacheDirectory(context.hostPaths);
  if (listDirectory(path).length === 0) return;
  const sizeBytes = measureDiskUsage(path);
  if (!context.dryRun) removeSharedCache(context.hostPaths);
  context.reportItem("removed", DIRECTORY_KIND, path, "package and build caches", sizeBytes);
}

function getLatestModificationMs(directory: string): number {
  let latestMs = 0;
  walkPaths(directory, listDirectory(directory), (_, { mtimeMs }) => {
    latestMs = Math.max(latestMs, Number(mtimeMs));
    return true;
  });
  return latestMs;
}
