import { appendFileSync, existsSync, mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Git, Worktree } from "../git/index.ts";
import { ArcError } from "../model/errors.ts";
import { JOB_FILES } from "../model/jobs.ts";
import { DOWNLOAD_STORES } from "../sandbox/cache-stores.ts";
import { CACHE_STORES, type CacheStore, type SandboxGrant, type SandboxScope } from "../sandbox/index.ts";
import { buildIsolationEnvironment } from "./build-directories.ts";
import type { LayerOrigin } from "./caches/layers.ts";
import { buildCheckoutEnvironment, type CheckoutClient, findSandboxScope } from "./client.ts";
import { getTrustedBaseline } from "./control-file-baseline.ts";
import { type ControlFileTampering, startControlFileGuard } from "./control-file-guard.ts";
import { copyIntoCheckout, listPathsToCopy } from "./copied-paths.ts";
import { LockedCheckout } from "./locked-checkout.ts";
import type { LockedPoolEntry } from "./pool.ts";
import { buildProgramPathPrefix } from "./program-path.ts";
import { runSetupIfStale } from "./setup/runner.ts";
import { runShellCommand, type ShellCommandOptions, type ShellCommandResult } from "./shell-command.ts";
import { acquireCheckoutSlot, type CheckoutSlot } from "./slots.ts";

export interface GuardedResult<T> {
  value: T;
  tampering: ControlFileTampering | null;
}

/** The operations that a gate needs on a checkout. `worktree`, `sandbox` and `env` are valid after `loadCommit`. */
export interface Checkout {
  readonly worktree: Worktree;
  readonly sandbox: SandboxScope | null;
  readonly env: NodeJS.ProcessEnv;
  /** Replaces the files with the tree of `commit`, plus `checkouts.copy`. Discards what earlier commands wrote. */
  loadCommit(commit: string): Promise<void>;
  /** Runs `checkouts.setup` unless its last result is still valid. Returns the command that failed, or `null`. */
  runSetup(logPath: string): Promise<ShellCommandResult | null>;
  /**
   * Runs `callback`, whose sandboxes share one private git directory, then imports or discards that directory and
   * restores any changed control files. `programName` appears in `tampering.reason`.
   */
  withControlFileGuard<T>(callback: () => Promise<T>, programName?: string): Promise<GuardedResult<T>>;
  runShellCommand(command: string, options: ShellCommandOptions): Promise<ShellCommandResult>;
}

/** A locked checkout in which one client runs programs. Disposal releases the lock and the `ARC_SLOT`. */
export class CheckoutLease extends LockedCheckout implements Checkout, Disposable {
  readonly #locks = new DisposableStack();
  #slot: CheckoutSlot | undefined;
  #pinnedEnvironment: Record<string, string> = {};
  #hasUnrestoredControlFiles = false;
  #loadedCommit: string | null = null;
  /** `#loadedCommit`, once its setup has passed. A reviewer runs no setup, so its writes are never staged. */
  #testedCommit: string | null = null;
  /** The files that the setup of `#testedCommit` added to the cache. */
  #setupCachePaths = new Set<string>();

  constructor(entry: LockedPoolEntry, client: CheckoutClient, git: Git, signal?: AbortSignal) {
    super(entry, client, git, signal);
    this.#locks.use(entry);
  }

  /** True after a restore of control files failed. Neither git nor any other program may then run in the checkout. */
  get hasUnrestoredControlFiles(): boolean {
    return this.#hasUnrestoredControlFiles;
  }

  get sandbox(): SandboxScope | null {
    return findSandboxScope(this.client, this.worktree);
  }

