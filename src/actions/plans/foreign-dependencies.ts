// A task may depend on one that landed on another plan's branch, once its own target branch contains that change.
import type { Git } from "../../git/index.ts";
import { addContainingBranch } from "../../model/backlog.ts";
import { ArcError } from "../../model/errors.ts";
import { findTargetTip, listTargetBranches } from "../../model/target-branch.ts";
import { hasStatus, type Task } from "../../model/task.ts";
import type { Project } from "../../store/project.ts";
import type { Transaction } from "../../store/transaction.ts";
import { createGitWithShortTimeout } from "../owner-checkout.ts";

/** The number of commits of the target branch that are searched for a squashed change. */
const MAX_SEARCHED_COMMITS = 100;

export class ForeignDependencyError extends ArcError {
  constructor(
    readonly dependency: Task,
    readonly target: string,
    message: string,
  ) {
    super("refused", message, "put both tasks in one plan");
  }
}

/** Runs the transaction `change`, and repeats it after each rejected dependency that the remote shows to be merged. */
export async function runDependencyTransaction<T>(
  project: Project,
  change: (transaction: Transaction) => T,
): Promise<T> {
  const { store } = project;
  for (;;) {
    try {
      return await store.runTransaction(change);
    } catch (error) {
      if (!(error instanceof ForeignDependencyError) || !(await isContainedInTarget(project, error))) throw error;
      await store.runTransaction((transaction) =>
        transaction.putTask(addContainingBranch(store.records.readTask(error.dependency.id), error.target)),
      );
    }
  }
}

async function isContainedInTarget(
  { repository, store }: Project,
  { dependency, target }: ForeignDependencyError,
): Promise<boolean> {
  if (!hasStatus(dependency, "done.merged")) return false;
  const { config, tasks } = store.readBacklog();
  const git = createGitWithShortTimeout(repository, config);
  const tip = findTargetTip(config, target, await git.remote.fetchBranches(listTargetBranches(config, target)));
  const ownSha = dependency.status.merged_sha;
  if (!tip || !(await git.history.hasCommit(ownSha))) return false;
  // A later task of the plan may have changed the same lines, so the plan's last commit is also searched for.
  let lastSha = ownSha;
  for (const task of tasks.values()) {
    if (task.plan !== dependency.plan || !hasStatus(task, "done.merged")) continue;
    const sha = task.status.merged_sha;
    if ((await git.history.hasCommit(sha)) && (await git.history.isAncestor(lastSha, sha))) lastSha = sha;
  }
  for (const sha of new Set([lastSha, ownSha])) if (await containsChange(git, tip, sha)) return true;
  return false;
}

/** Whether merging `sha` would not change `tip`, or one of the first commits that `tip` has and `sha` lacks. */
async function containsChange(git: Git, tip: string, sha: string): Promise<boolean> {
  const laterCommits = (await git.history.listCommits(sha, tip)).slice(-MAX_SEARCHED_COMMITS);
  for (const commit of new Set([tip, ...laterCommits.map((summary) => summary.sha).reverse()])) {
    if (await git.history.isMergeEmpty(commit, sha)) return true;
  }
  return false;
}
