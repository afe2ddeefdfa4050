import { findTaskWorktree } from "../../checkouts/index.ts";
import { createGitFromConfig, type Git, toBranchRef } from "../../git/index.ts";
import type { DecisionBuilder } from "../../loop/decision-builder.ts";
import { type Backlog, getTaskBranch, getTaskTarget } from "../../model/backlog.ts";
import { ArcError } from "../../model/errors.ts";
import { getSkipReason } from "../../model/skip-reasons.ts";
import { formatAttemptId, hasStatus, type Task, type TaskWithStatus } from "../../model/task.ts";
import { isActionAllowed } from "../../model/task-actions.ts";
import { abbreviateSha } from "../../model/text.ts";
import { claimReverification, overrideDeliveryFindings } from "../../model/transitions/task.ts";
import type { Project } from "../../store/project.ts";
import { getHostPaths } from "../../store/project.ts";
import { AttemptError } from "../../task-branch/context.ts";
import { fetchRemoteSnapshot } from "../../task-branch/remote-snapshot.ts";
import { removeSecretsFromHistory } from "../../task-branch/secrets.ts";
import { getMergeBase } from "../../task-branch/tips.ts";
import { findUnpushedMainCommit } from "../../task-branch/unpushed-commits.ts";
import { waitForPendingLanding } from "./interrupt.ts";
import { assertNotBlocked, createInvalidStateError, createRefusalError, requireBacklogTask } from "./refusal-errors.ts";
import type { ProgressOptions } from "./scoped-scheduler.ts";
import { runUntilVerified } from "./start.ts";

const ACTION_PHRASE = "be reverified";

/**
 * Starts an attempt without a worker, which reruns the gate stages on the task's branch, including the owner's new
 * commits. With `override`, first accepts the delivery findings for which the task is held.
 */
export async function reverifyTask(
  project: Project,
  reference: string,
  progress: ProgressOptions = {},
  { override = false }: { override?: boolean } = {},
): Promise<Task> {
  const id = project.store.records.resolveId(reference, "task");
  await waitForPendingLanding(project, id, progress);
  const backlog = project.store.readBacklog();
  const initialTask = requireReverifiableTask(project, backlog, id);
  if (override) requireOverridableHold(initialTask);
  const head_sha = await syncTaskBranch(project, backlog, initialTask);
  const applyInitialChange = (builder: DecisionBuilder): void => {
    const task = requireReverifiableTask(project, builder.snapshot, id);
    if (task.head_sha !== initialTask.head_sha)
      throw createRefusalError(task, ACTION_PHRASE, {
        reason: "a worker updated its branch concurrently",
        command: { verb: "reverify", id },
      });
    const acceptedTask = override ? overrideDeliveryFindings(requireOverridableHold(task)) : task;
    // The owner's own commits resolve the owner's note.
    const note_head_sha = head_sha === task.head_sha ? task.note_head_sha : undefined;
    const claimedTask = builder.putTask(
      { ...claimReverification(acceptedTask, { rerun: true }), head_sha, note_head_sha },
      "reverify",
    );
    builder.addEffect({ kind: "open_attempt", task: claimedTask });
  };
  return runUntilVerified(project, id, applyInitialChange, progress);
}

function requireOverridableHold(task: Task): TaskWithStatus<"review.rework_pending"> {
  if (hasStatus(task, "review.rework_pending") && task.status.findings) return task;
  throw createRefusalError(task, `${ACTION_PHRASE} with --override`, {
    reason: "it is not held for conflict markers or an undone commit",
    command: { verb: "show", id: task.id },
  });
}

function requireReverifiableTask(project: Project, backlog: Backlog, id: string): Task {
  const task = requireBacklogTask(project, backlog, id, ACTION_PHRASE);
  if (!isActionAllowed("reverify", task.status.name) || !task.base_sha)
    throw createInvalidStateError(backlog, task, ACTION_PHRASE);
  assertNotBlocked(task, ACTION_PHRASE, getSkipReason(backlog, task));
  return task;
}

/**
 * Returns the newer of the local and remote tips of the task's branch, and pushes it if the remote is behind. Throws
 * unless it descends from `task.head_sha`.
 */
