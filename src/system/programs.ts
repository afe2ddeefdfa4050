import { accessSync, constants, statSync } from "node:fs";
import { delimiter, resolve } from "node:path";

/**
 * Returns the absolute path of the executable `name`, searching `path` as a shell does, or `null` if it is not found.
 */
export function findProgram(name: string, path: string = process.env.PATH ?? ""): string | null {
  const directories = name.includes("/") ? ["."] : path.split(delimiter).filter(Boolean);
  return directories.map((directory) => resolve(directory, name)).find(isExecutable) ?? null;
}

export function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
