// The record of the ignored files of an attempt that were not copied. It is stored beside the copies of the others.
import { rmSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod/mini";
import type { HostPaths } from "../model/jobs.ts";
import { tryReadRecord, writeAtomicWithoutFsync } from "../system/files.ts";

const unsavedPathsSchema = z.array(
  z.object({
    /** An ignored file, or an ignored directory of which `size_bytes` were not saved. */
    path: z.string(),
    size_bytes: z.number(),
  }),
);
export type UnsavedPath = z.output<typeof unsavedPathsSchema>[number];

export const getIgnoredFilesDirectory = (hostPaths: HostPaths, attemptId: string): string =>
  join(hostPaths.checkouts, "ignored", attemptId);

const getRecordPath = (savedDirectory: string): string => `${savedDirectory}.unsaved.json`;

/** `savedDirectory` is the result of `getIgnoredFilesDirectory`. */
export function writeUnsavedPaths(savedDirectory: string, paths: UnsavedPath[]): void {
  if (paths.length > 0) writeAtomicWithoutFsync(getRecordPath(savedDirectory), JSON.stringify(paths));
  else rmSync(getRecordPath(savedDirectory), { force: true });
}

/** Returns the paths that were not saved for any of `attemptIds`. A path in several has the size from the last. */
export function readUnsavedPaths(hostPaths: HostPaths, attemptIds: string[]): UnsavedPath[] {
  const paths = attemptIds.flatMap(
    (id) => tryReadRecord(getRecordPath(getIgnoredFilesDirectory(hostPaths, id)), unsavedPathsSchema) ?? [],
  );
  return [...new Map(paths.map((entry) => [entry.path, entry])).values()];
}
