import { spawnSync } from "node:child_process";
import { constants } from "node:os";
import { join } from "node:path";
import { type CheckoutLease, findTaskWorktree, releaseTaskWorktree } from "../../checkouts/index.ts";
import { acquireShellLease, getShellHolder, recoverShellCheckouts } from "../../checkouts/shell-lease.ts";
import { toBranchRef } from "../../git/index.ts";
import { getTaskBranch } from "../../model/backlog.ts";
import { ArcError } from "../../model/errors.ts";
import { JOB_FILES } from "../../model/jobs.ts";
import { formatAttemptId, hasStatus, type Task } from "../../model/task.ts";
import { isActionAllowed } from "../../model/task-actions.ts";
import { abbreviateSha, toSingleLine } from "../../model/text.ts";
import { getGateSettings } from "../../model/workers.ts";
import { readTaskWork } from "../../queries/diff.ts";
import { getHostPaths, type Project } from "../../store/project.ts";
import { generateToken } from "../../system/hash.ts";
import { withLock } from "../../system/lock.ts";

export interface ShellResult {
  /** The exit code of the program, or 128 plus the number of the signal that killed it. */
  exitCode: number;
  /** Describes where the changes made in the shell are, or is `null` if there are none. */
  changeNotice: string | null;
  /** Whether the task's branch has new commits that `reverify` would verify. */
  canReverify: boolean;
}

export interface ShellOptions {
  /** Returns the program and its arguments, for the checkout at `checkoutPath`. None means the owner's shell. */
  buildArgv(checkoutPath: string): string[];
  /** Receives the messages that precede the program's output. */
  onNotice(text: string): void;
  /** If set, the files that the program changes are committed with this message, unless it fails. */
  commitMessage?: string;
}

interface ShellSession {
  project: Project;
  lease: CheckoutLease;
  /** The task's record when the shell was opened. */
  task: Task;
  branch: string;
  baseSha: string;
  startSha: string;
}

/** Runs a program on the terminal, in a set-up checkout of the task's commits and uncommitted edits. */
export async function runTaskShell(
  project: Project,
  reference: string,
  { buildArgv, onNotice, commitMessage }: ShellOptions,
): Promise<ShellResult> {
  const { task, config, git, base, head, snapshotCommit } = await readTaskWork(project, reference);
  const branch = getTaskBranch(config, task);
  const dir = project.store.paths.getRunDirectory(`${task.id}/shell`);
  const host_paths = getHostPaths(project, config);
  const client = { token: generateToken(), dir, host_paths, config, ...getGateSettings(task), branch };
  for (const ref of await recoverShellCheckouts(client, git, task.id))
    onNotice(`The changes from an interrupted shell are saved as ${ref}`);

  using lease = await acquireShellLease(client, git);
  try {
    const session = { project, lease, task, branch, baseSha: base, startSha: head };
    await prepareCheckout(session, snapshotCommit, onNotice);
    const initialState = await readCheckoutState(session);
    const argv = buildArgv(lease.path);
    if (argv.length === 0)
      onNotice(`${branch} at ${abbreviateSha(head)} is in ${lease.path}. Commit what you change, then exit.`);
    const { status, signal, error } = runOnTerminal(session, argv);
    const hasChanges = lease.isIntact() && (await readCheckoutState(session)) !== initialState;
    if (hasChanges && commitMessage && status === 0)
      await lease.git.worktrees.commitAllChanges(lease.worktree, commitMessage);
    const outcome = await storeChanges(session, hasChanges);
    if (error) throw new ArcError("usage", `cannot run the program: ${error.message}`, "check its name and PATH");
    return { exitCode: status ?? 128 + (signal ? constants.signals[signal] : 0), ...outcome };
  } finally {
    await lease.runTeardownAndRelease();
  }
}

