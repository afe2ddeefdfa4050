// Formats text for a forge, which turns `@name` into a notification and `fixes #1` into a closed issue.
import { escapeControlCharacters, formatCodeBlock, toSingleLine } from "../model/text.ts";

/** GitHub allows 256 characters in a title, and Gitea 255. */
const MAX_TITLE_LENGTH = 255;
/** GitHub's limit for the body of a pull request or a comment. */
export const MAX_BODY_BYTES = 65_536;
const MAX_BLOCK_WIDTH = 90;

/** U+2060 is invisible, and ends a mention or a reference. */
const WORD_JOINER = "\u2060";
/** Matches the position inside `@name`, `#1`, `!1` and `GH-1`, and inside a closing keyword that precedes a URL. */
const REFERENCE_PATTERN =
  /(?<=@)(?=[^\s\u2060])|(?<=[#!]|\bGH-)(?=\d)|(?<=\b(?:clos|fi|resolv|reop))(?=[a-z]{1,4}\W{1,20}https?:)/gi;
/** Gitea treats a pull request whose title has one of these prefixes as a draft. */
const DRAFT_PREFIX_PATTERN = /^(\[?W)(?=IP[:\]])/i;

const SECTION_START = "<!-- arc:begin -->";
const SECTION_END = "<!-- arc:end -->";

/** Makes the mentions and issue references in `text` inert, without changing how it is displayed. */
export const escapeReferences = (text: string): string => text.replace(REFERENCE_PATTERN, WORD_JOINER);

/** Returns `text` as the title of a pull request. */
export const formatTitle = (text: string): string =>
  toSingleLine(
    escapeReferences(text.trim()).replace(DRAFT_PREFIX_PATTERN, `$1${WORD_JOINER}`),
    MAX_TITLE_LENGTH,
  ).toWellFormed();

/** Returns Markdown that displays `text` literally, with no mention, reference, image or HTML. */
export const formatLiteralText = (text: string): string =>
  escapeReferences(escapeControlCharacters(text)).replace(/[\\`*_[\]<>&|~#$]/g, "\\$&");

/** Like `formatLiteralText`, but keeps the line breaks and the indentation of `text`, in a code block. */
export const formatLiteralBlock = (text: string): string =>
  formatCodeBlock(escapeReferences(escapeControlCharacters(text).split("\n").flatMap(wrapLine).join("\n")));

/** Breaks `line` at spaces, because a forge does not wrap a code block. A longer word stays whole. */
function wrapLine(line: string): string[] {
  const rows: string[] = [];
  for (const word of line.split(/(?<=\S) (?=\S)/)) {
    const row = rows.at(-1);
    if (row === undefined || row.length + word.length >= MAX_BLOCK_WIDTH) rows.push(word);
    else rows[rows.length - 1] = `${row} ${word}`;
  }
  return rows;
}

/** Returns `body` with `content` as arc's section, which is appended if `body` has none. Keeps all other text. */
export function replaceMarkedSection(body: string, content: string): string {
  const section = `${SECTION_START}\n${content.replace(/<!--(?= arc:)/g, `$&${WORD_JOINER}`).trim()}\n${SECTION_END}`;
  const startIndex = body.lastIndexOf(SECTION_START);
  const endIndex = startIndex < 0 ? -1 : body.indexOf(SECTION_END, startIndex);
  if (endIndex < 0) return body.trim() ? `${body}\n\n${section}` : section;
  return body.slice(0, startIndex) + section + body.slice(endIndex + SECTION_END.length);
}
