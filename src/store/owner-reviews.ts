// The files in `state/reviews/`. They are separate from the task's record, because no scheduler pass reads them.
import { rmSync } from "node:fs";
import * as z from "zod/mini";
import { type DiffComment, diffCommentSchema, type ReviewedRange, reviewedRangeSchema } from "../model/owner-review.ts";
import type { Task } from "../model/task.ts";
import { listDirectory, serializeJson, tryReadRecord, writeAllAtomic, writeJson } from "../system/files.ts";
import { withLock } from "../system/lock.ts";
import type { StorePaths } from "./paths.ts";

const commentsSchema = z.array(diffCommentSchema);

const getCommentsPath = (paths: StorePaths, taskId: string): string =>
  `${paths.reviewsDirectory}/${taskId}.comments.json`;
const getRangePath = (paths: StorePaths, taskId: string): string => `${paths.reviewsDirectory}/${taskId}.range.json`;

export const listReviewPaths = (paths: StorePaths, taskId: string): string[] => [
  getCommentsPath(paths, taskId),
  getRangePath(paths, taskId),
];

/** Returns the ids of the tasks that have comments or a reviewed range. */
export const listReviewedTaskIds = (paths: StorePaths): Set<string> =>
  new Set(listDirectory(paths.reviewsDirectory).map((name) => name.slice(0, name.indexOf("."))));

/** Returns the comments that no rework has sent yet. */
export const readDiffComments = (paths: StorePaths, taskId: string): DiffComment[] =>
  tryReadRecord(getCommentsPath(paths, taskId), commentsSchema) ?? [];

export function updateDiffComments(
  paths: StorePaths,
  taskId: string,
  applyUpdate: (comments: DiffComment[]) => DiffComment[],
): Promise<void> {
  return withLock(paths.stateLock, () => {
    const comments = applyUpdate(readDiffComments(paths, taskId));
    if (comments.length > 0) writeJson(getCommentsPath(paths, taskId), comments);
    else rmSync(getCommentsPath(paths, taskId), { force: true });
  });
}

export const readReviewedRange = (paths: StorePaths, taskId: string): ReviewedRange | null =>
  tryReadRecord(getRangePath(paths, taskId), reviewedRangeSchema);

/** Records that the owner has reviewed `base_sha..head_sha` of each of `tasks`. Skips a task without commits. */
export function writeReviewedRanges(paths: StorePaths, tasks: Task[]): void {
  writeAllAtomic(
    tasks
      .filter(({ base_sha, head_sha }) => base_sha && head_sha)
      .map(({ id, base_sha, head_sha }) => [getRangePath(paths, id), serializeJson({ base_sha, head_sha })]),
  );
}
