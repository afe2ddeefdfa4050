// Ancestry queries over a bounded number of commits.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { tryLstat } from "../../system/directories.ts";
import { ignoreNotFound } from "../../system/files.ts";
import type { GitContext } from "../context.ts";
import { FALL_BACK_TO_GIT } from "../in-process.ts";
import type { Commit } from "./formats.ts";
import { getObjectReader } from "./reader.ts";

/** Reading more commits than this takes longer than starting git. */
const MAX_COMMITS = 64;

/** Flags of a visited commit: which starting commits reach it, and whether it is an ancestor of a common ancestor. */
const [FROM_LEFT, FROM_RIGHT, FROM_BOTH, STALE] = [1, 2, 3, 4];

export async function computeMergeBase(context: GitContext, left: string, right: string): Promise<string | null> {
  const [mergeBase = null, ...otherBases] = await listCommonAncestors(context, left, right);
  // Only git defines which of several merge bases comes first.
  if (otherBases.length > 0) throw FALL_BACK_TO_GIT;
  return mergeBase;
}

/**
 * Walks history from `left` and `right`, newest first, until every queued commit is stale. The result contains every
 * merge base regardless of commit dates; skewed dates can only add ancestors of a merge base.
 */
export async function listCommonAncestors(context: GitContext, left: string, right: string): Promise<string[]> {
  const reader = getObjectReader(context);
  const shallowCommits = readShallowFile(context.repository.commonDir);
  const flagsById = new Map<string, number>();
  const queue: Commit[] = [];
  const getFlags = (id: string): number => flagsById.get(id) ?? 0;
  const visitCommit = async (id: string, flags: number): Promise<void> => {
    if ((getFlags(id) & flags) === flags) return;
    flagsById.set(id, getFlags(id) | flags);
    if (flagsById.size > MAX_COMMITS) throw FALL_BACK_TO_GIT;
    const commit = await reader.readCommit(id);
    const index = queue.findLastIndex(({ committerTimestamp }) => committerTimestamp >= commit.committerTimestamp) + 1;
    queue.splice(index, 0, commit);
  };
  await visitCommit(left, FROM_LEFT);
  await visitCommit(right, FROM_RIGHT);
  const commonAncestors = new Set<string>();
  while (queue.some(({ id }) => getFlags(id) < STALE)) {
    const { id, parents } = queue.shift() as Commit;
    const isCommon = getFlags(id) === FROM_BOTH;
    if (isCommon && (id === left || id === right)) return [id];
    if (isCommon) commonAncestors.add(id);
    if (shallowCommits.includes(id)) continue;
    for (const parent of parents) await visitCommit(parent, getFlags(id) | (isCommon ? STALE : 0));
  }
  return [...commonAncestors].filter((id) => getFlags(id) < STALE);
}

/** Returns the ids, one per line, of the commits whose parents a shallow clone lacks. */
function readShallowFile(commonDir: string): string {
  const path = join(commonDir, "shallow");
  return (tryLstat(path) && ignoreNotFound(() => readFileSync(path, "latin1"))) ?? "";
}
