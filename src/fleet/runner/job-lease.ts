import type { Job as BullJob } from "bullmq";
import * as z from "zod/mini";
import { sleep } from "../../system/clock.ts";
import type { RunnerMessage } from "../protocol.ts";
import { RESULT_RETENTION_MS } from "../redis-connection.ts";
import type { RunnerContext } from "./context.ts";

const RETRY_DELAY_MS = 250;
/**
 * The maximum unread output of one job in Redis. Further output stays on the runner's disk until the relay catches up.
 */
const MAX_UNREAD_BYTES = 16 * 2 ** 20;

/**
 * A runner's lease on one job, and its message channel to the owner. Methods retry until the lease is lost, then throw.
 */
export class JobLease {
  private readonly lossController = new AbortController();
  /** Aborts when the lease is lost. No message can be sent afterwards. */
  readonly lostSignal = this.lossController.signal;
  private readonly expiryTimer: NodeJS.Timeout;
  private sentMessageCount = 0;
  /** The sizes of the messages that the relay may not have read yet. */
  private unreadMessageSizes: number[] = [];
  private unreadBytes = 0;

  constructor(
    private readonly runner: RunnerContext,
    private readonly bullJob: BullJob,
    private readonly token: string,
  ) {
    // A disconnected runner is not notified when its lease expires, so it needs a local timer.
    this.expiryTimer = setTimeout(this.markLost, runner.leaseMs);
  }

  readonly markLost = (): void => this.lossController.abort(new Error(`the lease of job ${this.token} expired`));

  resetExpiryTimer(): void {
    this.expiryTimer.refresh();
  }

  release(): void {
    clearTimeout(this.expiryTimer);
  }

  /** Extends the lock in Redis. Throws if this runner does not hold it. */
  async assertHeld(): Promise<void> {
    const { bullJob, runner } = this;
    if (!(await this.callWithRetry(() => bullJob.extendLock(bullJob.token ?? "", runner.leaseMs)))) this.markLost();
    this.lostSignal.throwIfAborted();
  }

  async isStopRequested(): Promise<boolean> {
    const { redis, getStopKey, authenticator } = this.runner.connection;
    const payload = await this.callWithRetry(() => redis.get(getStopKey(this.token)));
    return authenticator.verifyMessage(["stop", this.token], payload, z.boolean()) ?? false;
  }

  async sendMessage(message: RunnerMessage): Promise<void> {
    const { redis, getOutputKey, authenticator } = this.runner.connection;
    const key = getOutputKey(this.token);
    const payload = authenticator.signMessage(["output", this.token], {
      sequence_number: this.sentMessageCount++,
      message,
    });
    await this.callWithRetry(() =>
      Promise.all([redis.xadd(key, "*", "payload", payload), redis.pexpire(key, RESULT_RETENTION_MS)]),
    );
    this.unreadMessageSizes.push(payload.length);
    this.unreadBytes += payload.length;
  }

  async hasBufferCapacity(): Promise<boolean> {
    if (this.unreadBytes < MAX_UNREAD_BYTES) return true;
    const { redis, getOutputKey } = this.runner.connection;
    const unreadCount = await this.callWithRetry(() => redis.xlen(getOutputKey(this.token)));
    this.unreadMessageSizes = this.unreadMessageSizes.slice(Math.max(0, this.unreadMessageSizes.length - unreadCount));
    this.unreadBytes = this.unreadMessageSizes.reduce((sum, size) => sum + size, 0);
    return this.unreadBytes < MAX_UNREAD_BYTES;
  }

  private async callWithRetry<T>(command: () => Promise<T>): Promise<T> {
    for (;;) {
      this.lostSignal.throwIfAborted();
      const reply = await this.raceWithLeaseLoss(command());
      if (reply) return reply.value;
      await sleep(RETRY_DELAY_MS, this.lostSignal);
    }
  }

  private raceWithLeaseLoss<T>(pendingResult: Promise<T>): Promise<{ value: T } | null> {
    return new Promise((resolve) => {
      const resolveWithNull = (): void => resolve(null);
      this.lostSignal.addEventListener("abort", resolveWithNull);
      pendingResult
        .then((value) => resolve({ value }), resolveWithNull)
        .finally(() => this.lostSignal.removeEventListener("abort", resolveWithNull));
    });
  }
}
