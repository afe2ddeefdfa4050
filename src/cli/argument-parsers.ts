import { InvalidArgumentError } from "@commander-js/extra-typings";
import { PRIORITIES } from "../model/plan.ts";
import { findClosestMatch } from "../model/text.ts";

export function parseNonNegativeNumber(text: string): number {
  const value = Number(text);
  if (text.trim() === "" || !Number.isFinite(value) || value < 0)
    throw new InvalidArgumentError("It must be a number, 0 or more.");
  return value;
}

/** Parses a duration in seconds, which must be positive and at most one day. */
export function parseInterval(text: string): number {
  const seconds = parseNonNegativeNumber(text);
  if (seconds === 0 || seconds > 86_400) throw new InvalidArgumentError("It must be more than 0, and at most 86400.");
  return seconds;
}

const MS_PER_UNIT = { s: 1e3, m: 6e4, h: 36e5, d: 864e5, w: 6048e5 };

/** Parses an age such as `90m`, or an ISO date, to epoch milliseconds. A date without a time zone is local time. */
export function parseTimestamp(text: string): number {
  const [, unitCount, unit] = /^(\d{1,6}(?:\.\d+)?) ?([smhdw])$/.exec(text.toLowerCase()) ?? [];
  if (unit) return Date.now() - Number(unitCount) * MS_PER_UNIT[unit as keyof typeof MS_PER_UNIT];
  const timestamp = /^\d{4}-\d\d-\d\d/.test(text)
    ? Date.parse(text.length === 10 ? `${text}T00:00` : text)
    : Number.NaN;
  if (Number.isNaN(timestamp))
    throw new InvalidArgumentError("It must be like 90m, 12h, 7d, 2027-01-31 or 2027-01-31T18:00.");
  return timestamp;
}

/** Returns a case-insensitive parser for `choices`. Shell completion reads the parser's `choices` property. */
export function createChoiceParser<const Choice extends string>(choices: readonly Choice[]): (text: string) => Choice {
  const parseChoice = (text: string): Choice => {
    const choice = choices.find((candidate) => candidate.toLowerCase() === text.toLowerCase());
    if (choice) return choice;
    const suggestion = text.length > 2 && findClosestMatch(text, choices, 2);
    // Commander passes on only the message, so the suggestion uses the format of commander's suggestions.
    throw new InvalidArgumentError(
      `It must be one of ${choices.join(", ")}.${suggestion ? `\n(Did you mean ${suggestion}?)` : ""}`,
    );
  };
  return Object.assign(parseChoice, { choices });
}

export const parsePriority = createChoiceParser(PRIORITIES);

/** Parses a repeatable option whose values are separated by commas or whitespace, appending to `previousIds`. */
export const parseIdList = (text: string, previousIds: string[] = []): string[] => [
  ...previousIds,
  ...text.split(/[\s,]+/).filter(Boolean),
];

/** Parses a repeatable option, appending `value` unchanged to `previousValues`. */
export const appendValue = (value: string, previousValues: string[] = []): string[] => [...previousValues, value];
