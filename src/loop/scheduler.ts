import { setImmediate } from "node:timers/promises";
import { createGitFromConfig } from "../git/index.ts";
import { getJobLocation } from "../jobs/job-directory.ts";
import { ArcError, isArcError } from "../model/errors.ts";
import { getNextDueTime } from "../model/progress.ts";
import type { JobRef } from "../model/record-fields.ts";
import { findStartedGateJob, getFlowName } from "../model/task.ts";
import { ensureStoreIgnored } from "../store/initialization.ts";
import { watchStore } from "../store/watch.ts";
import { sleep } from "../system/clock.ts";
import { getTipCacheOption } from "../task-branch/remote-snapshot.ts";
import { BackgroundOperations } from "./background-operations.ts";
import type { LoopContext } from "./context.ts";
import { computeDecision } from "./decision.ts";
import { applyDecision, hasRecordWrites, isLaunchEffect } from "./effects/apply-decision.ts";
import { validateFlow } from "./flow-validation.ts";
import { ForgePoller } from "./forge/polling.ts";
import { HookStarter } from "./hooks/starter.ts";
import type { Decision, JobState, LoopSnapshot, RemoteView } from "./snapshot.ts";
import { readSnapshot } from "./snapshot-reader.ts";
import { listWatchedBranches } from "./steps/remote.ts";

export interface SchedulerOptions {
  /** The maximum delay between passes, and the interval between polls of the remote. */
  intervalMs: number;
  /** If set, only the tasks with these ids advance. */
  scope?: Set<string>;
  /** If true, running work is finished and no job is started. */
  drainOnly?: boolean;
  /** No job is started after this signal aborts. */
  signal?: AbortSignal;
}

/** Decisions that take less time than this are not throttled. */
const THROTTLE_THRESHOLD_MS = 10;
const MAX_THROTTLE_MS = 1000;

/** The agent's arguments are invalid. Unlike other errors, this one terminates the loop. */
export class InvalidAgentArgumentsError extends ArcError {}

/**
 * Reads a snapshot, computes a decision and applies it. `run`, `serve` and the owner's commands all advance tasks
 * through it.
 */
export class Scheduler {
  readonly backgroundOperations: BackgroundOperations;
  readonly hookStarter: HookStarter;
  private readonly forgePoller: ForgePoller;
  private wakeController = new AbortController();
  private readonly shutdownController = new AbortController();
  private unwatchCallbacks: (() => void)[] | null = null;
  private remoteView: RemoteView | null = null;
  private remotePolledAt = 0;
  private landedAt = 0;
  private hasOperationFinished = false;
  private gateJobs: JobRef[] = [];
  /**
   * The durations of the last two decisions. Two are kept because the first decision is slow from cold caches alone.
   */
  private decisionDurationsMs: [number, number] = [0, 0];

  constructor(
    private readonly context: LoopContext,
    private readonly options: SchedulerOptions,
  ) {
    this.backgroundOperations = new BackgroundOperations(context, (isLanding) => {
      // A landing moves the target branch, which invalidates the cached remote tips.
      if (isLanding) [this.remoteView, this.landedAt] = [null, Date.now()];
      this.hasOperationFinished = true;
      this.wake();
    });
    this.forgePoller = new ForgePoller(context, this.backgroundOperations);
    this.hookStarter = new HookStarter(context, this.wake);
    options.signal?.addEventListener("abort", this.wake);
  }

  readonly wake = (): void => this.wakeController.abort();

  /**
   * True if a background operation is running or finished after the last `readSnapshot()`, in which case that snapshot
   * may be stale.
   */
  get hasPendingOperations(): boolean {
    return this.backgroundOperations.isBusy || this.hasOperationFinished;
  }

  /** Computes and applies decisions until one changes no record, and returns the last snapshot. */
  async runPass(): Promise<LoopSnapshot> {
    ensureStoreIgnored(this.context.store.paths);
    for (;;) {
      await this.throttleDecisions();
      this.backgroundOperations.throwIfFailed();
      if (this.wakeController.signal.aborted) this.wakeController = new AbortController();
      const { snapshot, changed } = await this.runStep(computeDecision);
      if (changed) {
        await setImmediate();
        continue;
      }
      this.pollRemoteIfDue(snapshot);
      this.forgePoller.pollIfDue(snapshot);
      this.hookStarter.startIfPending(snapshot);
      await this.context.store.archiveIfDue(snapshot);
      return snapshot;
    }
  }

  /**
   * Applies one decision from `makeDecision`. `stale` is true if a record changed concurrently, in which case nothing
   * was applied.
   */
  async runStep(
    makeDecision: (snapshot: LoopSnapshot) => Decision,
  ): Promise<{ snapshot: LoopSnapshot; changed: boolean; stale: boolean }> {
    await this.context.launcher.synchronize?.();
    const startTime = performance.now();
    this.hasOperationFinished = false;
    const snapshot = await this.readCurrentSnapshot();
    this.gateJobs = [...snapshot.tasks.values()].flatMap((task) => findStartedGateJob(task) ?? []);
    const decision = makeDecision(snapshot);
    this.decisionDurationsMs = [this.decisionDurationsMs[1], performance.now() - startTime];
    for (const launch of decision.effects.filter(isLaunchEffect)) {
      if (launch.kind !== "attempt") this.gateJobs.push(launch.job);
      else
        await validateFlow(this.context.repository, snapshot.config, getFlowName(launch.task)).catch(
          throwInvalidArgumentsError,
        );
    }
    const isStale = !(await applyDecision(this.context, snapshot, decision, this.backgroundOperations));
    return { snapshot, changed: hasRecordWrites(decision), stale: isStale };
  }

