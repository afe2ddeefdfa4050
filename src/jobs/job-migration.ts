// A job outlives an upgrade of arc, and its file is locked while it runs. Older formats are therefore converted in
// memory on every read, and never rewritten.

import type { Job } from "../model/jobs.ts";
import { renameFields } from "../model/record-fields.ts";

/** The `schema_version` of the job files that this build writes. */
export const JOB_SCHEMA_VERSION = 2;

/** Maps each top-level field that has another name in format 2. */
const FORMAT_1_FIELD_NAMES = new Map([
  ["site", "host_paths"],
  ["standing", "worker_instructions"],
  ["carried_edits", "uncommitted_edits_sha"],
  ["release", "release_worktree"],
]);

/** Converts the parsed content of a job file to a `Job`. Returns `null` if it has no supported `schema_version`. */
export function migrateJob(content: unknown): Job | null {
  if (typeof content !== "object" || content === null) return null;
  const { schema_version: version, ...fields } = content as Record<string, unknown>;
  if (version !== 1 && version !== JOB_SCHEMA_VERSION) return null;
  return (version === 1 ? renameFields(fields, FORMAT_1_FIELD_NAMES) : fields) as unknown as Job;
}
