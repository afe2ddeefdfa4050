import { homedir } from "node:os";
import { join, resolve } from "node:path";

/** Resolves a configured `path`: a leading `~` is the home directory, and a relative path is relative to `base`. */
export const expandPath = (path: string, base: string): string =>
  /^~(\/|$)/.test(path) ? join(homedir(), path.slice(1)) : resolve(base, path);

/** Returns true if `path` equals `directory` or is inside it. The comparison is lexical: symlinks are not resolved. */
export const isWithinDirectory = (path: string, directory: string): boolean =>
  `${path}/`.startsWith(join(directory, "/"));
