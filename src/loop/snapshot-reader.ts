import { join } from "node:path";
import { readLastUsage } from "../agents/last-result.ts";
import { getAttemptPath, getJobLocation, getLandingLockPath, readJobRecord } from "../jobs/job-directory.ts";
import { computeVerdictDigest } from "../jobs/verdict-files.ts";
import { isArcError } from "../model/errors.ts";
import { JOB_FILES } from "../model/jobs.ts";
import type { JobRef } from "../model/record-fields.ts";
import { findStartedGateJob, hasStatus, isBatched, isTaskInProgress } from "../model/task.ts";
import { generateToken } from "../system/hash.ts";
import { isLockHeld } from "../system/lock.ts";
import { getBootId } from "../system/process-table.ts";
import type { LoopContext } from "./context.ts";
import { readSharedCooldowns } from "./shared-cooldowns.ts";
import type { JobState, LoopSnapshot } from "./snapshot.ts";

/** Reads the input of `computeDecision`. It writes nothing and does not use the network. */
export function readSnapshot(
  context: LoopContext,
  schedulerState: Pick<LoopSnapshot, "remote" | "scope" | "mayLaunch" | "stopping">,
): LoopSnapshot {
  // An owner's command may name or inspect any task.
  const backlog = schedulerState.scope ? context.store.readBacklog() : context.store.readWorkingSet();
  const jobs = new Map<string, JobState>();
  const verdictDigests = new Map<string, string>();
  const landingTrainTokens = new Set<string>();
  for (const task of backlog.tasks.values()) {
    const gate = findStartedGateJob(task);
    if (isTaskInProgress(task)) jobs.set(task.status.job.token, readJobState(context, task.status.job, "attempt"));
    if (gate && !jobs.has(gate.token)) jobs.set(gate.token, readJobState(context, gate, "gate"));
    if (hasStatus(task, "review.awaiting_human", "review.integrating") || isBatched(task)) {
      verdictDigests.set(task.id, computeVerdictDigest(getAttemptPath(context, task)));
    }
    const train = hasStatus(task, "review.ready_to_merge") ? task.status.landing.train : null;
    if (train && isLockHeld(getLandingLockPath(context, train))) landingTrainTokens.add(train.token);
  }
  return {
    ...backlog,
    ...schedulerState,
    jobs,
    verdictDigests,
    landingTrainTokens,
    sharedCooldowns: readSharedCooldowns(backlog),
    bootId: getBootId(),
    tokenSeed: generateToken(),
  };
}

export function readJobState(context: LoopContext, ref: JobRef, kind: "attempt" | "gate"): JobState {
  const location = getJobLocation(context, ref);
  // The lock is probed before the records are read, so that the records of a dead job are final.
  const liveness = context.launcher.probeJob(location);
  const state: JobState = { ...liveness, attempt: null, gate: null, readError: null, execution: null };
  try {
    if (kind === "attempt" && !state.alive) state.execution = readJobRecord(location, "execution");
    if (kind === "gate") state.gate = readJobRecord(location, "gate");
    else state.attempt = readJobRecord(location, "finished");
  } catch (error) {
    if (!isArcError(error)) throw error;
    state.readError = error.message;
  }
  if (state.execution && !state.attempt) state.lastUsage = readLastUsage(join(location.dir, JOB_FILES.output));
  return { ...state, launched: state.launched || state.execution !== null || state.gate !== null };
}
