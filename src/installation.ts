import { join } from "node:path";

/** Resolves `path` against the package root. Both this file and every bundle are one directory below that root. */
export const resolvePackagePath = (path: string): string => join(__dirname, "..", path);

/** Returns the argv that runs `radian arc` with `args`, using the current installation and Node.js executable. */
export const buildArcCommand = (...args: string[]): string[] => [
  process.execPath,
  resolvePackagePath("dist/radian.cjs"),
  "arc",
  ...args,
];
