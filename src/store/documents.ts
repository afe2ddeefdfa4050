// `plans/<id>.md` and `tasks/<id>.md`: TOML front matter between `+++` lines, then the request or the brief.
import { stringify } from "smol-toml";
import type * as z from "zod/mini";
import { ArcError } from "../model/errors.ts";
import { formatMebibytes, MAX_BYTES } from "../model/limits.ts";
import { readText } from "../system/files.ts";
import { computeSha256 } from "../system/hash.ts";
import { parseSettings } from "./settings.ts";

export function formatDocument(settings: object, body: string): string {
  if (Buffer.byteLength(body) > MAX_BYTES.brief) {
    throw new ArcError(
      "refused",
      `the text is larger than ${formatMebibytes(MAX_BYTES.brief)}`,
      "shorten it, or split the task",
    );
  }
  return `+++\n${stringify({ schema_version: 1, ...settings }).trim()}\n+++\n\n${normalizeBody(body)}\n`;
}

export function parseDocument<T>(text: string, schema: z.ZodMiniType<T>, file: string): { settings: T; body: string } {
  const parts = splitFrontMatter(text);
  if (!parts) {
    throw new ArcError(
      "refused",
      `${file} does not start with front matter`,
      'begin it with three lines: +++, title = "…", +++',
    );
  }
  return { settings: parseSettings(parts.frontMatter, schema, file, parts.lineOffset), body: parts.body };
}

/** The size limit allows for front matter in addition to a brief of the maximum size. */
export const readDocument = (path: string): string | null => readText(path, MAX_BYTES.brief + MAX_BYTES.config);

export const extractDocumentBody = (text: string): string => splitFrontMatter(text)?.body ?? normalizeBody(text);

/** The hash ignores carriage returns, a BOM, and leading and trailing whitespace. */
export const hashDocument = (text: string): string => computeSha256(text.replaceAll("\r", "").trim());

function normalizeBody(body: string): string {
  const text = body
    .replace(/^\ufeff/, "")
    .replace(/\r\n?/g, "\n")
    .trimEnd();
  return text.slice(text.lastIndexOf("\n", text.length - text.trimStart().length) + 1);
}

function splitFrontMatter(text: string): { frontMatter: string; body: string; lineOffset: number } | null {
  const delimiterPattern = /(?<=^|\n)\+\+\+[ \t]*(?=\n|$)/g;
  const [openingMatch, closingMatch] = [delimiterPattern.exec(text), delimiterPattern.exec(text)];
  if (!openingMatch || !closingMatch || text.slice(0, openingMatch.index).trim() !== "") return null;
  return {
    frontMatter: text.slice(openingMatch.index + openingMatch[0].length, closingMatch.index),
    body: normalizeBody(text.slice(closingMatch.index + closingMatch[0].length)),
    lineOffset: text.slice(0, openingMatch.index).split("\n").length - 1,
  };
}
