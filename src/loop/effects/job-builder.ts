// Converts a `LaunchEffect` to the self-contained `Job` that a wrapper or a gate receives.

import { existsSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod/mini";
import { getAttemptPath, getJobLocation } from "../../jobs/job-directory.ts";
import { allowsTestChanges, isApprovedByOwner } from "../../model/approval.ts";
import { type Backlog, getPlan, getTargetBranch, getTaskBranch } from "../../model/backlog.ts";
import { appendPredecessorReports, composeTaskBrief } from "../../model/brief.ts";
import type { Config } from "../../model/config.ts";
import { listDependencyIds } from "../../model/dependencies.ts";
import { ArcError } from "../../model/errors.ts";
import { parseIdNumber } from "../../model/ids.ts";
import { type AttemptJob, JOB_FILES, type Job, type Submission } from "../../model/jobs.ts";
import { MAX_BYTES } from "../../model/limits.ts";
import type { JobRef } from "../../model/record-fields.ts";
import { indexEffectiveReverts, isUnmodifiedRevert } from "../../model/reverts.ts";
import { formatAttemptId, getFlowName, hasStatus, isBatched, type Task } from "../../model/task.ts";
import { getGateSettings } from "../../model/workers.ts";
import { getHostPaths, type Project } from "../../store/project.ts";
import { readText, tryReadRecord } from "../../system/files.ts";
import { expandPath } from "../../system/paths.ts";
import type { LaunchEffect } from "../snapshot.ts";
import { readPredecessorReports } from "./predecessor-reports.ts";

export function buildJob(project: Project, backlog: Backlog, launch: LaunchEffect): Job {
  if (launch.kind === "train") {
    const members = launch.members.map((task) => ({
      ...buildSubmission(backlog.config, task),
      allow_test_changes: allowsTestChanges(getPlan(backlog, task), task) || isApprovedByOwner(task),
      test_changes: task.test_integrity?.changes,
      is_batched: isBatched(task),
    }));
    const task = launch.members[0] as Task;
    return {
      ...buildCommonFields(project, backlog, task, launch.job),
      ...getGateSettings(task),
      kind: "train",
      is_batched: launch.members.some(isBatched),
      // The push checks main again. A push to a task's branch just before the batch is like one during it.
      tips_listed_after: launch.members.every(isBatched) ? performance.timeOrigin : undefined,
      members,
      merged_sha: hasStatus(task, "done.merged") ? task.status.merged_sha : undefined,
    };
  }
  const { task, job, budgetUsd, stack } = launch;
  const { records } = project.store;
  const brief = composeTaskBrief(task, records.readBody(task.id), getPlan(backlog, task), records.readBody(task.plan));
  const commonFields = {
    ...buildCommonFields(project, backlog, task, job),
    brief,
    checks: task.settings.checks,
    budget_usd: budgetUsd,
    stack,
    tips_listed_after: getEarliestListingTime(project, backlog, launch),
  };
  if (launch.kind === "attempt") {
    const dependencyIds = listDependencyIds({ revertsByTaskId: indexEffectiveReverts(backlog.tasks.values()) }, task);
    return {
      ...commonFields,
      kind: "attempt",
      brief: appendPredecessorReports(brief, readPredecessorReports(project, dependencyIds)),
      after: listMergedDependencies(project, dependencyIds),
      ...buildAttemptFields(project, backlog, task),
    };
  }
  const paddedIdNumbers = [task.plan, task.id].map((id) => String(parseIdNumber(id)).padStart(10, "0"));
  return {
    ...commonFields,
    kind: "verify",
    is_batched: launch.isBatched,
    ...getGateSettings(task),
    ...buildSubmission(backlog.config, task),
    allow_test_changes: allowsTestChanges(getPlan(backlog, task), task),
    rank: [getPlan(backlog, task).priority, ...paddedIdNumbers].join("-"),
    rerun: hasStatus(task, "review.verifying") && (task.status.rerun || task.status.discard),
    review_prompt: readReviewPrompt(project, backlog.config),
    earlier_review: task.earlier_review,
  };
}

/**
 * Returns the time after which a listing of the remote can serve `launch`, or `undefined` if the job must ask the remote.
 * A command that the owner runs after a push must see that push, so the listing must be later than this process's start.
 */
function getEarliestListingTime(
  project: Project,
  backlog: Backlog,
  { kind, task }: Exclude<LaunchEffect, { kind: "train" }>,
): number | undefined {
  if (kind === "attempt")
    return task.attempt === 1 ? Math.max(performance.timeOrigin, Date.parse(task.updated_at)) : undefined;
  // The first verification of a delivery can use a cached listing if a train follows, which queries the remote.
  const hasRecord = (name: string): boolean => existsSync(join(getAttemptPath(project, task), name));
  const isFirstVerification = hasRecord(JOB_FILES.execution) && !hasRecord(JOB_FILES.gate);
  return isFirstVerification && getPlan(backlog, task).auto === "merge" ? performance.timeOrigin : undefined;
}

export function getAttemptSession(config: Config, task: Task): AttemptJob["session"] {
  const reusesSession = config.worker.rework_session === "resume";
  if (reusesSession) return { id: task.id, resume: task.attempt > 1 && !task.has_worker_changed };
  const shouldResume = task.session_attempt !== null && !task.has_worker_changed;
  return { id: formatAttemptId(task, task.session_attempt ?? task.attempt), resume: shouldResume };
}

type CommonJobFields = Pick<Job, "token" | "dir" | "host_paths" | "config" | "flow" | "target">;

function buildCommonFields(project: Project, backlog: Backlog, task: Task, job: JobRef): CommonJobFields {
  const { config } = backlog;
  const target = getTargetBranch(config, getPlan(backlog, task));
  return {
    ...getJobLocation(project, job),
    host_paths: getHostPaths(project, config),
    // `fleet` is cleared because `fleet.url` may contain a password.
    config: { ...config, fleet: {} },
    flow: getFlowName(task),
    target,
  };
}

function buildAttemptFields(
  project: Project,
  backlog: Backlog,
  task: Task,
): Omit<AttemptJob, keyof CommonJobFields | "kind" | "brief" | "after" | "budget_usd"> {
  const { config } = backlog;
  const { settings } = task;
  return {
    task: task.id,
    title: settings.title,
    attempt: task.attempt,
    worker: task.worker,
    attempt_id: formatAttemptId(task),
    branch: getTaskBranch(config, task),
    session: getAttemptSession(config, task),
    is_continuation: task.session_attempt !== null,
    worker_instructions: readText(project.store.paths.workerBrief, MAX_BYTES.brief),
    previous: findPreviousAttempt(project, task),
    base_sha: task.base_sha,
    pushed_sha: task.head_sha,
    unpushed_sha: task.unpushed_sha,
    note_head_sha: task.note_head_sha,
    allow_noop: settings.allow_noop ?? false,
    stall_timeout_secs: settings.stall_timeout_secs ?? config.limits.stall_timeout_secs,
    max_wall_time_secs: settings.max_wall_time_secs ?? config.limits.max_wall_time_secs,
    release_worktree: getPlan(backlog, task).auto === "merge",
  };
}

function listMergedDependencies({ store }: Project, dependencyIds: string[]): AttemptJob["after"] {
  return dependencyIds
    .map((id) => store.records.readTask(id))
    .filter((task) => hasStatus(task, "done.merged"))
    .map(({ id, status }) => ({ task: id, commit: status.merged_sha }));
}

function buildSubmission(config: Config, task: Task): Submission {
  const { id, settings, head_sha, base_sha } = task;
  if (!head_sha || !base_sha)
    throw new ArcError(
      "io",
      `cannot verify ${id}: its record has no ${head_sha ? "base_sha" : "head_sha"}`,
      `radian arc rework ${id}`,
    );
  const branch = getTaskBranch(config, task);
  return {
    task: id,
    title: settings.title,
    attempt_id: formatAttemptId(task),
    branch,
    head_sha,
    base_sha,
    allow_noop: settings.allow_noop ?? false,
    reverts: isUnmodifiedRevert(task) ? task.reverts?.task : undefined,
    initial_base_sha: task.initial_base_sha,
    stacked_on: task.stacked_on?.map((entry) => entry.task),
    delivery_overrides: task.delivery_overrides,
  };
}

const reportSchema = z.object({ report: z.string() });

/** Returns the id and the report of the latest earlier attempt, skipping the attempts that ran no worker. */
function findPreviousAttempt(project: Project, task: Task): AttemptJob["previous"] {
  for (let attemptNumber = task.attempt - 1; attemptNumber >= 1; attemptNumber--) {
    const attemptPath = getAttemptPath(project, task, attemptNumber);
    if (!existsSync(join(attemptPath, JOB_FILES.execution)) && attemptNumber > 1) continue;
    return {
      attempt_id: formatAttemptId(task, attemptNumber),
      report: tryReadRecord(join(attemptPath, JOB_FILES.finished), reportSchema)?.report ?? null,
    };
  }
  return null;
}

function readReviewPrompt({ repository, store }: Project, { gate }: Config): string | null {
  const file = gate.review.prompt_file;
  if (!file) return null;
  const [storePath, repositoryPath] = [expandPath(file, store.paths.root), expandPath(file, repository.root)];
  const text = readText(existsSync(storePath) ? storePath : repositoryPath, MAX_BYTES.brief);
  if (text === null)
    throw new ArcError(
      "refused",
      `gate.review.prompt_file names ${repositoryPath}, which does not exist`,
      "write that file, or remove the key",
    );
  return text;
}
