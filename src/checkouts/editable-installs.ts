// Finds the source directories that the Python installations on `PATH` import through `pip install --editable`.
import { readFileSync } from "node:fs";
import { basename, dirname, isAbsolute, join } from "node:path";
import { listDirectory } from "../system/files.ts";

const SYSTEM_DIRECTORY_PATTERN = /^(\/usr)?\/s?bin\/?$/;

/** Returns the directories that editable installs add to `sys.path`, for the installations in the list `searchPath`. */
export function listEditableSourceDirectories(searchPath: string): string[] {
  const programDirectories = searchPath
    .split(":")
    .filter((path) => isAbsolute(path) && basename(path) === "bin" && !SYSTEM_DIRECTORY_PATTERN.test(path));
  return [...new Set(programDirectories.flatMap((path) => readSourceDirectories(join(dirname(path), "lib"))))];
}

function readSourceDirectories(libraryDirectory: string): string[] {
  try {
    return listDirectory(libraryDirectory)
      .filter((name) => /^(python|pypy)\d/.test(name))
      .map((name) => join(libraryDirectory, name, "site-packages"))
      .flatMap((directory) => listDirectory(directory).map((name) => join(directory, name)))
      .flatMap(readInstallRecord);
  } catch {
    // Python cannot import from an installation that is unreadable either.
    return [];
  }
}

/** A `.pth` file lists directories. A setuptools finder maps each top-level package to its path. */
function readInstallRecord(path: string): string[] {
  if (path.endsWith(".pth")) return readFileSync(path, "utf8").split(/\r?\n/).filter(isAbsolute);
  if (!/\/__editable__[^/]*\.py$/.test(path)) return [];
  const mapping = /^MAPPING\b.*/m.exec(readFileSync(path, "utf8"))?.[0] ?? "";
  return [...mapping.matchAll(/'\w+': '([^']+)'/g)].map(([, packagePath = ""]) => dirname(packagePath));
}
