// Finds the merged tasks whose commit was removed from their target branch, as by a force push. Uses no network.
import { createGitFromConfig, type Git, toTrackingRef } from "../git/index.ts";
import { getTargetBranch } from "../model/backlog.ts";
import { isLandingSubject } from "../model/commit-message.ts";
import { isArcError } from "../model/errors.ts";
import { isTaskMerged, type MergedTask, type Task } from "../model/task.ts";
import { quoteShellArgument } from "../model/text.ts";
import type { Project } from "../store/project.ts";
import type { RemovalView } from "./removal-view.ts";

/** Returns the removal of each affected one of `tasks`, by id. Starts one git process for a target without any. */
export async function findRemovedLandings(project: Project, tasks: Task[]): Promise<Map<string, RemovalView>> {
  const { store, repository } = project;
  const { config } = store.readConfig();
  const git = createGitFromConfig(repository, config);
  const targetsByPlan = new Map<string, string>();
  const tasksByTarget = Map.groupBy(tasks.filter(isTaskMerged), ({ plan }) =>
    targetsByPlan.getOrInsertComputed(plan, () => getTargetBranch(config, store.records.readPlan(plan))),
  );
  const removals = new Map<string, RemovalView>();
  const { remote } = config.repository;
  for (const [target, mergedTasks] of tasksByTarget) {
    try {
      for (const { id, status } of await listRemovedTasks(git, toTrackingRef(remote, target), mergedTasks)) {
        // The commit is another's if the task changed nothing, or a person merged it.
        const isOwnCommit = isLandingSubject((await git.history.getCommitDetails(status.merged_sha)).message, id);
        const restore_command = isOwnCommit ? formatRestoreCommand(remote, target, status.merged_sha) : null;
        removals.set(id, { target, restore_command });
      }
    } catch (error) {
      // The rest of the output comes from the store, and must stay available if the repository is damaged.
      if (!isArcError(error)) throw error;
    }
  }
  return removals;
}

/**
 * A tracking ref also lacks a commit if it is merely behind, so a commit counts only if the reflog of `trackingRef`
 * contains it. Omits a task whose commit was cherry-picked or rebased onto the branch.
 */
async function listRemovedTasks(
  { refs, history }: Git,
  trackingRef: string,
  tasks: MergedTask[],
): Promise<MergedTask[]> {
  const tip = await refs.resolveRef(trackingRef);
  if (!tip) return [];
  const commits = tasks.map(({ status }) => status.merged_sha);
  if ((await history.listUnreachableCommits(commits, tip)).size === 0) return [];
  const removedCommits = await history.listUnreachableCommits(await refs.listReflogCommits(trackingRef), tip);
  const removedTasks = tasks
    .filter(({ status }) => removedCommits.has(status.merged_sha))
    .sort((a, b) => a.status.at.localeCompare(b.status.at));
  const laterCommits = removedTasks[0] ? await history.listCommits(removedTasks[0].status.merged_sha, tip) : [];
  return removedTasks.filter(({ id }) => !laterCommits.some(({ subject }) => isLandingSubject(subject, id)));
}

/** The command works on any branch of the owner's checkout, and returns to it. */
const formatRestoreCommand = (remote: string, target: string, commit: string): string =>
  [
    `git switch --detach ${quoteShellArgument(`${remote}/${target}`)}`,
    `git cherry-pick -m 1 ${commit}`,
    `git push ${quoteShellArgument(remote)} ${quoteShellArgument(`HEAD:${target}`)}`,
    "git switch -",
  ].join(" && ");
