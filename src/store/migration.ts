// Converts format 1 plan and task records to format 2 as they are read. The next write stores the converted record.
// Format 1 has no train records: the loop creates one for any train that a task refers to and that has none.

import { basename } from "node:path";
import * as z from "zod/mini";
import { getItemKind } from "../model/ids.ts";
import { renameFields } from "../model/record-fields.ts";

/** Converts the fields in `shape`, keeps the other fields, and then renames keys according to `names`. */
const convertObject = (shape: z.core.$ZodLooseShape, names: Record<string, string> = {}) =>
  z.pipe(
    z.looseObject(shape),
    z.transform((record) => renameFields(record, new Map(Object.entries(names)))),
  );

const jobRefSchema = convertObject({}, { folder: "directory" });
const versionSchema = z.pipe(
  z.literal(1),
  z.transform(() => 2),
);

/** Format 1 stored a command only for a push to a protected branch. */
const holdSchema = convertObject(
  {
    command: z.pipe(
      z.optional(z.string()),
      z.transform((command) => command !== undefined),
    ),
  },
  { command: "is_target_protected" },
);

/** At the reverify limit, format 1 stored this text as `reason` and moved the failure to the start of `detail`. */
const REVERIFY_LIMIT_PATTERN = /^the task used (\d+) automatic reverifies and \[limits\] max_auto_reverify is (\d+)$/;

const statusSchema = z.pipe(
  z.looseObject({
    job: z.optional(jobRefSchema),
    landing: z.optional(convertObject({ train: jobRefSchema })),
    reason: z.optional(z.string()),
    detail: z.optional(z.string()),
  }),
  z.transform((status) => {
    const [, usedCount, maxCount] = REVERIFY_LIMIT_PATTERN.exec(status.reason ?? "") ?? [];
    if (usedCount === undefined) return status;
    const [reason, ...paragraphs] = (status.detail ?? "").split("\n\n");
    return {
      ...status,
      reason,
      detail: paragraphs.join("\n\n"),
      reverify_limit: { used: Number(usedCount), max: Number(maxCount) },
    };
  }),
);

const taskSchema = convertObject(
  {
    schema_version: versionSchema,
    status: statusSchema,
    gate: z.nullable(
      convertObject(
        { job: jobRefSchema, hold: z.nullable(holdSchema) },
        { deaths: "crash_count", errors: "error_count", config: "config_hash" },
      ),
    ),
    cost: convertObject({}, { forgiven: "budget_offset_micros" }),
    abandoned: z.array(jobRefSchema),
  },
  { untidy: "cleanup_pending", abandoned: "jobs_to_stop", notices: "pending_hook_events", reworks: "rework_notes" },
);

const planSchema = convertObject(
  { schema_version: versionSchema, paused: z.nullable(convertObject({}, { was: "previous_auto" })) },
  { forgiven_micros: "budget_offset_micros" },
);

/** Returns `schema`, preceded by the conversion if `record`, the content of the file at `path`, has format 1. */
export function addMigration<T>(schema: z.ZodMiniType<T>, record: unknown, path: string): z.ZodMiniType<T> {
  if ((record as { schema_version?: unknown } | null | undefined)?.schema_version !== 1) return schema;
  const conversion: z.ZodMiniType = getItemKind(basename(path)) === "plan" ? planSchema : taskSchema;
  return z.pipe(conversion, schema);
}
