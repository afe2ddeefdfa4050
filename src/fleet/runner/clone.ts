// A runner's clone holds no task commits between jobs: they arrive with the request and are returned with the result.

import { rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { getTaskStateDirectory, releaseTaskWorktree } from "../../checkouts/index.ts";
import { createGitFromConfig, FETCHED_REF_PREFIX, type Git } from "../../git/index.ts";
import { ArcError } from "../../model/errors.ts";
import type { AttemptJob, Job } from "../../model/jobs.ts";
import { listTargetBranches } from "../../model/target-branch.ts";
import { isStoreInitialized } from "../../store/initialization.ts";
import { getHostPaths } from "../../store/project.ts";
import { listDirectory, readTail, writeAtomicWithoutFsync } from "../../system/files.ts";
import { listSavedRefs } from "../../task-branch/rebuild.ts";
import { getTransferBranch, importSavedRefs, moveLocalTaskBranch } from "../commit-transfer.ts";
import type { CommitTransfer, JobRequest } from "../protocol.ts";
import type { RunnerContext } from "./context.ts";

const STATE_RETENTION_MS = 14 * 24 * 3600 * 1000;

/** Returns the requested job with this machine's paths and remote name. */
export function createLocalJob({ project, remote, jobsDir }: RunnerContext, { job }: JobRequest): Job {
  const config = { ...job.config, repository: { ...job.config.repository, remote } };
  const localFields = {
    config,
    host_paths: getHostPaths(project, config),
    dir: join(jobsDir, job.token),
    runner: { pid: process.pid },
  };
  if (job.kind !== "attempt") return { ...job, ...localFields };
  // An agent session can be resumed only on the machine that ran it. Elsewhere, the worker starts a new session.
  const ranOnThisRunner = readTail(getLastAttemptPath({ ...job, ...localFields }), 1024) === job.previous?.attempt_id;
  return { ...job, ...localFields, session: { ...job.session, resume: job.session.resume && ranOnThisRunner } };
}

export const createJobGit = ({ host_paths: hostPaths, config }: Job, signal?: AbortSignal): Git =>
  createGitFromConfig(hostPaths, config, { signal });

/** Updates the task branch and the saved refs to match the owner's clone. */
export async function importTaskCommits(git: Git, job: AttemptJob, transfer: CommitTransfer): Promise<void> {
  await releaseJobWorktree(git, job);
  const transferBranch = getTransferBranch(job, "runner");
  const isEmpty = !transfer.tip && Object.keys(transfer.saved_refs).length === 0;
  const branches = new Set([transferBranch, job.branch, ...listTargetBranches(job.config, job.target)]);
  const tips = isEmpty ? new Map<string, string>() : await git.remote.fetchBranches([...branches]);
  if (transfer.commit && tips.get(transferBranch) !== transfer.commit) {
    throw new ArcError(
      "io",
      `the owner pushed ${transfer.commit} to ${transferBranch}, but this runner's remote has ${tips.get(transferBranch) ?? "no such branch"}; check that both clones use the same remote`,
    );
  }
  await importSavedRefs(git, transfer);
  await moveLocalTaskBranch(
    git,
    job,
    transfer.tip && (await git.history.hasCommit(transfer.tip)) ? transfer.tip : null,
    [...tips.values()],
  );
  writeAtomicWithoutFsync(getLastAttemptPath(job), job.attempt_id);
}

/** Saves uncommitted changes in the task's worktree, and returns it to the pool. */
export async function releaseJobWorktree(git: Git, job: AttemptJob): Promise<void> {
  await releaseTaskWorktree(job.host_paths, job.config, git, { id: job.task, attempt_id: null, branch: job.branch });
}

/** Deletes the local refs whose commits have been pushed. Does nothing in the owner's clone, which needs them. */
export async function deleteTransferredRefs(
  { project }: RunnerContext,
  git: Git,
  job: AttemptJob,
  transfer: CommitTransfer,
): Promise<void> {
  if (isStoreInitialized(project.store.paths)) return;
  const savedRefs = (await listSavedRefs({ job, git })).filter(({ isRewound }) => !isRewound);
  await git.refs.updateRefs(savedRefs.map(({ ref }) => ({ ref, to: null })));
  await moveLocalTaskBranch(git, job, null, transfer.tip ? [transfer.tip] : []);
}

/** Stops a job that will return no result. Its work remains in this clone, as saved refs. */
export async function abortRunnerJob({ launcher, project }: RunnerContext, job: Job): Promise<void> {
  await launcher.stopJob(job);
  await launcher.recoverJob(job);
  if (job.kind === "attempt") {
    const git = createJobGit(job);
    await releaseJobWorktree(git, job);
    if (!isStoreInitialized(project.store.paths)) await moveLocalTaskBranch(git, job, null);
  }
  rmSync(job.dir, { recursive: true, force: true });
}

/** Deletes obsolete fetched refs and expired state directories, because a runner is not notified when a task ends. */
export async function sweepRunnerClone({ project }: RunnerContext, job: Job): Promise<void> {
  if (isStoreInitialized(project.store.paths)) return;
  const git = createJobGit(job);
  const mainTips = [...(await git.remote.fetchBranches([job.config.repository.main_branch])).values()];
  const obsoleteRefs = [...(await git.refs.listRefs(FETCHED_REF_PREFIX))].filter(
    ([, commit]) => !mainTips.includes(commit),
  );
  await git.refs.updateRefs(obsoleteRefs.map(([ref]) => ({ ref, to: null })));
  for (const dir of listDirectory(getTaskStateDirectory(job.host_paths, "")).map((taskId) =>
    getTaskStateDirectory(job.host_paths, taskId),
  )) {
    if (Date.now() - statSync(dir).mtimeMs > STATE_RETENTION_MS) rmSync(dir, { recursive: true, force: true });
  }
}

const getLastAttemptPath = (job: AttemptJob): string =>
  join(getTaskStateDirectory(job.host_paths, job.task), "last-attempt");
