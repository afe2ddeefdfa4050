import type { GitContext } from "../context.ts";
import { FALL_BACK_TO_GIT, runWithFallback } from "../in-process.ts";
import { runGit } from "../process/run-git.ts";
import { buildDiffArguments, listChangedPaths, RENAME_FLAGS } from "./diff.ts";
import { readFile } from "./files.ts";
import { parseRawDiff, readFileVersion } from "./raw-diff.ts";

const DEFAULT_MARKER_SIZE = 7;
/** Reading more files than this takes longer than starting git. */
const MAX_FILES_READ = 16;

export const findAddedConflictMarkers = (
  context: GitContext,
  fromCommit: string,
  toCommit: string,
): Promise<string[]> =>
  runWithFallback(context, {
    inProcess: async () =>
      (await mayContainMarkers(context, fromCommit, toCommit)) ? Promise.reject(FALL_BACK_TO_GIT) : [],
    withCommand: () => compareMarkerCounts(context, fromCommit, toCommit),
  });

/**
 * Returns false only if every file that changed between `fromCommit` and `toCommit` was read in full and has no marker.
 */
async function mayContainMarkers(context: GitContext, fromCommit: string, toCommit: string): Promise<boolean> {
  const changes = (await listChangedPaths(context, fromCommit, toCommit)).filter(({ kind }) => kind !== "deleted");
  if (changes.length > MAX_FILES_READ) return true;
  for (const { path } of changes) {
    const file = await readFile(context, toCommit, path);
    if (!file || file.truncated || /<{7} |>{7} /.test(file.text)) return true;
  }
  return false;
}

async function compareMarkerCounts(context: GitContext, fromCommit: string, toCommit: string): Promise<string[]> {
  // `--text` includes the files with the attribute `-diff`, which lock files often have.
  const flags = [...RENAME_FLAGS, "--raw", "-z", "--text", "-G^(<{7,}|>{7,}) "];
  const { stdout } = await runGit(context, buildDiffArguments(flags, fromCommit, toCommit));
  const paths: string[] = [];
  for (const { path, before, after } of parseRawDiff(stdout)) {
    const markerCount = countConflictMarkers(await readFileVersion(context, after));
    if (markerCount > 0 && markerCount > countConflictMarkers(await readFileVersion(context, before))) paths.push(path);
  }
  return paths;
}

/**
 * Counts the labelled `<<<<<<<` and `>>>>>>>` lines of a text file. `=======` is never counted, because it is also a
 * heading underline. A longer marker, as `conflict-marker-size` configures, needs a separator of the same length.
 */
function countConflictMarkers(content: Buffer): number {
  if (content.includes(0)) return 0;
  const text = content.toString("latin1");
  const separatorSizes = new Set(text.matchAll(/^={7,}$/gm).map(([separator]) => separator.length));
  return [...text.matchAll(/^(<{7,}|>{7,}) [^\s<>]/gm)].filter(
    ([, marker = ""]) => marker.length === DEFAULT_MARKER_SIZE || separatorSizes.has(marker.length),
  ).length;
}
