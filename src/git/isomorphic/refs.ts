import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import * as git from "isomorphic-git";
import { createFileSystem, createFilteredReader } from "./file-system.ts";

/**
 * Returns the value of `ref` without following it: an object id, or `ref: <target>`. Reads only `fileName` in `gitDir`,
 * which is `ref` for a loose ref and `packed-refs` otherwise. Throws if that file does not contain the ref.
 */
export function readRefValue(gitDir: string, ref: string, fileName: string): Promise<string> {
  const filePath = join(gitDir, fileName);
  const fs = createFileSystem({ readFile: createFilteredReader((path) => path === filePath) });
  return git.resolveRef({ fs, gitdir: gitDir, ref, depth: 1 });
}

/** Writes the loose `ref` under git's lock file, without a reflog entry. Throws if another process holds the lock. */
export function writeRefValue(gitDir: string, ref: string, value: { id: string } | { target: string }): Promise<void> {
  const writeFile = async (path: string, content: string): Promise<void> => {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(`${path}.lock`, content, { flag: "wx" });
    renameSync(`${path}.lock`, path);
  };
  return git.writeRef({
    fs: createFileSystem({ writeFile }),
    gitdir: gitDir,
    ref,
    force: true,
    ...("target" in value ? { value: value.target, symbolic: true } : { value: value.id }),
  });
}
