import { createHmac, timingSafeEqual } from "node:crypto";
import { resolve } from "node:path";
import * as z from "zod/mini";
import { version } from "../../package.json";
import type { Git } from "../git/index.ts";
import { ArcError } from "../model/errors.ts";
import { parseJson } from "../system/files.ts";

const MAC_LENGTH = 64;

/** Increment this after any incompatible change to the messages in `protocol.ts` or to `Job`. */
const PROTOCOL_VERSION = 2;

/**
 * The version that peers compare and sign. It includes the protocol version, so that every release reports a mismatch
 * through the `version` field of a presence record.
 */
export const FLEET_VERSION = `${version}+protocol.${PROTOCOL_VERSION}`;

/** Signs and verifies messages. An owner and a runner must have the same `secret`, `repository` and `version`. */
export class MessageAuthenticator {
  /** The prefix of all job keys in Redis. It is derived from the secret, so an incompatible peer receives no jobs. */
  readonly keyPrefix: string;
  /** A fingerprint that distinguishes secrets without revealing them. */
  readonly secretId: string;

  constructor(
    private readonly secret: string,
    readonly repository: string,
    readonly version: string,
  ) {
    this.keyPrefix = `arc:${this.computeMac(["prefix"], "").slice(0, 16)}`;
    this.secretId = createHmac("sha256", secret).update("id").digest("hex").slice(0, 8);
  }

  /** Returns the HMAC followed by the JSON of `value`. `purpose` names the message type and its destination. */
  signMessage(purpose: string[], value: unknown): string {
    const body = JSON.stringify(value);
    return this.computeMac(purpose, body) + body;
  }

  /** Returns the parsed value, or `null` unless `payload` was signed for `purpose` and matches `schema`. */
  verifyMessage<T>(purpose: string[], payload: unknown, schema: z.ZodMiniType<T>): T | null {
    if (typeof payload !== "string") return null;
    const body = payload.slice(MAC_LENGTH);
    const [actual, expected] = [Buffer.from(payload.slice(0, MAC_LENGTH)), Buffer.from(this.computeMac(purpose, body))];
    if (actual.length !== expected.length || !timingSafeEqual(actual, expected)) return null;
    return z.safeParse(schema, parseJson(body)).data ?? null;
  }

  private computeMac(purpose: string[], body: string): string {
    const context = JSON.stringify([this.repository, this.version, ...purpose]);
    return createHmac("sha256", this.secret).update(context).update(body).digest("hex");
  }
}

export async function createMessageAuthenticator(
  git: Git,
  remote: string,
  secret: string,
): Promise<MessageAuthenticator> {
  const url = await git.config.getSetting(`remote.${remote}.url`);
  if (url) return new MessageAuthenticator(secret, parseRepositoryName(url, git.repository.root), FLEET_VERSION);
  throw new ArcError("refused", `this clone has no remote named ${remote}`, `git remote add ${remote} URL`);
}

/** Returns the last two path segments of `url`, such as `team/app`, which are equal for SSH, HTTPS and local paths. */
export function parseRepositoryName(url: string, root: string): string {
  const hostPattern = /^[\w+.-]+:\/\/[^/]*|^[^/]*:/;
  const path = hostPattern.test(url) ? url.replace(hostPattern, "") : resolve(root, url);
  const normalizedPath = path.replace(/\/+/g, "/").replace(/\/?(\.git)?\/?$/, "");
  return normalizedPath.split("/").filter(Boolean).slice(-2).join("/").toLowerCase();
}
