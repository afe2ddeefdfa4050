import { closest, distance } from "fastest-levenshtein";

/**
 * Replaces the control characters in `text`, except newlines and tabs, with visible symbols, so that a terminal does
 * not interpret them.
 */
export function escapeControlCharacters(text: string): string {
  return text.replaceAll("\r\n", "\n").replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, (character) => {
    const code = character.charCodeAt(0);
    return code < 0x20 ? String.fromCharCode(0x2400 + code) : "\ufffd";
  });
}

/**
 * Removes the color sequences from `output`, which test runners write even to a file, and escapes its other control
 * characters. Do not use it for a command or a diff, in which every character must stay visible.
 */
export const sanitizeProgramOutput = (output: string): string =>
  // biome-ignore lint/suspicious/noControlCharactersInRegex: an SGR sequence starts with ESC
  escapeControlCharacters(output.replace(/\x1b\[[\d;:]*m/g, ""));

/** Returns `text` as one printable, well-formed line of at most `maxLength` characters. */
export function toSingleLine(text: string, maxLength = Number.POSITIVE_INFINITY): string {
  const line = escapeControlCharacters(text.trim().replace(/\s+/g, " "));
  return (line.length > maxLength ? `${line.slice(0, maxLength - 1)}…` : line).toWellFormed();
}

/** Like `toSingleLine`, but omits the middle of `text`, because a reason may end with a command to run. */
export function toElidedLine(text: string, maxLength: number): string {
  const line = toSingleLine(text);
  const halfLength = Math.floor((maxLength - 3) / 2);
  return line.length > maxLength ? `${line.slice(0, halfLength)} … ${line.slice(-halfLength)}`.toWellFormed() : line;
}

/** Serializes at most `maxValues` nested values of `value` as JSON, so that deep nesting cannot overflow the stack. */
export function stringifyTruncated(value: unknown, maxValues: number): string {
  let remainingCount = maxValues;
  return JSON.stringify(value, (_, nestedValue: unknown) => (remainingCount-- > 0 ? nestedValue : undefined)) ?? "";
}

/** Replaces the middle of `text` with an ellipsis line if it is longer than `maxLength`. */
export const truncateMiddle = (text: string, maxLength: number): string =>
  text.length > maxLength ? `${text.slice(0, maxLength / 2)}\n…\n${text.slice(-maxLength / 2)}`.toWellFormed() : text;

export const getFirstLine = (text: string): string => text.trimStart().split("\n", 1)[0] ?? "";

export const abbreviateSha = (sha: string): string => sha.slice(0, 7);

export const formatCount = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** Returns the first `maxCount` of `items`, and then an item such as `and 2 more` if any is omitted. */
export const truncateList = (items: string[], maxCount: number): string[] =>
  items.length > maxCount ? [...items.slice(0, maxCount), `and ${items.length - maxCount} more`] : items;

/** Returns a text such as `a, b and 2 more`, with at most `maxCount` of `items`. */
export const formatTruncatedList = (items: string[], maxCount: number): string =>
  [items.slice(0, maxCount).join(", "), ...truncateList(items, maxCount).slice(maxCount)].join(" ");

/** Wraps `text` in a Markdown code fence that is longer than any run of backticks in it. */
export function formatCodeBlock(text: string): string {
  const longestRunLength = (text.match(/`+/g) ?? []).reduce(
    (maxRunLength, backtickRun) => Math.max(maxRunLength, backtickRun.length),
    2,
  );
  const fence = "`".repeat(longestRunLength + 1);
  return `${fence}\n${text.trimEnd()}\n${fence}`;
}

/**
 * Returns the element of `choices` with the smallest edit distance to `input`, or `null` if that exceeds `maxEdits`.
 */
export function findClosestMatch(
  input: string,
  choices: readonly string[],
  maxEdits = Number.POSITIVE_INFINITY,
): string | null {
  const normalizedInput = input.toLowerCase().slice(0, 200);
  const bestMatch = choices.length > 0 ? closest(normalizedInput, choices) : null;
  return bestMatch !== null && distance(normalizedInput, bestMatch) <= maxEdits ? bestMatch : null;
}

/** Quotes `argument` for a POSIX shell if it contains special characters. */
export const quoteShellArgument = (argument: string): string =>
  /^[\w./-]+$/.test(argument) ? argument : `'${argument.replaceAll("'", "'\\''")}'`;

export function formatBytes(bytes: number): string {
  const exponent = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  return `${(bytes / 1024 ** exponent).toFixed(exponent > 0 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][exponent]}`;
}

export function formatDuration(durationMs: number): string {
  const seconds = Math.max(0, Math.floor(durationMs / 1000));
  const [minutes, hours] = [Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  const formatTwoDigits = (value: number): string => String(value % 60).padStart(2, "0");
  if (minutes === 0) return `${seconds}s`;
  if (hours === 0) return `${minutes}m${formatTwoDigits(seconds)}s`;
  return hours < 48 ? `${hours}h${formatTwoDigits(minutes)}m` : `${Math.floor(hours / 24)}d`;
}

export const splitWords = (text: string): string[] => text.match(/\S+/g) ?? [];

/** Returns a text such as `1 attempt, 3 waits`. A `waitCount` of 0 is omitted. */
export const formatAttemptCounts = (attemptCount: number, waitCount: number): string =>
  `${formatCount(attemptCount, "attempt")}${waitCount > 0 ? `, ${formatCount(waitCount, "wait")}` : ""}`;
