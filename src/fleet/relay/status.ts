// Reads the status of the runners for the owner.

import { createGitFromConfig } from "../../git/index.ts";
import type { Config } from "../../model/config.ts";
import { listFlowNames, resolveJobQueue } from "../../model/flow.ts";
import type { Project } from "../../store/project.ts";
import { getFleetSecret } from "../../system/fleet-secrets.ts";
import { createMessageAuthenticator } from "../authentication.ts";
import { findIncompatibility, type PresenceRecord, readPresenceRecords } from "../presence.ts";
import { RedisConnection } from "../redis-connection.ts";

const MAX_RUNNERS_IN_MESSAGE = 3;

export interface FleetStatus {
  /** The runners of this repository. `unavailableReason` is set if a runner accepts no jobs from this owner. */
  runners: (PresenceRecord & { unavailableReason: string | null })[];
  /** The queues that the config uses and no runner serves. */
  unservedQueues: { message: string; hint: string }[];
}

export async function openRedisConnection(
  { repository }: Project,
  config: Config,
  url: string,
): Promise<RedisConnection> {
  const connection = new RedisConnection(
    url,
    await createMessageAuthenticator(
      createGitFromConfig(repository, config),
      config.repository.remote,
      getFleetSecret(),
    ),
  );
  await connection.waitForFirstConnectAttempt();
  return connection;
}

export async function readFleetStatus(project: Project, config: Config, url: string): Promise<FleetStatus> {
  const connection = await openRedisConnection(project, config, url);
  try {
    await connection.assertUsable();
    const presenceRecords = await readPresenceRecords(connection, "runner");
    const flows = listFlowNames(config);
    const queues = flows.flatMap((flowName) =>
      (["attempt", "verify"] as const).map((kind) => resolveJobQueue({ config, flow: flowName, kind })),
    );
    const repositoryRunners = presenceRecords.filter(
      ({ repository }) => repository === connection.authenticator.repository,
    );
    return {
      runners: repositoryRunners.map((presence) => ({
        ...presence,
        unavailableReason: findUnavailableReason(connection, presence),
      })),
      unservedQueues: listUnservedQueues(connection, presenceRecords, queues),
    };
  } catch (error) {
    throw connection.translateError(error);
  } finally {
    connection.redis.disconnect();
  }
}

/** Lists the `queues` without an available runner. Each message names the unavailable ones, with their reasons. */
export function listUnservedQueues(
  connection: RedisConnection,
  presenceRecords: PresenceRecord[],
  queues: string[],
): FleetStatus["unservedQueues"] {
  return [...new Set(queues)].sort().flatMap((queue) => {
    const subscribers = presenceRecords.filter((presence) => presence.queues.includes(queue));
    if (subscribers.some((presence) => findUnavailableReason(connection, presence) === null)) return [];
    const reasons = subscribers
      .slice(0, MAX_RUNNERS_IN_MESSAGE)
      .map((presence) => `${presence.name} takes no job: ${findUnavailableReason(connection, presence)}`);
    const cause = reasons.length > 0 ? ` (${reasons.join("; ")})` : "";
    const hint = `run in a clone: radian arc runner --url URL --queue ${queue}`;
    return { message: `the queue ${queue} has no runner${cause}`, hint };
  });
}

const findUnavailableReason = (connection: RedisConnection, presence: PresenceRecord): string | null =>
  findIncompatibility(connection, presence) ?? presence.resting;
