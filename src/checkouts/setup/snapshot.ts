// The record of what the last setup in a checkout read and wrote. It is stored beside the checkout, outside any sandbox.
import { rmSync } from "node:fs";
import * as z from "zod/mini";
import { removeRecursively } from "../../system/directories.ts";
import { tryReadRecord, writeAtomicWithoutFsync } from "../../system/files.ts";
import { manifestEntriesSchema } from "../file-tree.ts";

const setupInputsSchema = z.object({
  /** Every path that existed before the setup. */
  source_paths: z.array(z.string()),
  /** The digest, after the setup, of each file that it accessed or that matches `setup_inputs`. */
  digests: manifestEntriesSchema,
  listed_directories: z.array(z.string()),
});
export type SetupInputs = z.output<typeof setupInputsSchema>;

const setupSnapshotSchema = z.object({
  /** The result of `computeSetupKey`, or `null` if the setup failed or cannot be reused. */
  key: z.nullable(z.string()),
  /** False if the setup ran among the files that a task's earlier attempt left. No other task may then reuse it. */
  is_pristine: z.boolean(),
  inputs: setupInputsSchema,
  /** The outermost paths that the setup created. */
  output_paths: z.array(z.string()),
  /** The fingerprints of `output_paths` and their descendants. */
  outputs: manifestEntriesSchema,
  /** The fingerprints of the files that the setup wrote to the checkout's cache, unless they were published. */
  cache_files: manifestEntriesSchema,
  /** The fingerprints of the copies in `getOutputBackupDirectory`. */
  backup_files: z.optional(manifestEntriesSchema),
});
export type SetupSnapshot = z.output<typeof setupSnapshotSchema>;

/** `setup-prefix` is the state before the last command of the setup. It is valid only while `setup` exists. */
type SnapshotName = "setup" | "setup-prefix";

const getSnapshotPath = (checkoutPath: string, name: SnapshotName): string => `${checkoutPath}.${name}.json`;

export const getOutputBackupDirectory = (checkoutPath: string): string => `${checkoutPath}.setup-outputs`;

/** Returns `null` if the snapshot is missing or invalid, in which case the setup runs again. */
export const readSetupSnapshot = (checkoutPath: string, name: SnapshotName = "setup"): SetupSnapshot | null =>
  tryReadRecord(getSnapshotPath(checkoutPath, name), setupSnapshotSchema);

export const writeSetupSnapshot = (checkoutPath: string, snapshot: SetupSnapshot, name: SnapshotName = "setup"): void =>
  writeAtomicWithoutFsync(getSnapshotPath(checkoutPath, name), JSON.stringify(snapshot));

export function deleteSetupSnapshot(checkoutPath: string): void {
  for (const name of ["setup", "setup-prefix"] as const) rmSync(getSnapshotPath(checkoutPath, name), { force: true });
  removeRecursively(getOutputBackupDirectory(checkoutPath));
}
