import { mkdirSync, rmSync } from "node:fs";
import { hostname } from "node:os";
import { basename, join } from "node:path";
import { createGitFromConfig } from "../../git/index.ts";
import { readJobFile } from "../../jobs/job-directory.ts";
import { ProcessLauncher } from "../../jobs/process-launcher.ts";
import { configSchema, isRedisUrl, REDIS_URL_FORMAT_HINT } from "../../model/config.ts";
import { ArcError, getErrorMessage } from "../../model/errors.ts";
import { DEFAULT_QUEUE } from "../../model/flow.ts";
import { toSingleLine } from "../../model/text.ts";
import { ensureStoreIgnored, isStoreInitialized } from "../../store/initialization.ts";
import type { Project } from "../../store/project.ts";
import { sleep } from "../../system/clock.ts";
import { listDirectory } from "../../system/files.ts";
import { eraseFleetSecrets, getFleetSecret } from "../../system/fleet-secrets.ts";
import { computeSha256 } from "../../system/hash.ts";
import { tryAcquireLock } from "../../system/lock.ts";
import { createMessageAuthenticator } from "../authentication.ts";
import { deletePresence, findIncompatibility, publishPresence, readPresenceRecords } from "../presence.ts";
import { RedisConnection } from "../redis-connection.ts";
import { abortRunnerJob } from "./clone.ts";
import type { RunnerContext, RunnerIo } from "./context.ts";
import { QueueConsumers } from "./queue-consumers.ts";

const MAX_HEARTBEAT_INTERVAL_MS = 2000;

export interface RunnerOptions {
  url?: string;
  queue?: string[];
  concurrency: number;
  name?: string;
  remote?: string;
  /** The lease duration in seconds. */
  lease: number;
}

/** Implements `arc runner`: processes jobs until `io.drainSignal` aborts. */
export async function serveQueues(project: Project, options: RunnerOptions, io: RunnerIo): Promise<void> {
  const runner = await openRunner(project, options, io);
  const { queue: queues = [DEFAULT_QUEUE], concurrency } = options;
  const { connection, name, leaseMs, drainSignal } = runner;
  const consumers = new QueueConsumers(runner, queues, concurrency);
  const id = computeSha256(`${hostname()} ${project.repository.commonDir}`).slice(0, 16);
  const loggedWarnings = new Set<string>();
  const logWarningOnce = (line: string): void =>
    void (loggedWarnings.has(line) || (loggedWarnings.add(line) && io.logWarning(line)));
  let outageMessage: string | null = null;

  const sendHeartbeat = async (): Promise<void> => {
    const [firstPauseReason = null] = consumers.pauseReasons.values();
    const pauseReason = drainSignal.aborted ? "it is draining" : firstPauseReason;
    await publishPresence(
      connection,
      id,
      { role: "runner", name, queues, concurrency, jobs: consumers.leases.size, resting: pauseReason },
      leaseMs,
    );
    for (const owner of await readPresenceRecords(connection, "owner")) {
      const mismatch = owner.queues.some((queue) => queues.includes(queue)) && findIncompatibility(connection, owner);
      if (mismatch) logWarningOnce(`refusing the jobs of the owner on ${owner.name}: ${mismatch}`);
    }
    if (outageMessage) io.logInfo(`Redis at ${connection.address} is reachable again`);
    outageMessage = null;
  };
  const trySendHeartbeat = (): Promise<void> =>
    sendHeartbeat().catch((error) => {
      if (!outageMessage) io.logWarning(`${connection.translateError(error).message}; retrying`);
      outageMessage = getErrorMessage(error);
    });

  await trySendHeartbeat();
  io.logInfo(
    `runner ${name} serves ${queues.join(", ")} for ${connection.authenticator.repository}, ${concurrency} at a time`,
  );
  const heartbeatTimer = setInterval(trySendHeartbeat, Math.min(leaseMs / 4, MAX_HEARTBEAT_INTERVAL_MS));
  while (!drainSignal.aborted) await sleep(MAX_HEARTBEAT_INTERVAL_MS, drainSignal);
  if (consumers.leases.size > 0) io.logInfo(`draining: ${consumers.leases.size} to finish; signal again to stop them`);
  await consumers.drain();
  clearInterval(heartbeatTimer);
  await deletePresence(connection, id).catch(() => undefined);
  connection.redis.disconnect();
  io.logInfo(`runner ${name} has stopped`);
}

async function openRunner(project: Project, options: RunnerOptions, io: RunnerIo): Promise<RunnerContext> {
  const { repository, store } = project;
  // Ignore a config that was committed to the repository, unless `init` ran in this clone.
  const config = isStoreInitialized(store.paths) ? store.readConfig().config : configSchema.parse({});
  const { url = config.fleet.url, remote = config.repository.remote } = options;
  if (!url) throw new ArcError("usage", "a runner needs the fleet's url", "radian arc runner --url redis://HOST:6379");
  if (!isRedisUrl(url))
    throw new ArcError("usage", `--url must be ${REDIS_URL_FORMAT_HINT}`, "radian arc runner --help");
  const authenticator = await createMessageAuthenticator(
    createGitFromConfig(repository, config),
    remote,
    getFleetSecret(),
  );

  const jobsDir = join(store.paths.root, "fleet", "runner");
  mkdirSync(jobsDir, { recursive: true });
  ensureStoreIgnored(store.paths);
  // The lock is held until this process exits.
  if (!tryAcquireLock(store.paths.fleetRunnerLock)) {
    throw new ArcError(
      "locked",
      `another runner is using this clone: it holds ${store.paths.fleetRunnerLock}`,
      "add --queue flags to that runner, or use another clone",
    );
  }
  const connection = new RedisConnection(url, authenticator);
  eraseFleetSecrets();
  await connection.waitForFirstConnectAttempt();
  await connection.assertUsable().catch((error) => {
    // An unreachable server may recover, but a rejected login or an eviction policy is permanent.
    const failure = connection.translateError(error);
    if (failure.kind === "unreachable") return;
    connection.redis.disconnect();
    throw failure;
  });

  const name = toSingleLine(options.name || `${hostname()}/${basename(repository.root)}`, 100);
  const leaseMs = Math.ceil(options.lease * 1000);
  const runner = {
    ...io,
    project,
    name,
    remote,
    leaseMs,
    connection,
    launcher: new ProcessLauncher(),
    jobsDir,
  };
  await Promise.all(listDirectory(jobsDir).map((token) => cleanUpAbandonedJob(runner, token)));
  return runner;
}

/** Stops and removes a job left by a previous runner process that was killed. */
async function cleanUpAbandonedJob(runner: RunnerContext, token: string): Promise<void> {
  const dir = join(runner.jobsDir, token);
  const job = readJobFile({ dir, token });
  if (!job) return rmSync(dir, { recursive: true, force: true });
  await abortRunnerJob(runner, job).catch((error) =>
    runner.logWarning(`cannot clean up ${dir}: ${getErrorMessage(error)}`),
  );
}
