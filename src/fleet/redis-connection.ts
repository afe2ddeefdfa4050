import type { RedisOptions } from "bullmq";
import { Redis } from "ioredis";
import { ArcError, getErrorMessage, isArcError } from "../model/errors.ts";
import type { MessageAuthenticator } from "./authentication.ts";

const COMMAND_TIMEOUT_MS = 10_000;
const RECONNECT_DELAY_MS = 500;
const REQUIRED_EVICTION_POLICY = "noeviction";
/** How long Redis retains the results of a job while its owner is offline. */
export const RESULT_RETENTION_MS = 30 * 24 * 3600 * 1000;

/** A Redis client that reconnects automatically. Commands fail immediately while the server is unreachable. */
export class RedisConnection {
  readonly redis: Redis;
  /** The host and port, without the password, for use in messages. */
  readonly address: string;
  private readonly options: { password?: string; connectTimeout: number; retryStrategy: () => number };
  private lastError: string | null = null;

  constructor(
    private readonly url: string,
    readonly authenticator: MessageAuthenticator,
  ) {
    this.address = new URL(url).host;
    this.options = {
      password: process.env.ARC_FLEET_PASSWORD,
      connectTimeout: COMMAND_TIMEOUT_MS,
      retryStrategy: () => RECONNECT_DELAY_MS,
    };
    this.redis = new Redis(url, {
      ...this.options,
      enableOfflineQueue: false,
      maxRetriesPerRequest: 0,
      commandTimeout: COMMAND_TIMEOUT_MS,
      socketTimeout: COMMAND_TIMEOUT_MS,
    })
      .on("error", (error) => (this.lastError = getErrorMessage(error)))
      .on("ready", () => (this.lastError = null));
  }

  /** Resolves when the first connection attempt has succeeded or failed. */
  waitForFirstConnectAttempt(): Promise<void> {
    return new Promise((resolve) => this.redis.once("ready", resolve).once("close", resolve));
  }

  /** Options for a BullMQ worker, whose commands block during an outage instead of failing. */
  get workerConnectionOptions(): RedisOptions {
    return { ...this.options, url: this.url };
  }

  getOutputKey = (token: string): string => `${this.authenticator.keyPrefix}:output:${token}`;
  getStopKey = (token: string): string => `${this.authenticator.keyPrefix}:stop:${token}`;

  /**
   * Returns a `refused` error if the server may evict keys, which would lose the results of finished jobs. Uses `INFO`,
   * because hosted servers disable `CONFIG`.
   */
  async findEvictionError(): Promise<ArcError | null> {
    const memoryInfo = await this.redis.info("memory").catch((error: unknown) => {
      if (getErrorMessage(error).startsWith("NOPERM")) return "";
      throw error;
    });
    const policy = /^maxmemory_policy:(\S+)/m.exec(memoryInfo)?.[1] ?? REQUIRED_EVICTION_POLICY;
    if (policy === REQUIRED_EVICTION_POLICY) return null;
    return new ArcError(
      "refused",
      `Redis at ${this.address} may evict the results of jobs: its maxmemory-policy is ${policy}`,
      `set maxmemory-policy to ${REQUIRED_EVICTION_POLICY} on the server`,
    );
  }

  /** Throws if a command fails, or if the server may evict keys. */
  async assertUsable(): Promise<void> {
    await this.redis.ping();
    const evictionError = await this.findEvictionError();
    if (evictionError) throw evictionError;
  }

  /** Converts the error of a failed command to an `ArcError` of kind `refused` or `unreachable`. */
  translateError(error: unknown): ArcError {
    if (isArcError(error, "refused")) return error;
    const reason =
      this.lastError ?? (this.redis.status === "ready" ? getErrorMessage(error) : "the connection is closed");
    if (/NOAUTH|WRONGPASS|NOPERM/.test(reason)) {
      const cause = reason.includes("NOAUTH") ? "a password is required" : reason;
      const hint = "set the password in ARC_FLEET_PASSWORD or in the url";
      return new ArcError("refused", `Redis at ${this.address} refuses the login: ${cause}`, hint);
    }
    const hint = "check the url, and that the server is running";
    return new ArcError("unreachable", `Redis at ${this.address} cannot be used: ${reason}`, hint);
  }
}
