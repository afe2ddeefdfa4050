// Lays out a diff, with the owner's comments under their lines and notes under the file headings.
import { type DiffComment, type DiffLocation, formatLocation } from "../../model/owner-review.ts";
import { isFileAtPath, type ParsedPatch, type PatchFile } from "../../queries/patch.ts";
import type { VirtualDocument } from "./document.ts";
import { createDimSpan, createSpan, justifyLine, type Line, wrapLine } from "./line.ts";

const MAX_LINE_LENGTH = 4000;
/** The number of characters of a line that a comment quotes. */
const MAX_QUOTE_LENGTH = 300;

export interface FileNote {
  path: string;
  text: string;
}

export interface DiffCursor {
  location: DiffLocation;
  /** The first comment that is displayed at `location`. Its own location differs if its line has moved. */
  comment: DiffComment | undefined;
}

export interface PatchDocument extends VirtualDocument {
  getCursor(index: number): DiffCursor;
}

/** Returns the index in `files` of the file that contains the line `lineIndex` of the patch. */
export const findFileIndex = (files: PatchFile[], lineIndex: number): number =>
  files.findLastIndex(({ headingLineIndex }) => headingLineIndex <= lineIndex);

export const renderLineCounts = ({
  addedLineCount,
  removedLineCount,
}: Pick<PatchFile, "addedLineCount" | "removedLineCount">): Line => [
  createSpan(`+${addedLineCount}`, addedLineCount ? "green" : "dim"),
  createSpan(` -${removedLineCount}`, removedLineCount ? "red" : "dim"),
];

/** Returns a document with one item for each line of `patch`. A comment on a file that `patch` lacks is on the first. */
export function createPatchDocument(
  { text, lineNumbers, files }: ParsedPatch,
  comments: DiffComment[],
  notes: FileNote[],
  width: number,
): PatchDocument {
  const lines = text.split("\n");
  const filesByHeadingIndex = new Map(files.map((file) => [file.headingLineIndex, file]));
  const gutterWidth = Math.max(
    3,
    String(lineNumbers.reduce((maxLineNumber, lineNumber) => Math.max(maxLineNumber, lineNumber), 0)).length,
  );
  const quoteLine = (index: number): string =>
    lineNumbers[index] ? (lines[index] ?? "").slice(0, MAX_QUOTE_LENGTH) : "";

  /** Returns the index of the nearest line with the text that `comment` quotes, or else of its file's heading. */
  const findCommentIndex = ({ path, line_number, diff_line }: DiffComment): number => {
    const fileIndex = files.findIndex((file) => file.path === path);
    const headingIndex = files[fileIndex]?.headingLineIndex ?? 0;
    if (fileIndex < 0 || !diff_line) return headingIndex;
    const endIndex = files[fileIndex + 1]?.headingLineIndex ?? lines.length;
    const getDistance = (index: number): number =>
      quoteLine(index) === diff_line ? Math.abs((lineNumbers[index] ?? 0) - line_number) : Number.POSITIVE_INFINITY;
    let nearestIndex = headingIndex;
    for (let index = headingIndex + 1; index < endIndex; index++)
      if (getDistance(index) < getDistance(nearestIndex)) nearestIndex = index;
    return nearestIndex;
  };
  const commentsByIndex = Map.groupBy(comments, findCommentIndex);

  const renderAnnotation = (annotation: string, style: "yellow" | "magenta", symbol: string): Line[] => {
    const prefix = [createSpan(`${" ".repeat(gutterWidth)} ${symbol} `, style, "bold")];
    return annotation.split("\n").flatMap((line) => wrapLine([createSpan(line, style)], width, prefix, prefix));
  };
  const renderHeading = (file: PatchFile): Line[] => {
    const name = [
      createSpan(file.path, "bold", "cyan"),
      createSpan(file.changeDescription && `  (${file.changeDescription})`),
    ];
    const fileNotes = notes.filter(({ path }) => isFileAtPath(file, path));
    return [
      justifyLine(name, renderLineCounts(file), width),
      ...fileNotes.flatMap((note) => renderAnnotation(note.text, "magenta", "!")),
    ];
  };
  const renderCode = (index: number): Line[] => {
    const line = lines[index] ?? "";
    if (line[0] === "@" || line[0] === "\\")
      return [[createSpan(" ".repeat(gutterWidth + 1)), createSpan(line, "cyan", "dim")]];
    const styles = line[0] === "+" ? (["green"] as const) : line[0] === "-" ? (["red"] as const) : [];
    const code = line.length > MAX_LINE_LENGTH ? `${line.slice(1, MAX_LINE_LENGTH)}…` : line.slice(1);
    const gutter = [
      createDimSpan(`${String(lineNumbers[index]).padStart(gutterWidth)} `),
      createSpan(`${line[0]} `, ...styles),
    ];
    return wrapLine([createSpan(code, ...styles)], width, gutter);
  };
  const renderItem = (index: number): Line[] => {
    const file = filesByHeadingIndex.get(index);
    const commentLines = (commentsByIndex.get(index) ?? []).flatMap((comment) => {
      const isMisplaced = file && (comment.line_number > 0 || comment.path !== file.path);
      return renderAnnotation(`${isMisplaced ? `${formatLocation(comment)}: ` : ""}${comment.text}`, "yellow", "┃");
    });
    const separatorLines = filesByHeadingIndex.has(index + 1) ? [[]] : [];
    return [...(file ? renderHeading(file) : renderCode(index)), ...commentLines, ...separatorLines];
  };
  const getCursor = (index: number): DiffCursor => ({
    location: {
      path: files[findFileIndex(files, index)]?.path ?? "",
      line_number: lineNumbers[index] ?? 0,
      diff_line: quoteLine(index),
    },
    comment: commentsByIndex.get(index)?.[0],
  });
  return { length: lines.length, renderItem, getCursor };
}
