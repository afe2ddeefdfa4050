// The records that the relay writes in the directory of a remote job.

import { join } from "node:path";
import { tryReadJobRecord } from "../../jobs/job-directory.ts";
import { resolveJobQueue } from "../../model/flow.ts";
import { type AttemptJob, getSavedRefName, JOB_FILES, type Job } from "../../model/jobs.ts";
import {
  type AttemptFinished,
  type GateRecord,
  type JobPlacement,
  UNKNOWN_USAGE,
  ZERO_USAGE,
} from "../../model/records.ts";
import { getIsoTimestamp } from "../../system/clock.ts";
import { serializeJson, writeAtomicWithoutFsync, writeJson } from "../../system/files.ts";
import type { CommitTransfer } from "../protocol.ts";

export function writePlacement(job: Job, runnerName: string | null): void {
  const header = { schema_version: 1, token: job.token } as const;
  const fileName = job.kind === "attempt" ? JOB_FILES.attemptRunner : JOB_FILES.gateRunner;
  writeAtomicWithoutFsync(
    join(job.dir, fileName),
    serializeJson({ ...header, queue: resolveJobQueue(job), runner: runnerName } satisfies JobPlacement),
  );
  if (runnerName === null || job.kind === "attempt") return;
  writeAtomicWithoutFsync(
    join(job.dir, JOB_FILES.gate),
    serializeJson({ ...header, status: "running", spend: ZERO_USAGE } satisfies GateRecord),
  );
}

/** Writes a failed `AttemptFinished` record in place of one that the wrapper did not deliver. */
export function writeFailedAttempt(
  job: AttemptJob,
  reason: string,
  { ending = "failed", transfer }: { ending?: AttemptFinished["ending"]; transfer?: CommitTransfer } = {},
): void {
  const execution = tryReadJobRecord(job.dir, "execution");
  const savedRef = getSavedRefName(job.attempt_id);
  writeJson(join(job.dir, JOB_FILES.finished), {
    schema_version: 1,
    type: "AttemptFinished",
    token: job.token,
    attempt_id: job.attempt_id,
    finished_at: getIsoTimestamp(),
    ending,
    outcome: execution ? "terminated" : "preparation",
    reason,
    report: null,
    retry_at: null,
    spend: execution ? UNKNOWN_USAGE : ZERO_USAGE,
    base_sha: execution?.base_sha ?? job.base_sha,
    head_sha: null,
    worktree: null,
    saved_ref: transfer?.saved_refs[savedRef] ? savedRef : null,
    displaced: null,
  } satisfies AttemptFinished);
}

export function writeGateError({ dir, token }: Job, reason: string): void {
  const previousRecord = tryReadJobRecord(dir, "gate");
  const spend = previousRecord?.token === token ? previousRecord.spend : ZERO_USAGE;
  const error = { status: "error", cause: "failure", reason, retry_at: null, spend } as const;
  writeJson(join(dir, JOB_FILES.gate), { schema_version: 1, token, ...error } satisfies GateRecord);
}
