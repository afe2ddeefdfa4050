// Removes credentials and proxy settings from the text of a tool's configuration file.
import { parse, stringify } from "smol-toml";
import { isSecretName, removeUrlCredentials } from "../model/credentials.ts";
import { readText } from "../system/files.ts";

const MAX_CONFIG_BYTES = 16 * 2 ** 20;
const MAX_KEY_LENGTH = 500;

/** `lines`: one setting on each line, as in INI and simple YAML. */
export type ConfigFormat = "lines" | "toml" | "maven" | "gradle";

/** Returns `null` if `path` is missing, unreadable or too large, none of which may prevent a sandbox from starting. */
export function readOptionalText(path: string): string | null {
  try {
    return readText(path, MAX_CONFIG_BYTES);
  } catch {
    return null;
  }
}

/** Returns the key and value of `line`. The key has no registry or scope prefix, and is empty if there is no setting. */
export function parseSettingLine(line: string): { key: string; value: string } {
  const text = line.trim();
  const separator = /=|:\s|\s"/.exec(text.slice(0, MAX_KEY_LENGTH));
  if (!separator || /^[[#;]/.test(text)) return { key: "", value: "" };
  const removeQuotes = (part: string): string => part.trim().replace(/^["']|["']$/g, "");
  return {
    key: removeQuotes(text.slice(0, separator.index)).split(/[:/]/).at(-1) ?? "",
    value: removeQuotes(text.slice(separator.index + 1)),
  };
}

export const isProxyKey = (key: string): boolean => /^(https?[-_]?)?proxy$/i.test(key);

/** A credential `helper` can be a script with a password, and mise's `env` table holds arbitrary variables. */
const isRemovedKey = (key: string): boolean => isSecretName(key) || isProxyKey(key) || /^(helper|env)$/.test(key);

/** Gradle builds define their own names for credentials, so only these properties are kept. */
const GRADLE_PROPERTY_PATTERN = /^(org\.gradle|android|kotlin)\.|url$/i;

/**
 * Keeps the lines of `text` that have no setting or whose key satisfies `isAllowedKey`. Comments can contain old
 * credentials.
 */
function filterSettingLines(text: string, isAllowedKey: (key: string) => boolean): string {
  return text
    .split(/(?<!\\)\n/)
    .filter((line) => {
      const { key } = parseSettingLine(line);
      return !/^\s*[#;]/.test(line) && (key === "" || isAllowedKey(key));
    })
    .join("\n");
}

function removeSecretEntries(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(removeSecretEntries);
  if (typeof value !== "object" || value === null || value instanceof Date) return value;
  const entries = Object.entries(value).filter(([key]) => !isRemovedKey(key));
  return Object.fromEntries(entries.map(([key, entry]) => [key, removeSecretEntries(entry)]));
}

const REDACTORS: Record<ConfigFormat, (text: string) => string> = {
  lines: (text) => filterSettingLines(text, (key) => !isRemovedKey(key)),
  gradle: (text) => filterSettingLines(text, (key) => GRADLE_PROPERTY_PATTERN.test(key) && !isSecretName(key)),
  toml(text) {
    try {
      const document = parse(text);
      const redactedText = stringify(removeSecretEntries(document));
      return redactedText === stringify(document) && !text.includes("#") ? text : redactedText;
    } catch {
      return "";
    }
  },
  maven: (text) =>
    text
      .replace(/<!--[\s\S]*?(-->|$)|<(servers|proxies)\b[^>]{0,200}(?<!\/)>[\s\S]*?(<\/\2>|$)/g, "")
      .replace(/<([\w.-]+)>[^<]*<\/\1>/g, (element, name: string) => (isSecretName(name) ? "" : element)),
};

export const redactConfig = (text: string, format: ConfigFormat): string =>
  removeUrlCredentials(REDACTORS[format](text));
