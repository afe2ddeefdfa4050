// The owner's review of a task: the comments on its diff, and the commits that were last reviewed.
import * as z from "zod/mini";
import { objectIdSchema } from "./records.ts";
import { formatCodeBlock } from "./text.ts";

/** One line of a diff. Each field but `path` is empty in the location of a whole file. */
const diffLocationSchema = z.object({
  path: z.string(),
  /** The line's number in the new file, or in the old file if the line was removed. 0 for a whole file. */
  line_number: z.int(),
  /** The text of the line, with its `+`, `-` or space prefix. */
  diff_line: z.string(),
});
export type DiffLocation = z.output<typeof diffLocationSchema>;

export const diffCommentSchema = z.extend(diffLocationSchema, { text: z.string() });
export type DiffComment = z.output<typeof diffCommentSchema>;

export const reviewedRangeSchema = z.object({ base_sha: objectIdSchema, head_sha: objectIdSchema });
export type ReviewedRange = z.output<typeof reviewedRangeSchema>;

export const isSameLocation = (left: DiffLocation, right: DiffLocation): boolean =>
  left.path === right.path && left.line_number === right.line_number && left.diff_line === right.diff_line;

export const formatLocation = ({ path, line_number, diff_line }: DiffLocation): string =>
  `${path}${line_number > 0 ? `:${line_number}` : ""}${diff_line.startsWith("-") ? " (removed line)" : ""}`;

/** Returns `comments` as Markdown, sorted by path and line number. Each quotes its line, whose number may change. */
export const formatDiffComments = (comments: DiffComment[]): string =>
  comments
    .toSorted((left, right) => left.path.localeCompare(right.path, "en") || left.line_number - right.line_number)
    .flatMap((comment) => [
      `### Comment on ${formatLocation(comment)}`,
      ...(comment.diff_line.trim() ? [formatCodeBlock(comment.diff_line)] : []),
      comment.text,
    ])
    .join("\n\n");
