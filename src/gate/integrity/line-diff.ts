import { diffArrays } from "diff";

export interface LineDiff {
  removed: string[];
  added: string[];
}

/** Bounds the time of a diff. Beyond this number of edits, every line counts as replaced. */
const MAX_EDIT_LENGTH = 2000;

export function diffLineLists(oldLines: string[], newLines: string[]): LineDiff {
  const hunks = diffArrays(oldLines, newLines, { maxEditLength: MAX_EDIT_LENGTH });
  if (!hunks) return { removed: oldLines, added: newLines };
  return {
    removed: hunks.flatMap(({ removed, value }) => (removed ? value : [])),
    added: hunks.flatMap(({ added, value }) => (added ? value : [])),
  };
}

/** Removes the differences that a code formatter introduces: whitespace, quote style and trailing punctuation. */
export const normalizeFormatting = (text: string): string =>
  text
    .replace(/[\s;]+/g, "")
    .replaceAll("'", '"')
    .replace(/,(?=[)\]}]|$)/g, "");
