// Each comment of arc starts with a hidden marker, so that a restarted process finds the comments that it has posted.
import type { Comment, Forge } from "./interface.ts";

const MARKER_PREFIX = "<!-- arc:comment ";

const formatMarker = (key: string): string => `${MARKER_PREFIX}${encodeURIComponent(key)} -->`;

/** Tests the marker and not the author, because the token's user may be a person who also comments. */
export const isArcComment = ({ body }: Comment): boolean => body.startsWith(MARKER_PREFIX);

/** Returns the index in `comments` of the one that was posted with `key`, or -1. Ignores a copy by an outsider. */
export async function findPostedCommentIndex(forge: Forge, comments: Comment[], key: string): Promise<number> {
  for (const [index, { author, body }] of comments.entries()) {
    if (!body.startsWith(formatMarker(key))) continue;
    if (author === (await forge.getCurrentUser()) || (await forge.hasWriteAccess(author))) return index;
  }
  return -1;
}

/** Posts `markdown` on the issue or pull request `number`, unless it has a comment with `key`. Returns whether it did. */
export async function postCommentOnce(forge: Forge, number: number, key: string, markdown: string): Promise<boolean> {
  if ((await findPostedCommentIndex(forge, await forge.listComments(number), key)) >= 0) return false;
  await forge.createComment(number, `${formatMarker(key)}\n${markdown}`);
  return true;
}
