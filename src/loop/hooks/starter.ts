import { rmSync } from "node:fs";
import { join } from "node:path";
import { buildArcCommand } from "../../installation.ts";
import type { Backlog } from "../../model/backlog.ts";
import type { Project } from "../../store/project.ts";
import { startDetachedProcess } from "../../system/detached-process.ts";
import { listDirectory, tryReadFile } from "../../system/files.ts";
import { getEnvironmentWithoutFleetSecrets } from "../../system/fleet-secrets.ts";
import { isLockHeld, tryAcquireLock } from "../../system/lock.ts";
import type { LoopContext } from "../context.ts";
import { getHookPaths } from "./paths.ts";

/** After this many consecutive failures of the hook process, it is restarted only every `BACKOFF_MS`. */
const MAX_IMMEDIATE_RESTARTS = 5;
const BACKOFF_MS = 60_000;

/** Starts the detached hook process, unless another process holds the hook lock. */
export function startHookProcess({ store, repository }: Project, onExit?: (hasFailed: boolean) => void): void {
  using lock = tryAcquireLock(getHookPaths(store.paths).lock);
  if (!lock) return;
  startDetachedProcess(buildArcCommand("hooks"), {
    cwd: repository.root,
    env: getEnvironmentWithoutFleetSecrets(),
    lock,
    onExit: (exitCode) => onExit?.(exitCode !== 0),
  }).catch(() => onExit?.(true));
}

/** Starts the hook process for a scheduler, and emits its warnings as loop events. */
export class HookStarter {
  /** Whether a hook was pending or running at the last call of `startIfPending`. */
  isBusy = false;
  private failureCount = 0;
  private backoffUntil = 0;

  constructor(
    private readonly context: LoopContext,
    private readonly wakeScheduler: () => void,
  ) {}

  startIfPending({ tasks, now }: Backlog): void {
    const pendingTask = [...tasks.values()].find(({ pending_hook_events: events }) => events.length > 0);
    const shouldStart = pendingTask !== undefined && now >= this.backoffUntil;
    if (shouldStart) startHookProcess(this.context, (hasFailed) => this.handleProcessExit(hasFailed, pendingTask.id));
    this.isBusy = shouldStart || (this.isBusy && isLockHeld(getHookPaths(this.context.store.paths).lock));
    this.emitWarnings();
  }

  private handleProcessExit(hasFailed: boolean, taskId: string): void {
    this.failureCount = hasFailed ? this.failureCount + 1 : 0;
    if (this.failureCount >= MAX_IMMEDIATE_RESTARTS) this.backoffUntil = Date.now() + BACKOFF_MS;
    if (this.failureCount === MAX_IMMEDIATE_RESTARTS)
      this.context.emitEvent({
        type: "warning",
        task: taskId,
        message: `its hooks are delayed: the hook process failed ${MAX_IMMEDIATE_RESTARTS} times in a row`,
      });
    this.wakeScheduler();
  }

  private emitWarnings(): void {
    const directory = getHookPaths(this.context.store.paths).warnings;
    for (const name of listDirectory(directory)
      .filter((fileName) => !fileName.startsWith("."))
      .sort()) {
      const text = tryReadFile(join(directory, name));
      rmSync(join(directory, name), { force: true });
      if (text) this.context.emitEvent({ type: "hook_failed", task: name.slice(name.indexOf("_") + 1), text });
    }
  }
}
