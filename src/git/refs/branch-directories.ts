import { rmdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { ignoreNotFound } from "../../system/files.ts";

/** Version 0.1.0 keeps this file in the ref and reflog directories of task branches. */
const PLACEHOLDER_FILE = "arc-keep.lock";

/** Removes the ref and reflog directories of `branches` that hold no ref. */
export function removeEmptyBranchDirectories(commonDir: string, branches: string[]): void {
  for (const branch of branches.filter((name) => name.includes("/"))) {
    for (const directory of ["refs/heads", "logs/refs/heads"].map((root) => join(commonDir, root, dirname(branch)))) {
      ignoreNotFound(() => rmSync(join(directory, PLACEHOLDER_FILE)));
      try {
        rmdirSync(directory);
      } catch {
        // The directory is missing, or holds other refs.
      }
    }
  }
}
