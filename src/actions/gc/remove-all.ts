// Implements `gc --all`. The store is removed last, so that an interrupted run can be repeated.

import { cpSync, existsSync, lstatSync, mkdirSync, renameSync, rmdirSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join } from "node:path";
import { listSessionRoots } from "../../agents/catalog.ts";
import { listCheckouts } from "../../checkouts/index.ts";
import { POOL_NAMES } from "../../checkouts/pool.ts";
import { RemoteJobRecordStore } from "../../fleet/relay/job-records.ts";
import { listUnimportedDirectories, removeEmptyBranchDirectories } from "../../git/index.ts";
import { isJobDirectoryInUse, listJobDirectories } from "../../jobs/job-directory.ts";
import { getHookPaths } from "../../loop/hooks/paths.ts";
import { getTaskBranch } from "../../model/backlog.ts";
import { ArcError } from "../../model/errors.ts";
import { JOB_FILES } from "../../model/jobs.ts";
import { isTaskMerged } from "../../model/task.ts";
import { acquireLoopLock, findLoopProcess } from "../../store/loop-lock.ts";
import { tryLstat } from "../../system/directories.ts";
import { listDirectory } from "../../system/files.ts";
import { isLockHeld, withLock } from "../../system/lock.ts";
import { isWithinDirectory } from "../../system/paths.ts";
import { findLocalRemotePath, LOCAL_REMOTE_NAME } from "../init/remote.ts";
import { BackupBranchWriter, backUpAndRemoveLocalRemote, backUpUnmergedCommits } from "./backup-branches.ts";
import { backUpDocuments } from "./backup-documents.ts";
import { sweepBranches } from "./branches.ts";
import { getRescueRootDirectory, reportRescuedFiles, saveAndRemoveCheckout } from "./checkouts.ts";
import type { GcContext } from "./context.ts";
import { DIRECTORY_KIND } from "./context.ts";
import { packLooseObjects } from "./objects.ts";
import { listCommittedStoreFiles } from "./store-files.ts";
import { readTargetHistory } from "./target-history.ts";

const createInUseError = (condition: string): ArcError =>
  new ArcError("locked", `gc --all cannot run while ${condition}`, "radian arc stop --all");

/** Holds the loop lock and the state lock throughout, so that no job can start. */
export async function removeAllArcData(context: GcContext): Promise<void> {
  const { paths } = context.project.store;
  if (context.dryRun) return removeDataAndBackUpWork(context);
  const loop = findLoopProcess(paths);
  if (loop) throw createInUseError(`a loop is running (pid ${loop.pid})`);
  const lock = acquireLoopLock(paths);
  await withLock(paths.stateLock, () => {
    const activePath =
      listJobDirectories(context.project).find(isJobDirectoryInUse) ??
      listCheckouts(context.hostPaths).find(({ inUse }) => inUse)?.path;
    if (activePath) throw createInUseError(`a job is running in ${activePath}`);
    if (new RemoteJobRecordStore(paths).hasActiveJobs()) throw createInUseError("a job is active on the fleet");
    const heldLock = listHookAndFleetLocks(context).find(isLockHeld);
    if (heldLock)
      throw new ArcError(
        "locked",
        `gc --all cannot run while a hook or a runner holds ${heldLock}`,
        "wait for that process to exit, or stop it",
      );
    return removeDataAndBackUpWork(context);
  }).finally(lock.release);
}

async function removeDataAndBackUpWork(context: GcContext): Promise<void> {
  const tasks = [...context.readTasks().values()];
  for (const task of tasks.filter((candidate) => !isTaskMerged(candidate)))
    context.reportItem(
      "unmerged",
      "task",
      task.id,
      `${task.status.name}${task.attempt === 0 ? ", never started" : ""}`,
    );
  for (const [id, reason] of context.project.store.readBacklog().corruptRecords)
    context.reportItem("unmerged", "task", id, reason);
  backUpDocuments(context);
  for (const checkout of listCheckouts(context.hostPaths)) {
    if (!(await saveAndRemoveCheckout(context, checkout)))
      throw createInUseError(`a job is running in ${checkout.path}`);
  }
  await rescueFiles(context);
  const history = await readTargetHistory(context, tasks);
  // Skip the branches of the local remote, which is removed entirely below.
  const usesLocalRemote =
    context.config.repository.remote === LOCAL_REMOTE_NAME &&
    (await findLocalRemotePath(context.git, LOCAL_REMOTE_NAME));
  await sweepBranches(context, usesLocalRemote ? { ...history, remoteBranchTips: null } : history, tasks);
  const backupWriter = await BackupBranchWriter.create(context);
  await backUpAndRemoveLocalRemote(context, backupWriter);
  await backUpUnmergedCommits(context, history, tasks, backupWriter);
  removeArcDirectories(
    context,
    tasks.map((task) => getTaskBranch(context.config, task)),
  );
  await packLooseObjects(context);
  await removeStore(context);
  reportRescuedFiles(context);
}

