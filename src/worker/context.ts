import type { AttemptFinished } from "../model/records.ts";
import type { DiskSpaceMonitor } from "../system/disk-space.ts";
import type { BranchContext } from "../task-branch/context.ts";
import type { AttemptLimits } from "./limits.ts";

/** The fields of AttemptFinished that classify the end of an attempt. */
export type AttemptResult = Pick<AttemptFinished, "ending" | "outcome" | "reason">;

/** The fields of AttemptFinished that the steps set as they run, so that they are recorded if a later step throws. */
export type PartialAttemptRecord = Pick<
  AttemptFinished,
  | "report"
  | "question"
  | "retry_at"
  | "spend"
  | "model"
  | "unpriced_model"
  | "base_sha"
  | "start_base_sha"
  | "is_note_ignored"
  | "head_sha"
  | "replaces_sha"
  | "saved_ref"
  | "displaced"
>;

/** The state that the steps of an attempt share. Calls on `git` are aborted by `limits.signal`. */
export interface AttemptContext extends BranchContext {
  limits: AttemptLimits;
  diskMonitor: DiskSpaceMonitor;
  partialRecord: PartialAttemptRecord;
  /** `preparation` until the worker exits, and then the worker's outcome. */
  outcome: string;
}
