// Styled text. A span may hold untrusted text: `truncateLine` and `wrapLine` escape control characters, and every drawn
// line passes through `truncateLine`.
import stringWidth from "string-width";
import { escapeControlCharacters } from "../../model/text.ts";

export type TextStyle =
  "red" | "green" | "yellow" | "blue" | "magenta" | "cyan" | "dim" | "bold" | "inverse" | "selected";

export interface Span {
  text: string;
  styles: TextStyle[];
}

export type Line = Span[];

/**
 * Matches text in which every character is one column wide: Latin, punctuation, arrows, box drawing and the status
 * symbols.
 */
const SINGLE_WIDTH_PATTERN =
  /^[ -~\u00a1-\u00ac\u00ae-\u024f\u2010-\u2027\u2190-\u2193\u2400-\u2426\u2500-\u25fc♥✓✗]*$/;
let graphemeSegmenter: Intl.Segmenter | undefined;

export const createSpan = (text: string, ...styles: TextStyle[]): Span => ({ text, styles });

export const createDimSpan = (text: string): Span => createSpan(text, "dim");

export const addStyle = (line: Line, style: TextStyle): Line =>
  line.map(({ text, styles }) => createSpan(text, ...styles, style));

export const measureWidth = (line: Line): number =>
  line.reduce((sum, { text }) => sum + (SINGLE_WIDTH_PATTERN.test(text) ? text.length : stringWidth(text)), 0);

/** Joins `parts` with `separator`, omitting `false` and `null`. */
export const joinSpans = (parts: (Line | Span | false | null)[], separator: Span): Line =>
  parts.filter((part) => !!part).flatMap((part, index) => (index > 0 ? [separator, part].flat() : part));

/** Returns `line` with control characters escaped, truncated with an ellipsis if it exceeds `width` columns. */
export function truncateLine(line: Line, width: number): Line {
  const spans = line.map(sanitizeSpan);
  const untruncatedSplit = splitAtWidth(spans, width);
  if (untruncatedSplit.rest.length === 0 || width <= 0) return untruncatedSplit.head;
  const { head } = splitAtWidth(spans, width - 1);
  return [...head, createSpan("…", ...(head.at(-1)?.styles ?? []))];
}

/** Returns the end of `text`, after an ellipsis if it exceeds `width` columns. The end of a path identifies it best. */
export function truncateStart(text: string, width: number): string {
  if (measureWidth([createSpan(text)]) <= width) return text;
  const characters = [...text].slice(-width);
  while (characters.length > 0 && measureWidth([createSpan(characters.join(""))]) >= width) characters.shift();
  return `…${characters.join("")}`;
}

/** Like `truncateLine`, but pads the result with spaces to exactly `width` columns. */
export function padOrTruncate(line: Line, width: number): Line {
  const truncatedLine = truncateLine(line, width);
  const paddingWidth = width - measureWidth(truncatedLine);
  return paddingWidth > 0 ? [...truncatedLine, createSpan(" ".repeat(paddingWidth))] : truncatedLine;
}

/** Returns a line of `width` columns with `right` right-aligned. `left` is truncated if both do not fit. */
export const justifyLine = (left: Line, right: Line, width: number): Line =>
  measureWidth(right) === 0
    ? padOrTruncate(left, width)
    : [...padOrTruncate(left, width - measureWidth(right) - 1), createSpan(" "), ...right];

/**
 * Wraps `line` to `width` columns, at a space if possible. `firstPrefix` starts the first line, and
 * `continuationPrefix` the others.
 */
export function wrapLine(line: Line, width: number, firstPrefix: Line = [], continuationPrefix?: Line): Line[] {
  const availableWidth = Math.max(2, width - measureWidth(firstPrefix));
  const indent = continuationPrefix ?? [createSpan(" ".repeat(measureWidth(firstPrefix)))];
  const lines: Line[] = [];
  let spans = line.map(sanitizeSpan);
  do {
    const longestFit = splitAtWidth(spans, availableWidth);
    const text = longestFit.head.map((span) => span.text).join("");
    const spaceIndex = longestFit.rest.length > 0 ? text.lastIndexOf(" ") : -1;
    const { head, rest } =
      spaceIndex > text.length / 3
        ? splitAtWidth(spans, measureWidth([createSpan(text.slice(0, spaceIndex + 1))]))
        : longestFit;
    lines.push([...(lines.length === 0 ? firstPrefix : indent), ...head]);
    spans = rest;
  } while (spans.length > 0);
  return lines;
}

const sanitizeSpan = (span: Span): Span =>
  SINGLE_WIDTH_PATTERN.test(span.text)
    ? span
    : createSpan(escapeControlCharacters(span.text).replaceAll("\t", "    ").replaceAll("\n", " "), ...span.styles);

function splitAtWidth(spans: Line, width: number): { head: Line; rest: Line; headWidth: number } {
  const head: Line = [];
  let headWidth = 0;
  for (const [index, { text, styles }] of spans.entries()) {
    const part = takePrefix(text, Math.max(0, width - headWidth), headWidth === 0);
    if (part.text) head.push({ text: part.text, styles });
    headWidth += part.width;
    if (part.length < text.length)
      return { head, headWidth, rest: [{ text: text.slice(part.length), styles }, ...spans.slice(index + 1)] };
  }
  return { head, headWidth, rest: [] };
}

/**
 * Returns the longest prefix of `text` that fits in `width` columns; `length` is the number of code units consumed.
 * Zero-width graphemes are dropped, because terminals measure them inconsistently. If `isWholeLine`, a grapheme wider
 * than `width` becomes U+FFFD, because it would not fit on a later line either.
 */
function takePrefix(
  text: string,
  width: number,
  isWholeLine: boolean,
): { text: string; width: number; length: number } {
  if (SINGLE_WIDTH_PATTERN.test(text.slice(0, width + 1))) {
    const length = Math.min(width, text.length);
    return { text: text.slice(0, length), width: length, length };
  }
  const part = { text: "", width: 0, length: 0 };
  graphemeSegmenter ??= new Intl.Segmenter();
  for (const { segment } of graphemeSegmenter.segment(text.slice(0, 16 * (width + 1)))) {
    const segmentWidth = measureWidth([createSpan(segment)]);
    const [displayText, columns] =
      isWholeLine && segmentWidth > Math.max(width, 2) ? ["\ufffd", 1] : [segment, segmentWidth];
    if (part.width + columns > width) break;
    if (columns > 0) part.text += displayText;
    part.width += columns;
    part.length += segment.length;
  }
  return part;
}
