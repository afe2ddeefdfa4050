// Parses the JSON object at the end of a reviewer's final message.
import * as z from "zod/mini";
import { createLenientSchema } from "../../../agents/result.ts";
import type { ReviewFinding } from "../../../model/records.ts";
import { parseJson } from "../../../system/files.ts";

export interface ReviewResponse {
  summary: string;
  blocking: ReviewFinding[];
  suggestions: ReviewFinding[];
}

/** Findings are included in the next worker's brief, so their count and length are limited. */
const MAX_FINDINGS = 100;
const MAX_TEXT_LENGTH = 4000;
const MAX_FIELD_LENGTH = 500;

/** Returns `null` unless `text` ends with a valid response object, optionally inside a code fence. */
export function parseReviewResponse(text: string): ReviewResponse | null {
  const { data: response } = responseSchema.safeParse(parseJson(extractTrailingJsonObject(text)));
  if (!response) return null;
  return {
    summary: response.summary.trim().slice(0, MAX_TEXT_LENGTH),
    blocking: response.blocking.slice(0, MAX_FINDINGS).map(toFinding),
    suggestions: (response.suggestions ?? []).slice(0, MAX_FINDINGS).map(toFinding),
  };
}

const createStrictObjectSchema = (properties: Record<string, object>): object => ({
  type: "object",
  properties,
  required: Object.keys(properties),
  additionalProperties: false,
});
const createNullableSchema = (type: string): object => ({ type: [type, "null"] });
const findingsJsonSchema = {
  type: "array",
  items: createStrictObjectSchema({
    text: { type: "string" },
    level: createNullableSchema("string"),
    file: createNullableSchema("string"),
    line: createNullableSchema("integer"),
  }),
};

/**
 * For agents that enforce a JSON Schema. Some require every property to be listed in `required`, so optional values are
 * nullable.
 */
export const REVIEW_RESPONSE_JSON_SCHEMA = createStrictObjectSchema({
  summary: { type: "string" },
  blocking: findingsJsonSchema,
  suggestions: findingsJsonSchema,
});

const nonEmptyStringSchema = z.string().check(z.trim(), z.minLength(1));
const findingSchema = z.union([
  nonEmptyStringSchema,
  z.object({
    text: nonEmptyStringSchema,
    level: createLenientSchema(nonEmptyStringSchema),
    file: createLenientSchema(nonEmptyStringSchema),
    line: createLenientSchema(z.coerce.number().check(z.gte(1))),
  }),
]);
const responseSchema = z.object({
  summary: z.string(),
  blocking: z.array(findingSchema),
  suggestions: z.nullish(z.array(findingSchema)),
});

function toFinding(rawFinding: z.output<typeof findingSchema>): ReviewFinding {
  const { text, level, file, line }: ReviewFinding = typeof rawFinding === "string" ? { text: rawFinding } : rawFinding;
  return {
    text: text.slice(0, MAX_TEXT_LENGTH),
    ...(level && { level: level.toLowerCase().slice(0, MAX_FIELD_LENGTH) }),
    ...(file && { file: file.slice(0, MAX_FIELD_LENGTH) }),
    ...(line && { line: Math.floor(line) }),
  };
}

/**
 * Scans backward from the last `}` to its matching `{`, ignoring any preceding text or JSON. Returns an empty string if
 * there is no match.
 */
function extractTrailingJsonObject(text: string): string {
  const endIndex = text.lastIndexOf("}") + 1;
  if (/[^\s`~]/.test(text.slice(endIndex))) return "";
  let depth = 0;
  let inString = false;
  for (let index = endIndex - 1; index >= 0; index--) {
    // In valid JSON an opening quote is never preceded by a backslash, so such a quote inside a string is escaped.
    if (text[index] === '"' && !(inString && text[index - 1] === "\\")) inString = !inString;
    else if (!inString && text[index] === "}") depth++;
    else if (!inString && text[index] === "{" && --depth === 0) return text.slice(index, endIndex);
  }
  return "";
}
