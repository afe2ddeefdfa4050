import { statSync } from "node:fs";
import { getErrorCode } from "../model/errors.ts";

/** Returns a cache key that changes with every write to `path`. It includes the ctime, which no process can reset. */
export function getFileVersion(path: string): string {
  try {
    const stat = statSync(path, { throwIfNoEntry: false });
    return stat ? `${stat.dev}:${stat.ino}:${stat.size}:${stat.ctimeMs}` : "ENOENT";
  } catch (error) {
    return getErrorCode(error) ?? "";
  }
}