  /** Resolves when the store or a job may have changed, when a retry delay elapses, or after `timeoutMs`. */
  async waitForChange(snapshot: LoopSnapshot, timeoutMs: number = this.options.intervalMs): Promise<void> {
    if (!this.unwatchCallbacks) {
      // Returns immediately, so that the next pass detects the changes made before the watchers started.
      this.unwatchCallbacks = [
        watchStore(this.context.store.paths, this.wake),
        this.context.launcher.watchJobs(this.wake),
      ];
      return;
    }
    const dueTime = Math.min(getNextDueTime(snapshot), this.forgePoller.getNextPollTime(snapshot));
    await sleep(Math.max(0, Math.min(timeoutMs, dueTime - Date.now() + 1)), this.wakeController.signal);
  }

  /** Stops the gates, which would otherwise keep their slots after the loop exits. Workers keep running. */
  async stopGates(graceSecs: number): Promise<void> {
    this.shutdownController.abort();
    const { launcher } = this.context;
    const locations = new Map(this.gateJobs.map((job) => [job.token, getJobLocation(this.context, job)]));
    await Promise.all(
      [...locations.values()].map((location) => launcher.stopJob(location).then(() => launcher.recoverJob(location))),
    );
    const timeoutController = new AbortController();
    await Promise.race([this.backgroundOperations.waitUntilIdle(), sleep(graceSecs * 1000, timeoutController.signal)]);
    timeoutController.abort();
    await this.backgroundOperations.cancelAll();
  }

  async close(): Promise<void> {
    this.shutdownController.abort();
    for (const stopWatching of this.unwatchCallbacks ?? []) stopWatching();
    this.context.store.stopWatching();
    this.options.signal?.removeEventListener("abort", this.wake);
    await this.backgroundOperations.cancelAll();
  }

  /**
   * A system shutdown signals the loop together with its jobs, and Node may deliver a job's exit before that signal.
   * Pending signals are therefore handled before a decision that could count a failure.
   */
  private async readCurrentSnapshot(): Promise<LoopSnapshot> {
    const { scope = null, drainOnly = false, signal } = this.options;
    const getLaunchState = (): Pick<LoopSnapshot, "stopping" | "mayLaunch"> => {
      const stopping = this.shutdownController.signal.aborted || (signal?.aborted ?? false);
      return { stopping, mayLaunch: !stopping && !drainOnly };
    };
    const snapshot = readSnapshot(this.context, { remote: this.remoteView, scope, ...getLaunchState() });
    if (!snapshot.jobs.values().some(mayHaveBeenSignalled)) return snapshot;
    await handlePendingSignals();
    return { ...snapshot, ...getLaunchState() };
  }

  /**
   * Sleeps for the duration of one decision. A large, busy store wakes the scheduler continuously, so a background
   * operation would otherwise get one event loop iteration per decision, and each scoped command would use a whole
   * core.
   */
  private async throttleDecisions(): Promise<void> {
    const delayMs = Math.min(...this.decisionDurationsMs, MAX_THROTTLE_MS);
    if (delayMs > THROTTLE_THRESHOLD_MS && (this.backgroundOperations.isBusy || this.options.scope))
      await sleep(delayMs, this.shutdownController.signal);
  }

  /** Polls once per `intervalMs`, or earlier if a task started waiting or a train landed since the last poll. */
  private pollRemoteIfDue(snapshot: LoopSnapshot): void {
    const tasks = [...snapshot.tasks.values()].filter(({ id }) => !snapshot.scope || snapshot.scope.has(id));
    const branches = listWatchedBranches(snapshot, tasks);
    if (branches.length === 0 || snapshot.stopping) return;
    const now = Date.now();
    // A timestamp after `now` was recorded before the clock was set back.
    if (this.remotePolledAt > now) this.remotePolledAt = 0;
    if (this.landedAt > now) this.landedAt = 0;
    const isSinceLastPoll = (time: number): boolean => time >= this.remotePolledAt && time <= now;
    const updatedTasks = tasks.filter((task) => isSinceLastPoll(Date.parse(task.updated_at)));
    const hasChanges = isSinceLastPoll(this.landedAt) || listWatchedBranches(snapshot, updatedTasks).length > 0;
    const hasUnpolledBranch =
      this.remoteView !== null && branches.some((branch) => !this.remoteView?.polledBranches.has(branch));
    if (!hasChanges && !hasUnpolledBranch && now - this.remotePolledAt < this.options.intervalMs) return;
    this.backgroundOperations.startOperation("poll remote", async () => {
      const polledAt = Date.now();
      this.remotePolledAt = polledAt;
      this.remoteView = null;
      try {
        const tips = await createGitFromConfig(this.context.repository, snapshot.config, {
          signal: this.shutdownController.signal,
          tipCache: getTipCacheOption(this.context.store.paths.root, snapshot.config),
        }).remote.listRemoteTips(branches);
        if (this.landedAt < polledAt) this.remoteView = { polledAt, polledBranches: new Set(branches), tips };
      } catch (error) {
        if (!isArcError(error, "unreachable") && !this.shutdownController.signal.aborted) throw error;
      }
    });
  }
}

const mayHaveBeenSignalled = ({ alive, attempt, gate }: JobState): boolean =>
  attempt ? attempt.outcome === "terminated" : !alive && gate?.status !== "done";

/** Node handles signals in the poll phase of the event loop, which runs between any two check phases. */
async function handlePendingSignals(): Promise<void> {
  await setImmediate();
  await setImmediate();
}

function throwInvalidArgumentsError(error: unknown): never {
  throw isArcError(error, "refused") ? new InvalidAgentArgumentsError(error.kind, error.message, error.hint) : error;
}
