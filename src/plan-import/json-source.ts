// Parses JSON and JSON Lines, with the line number of a syntax error.
import { ArcError, getErrorMessage } from "../model/errors.ts";
import { createMalformedInputError, formatOffsetLocation } from "./outline.ts";

/** A parsed value takes tens of bytes of heap even if its source is `{}`, and V8 aborts when the heap is full. */
const MAX_VALUE_COUNT = 3_000_000;

/** Returns the value of `source`. For JSON Lines, returns an array with the value of each line. */
export function parseJsonSource(source: string): unknown {
  assertValueCountWithinLimit(source);
  if (!/^\s*\{[^\n]*\}[ \t]*\n\s*\{/.test(source)) return parseJsonRange(source, 0, source.length);
  return Array.from(source.matchAll(/\S[^\n]*/g), (line) =>
    parseJsonRange(source, line.index, line.index + line[0].length),
  );
}

function assertValueCountWithinLimit(source: string): void {
  let valueCount = 0;
  let isInString = false;
  for (let offset = 0; offset < source.length; offset++) {
    const character = source[offset];
    if (character === '"') isInString = !isInString;
    else if (isInString) offset += Number(character === "\\");
    else if ((character === "," || character === "[" || character === "{") && ++valueCount > MAX_VALUE_COUNT)
      throw new ArcError("refused", `it has more than ${MAX_VALUE_COUNT} JSON values`, "split the file");
  }
}

function parseJsonRange(source: string, start: number, end: number): unknown {
  const text = source.slice(start, end);
  try {
    return JSON.parse(text);
  } catch (error) {
    const location = formatOffsetLocation(source, start + findErrorOffset(text, getErrorMessage(error)));
    const reason = getErrorMessage(error).replace(/( in JSON)? at position.*|, (\.\.\.)?".*/s, "");
    throw createMalformedInputError(
      location,
      `it is not valid JSON: ${reason}`,
      "fix the syntax; JSON does not allow comments or trailing commas",
    );
  }
}

/**
 * Returns the offset of the syntax error that `message` describes. Node reports no position for an unexpected token, so
 * that case uses a binary search for the shortest prefix of `source` with the same error.
 */
function findErrorOffset(source: string, message: string): number {
  if (!message.startsWith("Unexpected token"))
    return Number(/at position (\d+)/.exec(message)?.[1] ?? source.trimEnd().length);
  let [low, high] = [0, source.length];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (hasUnexpectedToken(source.slice(0, middle))) high = middle;
    else low = middle;
  }
  return low;
}

function hasUnexpectedToken(source: string): boolean {
  try {
    JSON.parse(source);
    return false;
  } catch (error) {
    return getErrorMessage(error).startsWith("Unexpected token");
  }
}
