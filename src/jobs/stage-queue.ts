// Gates wait for the slots of a stage in claim order. A queue is a directory of ticket files, each valid while locked.

import { mkdirSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { getGateCommands, resolveFlow } from "../model/flow.ts";
import { type GateJob, getJobFilePath } from "../model/jobs.ts";
import { AUTOMATED_STAGES, type AutomatedStage, COMMAND_STAGES, STAGE_SPECS } from "../model/stages.ts";
import { listDirectory } from "../system/files.ts";
import { isLockHeld, withLock } from "../system/lock.ts";
import { waitForCondition, watchDirectory } from "../system/watch.ts";
import { appendGateActivity } from "./gate-activity.ts";

const MAX_RANK_BYTES = 100;

/** Reserves the queue positions of `job` while its process starts. The caller must hold the lock of the job file. */
export function enqueueGateJob(job: GateJob): void {
  for (const stage of listQueuedStages(job)) {
    mkdirSync(getQueueDirectory(job, stage), { recursive: true });
    dequeueGateJob(job, stage);
    symlinkSync(getJobFilePath(job), getWaitingTicketPath(job, stage));
  }
}

/** Lists the stages that `job` runs. A train runs the key commands in a slot of the `commands` stage. */
export function listQueuedStages(job: GateJob): AutomatedStage[] {
  const { profile } = resolveFlow(job.config, job.flow);
  if (job.kind === "train") return getGateCommands(job).length > 0 ? ["commands"] : [];
  return AUTOMATED_STAGES.filter(
    (stage) => STAGE_SPECS[stage].isEnabled({ ...job, profile }) && !(job.is_batched && stage === "commands"),
  );
}

/** Removes the waiting ticket of `job` from the queue of `stage`, if it has one. */
export const dequeueGateJob = (job: GateJob, stage: AutomatedStage): void =>
  rmSync(getWaitingTicketPath(job, stage), { force: true });

/** Runs `callback` in a slot of `stage`. `hasWaited` is true if no slot was free at first. Throws if `signal` aborts. */
export function withStageSlot<T>(
  job: GateJob,
  stage: AutomatedStage,
  signal: AbortSignal,
  callback: (hasWaited: boolean) => Promise<T>,
): Promise<T> {
  const queueDirectory = getQueueDirectory(job, stage);
  const temporaryPath = `${queueDirectory}.${getTicketId(job, stage)}`;
  return withLock(temporaryPath, async () => {
    try {
      // The ticket is locked before it enters the queue, so that no other gate removes it as stale.
      mkdirSync(queueDirectory, { recursive: true });
      renameSync(temporaryPath, getWaitingTicketPath(job, stage));
      const tryAcquire = (): Promise<boolean> => withLock(`${queueDirectory}.lock`, () => tryAcquireSlot(job, stage));
      const mustWait = !(await tryAcquire());
      if (mustWait) {
        appendGateActivity(job, "queued", stage);
        await waitForCondition((onChange) => watchDirectory(queueDirectory, onChange), signal, tryAcquire);
        signal.throwIfAborted();
      }
      appendGateActivity(job, "running", stage);
      return await callback(mustWait);
    } finally {
      appendGateActivity(job, "finished", stage);
      dequeueGateJob(job, stage);
      rmSync(getRunningTicketPath(job, stage), { force: true });
    }
  });
}

const getQueueName = (stage: AutomatedStage): AutomatedStage =>
  COMMAND_STAGES.some((commandStage) => commandStage === stage) ? "commands" : stage;

/** Distinguishes the tickets of one job in a queue that several stages share. */
const getTicketId = ({ token }: GateJob, stage: AutomatedStage): string =>
  getQueueName(stage) === stage ? token : `${token}.${stage}`;

const getQueueDirectory = (job: GateJob, stage: AutomatedStage): string =>
  join(job.host_paths.store, "shared", "queues", getQueueName(stage));

// Ticket names sort in priority order: running gates (0), trains (1), then verifications (2) by `job.rank`.
const getRunningTicketPath = (job: GateJob, stage: AutomatedStage): string =>
  join(getQueueDirectory(job, stage), `0-${getTicketId(job, stage)}`);

function getWaitingTicketPath(job: GateJob, stage: AutomatedStage): string {
  const sortKey = job.kind === "train" ? "1" : `2${Buffer.from(job.rank).toString("hex", 0, MAX_RANK_BYTES)}`;
  return join(getQueueDirectory(job, stage), `${sortKey}-${getTicketId(job, stage)}`);
}

/** Acquires a slot if fewer valid tickets precede that of `job` than the stage's concurrency. Removes stale tickets. */
function tryAcquireSlot(job: GateJob, stage: AutomatedStage): boolean {
  const queueDirectory = getQueueDirectory(job, stage);
  const waitingTicketPath = getWaitingTicketPath(job, stage);
  let freeSlotCount = STAGE_SPECS[stage].getConcurrency(job.config);
  for (const name of listDirectory(queueDirectory).sort()) {
    const ticketPath = join(queueDirectory, name);
    if (ticketPath >= waitingTicketPath) break;
    if (!isLockHeld(ticketPath)) rmSync(ticketPath, { force: true });
    else if (--freeSlotCount === 0) return false;
  }
  renameSync(waitingTicketPath, getRunningTicketPath(job, stage));
  return true;
}
