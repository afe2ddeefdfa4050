import { createGitFromConfig, type Git } from "../../git/index.ts";
import { formatTaskTrailer, parseCommitMessage } from "../../model/commit-message.ts";
import { ArcError } from "../../model/errors.ts";
import type { MergedTask } from "../../model/task.ts";
import { abbreviateSha } from "../../model/text.ts";
import type { Project } from "../../store/project.ts";
import { fetchRemoteSnapshot } from "../../task-branch/remote-snapshot.ts";

/**
 * Returns a new child of the landing commit of `task` that inverts the task's change. The gate merges it with the tip
 * of `target` like any other head. Throws if `target` does not have that change.
 */
export async function createInverseCommit(
  { repository, store }: Project,
  task: MergedTask,
  target: string,
  subject: string,
): Promise<string> {
  const { config } = store.readConfig();
  const git = createGitFromConfig(repository, config);
  const { merged_sha } = task.status;
  const { mainSha } = await fetchRemoteSnapshot({ job: { config, target }, git }, []);
  if (!(await git.history.isAncestor(merged_sha, mainSha)))
    throw createRevertError(task, `its commit ${abbreviateSha(merged_sha)} is not on ${target}`);
  const tree = await computeInverseTree(git, task);
  if (!tree) throw createRevertError(task, `it has no change of its own in ${abbreviateSha(merged_sha)}`);
  const trialSha = await git.history.createCommit({ tree, parents: [merged_sha], message: subject, temporary: true });
  if (await git.history.isMergeEmpty(mainSha, trialSha))
    throw createRevertError(task, `${target} no longer has its change`);
  const message = `${subject}\n\nThis inverts the change that ${task.id} landed in ${merged_sha}.`;
  return git.history.createCommit({ tree, parents: [merged_sha], message });
}

/**
 * Returns the tree of `merged_sha` without the change of `task`, or `null` if there is none. That commit is not the
 * task's own if the change was empty, or the owner had merged the branch manually.
 */
async function computeInverseTree(git: Git, { id, status, base_sha, head_sha }: MergedTask): Promise<string | null> {
  const { merged_sha } = status;
  const { parents, message } = await git.history.getCommitDetails(merged_sha);
  const { subject, trailers } = parseCommitMessage(message);
  const parentTree = parents[0] ? await git.history.getTreeId(parents[0]) : null;
  if (trailers.includes(formatTaskTrailer(id))) return parentTree;
  if (base_sha && head_sha && (await git.history.hasCommit(head_sha))) {
    const merge = await git.history.mergeTrees(merged_sha, base_sha, head_sha);
    if (merge.clean) return merge.tree === (await git.history.getTreeId(merged_sha)) ? null : merge.tree;
  }
  // A landing commit of arc 0.1.0 has no trailer.
  return subject.includes(`${id}:`) ? parentTree : null;
}

export const createRevertError = ({ id }: { id: string }, reason: string): ArcError =>
  new ArcError("refused", `${id} cannot be reverted: ${reason}`, `radian arc show ${id}`);
