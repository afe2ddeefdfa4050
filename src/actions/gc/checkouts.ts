import { statSync } from "node:fs";
import {
  type CheckoutInfo,
  findTaskWorktree,
  getIgnoredFilesDirectory,
  getRecoveryDirectory,
  getTaskStateDirectory,
  listCheckouts,
  removeCheckout,
} from "../../checkouts/index.ts";
import { isShellHolder } from "../../checkouts/shell-lease.ts";
import { getErrorMessage } from "../../model/errors.ts";
import { getSavedRefName } from "../../model/jobs.ts";
import { isMergedOrCancelled, isTaskOpen } from "../../model/task.ts";
import { formatCount } from "../../model/text.ts";
import { listDirectory } from "../../system/files.ts";
import { DIRECTORY_KIND, type GcContext, measureDiskUsage } from "./context.ts";

const IGNORED_FILES_RETENTION_MS = 14 * 24 * 3600 * 1000;

/** Removes unassigned checkouts and those of closed tasks. A task with an unreadable record is treated as open. */
export async function sweepCheckouts(context: GcContext): Promise<void> {
  const checkouts = listCheckouts(context.hostPaths);
  const tasks = context.readTasks();
  for (const checkout of checkouts) {
    const assignedTask = checkout.task === null ? undefined : tasks.get(checkout.task);
    if (checkout.inUse) context.reportItem("kept", "checkout", checkout.path, "it is in use");
    else if (checkout.task === null || isShellHolder(checkout.task) || (assignedTask && !isTaskOpen(assignedTask)))
      await tryRemoveCheckout(context, checkout);
    else context.reportItem("kept", "checkout", checkout.path, `${checkout.task} has not ended`);
  }
  for (const id of listDirectory(getTaskStateDirectory(context.hostPaths, ""))) {
    const task = tasks.get(id) && context.project.store.records.readTask(id);
    if (task && isMergedOrCancelled(task)) context.removePaths("state", getTaskStateDirectory(context.hostPaths, id));
  }
  for (const attemptId of listDirectory(getIgnoredFilesDirectory(context.hostPaths, ""))) {
    const path = getIgnoredFilesDirectory(context.hostPaths, attemptId);
    if (Date.now() - statSync(path).mtimeMs > IGNORED_FILES_RETENTION_MS) context.removePaths(DIRECTORY_KIND, path);
  }
}

/** Reports a checkout whose changes cannot be saved as kept, so that the remaining checkouts are still processed. */
async function tryRemoveCheckout(context: GcContext, checkout: CheckoutInfo): Promise<void> {
  const { path, task } = checkout;
  const result = await saveAndRemoveCheckout(context, checkout).catch((error: unknown) =>
    context.reportItem("kept", "checkout", path, getErrorMessage(error)),
  );
  if (task && !isShellHolder(task) && result?.saved_ref) await recordSavedRef(context, task, result.saved_ref);
}

/** Saves uncommitted changes, then removes `checkout`. Returns `null` if a job has started to use it. */
export async function saveAndRemoveCheckout(
  context: GcContext,
  checkout: CheckoutInfo,
): Promise<{ saved_ref: string | null } | null> {
  const { hostPaths, config, git, dryRun } = context;
  const { path, task } = checkout;
  const sizeBytes = measureDiskUsage(path);
  const { removed, saved_ref } = dryRun
    ? { removed: true, saved_ref: null }
    : await removeCheckout(hostPaths, config, git, checkout);
  if (!removed) return null;
  if (saved_ref) context.reportItem("saved", "ref", saved_ref, `uncommitted work of ${task}`);
  if (dryRun && (await hasUncommittedEdits(context, task)))
    context.reportItem("saved", "edits", path, `uncommitted work of ${task}`);
  context.reportItem("removed", "checkout", path, null, sizeBytes);
  return { saved_ref };
}

async function hasUncommittedEdits({ hostPaths, git }: GcContext, taskId: string | null): Promise<boolean> {
  const worktree = taskId && findTaskWorktree(hostPaths, taskId);
  const status = worktree ? await git.worktrees.getStatus(worktree).catch(() => null) : null;
  return status !== null && status.dirty.length + status.hiddenPaths.length > 0;
}

/** Reports the saved refs and rescued files, which only the owner may delete. */
export async function reportSavedWork(context: GcContext): Promise<void> {
  const { size } = await context.git.refs.listRefs(getSavedRefName(""));
  if (size > 0)
    context.reportItem(
      "kept",
      "refs",
      getSavedRefName(""),
      `${formatCount(size, "saved ref")} with work that is on no branch`,
    );
  reportRescuedFiles(context);
}

export const getRescueRootDirectory = ({ hostPaths }: GcContext): string => getRecoveryDirectory(hostPaths, "");

export function reportRescuedFiles(context: GcContext): void {
  if (listDirectory(getRescueRootDirectory(context)).length > 0)
    context.reportItem(
      "kept",
      DIRECTORY_KIND,
      getRescueRootDirectory(context),
      "files that could not be committed; review and delete them",
    );
}

/** Stores `saved_ref` in the task record, where `show` and `diff` read it. */
function recordSavedRef({ project: { store } }: GcContext, id: string, saved_ref: string): Promise<void> {
  return store.runTransaction((transaction) => transaction.putTask({ ...store.records.readTask(id), saved_ref }));
}
