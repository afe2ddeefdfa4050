// The `key: value` lines directly under a title in a Markdown plan. Each field of a settings schema has a key: its name
// with hyphens for underscores.
import type * as z from "zod/mini";
import { ID_PATTERN } from "../model/ids.ts";
import { planSettingsSchema } from "../model/plan.ts";
import { taskSettingsSchema } from "../model/task-settings.ts";
import { toSingleLine } from "../model/text.ts";
import { createMalformedInputError } from "./outline.ts";

type FieldSchemas = Record<string, z.ZodMiniType>;
type SettingValues = Record<string, unknown>;

/** The suffix of a key whose value is a JSON string, which can contain line breaks and surrounding whitespace. */
const JSON_KEY_SUFFIX = "-json";
/** Keys are case-sensitive, so a sentence that begins with `Check:` is not a settings line. */
const SETTING_LINE_PATTERN = /^([a-z-]{1,40}):(?=\s|$)/;
const BOOLEAN_VALUES = new Map(Object.entries({ true: true, yes: true, false: false, no: false }));

const toSettingKey = (field: string): string => (field === "checks" ? "check" : field.replaceAll("_", "-"));

/** Parses and formats the settings lines of one kind of item. */
class SettingsSyntax<Settings extends object> {
  private readonly fieldsByKey: Map<string, string>;

  constructor(private readonly schemas: FieldSchemas) {
    const fields = Object.keys(schemas).filter((field) => field !== "title" && field !== "after");
    this.fieldsByKey = new Map(fields.map((field) => [toSettingKey(field), field]));
  }

  /** Returns the key of the settings line `text`, or `undefined` if `text` is not a settings line. */
  findKey(text: string): string | undefined {
    const key = SETTING_LINE_PATTERN.exec(text)?.[1];
    return key && this.findField(key) ? key : undefined;
  }

  /** Returns `settings` with the settings line `text` applied. Throws if its value is invalid. */
  applyLine(settings: Partial<Settings>, text: string, location: string): Partial<Settings> {
    const key = this.findKey(text) as string;
    const field = this.findField(key) as string;
    const rawValue = text.slice(key.length + 1).trim();
    const value = key.endsWith(JSON_KEY_SUFFIX) ? parseJsonString(rawValue) : unwrapCodeSpan(rawValue);
    const { checks = [] } = settings as { checks?: string[] };
    const candidates =
      field === "checks"
        ? [[...checks, value]]
        : [value, BOOLEAN_VALUES.get(value?.toLowerCase() ?? ""), Number(value)];
    const validValue = candidates.find((item) => item !== undefined && this.schemas[field]?.safeParse(item).success);
    if (rawValue && value !== null && validValue !== undefined) return { ...settings, [field]: validValue };
    throw createMalformedInputError(
      location,
      `the value of ${key}: is missing or invalid${rawValue && ` ("${toSingleLine(rawValue, 80)}")`}`,
      `give ${field === "checks" ? "a shell command, such as `check: npm test`" : `a valid value of ${field}`}; if this is prose, capitalize it`,
    );
  }

  formatLines(settings: Partial<Settings>): string[] {
    return [...this.fieldsByKey].flatMap(([key, field]) =>
      [(settings as SettingValues)[field] ?? []].flat().map((value) => {
        const text = String(value);
        const isPlain = /^\S(.*\S)?$/.test(text) && !/[\p{Cc}\u00a0]/u.test(text) && unwrapCodeSpan(text) === text;
        return isPlain ? `${key}: ${text}` : `${key}${JSON_KEY_SUFFIX}: ${formatJsonString(text)}`;
      }),
    );
  }

  private findField(key: string): string | undefined {
    return this.fieldsByKey.get(key.endsWith(JSON_KEY_SUFFIX) ? key.slice(0, -JSON_KEY_SUFFIX.length) : key);
  }
}

export const TASK_SETTINGS_SYNTAX = new SettingsSyntax<z.output<typeof taskSettingsSchema>>(taskSettingsSchema.shape);
export const PLAN_SETTINGS_SYNTAX = new SettingsSyntax<z.output<typeof planSettingsSchema>>(planSettingsSchema.shape);

/** Returns the plan or task id of an `id:` line, or `undefined` if `text` is any other line. */
export function parseIdLine(text: string): string | undefined {
  const id = /^id: +(\S+)\s*$/.exec(text)?.[1];
  return id && ID_PATTERN.test(id) ? id : undefined;
}

/** Also escapes no-break spaces, which the Markdown parser replaces. */
export const formatJsonString = (text: string): string => JSON.stringify(text).replaceAll("\u00a0", "\\u00a0");

/** Returns the value of the JSON string literal `text`, or `null` if `text` is not one. */
export function parseJsonString(text: string): string | null {
  try {
    return text.startsWith('"') ? JSON.parse(text) : null;
  } catch {
    return null;
  }
}

/** Removes the backticks if all of `value` is one code span. A shell would execute the output of the quoted command. */
function unwrapCodeSpan(value: string): string {
  const [fence] = /^`+/.exec(value) ?? [];
  if (!fence || !value.endsWith(fence)) return value;
  const content = value.slice(fence.length, -fence.length);
  return content.includes(fence) ? value : content.trim();
}
