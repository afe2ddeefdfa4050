import { type DiffComment, isSameLocation } from "../../model/owner-review.ts";
import { updateDiffComments } from "../../store/owner-reviews.ts";
import type { Project } from "../../store/project.ts";

/** Stores `comment` until the task's next `rework`. It replaces the comment at its location; blank text deletes that. */
export function setDiffComment({ store }: Project, reference: string, comment: DiffComment): Promise<void> {
  const text = comment.text.trim();
  return updateDiffComments(store.paths, store.records.resolveId(reference, "task"), (comments) => [
    ...comments.filter((storedComment) => !isSameLocation(storedComment, comment)),
    ...(text ? [{ ...comment, text }] : []),
  ]);
}
