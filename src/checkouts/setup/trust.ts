// Determines whether a setup runs only the install scripts and the registry configuration of main.
import { basename, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import * as z from "zod/mini";
import type { Git } from "../../git/index.ts";
import type { HostPaths } from "../../model/jobs.ts";
import { parseJson, tryReadRecord, writeAtomicWithoutFsync } from "../../system/files.ts";
import { getSharedCacheDirectory } from "../caches/layers.ts";
import { isDependencyFile, isLockFile, isToolConfig } from "./package-files.ts";
import type { SetupInputs } from "./snapshot.ts";

/** The files that the setup accessed when it ran on the scripts and the configuration of `commit`. */
const mainTraceSchema = z.object({
  key: z.string(),
  commit: z.string(),
  input_paths: z.array(z.string()),
  listed_directories: z.array(z.string()),
});
type MainTrace = z.output<typeof mainTraceSchema>;

const MAX_LOCK_FILE_BYTES = 2 ** 26;

/** The fields of `package.json` that run no code and select no tool. */
const INERT_FIELD_PATTERN =
  /^((dev|peer|optional)?[dD]ependencies|version|description|keywords|license|author|homepage|main|module|types|exports|files)$/;

/** Matches the lines of any dependency file that add local or git code, an install script or a variable reference. */
const CODE_LINE_PATTERN =
  /\b(file|link|portal|exec|patch|git|github|ssh):|\bgit\+|\$\{|["\s]\.\.?\/|\b(path|directory|editable|git)\s*=|"(hasInstallScript|link)"/;

/** Matches the lines of a manifest that add an installer option, a local package, a registry or a build back end. */
const SETTING_LINE_PATTERN =
  /^\s*(-(?!-hash=)|[./])|:\/\/|^[\w.-]+\/\S*$|\b(index|registry|requires|build-backend|backend-path)\s*=|^\s*\[+(tool\.(uv|hatch|pdm|poetry\.(source|build))|build-system|patch)/;

const getTracePath = (hostPaths: HostPaths): string => join(getSharedCacheDirectory(hostPaths), "main-setup.json");

/** Returns true if the setup that had `inputs` depended on none of `changedPaths`. */
export function isIndependentOf(changedPaths: string[], inputs: SetupInputs): boolean {
  const inputPaths = new Set(inputs.digests.map(([path]) => path));
  return !changedPaths.some((path) => inputPaths.has(path) || isToolConfig(path));
}

/** Stores `inputs` as those of the setup at `mainSha`. */
export function writeMainTrace(hostPaths: HostPaths, key: string, mainSha: string, inputs: SetupInputs): void {
  const input_paths = inputs.digests.map(([path]) => path);
  const trace: MainTrace = { key, commit: mainSha, input_paths, listed_directories: inputs.listed_directories };
  writeAtomicWithoutFsync(getTracePath(hostPaths), JSON.stringify(trace));
}

/**
 * Returns a path in which `commit` differs from `mainSha` and which the setup may execute or take its registry from, or
 * `null` if there is none. A change to the versions of registry packages is no such difference. Without a trace that is
 * valid for `mainSha`, the setup may execute any file.
 */
export async function findUntrustedChange(
  git: Git,
  hostPaths: HostPaths,
  { key, mainSha, commit }: { key: string; mainSha: string; commit: string },
): Promise<string | null> {
  const trace = tryReadRecord(getTracePath(hostPaths), mainTraceSchema);
  const isTraceValid =
    trace?.key === key &&
    (await git.history.hasCommit(trace.commit)) &&
    (await findExecutableChange(git, trace.commit, mainSha, trace)) === null;
  return findExecutableChange(git, mainSha, commit, isTraceValid ? trace : null);
}

async function findExecutableChange(
  git: Git,
  fromCommit: string,
  toCommit: string,
  trace: MainTrace | null,
): Promise<string | null> {
  const inputPaths = new Set(trace?.input_paths);
  const listedDirectories = new Set(trace?.listed_directories);
  for (const { path, kind } of await git.history.listChangedPaths(fromCommit, toCommit)) {
    if (isDependencyFile(path)) {
      const oldFile = await git.history.readFile(fromCommit, path, MAX_LOCK_FILE_BYTES);
      const newFile = await git.history.readFile(toCommit, path, MAX_LOCK_FILE_BYTES);
      if (newFile?.truncated || !changesOnlyVersions(path, oldFile?.text ?? "", newFile?.text ?? "")) return path;
    } else if (!trace || isToolConfig(path) || inputPaths.has(path)) return path;
    else if (kind === "added" && mayBeDiscovered(path, inputPaths, listedDirectories)) return path;
  }
  return null;
}

/**
 * Returns true if the setup may load the new file `path`: it lists a directory that contains `path`, or it runs Python,
 * which imports a module from the working directory in preference to an installed one.
 */
function mayBeDiscovered(path: string, inputPaths: Set<string>, listedDirectories: Set<string>): boolean {
  const segments = path.split("/");
  if (segments.some((_, index) => listedDirectories.has(segments.slice(0, index).join("/")))) return true;
  const runsPython = [...inputPaths].some((inputPath) =>
    /(requirements[^/]*\.txt|pyproject\.toml|\.py)$/.test(inputPath),
  );
  return runsPython && /^[^/]+(\/__(init|main)__)?\.(pyc?|so)$/.test(path);
}

/** Returns true if the dependency file `path` changed only in which packages it takes from the registry. */
export function changesOnlyVersions(path: string, oldText: string, newText: string): boolean {
  if (basename(path) === "package.json") return isDeepStrictEqual(getActiveFields(oldText), getActiveFields(newText));
  const listActiveLines = (text: string): string[] =>
    text
      .split("\n")
      .filter((line) => CODE_LINE_PATTERN.test(line) || (!isLockFile(path) && SETTING_LINE_PATTERN.test(line)))
      .map((line) => line.trim().replace(/,$/, ""));
  const oldLines = Map.groupBy(listActiveLines(oldText), (line) => line);
  return listActiveLines(newText).every((line) => oldLines.get(line)?.pop() !== undefined);
}

/** Returns the fields of a `package.json` that are not inert, and its dependencies that are not registry versions. */
function getActiveFields(text: string): unknown {
  const manifest = parseJson(text);
  if (typeof manifest !== "object" || manifest === null) return text;
  return Object.entries(manifest).flatMap(([field, value]): unknown[] => {
    if (!INERT_FIELD_PATTERN.test(field)) return [[field, value]];
    if (!/ependencies$/.test(field)) return [];
    return Object.entries(value ?? {}).filter(
      ([, range]) => !/^(workspace:|catalog:)?(?!\.)[\w\s.^~<>=*|+-]*$/.test(String(range)),
    );
  });
}
