// Determines whether anything that a setup depended on has changed.
import { readFileSync, readlinkSync } from "node:fs";
import { basename, dirname, extname, join, matchesGlob } from "node:path";
import type { Config } from "../../model/config.ts";
import { tryLstat } from "../../system/directories.ts";
import { computeSha256 } from "../../system/hash.ts";
import { walkCheckout } from "../file-tree.ts";
import type { AccessTrace } from "./access-trace.ts";
import { isDependencyFile, isLockFile, isToolConfig } from "./package-files.ts";
import type { SetupInputs, SetupSnapshot } from "./snapshot.ts";
import { MAX_SCRIPT_BYTES } from "./untraced-reads.ts";

type CheckoutsConfig = Config["checkouts"];

/** Hashes the settings that determine the result of a setup. A sandboxed setup refers to other cache paths. */
export const computeSetupKey = ({ setup, setup_inputs, keep }: CheckoutsConfig, isSandboxed: boolean): string =>
  computeSha256(JSON.stringify([setup, setup_inputs, keep, isSandboxed, process.version]));

/** Converts patterns in the syntax of `.gitignore` to globs that are relative to the checkout. */
export const toGlobs = (gitignorePatterns: string[]): string[] =>
  gitignorePatterns
    .map((pattern) => pattern.replace(/\/$/, ""))
    .map((pattern) => (pattern.includes("/") ? pattern.replace(/^\//, "") : `**/${pattern}`));

export async function collectInputs(
  checkoutPath: string,
  config: CheckoutsConfig,
  trace: AccessTrace,
): Promise<SetupInputs> {
  const declaredPaths = (await listDeclaredInputs(checkoutPath, config)).intersection(new Set(trace.sourcePaths));
  const inputPaths = new Set([...trace.accessedFiles, ...declaredPaths, ...trace.sourcePaths.filter(isToolConfig)]);
  return {
    source_paths: trace.sourcePaths,
    digests: [...inputPaths].map((path) => [path, computeFileDigest(join(checkoutPath, path))]),
    listed_directories: trace.listedDirectories,
  };
}

/** Returns the inputs of two consecutive runs in one checkout. */
export const mergeInputs = (earlier: SetupInputs, later: SetupInputs): SetupInputs => ({
  source_paths: later.source_paths,
  digests: [...new Map([...earlier.digests, ...later.digests])],
  listed_directories: [...new Set([...earlier.listed_directories, ...later.listed_directories])],
});

/** Returns an input of `snapshot` that was modified, added or removed, or `null` if there is none. */
export async function findChangedInput(
  checkoutPath: string,
  config: CheckoutsConfig,
  snapshot: SetupSnapshot,
): Promise<string | null> {
  const { digests } = snapshot.inputs;
  const modifiedInput = digests.find(([path, digest]) => computeFileDigest(join(checkoutPath, path)) !== digest);
  if (modifiedInput) return modifiedInput[0];
  const changedPaths = listAddedAndRemovedPaths(checkoutPath, config, snapshot);
  if (changedPaths.length === 0) return null;
  const declaredPaths = await listDeclaredInputs(checkoutPath, config);
  const listedDirectories = new Set(snapshot.inputs.listed_directories);
  const inputPaths = digests.map(([path]) => path);
  const isReferenced = createReferenceMatcher(checkoutPath, config.setup, inputPaths);
  const isInput = (path: string): boolean =>
    declaredPaths.has(path) || isToolConfig(path) || listedDirectories.has(dirname(path)) || isReferenced(path);
  return changedPaths.find(isInput) ?? null;
}

/**
 * Returns a predicate for the paths whose existence the setup may have tested, which access times do not show: those
 * whose name appears in `commands` or in an input file. Package managers list the root directory for no reason that
 * affects their result, so an entry of it matches only by name, or by an extension that the setup reads or selects.
 */
function createReferenceMatcher(
  checkoutPath: string,
  commands: string[],
  inputPaths: string[],
): (path: string) => boolean {
  const scripts = inputPaths
    .filter((path) => !isLockFile(path))
    .map((path) => join(checkoutPath, path))
    .filter((path) => tryLstat(path)?.isFile() && (tryLstat(path)?.size ?? 0) <= MAX_SCRIPT_BYTES)
    .map((path) => readFileSync(path, "utf8"));
  const text = [...commands, ...scripts].join("\n");
  const words = new Set(text.split(/[^\p{L}\p{N}_.@+-]+/u));
  const rootInputs = inputPaths.filter((path) => dirname(path) === "." && !isDependencyFile(path));
  const rootExtensions = new Set(rootInputs.map(extname));
  // A `*` that is not an argument of a command is usually a version range or a comment.
  const selectsEveryEntry = /(^|\s)(\.\/)?\*(?![\w.])/.test(commands.join("\n"));
  return (path) => {
    if (words.has(basename(path))) return true;
    if (dirname(path) !== ".") return false;
    const extension = extname(path);
    return selectsEveryEntry || (extension !== "" && (words.has(extension) || rootExtensions.has(extension)));
  };
}

/** Ignores the outputs of the setup, and new paths that match `keep`. */
function listAddedAndRemovedPaths(checkoutPath: string, { keep }: CheckoutsConfig, snapshot: SetupSnapshot): string[] {
  const missingPaths = new Set(snapshot.inputs.source_paths);
  const outputPaths = new Set(snapshot.output_paths);
  const keepGlobs = toGlobs(keep);
  const addedPaths: string[] = [];
  walkCheckout(checkoutPath, (path) => {
    if (missingPaths.delete(path)) return true;
    if (outputPaths.has(path) || keepGlobs.some((glob) => matchesGlob(path, glob))) return false;
    addedPaths.push(path);
    return true;
  });
  return [...addedPaths, ...missingPaths];
}

async function listDeclaredInputs(checkoutPath: string, { setup_inputs, keep }: CheckoutsConfig): Promise<Set<string>> {
  if (setup_inputs.length === 0) return new Set();
  const { globSync } = await import("tinyglobby");
  const ignoreGlobs = toGlobs(keep).map((glob) => `${glob}/**`);
  return new Set(
    globSync(setup_inputs, { cwd: checkoutPath, dot: true, followSymbolicLinks: false, ignore: ignoreGlobs }),
  );
}

/** Covers what git stores of a file: its type, its executable bit and its content. */
function computeFileDigest(path: string): string {
  const stat = tryLstat(path);
  if (stat?.isSymbolicLink()) return `symlink:${readlinkSync(path)}`;
  return stat?.isFile() ? `${stat.mode & 0o100}:${computeSha256(readFileSync(path))}` : "none";
}