function listHookAndFleetLocks({ project: { store } }: GcContext): string[] {
  const { relayFiles } = new RemoteJobRecordStore(store.paths);

  return [getHookPaths(store.paths).lock, relayFiles.lock, store.paths.fleetRunnerLock];
}

/**
 * Moves to the rescue directory each checkout without a record and each displaced control file: both may hold user
 * data.
 */
async function rescueFiles(context: GcContext): Promise<void> {
  const { hostPaths, git, dryRun } = context;
  const recordedPaths = new Set(listCheckouts(hostPaths).map(({ path }) => path));
  const unrecordedCheckouts = POOL_NAMES.flatMap((pool) =>
    listDirectory(join(hostPaths.checkouts, pool))
      .map((name) => join(hostPaths.checkouts, pool, name))
      .filter((path) => /^\d+$/.test(basename(path)) && !recordedPaths.has(path)),
  );
  const displacedDirectories = listJobDirectories(context.project)
    .map((dir) => join(dir, JOB_FILES.displaced))
    .filter((path) => existsSync(path));
  for (const path of [...unrecordedCheckouts, ...displacedDirectories]) {
    const destination = join(
      getRescueRootDirectory(context),
      `${basename(dirname(path))}-${basename(path)}.${Date.now()}`,
    );
    context.reportItem("moved", DIRECTORY_KIND, destination, `it was ${path}`);
    if (dryRun) continue;
    mkdirSync(dirname(destination), { recursive: true });
    if (displacedDirectories.includes(path)) cpSync(path, destination, { recursive: true, verbatimSymlinks: true });
    else {
      renameSync(path, destination);
      await git.worktrees.removeWorktree(path);
    }
  }
}

function removeArcDirectories(context: GcContext, branches: string[]): void {
  const { hostPaths, config, dryRun } = context;
  const entryNames = listDirectory(hostPaths.checkouts).filter(
    (name) => name !== basename(getRescueRootDirectory(context)),
  );
  // A dry run has already reported the size of the checkouts.
  const pools: readonly string[] = dryRun ? POOL_NAMES : [];
  context.removePaths(
    DIRECTORY_KIND,
    hostPaths.checkouts,
    entryNames.filter((name) => !pools.includes(name)).map((name) => join(hostPaths.checkouts, name)),
  );
  removeGitData(context);
  for (const path of listSessionRoots(hostPaths.commonDir)) context.removePaths("sessions", path);
  if (dryRun) return;
  removeEmptyBranchDirectories(hostPaths.commonDir, [`${config.repository.branch_prefix}task`, ...branches]);
  for (const directory of [
    getRescueRootDirectory(context),
    hostPaths.checkouts,
    join(hostPaths.commonDir, "worktrees"),
  ])
    removeDirectoryIfEmpty(directory);
  // The slot locks are shared by all repositories under the same checkouts root.
  const slotsDirectory = join(dirname(hostPaths.checkouts), "slots");
  const isLastRepository =
    listDirectory(dirname(slotsDirectory)).length === 1 &&
    !listDirectory(slotsDirectory).some((name) => isLockHeld(join(slotsDirectory, name)));
  if (isLastRepository) rmSync(slotsDirectory, { recursive: true, force: true });
  for (const name of ["checkouts", "remotes", ""]) removeDirectoryIfEmpty(join(homedir(), ".radian", name));
}

/** Removes `arc/` in the git directory, except for the private git directories if one has unimported commits. */
function removeGitData(context: GcContext): void {
  const directory = join(context.hostPaths.commonDir, "arc");
  const keptPaths = listUnimportedDirectories(context.hostPaths.commonDir);
  const otherPaths = listDirectory(directory)
    .map((name) => join(directory, name))
    .filter((path) => !keptPaths.some((keptPath) => isWithinDirectory(keptPath, path)));
  context.removePaths(DIRECTORY_KIND, directory, keptPaths.length > 0 ? otherPaths : [directory]);
  for (const path of keptPaths)
    context.reportItem("kept", DIRECTORY_KIND, path, "it may hold commits of radian exec that were not imported");
}

async function removeStore(context: GcContext): Promise<void> {
  const { store } = context.hostPaths;
  const committedPaths = [...(await listCommittedStoreFiles(context))];
  const listRemovablePaths = (path: string): string[] => {
    if (committedPaths.includes(path)) return [];
    const containsCommittedFile =
      committedPaths.some((file) => file.startsWith(`${path}/`)) && lstatSync(path).isDirectory();
    return containsCommittedFile ? listDirectory(path).flatMap((name) => listRemovablePaths(join(path, name))) : [path];
  };
  context.removePaths("store", store, [store, join(dirname(store), ".gitignore")].flatMap(listRemovablePaths));
  for (const path of committedPaths.filter((file) => file.startsWith(`${store}/`)))
    context.reportItem("kept", "file", path, "it is committed");
  if (!context.dryRun) removeDirectoryIfEmpty(dirname(store));
}

function removeDirectoryIfEmpty(directory: string): void {
  if (tryLstat(directory)?.isDirectory() && listDirectory(directory).length === 0) rmdirSync(directory);
}
