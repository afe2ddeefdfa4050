import type { Config } from "../model/config.ts";
import type { FileLock } from "../system/lock.ts";
import type { LoopContext } from "./context.ts";
import { cleanUpFinishedTasks, stopJob } from "./effects/cleanup.ts";
import { landTrain } from "./landing/land-train.ts";
import type { Effect } from "./snapshot.ts";

type BackgroundEffect = Extract<Effect, { kind: "land" | "stop" | "cleanup" }>;

/**
 * Runs landings, job termination and cleanup concurrently with scheduler passes, so that a slow remote delays no claim.
 */
export class BackgroundOperations {
  private readonly operationsByKey = new Map<string, Promise<void>>();
  private readonly failures: unknown[] = [];
  private readonly abortController = new AbortController();

  constructor(
    private readonly context: LoopContext,
    private readonly onDone: (isLanding: boolean) => void,
  ) {}

  get isBusy(): boolean {
    return this.operationsByKey.size > 0;
  }

  /** Aborts when the operations are cancelled. */
  get signal(): AbortSignal {
    return this.abortController.signal;
  }

  isRunning(key: string): boolean {
    return this.operationsByKey.has(key);
  }

  /** Starts `effect`, unless an operation with the same key is already running. */
  startEffect(effect: BackgroundEffect, config: Config, landingLock?: FileLock): void {
    const { context } = this;
    const { signal } = this.abortController;
    if (effect.kind === "cleanup")
      this.startOperation("cleanup", () => cleanUpFinishedTasks(context, config, effect.tasks, signal));
    else if (effect.kind === "stop")
      this.startOperation(`stop ${effect.job.token} ${effect.task}`, () => stopJob(context, effect));
    else
      this.startOperation(
        `land ${effect.train.id} ${effect.push}`,
        () => landTrain(context, config, effect.train, landingLock ?? null, signal),
        true,
      );
  }

  startOperation(key: string, operation: () => Promise<void>, isLanding = false): void {
    if (this.operationsByKey.has(key)) return;
    const completion = operation()
      .catch((error: unknown) => void (this.abortController.signal.aborted || this.failures.push(error)))
      .finally(() => {
        this.operationsByKey.delete(key);
        this.onDone(isLanding);
      });
    this.operationsByKey.set(key, completion);
  }

  /** Throws the first error of an operation since the last call, so that it fails the next pass. */
  throwIfFailed(): void {
    const [firstError] = this.failures.splice(0);
    if (firstError) throw firstError;
  }

  async waitUntilIdle(): Promise<void> {
    while (this.isBusy) await Promise.all(this.operationsByKey.values());
  }

  /** Aborts the calls to the remote. Their work is already recorded, so the next loop resumes it. */
  async cancelAll(): Promise<void> {
    this.abortController.abort();
    await this.waitUntilIdle();
  }
}
