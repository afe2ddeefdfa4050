// Cleanup after finished jobs and tasks. It must never discard work or block the loop.

import { createGitFromConfig, type Git, toBranchRef } from "../../git/index.ts";
import { getJobLocation } from "../../jobs/job-directory.ts";
import { getTaskBranch } from "../../model/backlog.ts";
import { addTaskUsage } from "../../model/budget.ts";
import type { Config } from "../../model/config.ts";
import { getErrorMessage, isArcError } from "../../model/errors.ts";
import type { JobRef } from "../../model/record-fields.ts";
import { ZERO_USAGE } from "../../model/records.ts";
import { formatAttemptId, hasStatus, type Task } from "../../model/task.ts";
import { getHostPaths } from "../../store/project.ts";
import type { LoopContext } from "../context.ts";
import { readJobState } from "../snapshot-reader.ts";

/** A git call is retried because it may be killed, or lose a race with another process that runs the same cleanup. */
const MAX_GIT_ATTEMPTS = 3;

interface TaskJob {
  job: JobRef;
  task: string;
}

/** Returns the path, relative to `runs/`, where displaced control files were saved, or `null` if there were none. */
export async function recoverDeadJob(context: LoopContext, { job, task }: TaskJob): Promise<string | null> {
  const { restored, displaced } = await context.launcher.recoverJob(getJobLocation(context, job)).catch((error) => {
    // The job's processes have exited. The next job retries the remaining recovery before it runs any command.
    context.emitEvent({ type: "warning", task, message: `cannot clean up after its job: ${getErrorMessage(error)}` });
    return { restored: [], displaced: null };
  });
  if (restored.length > 0) {
    context.emitEvent({
      type: "warning",
      task,
      message: `its job died with git control files changed; restored ${restored.join(", ")}`,
    });
  }
  return displaced && `${job.directory}/${displaced}`;
}

/** Stops the wrapper of a cancelled task, or a gate that is listed in the task's `jobs_to_stop`. */
export async function stopJob(context: LoopContext, taskJob: TaskJob): Promise<void> {
  const { store } = context;
  await context.launcher.stopJob(getJobLocation(context, taskJob.job));
  const listOtherJobs = (task: Task): JobRef[] => task.jobs_to_stop.filter(({ token }) => token !== taskJob.job.token);
  const isStopPending = (task: Task): boolean => listOtherJobs(task).length < task.jobs_to_stop.length;
  if (!isStopPending(store.records.readTask(taskJob.task))) return;
  await recoverDeadJob(context, taskJob);
  const spend = readJobState(context, taskJob.job, "gate").gate?.spend ?? ZERO_USAGE;
  await store.runTransaction((transaction) => {
    const task = store.records.readTask(taskJob.task);
    if (isStopPending(task)) transaction.putTask({ ...addTaskUsage(task, spend), jobs_to_stop: listOtherJobs(task) });
  });
}

/**
 * Releases the worktrees of `tasks` and deletes the branches of the merged ones. `gc` removes whatever this fails to
 * remove.
 */
export async function cleanUpFinishedTasks(
  context: LoopContext,
  config: Config,
  tasks: Task[],
  signal: AbortSignal,
): Promise<void> {
  const { releaseTaskWorktree } = await import("../../checkouts/index.ts");
  const git = createGitFromConfig(context.repository, config, { signal });
  const emitWarning = (task: Task, error: unknown): void => {
    signal.throwIfAborted();
    if (!isArcError(error, "unreachable"))
      context.emitEvent({
        type: "warning",
        task: task.id,
        message: `cannot clean up its worktree or branch: ${getErrorMessage(error)}`,
      });
  };
  const savedRefs = new Map<string, string | null>();
  for (const task of tasks) {
    const assignment = { id: task.id, attempt_id: formatAttemptId(task), branch: getTaskBranch(config, task) };
    await runWithRetries(() => releaseTaskWorktree(getHostPaths(context, config), config, git, assignment)).then(
      ({ saved_ref }) => savedRefs.set(task.id, saved_ref),
      (error) => emitWarning(task, error),
    );
  }
  const mergedTasks = tasks.filter((task) => hasStatus(task, "done.merged") && savedRefs.has(task.id));
  await runWithRetries(async () => {
    await git.refs.removeStaleRefLocks(config.repository.branch_prefix);
    await deleteBranches(git, config, mergedTasks);
  }).catch((error) => emitWarning((mergedTasks[0] ?? tasks[0]) as Task, error));
  await context.store.runTransaction((transaction) => {
    for (const { id } of tasks) {
      const task = context.store.records.readTask(id);
      if (task.cleanup_pending)
        transaction.putTask({ ...task, cleanup_pending: false, saved_ref: savedRefs.get(id) ?? task.saved_ref });
    }
  });
}

/** Keeps a branch that is checked out, or that has a local or remote commit after the merged `head_sha`. */
async function deleteBranches(git: Git, config: Config, mergedTasks: Task[]): Promise<void> {
  const localDeletions: { ref: string; to: null; expected: string }[] = [];
  for (const task of mergedTasks) {
    const ref = toBranchRef(getTaskBranch(config, task));
    const isCheckedOut = (await git.worktrees.listWorktreesOnBranch(getTaskBranch(config, task), null)).length > 0;
    const tip = isCheckedOut ? null : await git.refs.resolveRef(ref);
    if (tip && task.head_sha && (await git.history.isAncestor(tip, task.head_sha)))
      localDeletions.push({ ref, to: null, expected: tip });
  }
  await git.refs.updateRefs(localDeletions);
  await git.remote.pushBranches(
    mergedTasks.map((task) => ({ branch: getTaskBranch(config, task), to: null, expected: task.head_sha })),
  );
}

/** An `unreachable` error is not retried, because each attempt could take the whole remote timeout. */
function runWithRetries<T>(operation: () => Promise<T>, remainingAttempts = MAX_GIT_ATTEMPTS): Promise<T> {
  return operation().catch((error) => {
    if (remainingAttempts === 1 || isArcError(error, "unreachable")) throw error;
    return runWithRetries(operation, remainingAttempts - 1);
  });
}
