// Merges the base branch of a plan's pull request into the plan's branch.
import type { PullRequest } from "../../forge/interface.ts";
import type { Git } from "../../git/index.ts";
import { ArcError } from "../../model/errors.ts";
import type { Plan } from "../../model/plan.ts";
import { hasStatus, type Task } from "../../model/task.ts";
import { formatCodeBlock } from "../../model/text.ts";
import type { ForgeSession } from "./session.ts";

const MAX_LISTED_CONFLICTS = 100;

/** The content of a task that a plan's pull request needs. */
export type PlanFeedback = NonNullable<Task["feedback"]> & { title: string; brief: string };

/**
 * Returns `current` if the head of `pullRequest` is the branch's tip and contains its base, `moved` if the forge has
 * yet to see a new head, and otherwise the task that must resolve a conflict.
 */
export async function followMainBranch(
  { git, config }: ForgeSession,
  plan: Plan,
  { headSha, baseBranch }: PullRequest,
  tasks: Task[],
): Promise<"current" | "moved" | PlanFeedback> {
  const branch = plan.settings.onto;
  if (!branch || branch === config.repository.main_branch) return "moved";
  const tips = await git.remote.fetchBranches([branch, baseBranch]);
  const baseSha = tips.get(baseBranch);
  if (!baseSha || tips.get(branch) !== headSha) return "moved";
  if (await git.history.isAncestor(baseSha, headSha)) return "current";
  const squashedSha = await findSquashedMerge(git, tasks, headSha, baseSha);
  const merge = squashedSha
    ? { clean: true as const, tree: await git.history.getTreeId(headSha) }
    : await git.history.mergeTrees(headSha, baseSha);
  if (!merge.clean) {
    const brief = [
      `This plan's branch conflicts with ${baseBranch}. Run \`git merge ${baseSha}\`, resolve the conflicts so that both sides keep their intent, and commit the merge.`,
      formatCodeBlock(merge.conflicts.slice(0, MAX_LISTED_CONFLICTS).join("\n")),
    ].join("\n\n");
    return { kind: "conflict", key: `conflict ${headSha}`, title: `Merge ${baseBranch} into ${branch}`, brief };
  }
  const parents = [headSha, squashedSha ?? baseSha];
  const mergeSha = await git.history.createCommit({
    tree: merge.tree,
    parents,
    message: `Merge ${baseBranch} into ${branch}`,
  });
  const [result] = await git.remote.pushBranches([{ branch, to: mergeSha, expected: headSha }]);
  if (result?.status === "refused")
    throw new ArcError("refused", `cannot merge ${baseBranch} into ${branch}: ${result.message}`);
  return "moved";
}

/**
 * Returns the commit of the base branch that a landed conflict task merged, if it is not an ancestor of `headSha`. With
 * the squash style, the branch then has the content of that commit without its history, and would conflict again.
 */
async function findSquashedMerge(git: Git, tasks: Task[], headSha: string, baseSha: string): Promise<string | null> {
  const task = tasks.findLast(({ feedback }) => feedback?.kind === "conflict");
  if (!task?.head_sha || !hasStatus(task, "done.merged") || !(await git.history.hasCommit(task.head_sha))) return null;
  if (!(await git.history.isAncestor(task.status.merged_sha, headSha))) return null;
  const mergedSha = await git.history.findMergeBase(task.head_sha, baseSha);
  return mergedSha && !(await git.history.isAncestor(mergedSha, headSha)) ? mergedSha : null;
}
