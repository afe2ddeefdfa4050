// Parses user-written TOML and validates it against a schema. Each error names the key and the expected value.
import { parse, TomlError } from "smol-toml";
import type * as z from "zod/mini";
import { ArcError, type ErrorKind } from "../model/errors.ts";
import { findClosestMatch, getFirstLine, stringifyTruncated, toSingleLine } from "../model/text.ts";

type Issue = z.core.$ZodIssue;
type Schema = z.core.$ZodType;

/** Matches a space that is not ASCII, a format character, or a carriage return that no line feed follows. */
const INVISIBLE_CHARACTER_PATTERN = /(?! )[\p{Z}\p{Cf}]|\r(?!$)/u;

/** `lineOffset` is the number of lines that precede `text` in `file`. */
export function parseSettings<T>(text: string, schema: z.ZodMiniType<T>, file: string, lineOffset = 0): T {
  const { schema_version: version = 1, ...table } = parseToml(text, file, lineOffset);
  if (typeof version === "number" && version > 1) {
    throw new ArcError("refused", `${file} is for a newer version of arc (schema_version ${version})`, "upgrade arc");
  }
  if (version !== 1) throw new ArcError("refused", `${file}: schema_version must be 1`, "correct the value");
  return validateSettings(table, schema, `${file}: `, "refused");
}

export function validateSettings<T>(
  value: unknown,
  schema: z.ZodMiniType<T>,
  messagePrefix: string,
  kind: ErrorKind,
): T {
  const parseResult = schema.safeParse(value, { reportInput: true });
  if (parseResult.success) return parseResult.data;
  const issues = parseResult.error.issues;
  const issue = (issues.find(({ code }) => code === "unrecognized_keys") ?? issues[0]) as Issue;
  const [message, hint] = describeIssue(issue, schema);
  throw new ArcError(kind, `${messagePrefix}${message}`, hint);
}

function parseToml(text: string, file: string, lineOffset: number): Record<string, unknown> {
  try {
    return parse(text);
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    const parserMessage = getFirstLine(error.message).replace(/^Invalid TOML document: /, "");
    const line = text.split("\n", error.line).at(-1) ?? "";
    const invisibleCharacter = INVISIBLE_CHARACTER_PATTERN.exec(line)?.[0];
    const codePoint = invisibleCharacter?.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0");
    throw new ArcError(
      "refused",
      `${file}: line ${error.line + lineOffset} is not valid TOML: ${parserMessage}`,
      `correct this line, ${codePoint ? `which has the invisible character U+${codePoint}` : "saved as UTF-8"}: ${toSingleLine(line, 80)}`,
    );
  }
}

function describeIssue(issue: Issue, schema: Schema): [message: string, hint: string] {
  const path = issue.path.map(String);
  if (issue.code === "unrecognized_keys") return describeUnknownKey(schema, path, issue.keys[0] ?? "");
  if (issue.code === "invalid_key") return describeUnknownKey(schema, path.slice(0, -1), path.at(-1) ?? "");
  const key = path.join(".").replace(/\.(\d+)(?=\.|$)/g, "[$1]");
  if (issue.input === undefined) return [`${key} is missing`, `set it to ${describeExpectedValue(issue)}`];
  const actualValue = toSingleLine(
    typeof issue.input === "number" ? String(issue.input) : stringifyTruncated(issue.input, 60),
    60,
  );
  const closestValue =
    issue.code === "invalid_value" &&
    findClosestMatch(typeof issue.input === "string" ? issue.input : actualValue, issue.values.map(String));
  return [
    `${key} must be ${describeExpectedValue(issue)}, not ${actualValue}`,
    closestValue ? `did you mean "${closestValue}"?` : "correct the value",
  ];
}

/** Suggests a similar key in `table`, or the same key in another table. */
function describeUnknownKey(schema: Schema, table: string[], key: string): [message: string, hint: string] {
  const pathInOtherTable = listKeyPaths(schema).find((keyPath) => keyPath.endsWith(`.${key}`));
  const closestKey = findClosestMatch(key, listTableKeys(schema, table), pathInOtherTable ? 1 : undefined);
  const suggestion = closestKey ? [...table, closestKey].join(".") : pathInOtherTable;
  return [
    `unknown key ${[...table, key].join(".")}; the nearest valid one is ${suggestion}`,
    "rename, move or remove the key",
  ];
}

const TYPE_NAMES: Record<string, string> = {
  string: "text in quotes",
  int: "an integer",
  number: "a number",
  boolean: "true or false",
  array: 'a list, such as ["a", "b"]',
};

function describeExpectedValue(issue: Issue): string {
  switch (issue.code) {
    case "invalid_type":
      return TYPE_NAMES[issue.expected] ?? "a table";
    case "invalid_value":
      return `one of ${issue.values.map((value) => JSON.stringify(value)).join(", ")}`;
    case "too_small":
      return issue.origin === "number" ? `at least ${issue.minimum}` : "a non-empty value";
    case "too_big":
      return `at most ${issue.maximum}${issue.origin === "string" ? " characters" : ""}`;
    default:
      return issue.message;
  }
}

/** Returns the keys that `schema` allows in the table at `path`. */
function listTableKeys(schema: Schema, path: string[]): string[] {
  const definition = (schema as z.core.$ZodTypes)._zod.def;
  const [firstKey, ...remainingKeys] = path;
  if ("innerType" in definition) return listTableKeys(definition.innerType, path);
  if (definition.type === "record")
    return firstKey === undefined
      ? [...(definition.keyType._zod.values ?? [])].map(String)
      : listTableKeys(definition.valueType, remainingKeys);
  if (definition.type !== "object") return [];
  if (firstKey === undefined) return Object.keys(definition.shape);
  return definition.shape[firstKey] ? listTableKeys(definition.shape[firstKey], remainingKeys) : [];
}

/** Returns every dotted key path of `schema`. `default` is the placeholder for a user-defined table name. */
function listKeyPaths(schema: Schema, path: string[] = []): string[] {
  const tableKeys = listTableKeys(schema, path);
  const keys =
    tableKeys.length === 0 && listTableKeys(schema, [...path, "default"]).length > 0 ? ["default"] : tableKeys;
  const nestedPaths = keys.flatMap((key) => listKeyPaths(schema, [...path, key]));
  return [...keys.map((key) => [...path, key].join(".")), ...nestedPaths];
}
