// Decides when the scheduler calls the forge. The calls run as background operations, so they delay no pass.

import type { Backlog } from "../../model/backlog.ts";
import { formatPullRequestError } from "../../model/pull-request-format.ts";
import { isPullRequestPolled, needsForgeCall, type PullRequestTask } from "../../model/pull-request-rules.ts";
import { isDelayElapsed } from "../../model/retry-delay.ts";
import type { BackgroundOperations } from "../background-operations.ts";
import type { LoopContext } from "../context.ts";
import type { LoopSnapshot } from "../snapshot.ts";
import { issueSync } from "./issue-sync.ts";
import { planSync } from "./plan-sync.ts";
import { type ForgeSync, handleForgeError, openForgeSession } from "./session.ts";
import { synchronizePullRequests } from "./synchronize.ts";

const FORGE_SYNCS: ForgeSync[] = [issueSync, planSync];

export class ForgePoller {
  /** The time at which the last periodic poll ended, or `null` before the first. */
  private polledAt: number | null = null;
  private isActive = false;
  /** The pending work that each sync had at its last run. Only new work starts it before the next periodic poll. */
  private readonly pendingWorkBySync = new Map<ForgeSync, string[]>();
  private readonly errorsBySync = new Map<ForgeSync, string>();

  constructor(
    private readonly context: LoopContext,
    private readonly backgroundOperations: BackgroundOperations,
  ) {}

  /** Returns the time of the next periodic poll, or infinity if there is nothing to poll or a poll is running. */
  getNextPollTime({ config }: Backlog): number {
    const isWaiting = this.isActive && !this.backgroundOperations.isRunning("forge");
    return isWaiting ? (this.polledAt ?? 0) + config.forge.poll_interval_secs * 1000 : Number.POSITIVE_INFINITY;
  }

  /** Polls every pull request at the first call and once in each interval, and otherwise only those that need a call. */
  pollIfDue(snapshot: LoopSnapshot): void {
    const { config, scope, now } = snapshot;
    const tasks = [...snapshot.tasks.values().filter(isPullRequestPolled)].filter(({ id }) => !scope || scope.has(id));
    const syncs = scope ? [] : FORGE_SYNCS.filter((sync) => sync.isEnabled(snapshot));
    this.isActive = !snapshot.stopping && tasks.length + syncs.length > 0;
    if (!this.isActive) return;
    const { polledAt } = this;
    const isPeriodic = polledAt === null || polledAt > now || now - polledAt >= config.forge.poll_interval_secs * 1000;
    const isDue = (task: PullRequestTask): boolean => {
      const { error } = task.pull_request;
      if (!error || error.cause === "merge_refused") return isPeriodic || needsForgeCall(task);
      // A new process ignores the backoff, because it may have a new token.
      return polledAt === null || isDelayElapsed(error, snapshot);
    };
    const taskIds = tasks.filter(isDue).map(({ id }) => id);
    const hasNewWork = (sync: ForgeSync): boolean =>
      sync.listPendingWork(snapshot).some((key) => !this.pendingWorkBySync.get(sync)?.includes(key));
    const dueSyncs = syncs.filter((sync) => isPeriodic || hasNewWork(sync));
    if (taskIds.length + dueSyncs.length === 0 && !isPeriodic) return;
    const { signal } = this.backgroundOperations;
    this.backgroundOperations.startOperation("forge", async () => {
      for (const sync of dueSyncs) this.pendingWorkBySync.set(sync, sync.listPendingWork(snapshot));
      try {
        if (taskIds.length > 0) await synchronizePullRequests(this.context, config, taskIds, signal);
        for (const sync of dueSyncs) await this.runSync(sync, snapshot, signal);
      } finally {
        if (isPeriodic) this.polledAt = Date.now();
      }
    });
  }

  private async runSync(sync: ForgeSync, { config }: Backlog, signal: AbortSignal): Promise<void> {
    try {
      await sync.run(await openForgeSession(this.context, config, signal));
      this.errorsBySync.delete(sync);
    } catch (error) {
      const message = formatPullRequestError(handleForgeError(error, signal));
      if (this.errorsBySync.get(sync) !== message) this.context.emitEvent({ type: "warning", task: "forge", message });
      this.errorsBySync.set(sync, message);
    }
  }
}
