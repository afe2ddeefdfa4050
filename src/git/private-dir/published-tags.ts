// Finds the tags whose commits a remote-tracking ref contains. The results are cached, so that no history is walked twice.
import { join } from "node:path";
import * as z from "zod/mini";
import { tryReadRecord, writeAtomicWithoutFsync } from "../../system/files.ts";
import type { GitContext } from "../context.ts";
import { readGitOutput, splitRecords } from "../process/run-git.ts";
import { isObjectId } from "../ref-names.ts";

const cacheSchema = z.object({
  /** The remote-tracking commits, none of which contains a commit in `unpublished`. */
  remoteTips: z.array(z.string()),
  published: z.array(z.string()),
  /** Pairs of a tag's object id and its commit. */
  unpublished: z.array(z.tuple([z.string(), z.string()])),
});

/** Returns the `tagIds` that are, or are tags of, a commit in the history of `remoteTips`. */
export async function filterPublishedTags(
  context: GitContext,
  tagIds: string[],
  remoteTips: string[],
): Promise<Set<string>> {
  if (tagIds.length === 0) return new Set();
  const cachePath = join(context.repository.commonDir, "arc", "published-tags.json");
  const cache = tryReadRecord(cachePath, cacheSchema) ?? { remoteTips, published: [], unpublished: [] };
  const published = new Set(cache.published);
  const unpublished = new Map(cache.unpublished);
  const newTagIds = tagIds.filter((id) => !published.has(id) && !unpublished.has(id));
  const newTips = unpublished.size > 0 ? [...new Set(remoteTips).difference(new Set(cache.remoteTips))] : [];
  if (newTagIds.length + newTips.length === 0) return published;

  const newRemoteCommits = await listCommitRange(context, newTips, cache.remoteTips);
  for (const [id, commit] of unpublished) if (newRemoteCommits.has(commit)) published.add(id);
  const commits = await peelToCommits(context, newTagIds);
  const localCommits = await listCommitRange(context, commits.filter(isObjectId), remoteTips);
  for (const [index, id] of newTagIds.entries()) {
    const commit = commits[index] ?? "";
    if (isObjectId(commit) && !localCommits.has(commit)) published.add(id);
    else unpublished.set(id, commit);
  }
  const remainingTags = [...unpublished].filter(([id]) => !published.has(id));
  writeAtomicWithoutFsync(
    cachePath,
    JSON.stringify({ remoteTips, published: [...published], unpublished: remainingTags }),
  );
  return published;
}

/** Returns the commit of each of `tagIds`, or an error text for a tag of a tree or a blob. */
async function peelToCommits(context: GitContext, tagIds: string[]): Promise<string[]> {
  if (tagIds.length === 0) return [];
  const input = tagIds.map((id) => `${id}^{commit}\n`).join("");
  return splitRecords(await readGitOutput(context, ["cat-file", "--batch-check=%(objectname)"], { input }), "\n");
}

/** Returns the commits in the history of `tips` and not in that of `excludedTips`, which may have been pruned. */
async function listCommitRange(context: GitContext, tips: string[], excludedTips: string[]): Promise<Set<string>> {
  if (tips.length === 0) return new Set();
  const input = [...tips, ...excludedTips.map((id) => `^${id}`)].map((revision) => `${revision}\n`).join("");
  return new Set(
    splitRecords(await readGitOutput(context, ["rev-list", "--ignore-missing", "--stdin"], { input }), "\n"),
  );
}
