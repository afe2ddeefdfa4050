// Logic shared by verification and integration: collecting a gate's result, and deciding whether a new gate may start.

import { getTaskBranch } from "../../model/backlog.ts";
import { findGateHold, getGateName } from "../../model/block-reasons.ts";
import { addTaskUsage } from "../../model/budget.ts";
import type { GateRetryCause, LoopEvent } from "../../model/events.ts";
import { type GateRecord, ZERO_USAGE } from "../../model/records.ts";
import { isDelayElapsed } from "../../model/retry-delay.ts";
import { findStartedGateJob, hasStatus, type Task } from "../../model/task.ts";
import {
  blockGate,
  recordGateCrash,
  recordGateError,
  resetGateCrashes,
  splitTrainInsteadOfHold,
  updateGateRun,
} from "../../model/transitions/gate.ts";
import type { DecisionBuilder } from "../decision-builder.ts";
import type { JobState, LoopSnapshot } from "../snapshot.ts";
import { getBranchTipObservedAfter, getTargetTipObservedAfter } from "./remote.ts";

type CompletedGateRecord = Extract<GateRecord, { status: "done" }>;

/**
 * Returns the gate's record if its status is `done`. Otherwise applies any crash, error or refusal to `tasks` and
 * returns `null`.
 */
export function collectGateResult(builder: DecisionBuilder, tasks: Task[]): CompletedGateRecord | null {
  const [firstTask] = tasks;
  const ref = firstTask && findStartedGateJob(firstTask);
  const job = ref && builder.findJobState(ref);
  if (!firstTask || !ref || !job) return null;
  if (job.gate?.status === "done") return job.gate;
  const isUnfinished = !job.gate || job.gate.status === "running";
  if (isUnfinished && job.alive) return null;
  if (isUnfinished) builder.addEffect({ kind: "recover", job: ref, task: firstTask.id });
  for (const task of tasks) {
    const failedTask = applyGateExit(builder, addTaskUsage(task, job.gate?.spend ?? ZERO_USAGE), job);
    const updatedTask = builder.putTask(splitTrainInsteadOfHold(failedTask, tasks.length));
    const message = job.gate?.status === "error" ? job.gate.reason : updatedTask.gate?.delay?.reason;
    const cause = wasGateInterrupted(builder.snapshot, job) ? "interrupted" : "crashed";
    builder.emitEvent(createGateRetryEvent(updatedTask, message ? { cause: "error", message } : { cause }));
  }
  return null;
}

/** Returns the event for a gate or a landing that ended without a result: `task` is held, or it is retried for `cause`. */
export function createGateRetryEvent(task: Task, cause: GateRetryCause): LoopEvent {
  const [gate, gateHold] = [getGateName(task), findGateHold(task)?.hold];
  if (gateHold) return { type: "gate_held", task: task.id, gate, reason: gateHold.reason };
  return { type: "gate_retried", task: task.id, gate, ...cause };
}

/** A system shutdown signals the loop and its gates at once, so a gate may exit before the loop stops it. */
const wasGateInterrupted = ({ stopping }: LoopSnapshot, { launched, stopped, rebooted }: JobState): boolean =>
  stopping || stopped || !launched || rebooted === true;

function applyGateExit({ snapshot }: DecisionBuilder, task: Task, job: JobState): Task {
  const { gate, launched, rebooted, readError } = job;
  if (gate?.status === "refused")
    return blockGate(task, "refused", { reason: gate.reason, branch_moved: gate.branch_moved }, snapshot);
  if (gate?.status === "error") return recordGateError(task, gate, snapshot);
  if (readError && !rebooted)
    return recordGateError(task, { cause: "failure", reason: readError, retry_at: null }, snapshot);
  const crashedTask = updateGateRun(task, { crash_boot_id: snapshot.bootId });
  if (!gate && launched && !rebooted)
    return blockGate(crashedTask, "no_record", { reason: "its gate exited without a record" }, snapshot);
  return wasGateInterrupted(snapshot, job)
    ? updateGateRun(task, { status: "interrupted" })
    : recordGateCrash(crashedTask, snapshot);
}

/**
 * A shutdown may end a gate long before it signals the loop, which cannot distinguish that from a crash. A crash
 * therefore counts only until the next boot.
 */
export function resetCrashesBeforeReboot(builder: DecisionBuilder): void {
  for (const task of builder.listTasksWithStatus("review.verifying", "review.integrating")) {
    const { bootId } = builder.snapshot;
    if ((task.gate?.crash_boot_id ?? bootId) === bootId) continue;
    const updatedTask = builder.putTask(resetGateCrashes(task));
    if (task.gate?.hold && !updatedTask.gate?.hold)
      builder.emitEvent(createGateRetryEvent(updatedTask, { cause: "interrupted" }));
  }
}

/** Returns `false` while the gate of `task` is running, is in backoff, or is held with unchanged inputs. */
export function mayStartGate(builder: DecisionBuilder, task: Task): boolean {
  const { snapshot } = builder;
  const { gate } = task;
  if (!snapshot.mayLaunch || snapshot.fullDirectory || task.jobs_to_stop.length > 0 || gate?.status === "started")
    return false;
  if (!gate?.hold) return isDelayElapsed(gate?.delay ?? null, snapshot);
  const { hold } = gate;
  if (hold.branch_moved)
    return getBranchTipObservedAfter(snapshot, getTaskBranch(snapshot.config, task), hold.at) === task.head_sha;
  if (gate.config_hash !== snapshot.configHash) return true;
  if (hold.is_target_busy) return false;
  const targetTip = hasStatus(task, "review.integrating") ? getTargetTipObservedAfter(snapshot, task, hold.at) : null;
  // A crashed gate recorded no `main_sha`, so the first observed tip becomes the baseline for later polls.
  if (targetTip && !hold.main_sha) builder.putTask(updateGateRun(task, { hold: { ...hold, main_sha: targetTip } }));
  return targetTip !== null && hold.main_sha !== null && targetTip !== hold.main_sha;
}
