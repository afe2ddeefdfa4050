// Parses every format that `import` accepts. It is a separate bundle because of the size of the Markdown parser.
import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
import { ArcError } from "../model/errors.ts";
import { parseJsonOutline } from "./json.ts";
import { parseMarkdownOutline } from "./markdown.ts";
import { createMalformedInputError, formatOffsetLocation, type PlanOutline, type TaskMarker } from "./outline.ts";

export { formatPlanMarkdown } from "./markdown-format.ts";

const JSON_START_PATTERN = /^\s*(\/[/*][^\n]*\n\s*){0,100}(\{|\[\s*(\{|"|\]\s*$|$))/;
/**
 * Matches JSON in a code fence, as agents print it. The capture groups keep the newlines, so line numbers are
 * preserved.
 */
const FENCED_JSON_PATTERN = /^(\s*)```(?:jsonl?|ndjson)?(\n.*\n)```\s*$/is;

/** Decodes `bytes` as UTF-8, or as UTF-16 if they start with its BOM. Throws on an invalid sequence. */
export function decodePlanText(bytes: Uint8Array): string {
  try {
    return new TextDecoder(getBOMEncoding(bytes) ?? "utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new ArcError("refused", "it is not UTF-8 text", "save it as UTF-8");
  }
}

/** Parses `text`, detecting its format. Errors include a line or JSON path; the caller adds the file name. */
export function parseOutline(text: string, marker?: TaskMarker, tag?: string): PlanOutline {
  const normalizedText = text.replace(/^\ufeff/, "").replace(/\r\n?/g, "\n");
  const nulOffset = normalizedText.indexOf("\0");
  if (nulOffset >= 0)
    throw createMalformedInputError(
      formatOffsetLocation(normalizedText, nulOffset),
      "it contains a NUL byte, so it is not UTF-8 text",
      "save it as UTF-8",
    );
  const unfencedText = normalizedText.replace(FENCED_JSON_PATTERN, "$1$2");
  if (JSON_START_PATTERN.test(unfencedText)) return parseJsonOutline(unfencedText, tag);
  return parseMarkdownOutline(normalizedText, marker);
}
