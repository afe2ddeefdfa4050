import { rmSync } from "node:fs";
import { join } from "node:path";
import { getAttemptPath, getLandingLockPath } from "../../jobs/job-directory.ts";
import type { JobReservation } from "../../jobs/launcher.ts";
import { getVerdictPath } from "../../jobs/verdict-files.ts";
import { composeFollowUpBrief } from "../../model/brief.ts";
import type { LoopEvent } from "../../model/events.ts";
import { resolveFlow } from "../../model/flow.ts";
import { JOB_FILES } from "../../model/jobs.ts";
import type { Verdict } from "../../model/records.ts";
import { formatAttemptId, hasStatus, isBatched, type Task } from "../../model/task.ts";
import { getLatestWorker } from "../../model/workers.ts";
import type { Transaction } from "../../store/transaction.ts";
import { getIsoTimestamp } from "../../system/clock.ts";
import { serializeJson } from "../../system/files.ts";
import { type FileLock, tryAcquireLock } from "../../system/lock.ts";
import type { BackgroundOperations } from "../background-operations.ts";
import type { LoopContext } from "../context.ts";
import type { Decision, Effect, LaunchEffect, LoopSnapshot } from "../snapshot.ts";
import { recoverDeadJob } from "./cleanup.ts";
import { buildJob, getAttemptSession } from "./job-builder.ts";

/** The resources acquired for effects under `state.lock`. They are used after the records are written. */
interface EffectResources {
  reservations: Map<Effect, JobReservation>;
  landingLocks: Map<Effect, FileLock>;
  proposedTaskIds: Map<Effect, string>;
}

/**
 * Writes the records of `decision`, then runs its effects. Returns `false` and writes nothing if `snapshot` is stale.
 */
export async function applyDecision(
  context: LoopContext,
  snapshot: LoopSnapshot,
  decision: Decision,
  backgroundOperations: BackgroundOperations,
): Promise<boolean> {
  const resources: EffectResources = { reservations: new Map(), landingLocks: new Map(), proposedTaskIds: new Map() };
  const tasks = await recoverDeadJobs(context, decision);
  try {
    const writeRecords = (transaction: Transaction): boolean => {
      if (!isSnapshotCurrent(context, snapshot, decision)) return false;
      for (const effect of decision.effects) prepareEffect(context, snapshot, effect, transaction, resources);
      for (const { task, cause } of decision.taskChanges) transaction.putTask(task, cause);
      for (const task of tasks) transaction.putTask(task);
      for (const train of decision.trains) transaction.putTrain(train);
      for (const train of decision.finishedTrains) transaction.deleteTrain(train.id);
      for (const plan of decision.plans) transaction.putPlan(plan);
      return true;
    };
    if (hasRecordWrites(decision) && !(await context.store.runTransaction(writeRecords))) return false;
    for (const effect of decision.effects) await runEffect(context, snapshot, effect, resources, backgroundOperations);
    return true;
  } finally {
    for (const reservation of resources.reservations.values()) reservation.release();
    for (const lock of resources.landingLocks.values()) lock.release();
  }
}

export const hasRecordWrites = ({ tasks, plans, trains, finishedTrains }: Decision): boolean =>
  tasks.length + plans.length + trains.length + finishedTrains.length > 0;

/**
 * Runs the `recover` effects and returns the tasks to write. A dead job's processes must exit before its task advances.
 */
async function recoverDeadJobs(context: LoopContext, decision: Decision): Promise<Task[]> {
  const displacedPaths = new Map<string, string>();
  for (const effect of decision.effects) {
    const displacedPath = effect.kind === "recover" && (await recoverDeadJob(context, effect));
    if (displacedPath) displacedPaths.set(effect.task, displacedPath);
  }
  return decision.tasks.map((task) => ({ ...task, displaced: displacedPaths.get(task.id) ?? task.displaced }));
}

/** Whether the config and every record that `decision` depends on are as they were in `snapshot`. */
function isSnapshotCurrent({ store }: LoopContext, snapshot: LoopSnapshot, decision: Decision): boolean {
  const trains = [...decision.trains, ...decision.finishedTrains];
  const members = trains.flatMap((train) => train.members.flatMap((id) => snapshot.tasks.get(id) ?? []));
  const tasks = new Map([...members, ...decision.tasks].map((task) => [task.id, task]));
  const planIds = new Set([...decision.plans.map(({ id }) => id), ...decision.tasks.map(({ plan }) => plan)]);
  return (
    store.readConfig().configHash === snapshot.configHash &&
    tasks.values().every(({ id, revision }) => store.records.readTask(id).revision === revision) &&
    planIds.values().every((id) => store.records.readPlan(id).revision === snapshot.plans.get(id)?.revision) &&
    trains.every(({ id, revision }) => (store.records.findTrain(id)?.revision ?? 0) === revision)
  );
}