async function syncTaskBranch(project: Project, backlog: Backlog, task: Task): Promise<string> {
  const { config } = backlog;
  const git = createGitFromConfig(project.repository, config);
  const branch = getTaskBranch(config, task);
  const worktree = findTaskWorktree(getHostPaths(project, config), task.id);
  const status = worktree && (await git.worktrees.getStatus(worktree));
  if (worktree && status && (status.dirty.length > 0 || status.operation)) {
    throw createReverifyError(
      task,
      "its worktree has uncommitted changes",
      `commit or discard them in ${worktree.path}`,
    );
  }
  const remoteTip = (await git.remote.fetchBranches([branch])).get(branch) ?? null;
  const localTip = await git.refs.resolveRef(toBranchRef(branch));
  const head = await findDescendantCommit(git, localTip, remoteTip);
  if (!head) {
    if (!localTip)
      throw createReverifyError(
        task,
        `${branch} exists neither locally nor on the remote`,
        `radian arc rework ${task.id}`,
      );
    throw createReverifyError(
      task,
      `the local and remote tips of ${branch} have diverged`,
      `merge them and push, or: radian arc rework ${task.id}`,
    );
  }
  const previousHead = task.head_sha ?? task.base_sha ?? head;
  if (!(await git.history.isAncestor(previousHead, head))) {
    throw createReverifyError(
      task,
      `${branch} does not descend from ${abbreviateSha(previousHead)}`,
      `add commits on top of that commit, or: radian arc rework ${task.id}`,
    );
  }
  if (head === remoteTip) return head;
  const pushedHead = await removePrivateContent(project, backlog, git, task, { headSha: head, remoteTip });
  const [pushResult] = await git.remote.pushBranches([{ branch, to: pushedHead, expected: remoteTip }]);
  if (pushResult?.status === "stale")
    throw createReverifyError(
      task,
      `${branch} was updated on the remote concurrently`,
      `radian arc reverify ${task.id}`,
    );
  if (pushResult?.status === "refused")
    throw new ArcError("io", `the remote refused ${branch}: ${pushResult.message}`, "radian arc doctor");
  return pushedHead;
}

/**
 * Repeats the wrapper's checks for what must not reach the remote, because the branch may hold a delivery that failed
 * them. Returns the commit to push, which differs from `headSha` if the unpushed commits had to be squashed.
 */
async function removePrivateContent(
  project: Project,
  backlog: Backlog,
  git: Git,
  task: Task,
  { headSha, remoteTip }: { headSha: string; remoteTip: string | null },
): Promise<string> {
  const { config } = backlog;
  const job = {
    task: task.id,
    title: task.settings.title,
    attempt: task.attempt + 1,
    attempt_id: formatAttemptId(task),
    branch: getTaskBranch(config, task),
    target: getTaskTarget(backlog, task),
    config,
    host_paths: getHostPaths(project, config),
  };
  const hint = `radian arc rework ${task.id}, or push ${job.branch} yourself to publish it as it is`;
  const { mainSha } = await fetchRemoteSnapshot({ job, git }, []);
  const unpushedSha = await findUnpushedMainCommit({ job, git }, { mainSha, remoteTipSha: remoteTip }, headSha);
  if (unpushedSha) {
    const commitName = `${abbreviateSha(unpushedSha)} of your local ${config.repository.main_branch}`;
    throw createReverifyError(task, `${job.branch} contains ${commitName}, which is not pushed`, hint);
  }
  try {
    const baseSha = (task.stacked_on && task.base_sha) || (await getMergeBase(git, mainSha, headSha));
    const changes = await git.history.listChangedPaths(baseSha, headSha);
    return await removeSecretsFromHistory({ job, git }, [], remoteTip, { baseSha, headSha, changes });
  } catch (error) {
    throw error instanceof AttemptError ? createReverifyError(task, error.message, hint) : error;
  }
}

const createReverifyError = ({ id }: Task, reason: string, hint: string): ArcError =>
  new ArcError("refused", `${id} cannot ${ACTION_PHRASE}: ${reason}`, hint);

async function findDescendantCommit(
  git: Git,
  firstCommit: string | null,
  secondCommit: string | null,
): Promise<string | null> {
  if (!firstCommit || !secondCommit) return firstCommit ?? secondCommit;
  if (await git.history.isAncestor(firstCommit, secondCommit)) return secondCommit;
  return (await git.history.isAncestor(secondCommit, firstCommit)) ? firstCommit : null;
}