  get env(): NodeJS.ProcessEnv {
    const env = buildCheckoutEnvironment(this.client, this.worktree, this.getSlotNumber(), this.#pinnedEnvironment);
    const options = {
      checkoutPath: this.path,
      ownerRoot: this.client.host_paths.root,
      isSandboxed: this.sandbox !== null,
    };
    return { ...env, ...buildIsolationEnvironment(env, options) };
  }

  /** Writes the client to `record.user`, so that the next client can clean up if this one crashes. */
  registerClient(): void {
    const { token, dir, flow } = this.client;
    this.updateRecord({ user: { token, dir, flow } });
  }

  async loadCommit(commit: string): Promise<void> {
    await this.stageOnDemandDownloads();
    await this.resetWorktree(commit);
    this.#loadedCommit = commit;
    await this.installHooksAndCopies();
  }

  /** Pins the git hooks and copies the paths in `checkouts.copy`. Must be called before a program runs. */
  async installHooksAndCopies(): Promise<void> {
    // The paths are recorded and git-ignored first, so that a partial copy is never saved as the task's work.
    this.updateRecord({ copied: await listPathsToCopy(this.client, this.git, this.path, this.record.copied) });
    await this.pinControlFiles();
    copyIntoCheckout(this.client, this.path, this.record.copied);
  }

  async runSetup(logPath: string): Promise<ShellCommandResult | null> {
    const { client, git, worktree, isPristine } = this;
    const failedRun =
      client.config.checkouts.setup.length === 0
        ? null
        : await runSetupIfStale({
            client,
            git,
            worktree,
            isPristine,
            copiedPaths: this.record.copied,
            isSandboxed: this.sandbox !== null,
            getMainSha: () => this.getMainSha(),
            runCommand: (command, grants) => this.runLoggedCommand(command, logPath, grants),
            writeLogLine: (line) => appendLogLine(logPath, line),
          });
    if (!failedRun) {
      this.#testedCommit = this.#loadedCommit;
      this.#setupCachePaths = new Set(await this.stageCacheChanges(CACHE_STORES));
    }
    return failedRun;
  }

  async withControlFileGuard<T>(callback: () => Promise<T>, programName = "a command"): Promise<GuardedResult<T>> {
    const finishGuard = await startControlFileGuard(this.client, this.git, this.worktree, programName);
    const [result] = await Promise.allSettled([this.runWithPendingTeardown(callback)]);
    const [importResult] = await Promise.allSettled([this.importSandboxWork()]);
    const tampering = await finishGuard();
    if (tampering && !tampering.restored) this.#hasUnrestoredControlFiles = true;
    if (!tampering && !existsSync(this.path)) {
      throw new ArcError("io", `the checkout ${this.path} was removed while ${programName} ran`);
    }
    if (result.status === "rejected") throw result.reason;
    if (importResult.status === "rejected") throw importResult.reason;
    if (importResult.value !== null) {
      throw new ArcError("io", `${programName} left commits that cannot be imported: ${importResult.value}`);
    }
    return { value: result.value, tampering };
  }

  runShellCommand(command: string, options: ShellCommandOptions, grants?: SandboxGrant[]): Promise<ShellCommandResult> {
    const { env, sandbox, signal } = this;
    const { host_paths, config } = this.client;
    // A program that the task adds must not run with the registry credentials, which only a setup is granted.
    const prefix = buildProgramPathPrefix(env.PATH ?? "", this.path, grants && sandbox ? null : host_paths.root);
    const context = { cwd: this.path, env, sandbox, grants, prefix, limits: config.limits, signal };
    return this.runWithPendingTeardown(() => runShellCommand(context, command, options));
  }

  /** Runs a pending teardown and clears `record.user`. If that field stays set, the next client runs crash recovery. */
  async runTeardownAndRelease(): Promise<void> {
    this.ignoreAbortSignal();
    if (!this.hasUnrestoredControlFiles) await this.runPendingTeardown();
    if (this.hasUnrestoredControlFiles) return;
    // A failure costs only a later download, and must not replace the verdict.
    await this.stageOnDemandDownloads().catch(() => undefined);
    if (this.isIntact()) this.git.worktrees.removeWorktreeLocks(this.worktree, null);
    this.updateRecord({ user: null });
  }

  [Symbol.dispose](): void {
    this.#locks.dispose();
  }

  /** Stages the files that the gate's commands added to a download store, and none that they modified. */
  private async stageOnDemandDownloads(): Promise<void> {
    const hasSetup = this.client.config.checkouts.setup.length > 0;
    const stores = DOWNLOAD_STORES.filter(({ fillsOnDemand }) => fillsOnDemand || !hasSetup);
    await this.stageCacheChanges(stores, this.#setupCachePaths);
    this.#testedCommit = null;
  }

  /** Saves a gate's changes to `stores`, which other checkouts receive only if the tested tree becomes main's. */
  private async stageCacheChanges(stores: CacheStore[], protectedPaths?: Set<string>): Promise<string[]> {
    const commit = this.#testedCommit;
    if (commit === null || this.sandbox === null) return [];
    const getOrigin = async (): Promise<LayerOrigin> => ({
      tree: await this.git.history.getTreeId(commit),
      mainSha: await this.getMainSha(),
    });
    return this.cache.stageChanges(stores, getOrigin, protectedPaths);
  }

  private async pinControlFiles(): Promise<void> {
    const baseline = await getTrustedBaseline(this.client, this.git);
    this.#pinnedEnvironment = await this.git.controlFiles.pinControlFiles(this.worktree, baseline, {
      disableSigning: this.sandbox !== null,
      ignoredPaths: this.record.copied,
      keepPatterns: this.client.config.checkouts.keep,
    });
  }

  /** Runs every command of `checkouts.teardown` if `record.teardown_slot` is set. A failing command is only logged. */
  private async runPendingTeardown(): Promise<void> {
    if (this.record.teardown_slot === null) return;
    const logPath = join(this.client.dir, JOB_FILES.logs, "teardown.log");
    if (this.isIntact()) {
      await this.pinControlFiles();
      const { tampering } = await this.withControlFileGuard(async () => {
        for (const command of this.client.config.checkouts.teardown) await this.runLoggedCommand(command, logPath);
      }, "a teardown command");
      if (tampering) appendLogLine(logPath, `[arc: ${tampering.reason}]`);
    }
    this.updateRecord({ teardown_slot: null });
  }

  private async runLoggedCommand(
    command: string,
    logPath: string,
    grants?: SandboxGrant[],
  ): Promise<ShellCommandResult> {
    appendLogLine(logPath, `$ ${command}`);
    const timeoutSecs = this.client.config.gate.command_timeout_secs;
    const result = await this.runShellCommand(command, { logPath, timeoutSecs }, grants);
    if (!result.passed) appendLogLine(logPath, `[arc: it ${result.ending}]`);
    return result;
  }

  private async runWithPendingTeardown<T>(callback: () => Promise<T>): Promise<T> {
    const needsTeardown = this.client.config.checkouts.teardown.length > 0;
    this.updateRecord({ teardown_slot: needsTeardown ? this.getSlotNumber() : null });
    return callback();
  }

  private getSlotNumber(): number {
    if (this.record.teardown_slot !== null) return this.record.teardown_slot;
    this.#slot ??= this.#locks.use(acquireCheckoutSlot(this.client.host_paths, this.path));
    return this.#slot.number;
  }
}

function appendLogLine(logPath: string, line: string): void {
  mkdirSync(dirname(logPath), { recursive: true });
  appendFileSync(logPath, `${line}\n`);
}
