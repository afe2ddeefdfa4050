import { existsSync, lstatSync, mkdirSync, readFileSync, realpathSync, renameSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { type Git, toBranchRef, type Worktree, type WorktreeStatus } from "../git/index.ts";
import { ArcError } from "../model/errors.ts";
import { getSavedRefName } from "../model/jobs.ts";
import { ignoreNotFound, serializeJson, writeAtomic, writeAtomicWithoutFsync } from "../system/files.ts";
import { CheckoutCache } from "./caches/checkout-cache.ts";
import { publishLandedLayers } from "./caches/layers.ts";
import type { CheckoutClient } from "./client.ts";
import { deleteControlFileSnapshot } from "./control-file-guard.ts";
import { removeCopiedPaths } from "./copied-paths.ts";
import { saveIgnoredFiles } from "./ignored-files.ts";
import { type CheckoutRecord, getCheckoutRecordPath, type PoolEntry, type TaskAssignment } from "./pool.ts";
import { getRecoveryDirectory, type SavedWork, saveCommit, saveWork } from "./saved-work.ts";
import { listGateKeepPatterns, listWorkerKeepPatterns, takeReusableSnapshot } from "./setup/reset.ts";
import { deleteSetupSnapshot, type SetupSnapshot } from "./setup/snapshot.ts";
import { getIgnoredFilesDirectory } from "./unsaved-files.ts";

/**
 * The files and the record of a pool entry whose lock this process holds. Each method updates the record before or
 * after the files, in the order that leaves them consistent after a crash.
 */
export abstract class LockedCheckout {
  readonly path: string;
  #record: CheckoutRecord;
  #git: Git;
  #signal: AbortSignal | undefined;
  #isPristine = false;
  #mainSha: string | undefined;

  constructor(
    entry: PoolEntry,
    readonly client: CheckoutClient,
    git: Git,
    signal?: AbortSignal,
  ) {
    this.path = entry.path;
    this.#record = entry.record;
    this.#git = git;
    this.#signal = signal;
  }

  get record(): Readonly<CheckoutRecord> {
    return this.#record;
  }

  get git(): Git {
    return this.#git;
  }

  protected get signal(): AbortSignal | undefined {
    return this.#signal;
  }

  /** True once the files that earlier clients left have been replaced. */
  protected get isPristine(): boolean {
    return this.#isPristine;
  }

  protected get cache(): CheckoutCache {
    return new CheckoutCache(this.client.host_paths, this.path);
  }

  get worktree(): Worktree {
    if (this.record.git_dir === null) throw new ArcError("io", `the checkout ${this.path} is not loaded`);
    return { path: this.path, gitDir: this.record.git_dir };
  }

  /** Detaches `git` and later commands from the abort signal, so that cleanup completes after the job is stopped. */
  ignoreAbortSignal(): void {
    this.#git = this.#git.withOptions({ signal: undefined });
    this.#signal = undefined;
  }

  /** Returns true if the directory and its git directory both exist, reference each other, and are readable by git. */
  isIntact(): boolean {
    const gitDir = this.record.git_dir;
    const gitFilePath = join(this.path, ".git");
    if (gitDir === null || !existsSync(gitFilePath)) return false;
    // Git does not fsync these files, so they can be empty after a power failure.
    const requiredPaths = [gitFilePath, ...["HEAD", "index", "commondir"].map((name) => join(gitDir, name))];
    if (requiredPaths.some((path) => ignoreNotFound(() => lstatSync(path).size) === 0)) return false;
    const linkedPath = ignoreNotFound(() =>
      realpathSync(resolve(gitDir, readFileSync(join(gitDir, "gitdir"), "utf8").trim())),
    );
    return linkedPath === realpathSync(gitFilePath);
  }

  /** Moves `assignment.branch` to `commit` and checks it out. The caller must have saved any uncommitted work. */
  async checkOutTaskBranch(assignment: TaskAssignment, commit: string): Promise<void> {
    // The assignment is recorded first, so that a crash never leaves the branch checked out in an unassigned worktree.
    this.updateRecord({ holder: this.record.holder ?? assignment });
    await this.resetWorktree(commit, assignment.branch);
  }

  /** Merges `commit` into HEAD and returns the conflicted paths. The caller must then call `markLoaded`. */
  mergeCommit(commit: string, message: string): Promise<string[]> {
    // If the merge fails or is interrupted, the next attempt discards the files and checks out the branch again.
    this.updateRecord({ loaded: false });
    return this.git.worktrees.mergeCommit(this.worktree, commit, message);
  }

  /** Records that the files are the work of `assignment.task`, and must be saved before they are replaced. */
  markLoaded(assignment: TaskAssignment): void {
    this.updateRecord({ holder: assignment, loaded: true });
  }

  /** Saves the work that is not on `branch` under the ref of `attemptId`. Requires `isIntact()`. */
  async saveWork(
    attemptId: string,
    branch: string,
  ): Promise<{ status: WorktreeStatus; savedWork: SavedWork | null; hasIgnoredFiles: boolean }> {
    const { git, worktree } = this;
    git.worktrees.removeWorktreeLocks(worktree, branch);
    const status = await git.worktrees.getStatus(worktree);
    const hasIgnoredFiles = this.saveIgnoredFiles(attemptId, status);
    const recoveryDirectory = getRecoveryDirectory(this.client.host_paths, attemptId);
    const savedWork = await saveWork(git, worktree, status, { attemptId, branch, recoveryDirectory });
    return { status, savedWork, hasIgnoredFiles };
  }

  /**
   * Copies the ignored files that the task wrote to the directory of `attemptId`, where they outlast the worktree.
   * Returns `false` if there are none.
   */
  saveIgnoredFiles(attemptId: string, { ignoredPaths }: WorktreeStatus): boolean {
    const { host_paths, config } = this.client;
    const selection = { ignoredPaths, copiedPaths: this.record.copied, keepPatterns: config.checkouts.keep };
    return saveIgnoredFiles(this.path, getIgnoredFilesDirectory(host_paths, attemptId), selection);
  }

  /**
   * Imports the private git directory of a task's worktree, and discards that of any other checkout. No sandboxed
   * process may be running. Returns the reason if its commits are invalid, and otherwise `null`.
   */
  async importSandboxWork(): Promise<string | null> {
    const { git, record } = this;
    if (record.git_dir === null) return null;
    if (!record.holder) {
      git.privateDirs.discardPrivateGitDir(this.worktree);
      return null;
    }
    const { attempt_id } = record.holder;
    const recoveryPath = `${getRecoveryDirectory(this.client.host_paths, attempt_id)}.git`;
    const unabortableGit = git.withOptions({ signal: undefined });
    const rejection = await git.privateDirs.importPrivateGitDir(this.worktree, {
      saveCommit: (kind, commit) => saveCommit(unabortableGit, `${getSavedRefName(attempt_id)}.${kind}`, commit),
      recoveryPath,
    });
    return rejection && `${rejection}; its git directory is saved in ${recoveryPath}`;
  }

  /** Detaches HEAD and clears the assignment. The caller must have saved any uncommitted work. */
  async returnToPool(): Promise<void> {
    // Detaching fails if HEAD names a deleted branch.
    if (this.isIntact()) await this.git.worktrees.setHead(this.worktree, null).catch(() => this.deleteWorktree());
    else await this.deleteWorktree();
    this.updateRecord({ holder: null, loaded: false });
  }

  /** Removes the directory and its git directory. Updates the record first, so a partial deletion is never reused. */
  async deleteWorktree(): Promise<void> {
    this.updateRecord({ git_dir: null, loaded: false, copied: [] });
    deleteSetupSnapshot(this.path);
    deleteControlFileSnapshot(this.path);
    await this.git.worktrees.removeWorktree(this.path);
  }

  /** Moves the directory under `rescued/` if it contains a task's work. For a worktree in which git cannot run. */
  moveToRecoveryDirectory(): void {
    const { holder, loaded } = this.record;
    if (!holder || !loaded || !existsSync(this.path)) return;
    const recoveryPath = `${getRecoveryDirectory(this.client.host_paths, holder.attempt_id)}.${this.client.token}`;
    mkdirSync(dirname(recoveryPath), { recursive: true });
    renameSync(this.path, recoveryPath);
  }

  /** Returns the tip of the branch that the client's work lands on. A gate fetches it on the first call. */
  protected async getMainSha(): Promise<string> {
    if (this.record.holder) return this.record.holder.main_sha;
    if (this.#mainSha) return this.#mainSha;
    const { main_branch } = this.client.config.repository;
    const { target = main_branch } = this.client;
    const tips = await this.git.remote.fetchBranches([...new Set([target, main_branch])]);
    this.#mainSha = tips.get(target) ?? tips.get(main_branch);
    if (!this.#mainSha) throw new ArcError("io", `the remote has no branch ${main_branch}`);
    return this.#mainSha;
  }

  /**
   * Replaces the files with the tree of `commit`, and the cache with the repository's. The results of a reusable setup
   * stay. Detaches HEAD unless `branch` is set.
   */
  protected async resetWorktree(commit: string, branch?: string): Promise<void> {
    const { host_paths, config } = this.client;
    const snapshot = takeReusableSnapshot(this.path, config.checkouts);
    await this.replaceFiles(commit, branch, snapshot);
    await publishLandedLayers(host_paths, this.git, () => this.getMainSha());
    this.cache.restore(new Map(snapshot?.cache_files));
    this.#isPristine = true;
  }

  private async replaceFiles(
    commit: string,
    branch: string | undefined,
    snapshot: SetupSnapshot | null,
  ): Promise<void> {
    const { git } = this;
    const { checkouts } = this.client.config;
    const isIntact = this.isIntact();
    if (!isIntact) this.moveToRecoveryDirectory();
    this.updateRecord({ loaded: false });
    if (isIntact) {
      try {
        removeCopiedPaths(this.path, this.record.copied);
        this.updateRecord({ copied: [] });
        const keepPatterns = branch
          ? await listWorkerKeepPatterns(git, this.worktree, checkouts, snapshot)
          : listGateKeepPatterns(snapshot);
        return await git.worktrees.checkoutCommit(this.worktree, commit, { branch, keep: keepPatterns });
      } catch (error) {
        // Any other error means that the previous client corrupted the worktree, which is recreated below.
        if (this.signal?.aborted) throw error;
      }
    }
    await this.deleteWorktree();
    this.updateRecord({ git_dir: (await git.worktrees.addWorktree(this.path, commit)).gitDir });
    if (!branch) return;
    await git.refs.updateRefs([{ ref: toBranchRef(branch), to: commit }]);
    await git.worktrees.setHead(this.worktree, branch);
  }

  /** Writes `fields` to the record. Calls fsync only when `loaded` becomes true, as losing that could lose work. */
  protected updateRecord(fields: Partial<CheckoutRecord>): void {
    const record = { ...this.record, ...fields };
    if (serializeJson(record) === serializeJson(this.record)) return;
    const writeFile = record.holder && record.loaded && !this.record.loaded ? writeAtomic : writeAtomicWithoutFsync;
    writeFile(getCheckoutRecordPath(this.path), serializeJson(record));
    this.#record = record;
  }
}
