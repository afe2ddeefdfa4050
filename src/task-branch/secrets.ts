// A pushed commit must not contain a file from `checkouts.copy`, which is often a secret, or git-crypt plaintext.
import { join } from "node:path";
import { expandCopyPatterns } from "../checkouts/index.ts";
import type { PathChange } from "../git/index.ts";
import { tryLstat } from "../system/directories.ts";
import { isWithinDirectory } from "../system/paths.ts";
import { AttemptError, formatPathList, type RewriteContext } from "./context.ts";
import { listUnpushedCommits, resolveUnpushedRange, squashUnpushedCommits } from "./squash.ts";

interface BranchChange {
  baseSha: string;
  headSha: string;
  changes: PathChange[];
}

/**
 * Throws if `change` adds a copied file or git-crypt plaintext. If only an unpushed intermediate commit does, squashes
 * the unpushed commits. Returns the resulting tip of the branch.
 */
export async function removeSecretsFromHistory(
  context: RewriteContext,
  copiedPaths: string[],
  remoteTipSha: string | null,
  change: BranchChange,
): Promise<string> {
  const { job, git } = context;
  const { baseSha, headSha } = change;
  // A file that an earlier attempt committed was checked out instead of copied, so it is not in `copiedPaths`.
  const configuredPaths = job.attempt > 1 ? await expandCopyPatterns(job, git) : [];
  if (configuredPaths.length + copiedPaths.length === 0 && !git.config.getCryptState()) return headSha;
  // A configured directory that main tracks is not copied, so a task may add its own files there.
  const isCopiedPath = (path: string): boolean =>
    copiedPaths.some((copiedPath) => isWithinDirectory(path, copiedPath)) ||
    (configuredPaths.some((configuredPath) => isWithinDirectory(path, configuredPath)) &&
      tryLstat(join(job.host_paths.root, path)) !== null);
  const listAddedCopies = (changes: PathChange[]): string[] =>
    changes.filter(({ path, kind }) => kind === "added" && isCopiedPath(path)).map(({ path }) => path);
  const addedCopies = listAddedCopies(change.changes);
  if (addedCopies.length > 0) {
    const reason = `the task's own change commits files from checkouts.copy: ${formatPathList(addedCopies)}`;
    throw new AttemptError("delivery", reason);
  }
  await assertNoPlaintext(context, change);

  const containsSecrets = async (sha: string): Promise<boolean> =>
    listAddedCopies(await git.history.listChangedPaths(baseSha, sha)).length > 0 ||
    (await git.history.findUnencryptedPaths(baseSha, sha)).length > 0;
  const range = await resolveUnpushedRange(git, change, remoteTipSha);
  for (const { sha } of await listUnpushedCommits(git, range)) {
    if (sha !== headSha && (await containsSecrets(sha)))
      return (await squashUnpushedCommits(context, range)).squashedSha;
  }
  return headSha;
}

async function assertNoPlaintext({ git }: RewriteContext, { baseSha, headSha }: BranchChange): Promise<void> {
  const plaintextPaths = await git.history.findUnencryptedPaths(baseSha, headSha);
  if (plaintextPaths.length === 0) return;
  const hint =
    git.config.getCryptState() === "locked"
      ? "git-crypt is locked, so leave them to the owner"
      : "give each the git-crypt filter in .gitattributes, then git add --renormalize it and commit";
  const problem = `the task's own change holds encrypted files as plain text: ${formatPathList(plaintextPaths)}`;
  throw new AttemptError("delivery", `${problem}; ${hint}`);
}
