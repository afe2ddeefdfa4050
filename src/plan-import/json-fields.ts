// The schemas and the formatting that the JSON formats share.
import * as z from "zod/mini";
import { ArcError } from "../model/errors.ts";
import { validateSettings } from "../store/settings.ts";
import { MAX_IMPORT_TASKS, type OutlineEntry } from "./outline.ts";

export const optionalTextSchema = z.nullish(z.string());
export const idSchema = z.union([z.string(), z.number()], "text or a number");
export const idListSchema = z.nullish(z.array(idSchema));

const MAX_FIELD_DEPTH = 5;
const COMPLETED_STATUS_PATTERN = /^(done|closed|completed?|merged|tombstone)$/i;
const OMITTED_STATUS_PATTERN = /^(cancell?ed|deferred)$/i;
/** The fields that a tracker maintains for itself, which are of no use to a worker. */
const BOOKKEEPING_FIELD_PATTERN =
  /(_at|At|_by|_id|Id|_hash|_minutes|_reason|_type)$|^(_|(id|status|priority|assignee|owner|complexity|recommendedSubtasks|expansionPrompt|compaction_level|original_size|source_repo|\w+_count)$)/;

/**
 * Validates `value` against `schema`. Checks the length of `list` first, because validation retains every issue in
 * memory.
 */
export function validateTaskList<T>(value: object, list: unknown, schema: z.ZodMiniType<T>): T {
  if (Array.isArray(list) && list.length > MAX_IMPORT_TASKS)
    throw new ArcError("refused", `it has more than ${MAX_IMPORT_TASKS} tasks`, "split the file");
  return validateSettings(value, schema, "", "refused");
}

export function parseStatus(status: string | null | undefined): Pick<OutlineEntry, "isCompleted" | "isOmitted"> {
  const isOmitted = OMITTED_STATUS_PATTERN.test(status?.trim() ?? "");
  return { isCompleted: isOmitted || COMPLETED_STATUS_PATTERN.test(status?.trim() ?? ""), isOmitted };
}

export const listOmissionNotes = (entries: OutlineEntry[]): string[] =>
  entries
    .filter(({ isOmitted }) => isOmitted)
    .map(({ location }) => `${location} is cancelled or deferred, so it is left out`);

/** Formats each non-empty field that is not bookkeeping as a Markdown section, so that unknown fields are not lost. */
export function formatFieldSections(fields: object, headingPrefix = "##"): string {
  const sections = Object.entries(fields).map(([name, value]) => {
    const text = BOOKKEEPING_FIELD_PATTERN.test(name) ? "" : formatFieldValue(value, 0);
    const words = name.replace(/(?<=[a-z])(?=[A-Z])|_/g, " ").toLowerCase();
    return text.trim() && `${headingPrefix} ${words.charAt(0).toUpperCase()}${words.slice(1)}\n\n${text}`;
  });
  return sections.filter(Boolean).join("\n\n");
}

function formatFieldValue(value: unknown, depth: number): string {
  if (value === null || typeof value !== "object") return String(value ?? "");
  if (depth > MAX_FIELD_DEPTH) return "…";
  return Object.entries(value)
    .filter(([name]) => !BOOKKEEPING_FIELD_PATTERN.test(name))
    .map(([name, item]) => {
      const text = formatFieldValue(item, depth + 1).replaceAll("\n", "\n  ");
      return `- ${Array.isArray(value) ? "" : `${name}: `}${text}`;
    })
    .join("\n");
}