function prepareEffect(
  context: LoopContext,
  snapshot: LoopSnapshot,
  effect: Effect,
  transaction: Transaction,
  resources: EffectResources,
): void {
  if (effect.kind === "attempt" || effect.kind === "open_attempt") {
    const { task } = effect;
    const workerFields =
      effect.kind === "attempt"
        ? { token: effect.job.token, session_id: getAttemptSession(snapshot.config, task).id }
        : { reverify: true };
    const startRecord = {
      schema_version: 1,
      task: task.id,
      attempt_id: formatAttemptId(task),
      claimed_at: getIsoTimestamp(),
      ...workerFields,
    };
    transaction.putFile(join(getAttemptPath(context, task), JOB_FILES.start), serializeJson(startRecord));
  }
  if (effect.kind === "verify" && hasStatus(effect.task, "review.verifying") && effect.task.status.discard) {
    rmSync(join(getAttemptPath(context, effect.task), JOB_FILES.verdicts), { recursive: true, force: true });
  }
  if (isLaunchEffect(effect))
    resources.reservations.set(effect, context.launcher.reserveJob(buildJob(context, snapshot, effect)));
  if (effect.kind === "write_document") transaction.putDocument(effect.id, effect.text);
  if (effect.kind === "approve")
    transaction.putFile(
      getVerdictPath(getAttemptPath(context, effect.task), "human"),
      serializeJson(createApprovalVerdict(effect.task)),
    );
  if (effect.kind === "batch_verdict")
    transaction.putFile(
      getVerdictPath(getAttemptPath(context, effect.task), "commands"),
      serializeJson(effect.verdict),
    );
  // The lock is acquired before the landing is recorded, so that no other process treats the landing as orphaned.
  const lock = effect.kind === "land" && effect.push && tryAcquireLock(getLandingLockPath(context, effect.train.job));
  if (lock) resources.landingLocks.set(effect, lock);
  if (effect.kind === "follow_up") {
    const id = transaction.allocateId("task", "follow-ups");
    const settings = { title: `Follow-ups from the reviews of ${effect.plan.id}`, after: [], allow_noop: true };
    transaction.addTask(id, effect.plan.id, settings, composeFollowUpBrief(effect.plan), true);
    resources.proposedTaskIds.set(effect, id);
  }
}

async function runEffect(
  context: LoopContext,
  snapshot: LoopSnapshot,
  effect: Effect,
  resources: EffectResources,
  backgroundOperations: BackgroundOperations,
): Promise<void> {
  const reservation = resources.reservations.get(effect);
  const proposedTaskId = resources.proposedTaskIds.get(effect);
  if (effect.kind === "emit") context.emitEvent(effect.event);
  else if (effect.kind === "follow_up" && proposedTaskId)
    context.emitEvent({ type: "proposed", task: proposedTaskId, plan: effect.plan.id });
  else if (isLaunchEffect(effect) && reservation)
    for (const event of createStartEvents(snapshot, effect, await reservation.start())) context.emitEvent(event);
  else if (effect.kind === "land" || effect.kind === "stop" || effect.kind === "cleanup") {
    backgroundOperations.startEffect(effect, snapshot.config, resources.landingLocks.get(effect));
    resources.landingLocks.delete(effect);
  }
}

export const isLaunchEffect = (effect: Effect): effect is LaunchEffect =>
  ["attempt", "verify", "train"].includes(effect.kind);

function createStartEvents({ config }: LoopSnapshot, launch: LaunchEffect, pid: number): LoopEvent[] {
  if (launch.kind === "train")
    return launch.members.map((task) =>
      isBatched(task)
        ? {
            type: "batch_started",
            task: task.id,
            attempt: formatAttemptId(task),
            taskCount: launch.members.length,
            pid,
          }
        : { type: "integration_started", task: task.id, pid },
    );
  const eventFields = { task: launch.task.id, attempt: formatAttemptId(launch.task) };
  if (launch.kind === "verify") return [{ type: "verify_started", ...eventFields, pid }];
  const isCostLimitIgnored =
    launch.budgetUsd !== null && resolveFlow(config, getLatestWorker(launch.task).flow).program.kind === "command";
  return [
    { type: "attempt_started", ...eventFields },
    ...(isCostLimitIgnored ? [{ type: "cost_limit_ignored", ...eventFields } as const] : []),
  ];
}

function createApprovalVerdict(task: Task): Verdict | null {
  if (!hasStatus(task, "review.integrating") || !task.head_sha) return null;
  const { approver, verified } = task.status;
  const { digest, main_sha, candidate_sha } = verified;
  return {
    schema_version: 1,
    stage: "human",
    verdict: "pass",
    approver,
    head_sha: task.head_sha,
    main_sha,
    candidate_sha,
    digest,
    at: getIsoTimestamp(),
  };
}
