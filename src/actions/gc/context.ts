import { lstatSync } from "node:fs";
import { join } from "node:path";
import { createGitFromConfig, type Git } from "../../git/index.ts";
import type { Config } from "../../model/config.ts";
import type { HostPaths } from "../../model/jobs.ts";
import type { Task } from "../../model/task.ts";
import type { Project } from "../../store/project.ts";
import { getHostPaths } from "../../store/project.ts";
import { removeRecursively, tryLstat } from "../../system/directories.ts";
import { listDirectory } from "../../system/files.ts";

/** The `kind` of a directory in `gc --json`. */
export const DIRECTORY_KIND = "folder";

/** An action that `gc` performed, or would perform in a dry run. */
export interface GcItem {
  action: "unmerged" | "removed" | "saved" | "moved" | "packed" | "kept";
  /** The type of the affected object, such as `checkout` or `branch`. */
  kind: string;
  name: string;
  note: string | null;
  bytes: number;
}

/** The state shared by all steps of `gc`. */
export class GcContext {
  readonly config: Config;
  readonly hostPaths: HostPaths;
  readonly git: Git;
  private readonly reportedNames = new Set<string>();

  constructor(
    readonly project: Project,
    readonly dryRun: boolean,
    private readonly onItem: (gcItem: GcItem) => void,
  ) {
    this.config = project.store.readConfig().config;
    this.hostPaths = getHostPaths(project, this.config);
    this.git = createGitFromConfig(project.repository, this.config);
  }

  /** Reads all tasks with a valid record, including archived ones, by id. */
  readTasks(): Map<string, Task> {
    return new Map(this.project.store.readAllTasks().map((task) => [task.id, task]));
  }

  reportItem(action: GcItem["action"], kind: string, name: string, note: string | null = null, sizeBytes = 0): void {
    // Report each kept item only once.
    if (action === "kept" && this.reportedNames.has(name)) return;
    this.reportedNames.add(name);
    this.onItem({ action, kind, name, note, bytes: sizeBytes });
  }

  /** Removes the `paths` that exist, and reports them as one item. */
  removePaths(kind: string, name: string, paths: string[] = [name]): void {
    const existingPaths = paths.filter(tryLstat);
    if (existingPaths.length === 0) return;
    const sizeBytes = existingPaths.reduce((sum, path) => sum + measureDiskUsage(path), 0);
    if (!this.dryRun) for (const path of existingPaths) removeRecursively(path);
    this.reportItem("removed", kind, name, null, sizeBytes);
  }
}

/** Returns the disk usage of `path` in bytes, without following symbolic links. Unreadable entries count as 0. */
export function measureDiskUsage(path: string): number {
  try {
    const stat = lstatSync(path);
    const childNames = stat.isDirectory() ? listDirectory(path) : [];
    return childNames.reduce((sum, name) => sum + measureDiskUsage(join(path, name)), stat.blocks * 512);
  } catch {
    return 0;
  }
}
