import { escapeControlCharacters } from "../model/text.ts";
import type { TaskDiff } from "./diff.ts";

export interface PatchFile {
  path: string;
  /** The old path of a renamed file. */
  previousPath?: string;
  /** For example `new`, `deleted` or `from old/name`. Empty if only the content changed. */
  changeDescription: string;
  addedLineCount: number;
  removedLineCount: number;
  /** The index of the file's heading in the lines of `ParsedPatch.text`. */
  headingLineIndex: number;
}

/**
 * A diff split into files, without git's headers. The lines are one string, which is cheap to copy to another thread.
 */
interface PatchLines {
  /** Each file heading is an empty line. All other lines keep their diff prefix. */
  text: string;
  /** For each line of `text`, its line number in the new file, or in the old file if it was removed. */
  lineNumbers: Int32Array;
  files: PatchFile[];
}

export type ParsedPatch = Omit<TaskDiff, "diff"> & PatchLines;

export function parsePatch<Input extends { diff: string }>({
  diff,
  ...metadata
}: Input): Omit<Input, "diff"> & PatchLines {
  const diffLines = escapeControlCharacters(diff).split("\n");
  const lineNumbers = new Int32Array(diffLines.length);
  const [lines, files]: [string[], PatchFile[]] = [[], []];
  let [oldLineNumber, newLineNumber, isInHunk] = [0, 0, false];
  for (const line of diffLines) {
    const file = files.at(-1);
    if (line.startsWith("diff --git ")) {
      files.push({
        path: parseDiffPath(line),
        changeDescription: "",
        addedLineCount: 0,
        removedLineCount: 0,
        headingLineIndex: lines.push("") - 1,
      });
      isInHunk = false;
    } else if (line.startsWith("@@")) {
      [oldLineNumber = 0, newLineNumber = 0] = /^@@ -(\d+)(?:,\d+)? \+(\d+)/.exec(line)?.slice(1).map(Number) ?? [];
      lines.push(line);
      isInHunk = true;
    } else if (file && line && isInHunk) {
      if (line[0] === "+") file.addedLineCount++;
      if (line[0] === "-") file.removedLineCount++;
      if (line[0] !== "\\") lineNumbers[lines.length] = line[0] === "-" ? oldLineNumber++ : newLineNumber++;
      if (line[0] === " ") oldLineNumber++;
      lines.push(line);
    } else if (file) Object.assign(file, parseHeaderLine(line, file));
  }
  return { ...metadata, text: lines.join("\n"), lineNumbers, files };
}

export const isFileAtPath = (file: PatchFile, path: string): boolean =>
  file.path === path || file.previousPath === path;

/** Returns `taskDiff` with only the files whose old or new path is one of `paths`. */
export function filterDiffByPaths(taskDiff: TaskDiff, paths: string[]): TaskDiff {
  const sections = taskDiff.diff
    .split(/(?<=\n)(?=diff --git )/)
    .filter((diff) =>
      parsePatch({ ...taskDiff, diff }).files.some((file) => paths.some((path) => isFileAtPath(file, path))),
    );
  return { ...taskDiff, diff: sections.join("") };
}

/**
 * Returns the path in a `diff --git` line. Its two paths are equal except in a rename, where `rename to` overrides the
 * result.
 */
function parseDiffPath(headerLine: string): string {
  const pathPair = headerLine.slice("diff --git ".length);
  return pathPair.slice((pathPair.length + 1) / 2).replace(/^("?)b\//, "$1");
}

function parseHeaderLine(line: string, { changeDescription }: PatchFile): Partial<PatchFile> {
  const appendDescription = (text: string): Partial<PatchFile> => ({
    changeDescription: changeDescription ? `${changeDescription}, ${text}` : text,
  });
  if (line.startsWith("rename to ")) return { path: line.slice("rename to ".length) };
  if (line.startsWith("rename from "))
    return { ...appendDescription(line.slice("rename ".length)), previousPath: line.slice("rename from ".length) };
  if (line.startsWith("new mode ")) return appendDescription(line.slice("new ".length));
  const changeKind = /^(new|deleted|Binary) file/.exec(line)?.[1];
  return changeKind ? appendDescription(changeKind.toLowerCase()) : {};
}
