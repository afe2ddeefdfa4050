// Presence records in Redis. They have no HMAC, so that a peer with another version or secret can read them. Use them
// only in diagnostic messages, and keep their keys and field names stable across versions.
import * as z from "zod/mini";
import { parseJson } from "../system/files.ts";
import type { RedisConnection } from "./redis-connection.ts";

const INDEX_KEY_PREFIX = "arc:cards";
const MAX_PRESENCE_RECORDS = 5000;

const presenceRecordSchema = z.object({
  role: z.enum(["owner", "runner"]),
  name: z.string(),
  version: z.string(),
  repository: z.string(),
  secret_id: z.string(),
  queues: z.array(z.string()),
  concurrency: z.number(),
  jobs: z.number(),
  /** The reason why the runner accepts no jobs at present, or `null`. */
  resting: z.nullable(z.string()),
});
export type PresenceRecord = z.output<typeof presenceRecordSchema>;

/** Writes the presence record of process `id`, with a time to live of `ttlMs`. */
export async function publishPresence(
  { redis, authenticator }: RedisConnection,
  id: string,
  fields: Omit<PresenceRecord, "version" | "repository" | "secret_id">,
  ttlMs: number,
): Promise<void> {
  const presence: PresenceRecord = {
    ...fields,
    version: authenticator.version,
    repository: authenticator.repository,
    secret_id: authenticator.secretId,
  };
  await redis.set(getPresenceKey(id), JSON.stringify(presence), "PX", Math.ceil(ttlMs));
  await redis.sadd(`${INDEX_KEY_PREFIX}:${fields.role}`, id);
}

export const deletePresence = ({ redis }: RedisConnection, id: string): Promise<unknown> =>
  redis.del(getPresenceKey(id));

export async function readPresenceRecords(
  { redis }: RedisConnection,
  role: PresenceRecord["role"],
): Promise<PresenceRecord[]> {
  const ids = await redis.srandmember(`${INDEX_KEY_PREFIX}:${role}`, MAX_PRESENCE_RECORDS);
  const values = ids.length > 0 ? await redis.mget(ids.map(getPresenceKey)) : [];
  const expiredIds = ids.filter((_, index) => values[index] === null);
  if (expiredIds.length > 0) await redis.srem(`${INDEX_KEY_PREFIX}:${role}`, expiredIds);
  const presenceRecords = values.flatMap((text) => presenceRecordSchema.safeParse(parseJson(text ?? "")).data ?? []);
  return presenceRecords.sort((a, b) => a.name.localeCompare(b.name));
}

/** Returns the reason why `peer` is incompatible with this process, or `null` if it is compatible. */
export function findIncompatibility({ authenticator }: RedisConnection, peer: PresenceRecord): string | null {
  if (peer.repository !== authenticator.repository)
    return `its remote is ${peer.repository}, not ${authenticator.repository}`;
  if (peer.version !== authenticator.version) return `it runs arc ${peer.version}, not ${authenticator.version}`;
  return peer.secret_id === authenticator.secretId ? null : "it has another ARC_FLEET_SECRET";
}

const getPresenceKey = (id: string): string => `arc:card:${id}`;