async function prepareCheckout(
  { lease, task, branch, baseSha, startSha }: ShellSession,
  editsSha: string | null,
  onNotice: (text: string) => void,
): Promise<void> {
  await lease.loadCommit(startSha);
  if (editsSha && (await lease.git.worktrees.applySnapshot(lease.worktree, editsSha)))
    onNotice(`The checkout includes the uncommitted edits of ${task.id}.`);
  const logPath = join(lease.client.dir, JOB_FILES.logs, "setup.log");
  if (lease.client.config.checkouts.setup.length > 0) {
    const { value: failure, tampering } = await lease.withControlFileGuard(() => lease.runSetup(logPath));
    if (tampering) throw new ArcError("refused", tampering.reason, `radian arc diff ${task.id}`);
    if (failure) onNotice(`The setup command \`${toSingleLine(failure.line, 200)}\` ${failure.ending}; see ${logPath}`);
  }
  const holder = getShellHolder(task.id);
  lease.markLoaded({ task: holder, attempt_id: holder, branch, main_sha: baseSha });
}

/** The program runs as the owner, outside the sandbox and without the control-file guard. */
function runOnTerminal({ lease, task }: ShellSession, argv: string[]): ReturnType<typeof spawnSync> {
  const [program = process.env.SHELL || "/bin/sh", ...args] = argv;
  const env = { ...lease.env, ARC_TASK: task.id, ARC_WORKTREE: lease.path };
  return spawnSync(program, args, { cwd: lease.path, env, stdio: "inherit" });
}

/** Returns a string that changes whenever HEAD or a file that is not ignored changes. */
async function readCheckoutState({ lease: { git, worktree } }: ShellSession): Promise<string> {
  const { head } = await git.worktrees.getStatus(worktree);
  const snapshotSha = await git.worktrees.createSnapshot(worktree, "Compare the shell's files");
  return `${head} ${snapshotSha && (await git.history.getTreeId(snapshotSha))}`;
}

/** Moves new commits to the task's branch if possible, and otherwise saves all changes under a ref. */
async function storeChanges(session: ShellSession, hasChanges: boolean): Promise<Omit<ShellResult, "exitCode">> {
  const { project, lease, task, branch } = session;
  // The store lock prevents a claim while the branch and the worktree change.
  const currentTask = hasChanges && (await withLock(project.store.paths.stateLock, () => adoptCheckout(session)));
  if (currentTask) {
    const canReverify = isActionAllowed("reverify", currentTask.status.name);
    const hint = canReverify ? `. To verify them: radian arc reverify ${task.id}` : "";
    return { changeNotice: `Your commits are on ${branch}${hint}`, canReverify };
  }
  const savedRef = hasChanges && (await lease.saveWork(getShellHolder(task.id), branch)).savedWork?.ref;
  await lease.returnToPool();
  const changeNotice = savedRef ? `Your changes are not on ${branch}; they are saved as ${savedRef}` : null;
  return { changeNotice, canReverify: false };
}

/**
 * Fast-forwards the task's branch to the shell's HEAD, and makes the checkout the task's worktree. Returns the task's
 * record, or `null` if HEAD did not advance or a job uses the branch.
 */
async function adoptCheckout({ project, lease, task, branch, baseSha, startSha }: ShellSession): Promise<Task | null> {
  const { git, worktree, client } = lease;
  const currentTask = project.store.records.readTask(task.id);
  const { head, operation } = await git.worktrees.getStatus(worktree);
  if (!canMoveBranch(currentTask) || !head || head === startSha || operation) return null;
  const tipSha = await git.refs.resolveRef(toBranchRef(branch));
  for (const ancestorSha of [tipSha, currentTask.head_sha])
    if (ancestorSha && !(await git.history.isAncestor(ancestorSha, head))) return null;
  const checkoutPaths = await git.worktrees.listWorktreesOnBranch(branch, lease.path);
  if (checkoutPaths.some((path) => path !== findTaskWorktree(client.host_paths, task.id)?.path)) return null;

  const attempt_id = formatAttemptId(currentTask);
  await releaseTaskWorktree(client.host_paths, client.config, git, { id: task.id, attempt_id, branch });
  await git.refs.updateRefs([{ ref: toBranchRef(branch), to: head, expected: tipSha }]);
  lease.markLoaded({ task: task.id, attempt_id, branch, main_sha: baseSha });
  await git.worktrees.setHead(worktree, branch);
  return currentTask;
}

/** Whether no job is running, verifying, pushing or landing the task's commits. */
const canMoveBranch = (task: Task): boolean =>
  task.unpushed_sha === null &&
  !task.cleanup_pending &&
  (/^(todo|failed)\./.test(task.status.name) || hasStatus(task, "review.rework_pending", "review.awaiting_human"));
