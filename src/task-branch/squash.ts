// Rewrites the unpushed commits of a task's branch, to remove content that must not or cannot be pushed.
import { saveCommit } from "../checkouts/index.ts";
import { type CommitDetails, type Git, toBranchRef } from "../git/index.ts";
import { composeSquashMessage, formatTaskSubject, parseCommitMessage } from "../model/commit-message.ts";
import { getSavedRefName } from "../model/jobs.ts";
import type { RewriteContext } from "./context.ts";

/** The commits of `headSha` that are neither in `baseSha`, which is on main, nor in `pushedSha`. */
export interface UnpushedRange {
  baseSha: string;
  headSha: string;
  /** The newest ancestor of `headSha` on the task's remote branch. */
  pushedSha: string | null;
}

export async function resolveUnpushedRange(
  git: Git,
  { baseSha, headSha }: Omit<UnpushedRange, "pushedSha">,
  remoteTipSha: string | null,
): Promise<UnpushedRange> {
  const sharedSha = remoteTipSha && (await git.history.findMergeBase(remoteTipSha, headSha));
  const isTaskCommit = sharedSha !== null && !(await git.history.isAncestor(sharedSha, baseSha));
  return { baseSha, headSha, pushedSha: isTaskCommit ? sharedSha : null };
}

/** Returns the commits of `range` with their messages, oldest first. */
export async function listUnpushedCommits(
  git: Git,
  { baseSha, headSha, pushedSha }: UnpushedRange,
): Promise<CommitDetails[]> {
  const pushedCommits = pushedSha ? await git.history.listCommits(baseSha, pushedSha) : [];
  const pushedShas = new Set(pushedCommits.map(({ sha }) => sha));
  return (await git.history.listCommitDetails(baseSha, headSha)).filter(({ sha }) => !pushedShas.has(sha));
}

/**
 * Saves `range.headSha`, and replaces `range` on the local branch with one commit that has the same tree.
 * Without `keepsMessages`, only the trailers of the old commits are kept.
 */
export async function squashUnpushedCommits(
  { job, git }: RewriteContext,
  range: UnpushedRange,
  keepsMessages = true,
): Promise<{ squashedSha: string; savedRef: string }> {
  const { baseSha, headSha, pushedSha } = range;
  const savedRef = await saveCommit(git, getSavedRefName(job.attempt_id), headSha);
  const parents = pushedSha ? [pushedSha] : [];
  if (!pushedSha || !(await git.history.isAncestor(baseSha, pushedSha))) parents.push(baseSha);
  const commits = (await listUnpushedCommits(git, range)).map(({ message }) => parseCommitMessage(message));
  const subject = formatTaskSubject(job.task, job.title);
  const trailers = commits.flatMap((commit) => commit.trailers);
  const squashedSha = await git.history.createCommit({
    tree: await git.history.getTreeId(headSha),
    parents,
    message: keepsMessages ? composeSquashMessage(subject, commits) : composeSquashMessage(subject, [], trailers),
    authorSourceCommit: headSha,
  });
  await git.refs.updateRefs([{ ref: toBranchRef(job.branch), to: squashedSha, expected: headSha }]);
  return { squashedSha, savedRef };
}

/** Returns true if a commit of `range` has a version of a file that neither its base nor its head has at that path. */
export async function hasIntermediateContent(git: Git, range: UnpushedRange): Promise<boolean> {
  for (const { sha } of await listUnpushedCommits(git, range)) {
    const laterPaths = new Set((await git.history.listChangedPaths(sha, range.headSha)).map(({ path }) => path));
    const changes = await git.history.listChangedPaths(range.baseSha, sha);
    if (changes.some(({ path, kind }) => kind !== "deleted" && laterPaths.has(path))) return true;
  }
  return false;
}
