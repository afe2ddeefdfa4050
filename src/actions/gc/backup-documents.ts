import { readdirSync, readFileSync, statSync } from "node:fs";
import { join, relative } from "node:path";
import { formatCount } from "../../model/text.ts";
import { listIds } from "../../store/records.ts";
import { getIsoTimestamp } from "../../system/clock.ts";
import { writeAllAtomic } from "../../system/files.ts";
import type { GcContext } from "./context.ts";
import { getOrphansDirectory } from "./store-files.ts";

/**
 * Copies the plans, the briefs, their records and the config to a new directory in the git directory, with the layout
 * of the store. Copies nothing if the store has no plan, task or worker brief.
 */
export function backUpDocuments(context: GcContext): void {
  const { paths } = context.project.store;
  const kinds = ["plan", "task"] as const;
  const documentPaths = [...kinds.map(paths.getDocumentDirectory), paths.workerBrief, getOrphansDirectory(context)];
  const documentFiles = documentPaths.flatMap(listRegularFiles);
  if (documentFiles.length === 0) return;
  const recordPaths = [...kinds.map(paths.getRecordDirectory), ...kinds.map(paths.getArchiveDirectory), paths.config];
  const destination = join(context.hostPaths.commonDir, `arc-saved-${getIsoTimestamp().replaceAll(":", "-")}`);
  if (!context.dryRun)
    writeAllAtomic(
      [...documentFiles, ...recordPaths.flatMap(listRegularFiles)].map((path) => [
        join(destination, relative(paths.root, path)),
        readFileSync(path),
      ]),
    );
  const counts = kinds.map((kind) => formatCount(listIds(paths.getDocumentDirectory(kind), ".md").length, kind));
  context.reportItem("saved", "plans", destination, `${counts.join(", ")} and the config`);
}

/** Returns `path` if it is a regular file, and the regular files under it if it is a directory. */
function listRegularFiles(path: string): string[] {
  const stat = statSync(path, { throwIfNoEntry: false });
  if (stat?.isDirectory()) return readdirSync(path).flatMap((name) => listRegularFiles(join(path, name)));
  return stat?.isFile() ? [path] : [];
}
