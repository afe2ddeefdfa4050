// Extracts the settings that concern a test runner from each format of config file.
import { parseXml, XmlElement } from "@rgrove/parse-xml";
import { parse as parseToml } from "smol-toml";
import { findBlocks, type LexicalSyntax, listLineTexts, parseSourceLines } from "../source-lines.ts";

/** Maps the name of each setting to its lines. The empty name represents the whole file. */
export type Settings = Map<string, string[]>;

/** Throws if `source` is malformed. */
export type SettingsReader = (source: string, path: string) => Settings;

/** Maps the dotted key of each scalar in `value` to its values. The items of an array share a key. */
function flattenValue(value: unknown, key = "", settings: Settings = new Map()): Settings {
  if (Array.isArray(value)) for (const element of value) flattenValue(element, key, settings);
  else if (typeof value === "object" && value !== null) {
    for (const [name, child] of Object.entries(value)) flattenValue(child, key ? `${key}.${name}` : name, settings);
  } else settings.getOrInsert(key, []).push(...String(value).trim().split(/\n\s*/));
  return settings;
}

/** Converts `element` to nested objects. A Maven plugin is keyed by its `artifactId`. */
function convertXmlElement(element: XmlElement): unknown {
  const children = element.children.filter((child) => child instanceof XmlElement);
  if (children.length === 0) return element.text;
  const artifactId = element.name === "plugin" && children.find(({ name }) => name === "artifactId")?.text;
  const value = children.map((child) => ({ [child.name]: convertXmlElement(child) }));
  return artifactId ? { [artifactId]: value } : value;
}

/** Parses INI and properties files. An indented line continues the preceding value. */
function parseIni(source: string): unknown {
  const entries: Record<string, string>[] = [];
  let [section, key] = ["", ""];
  for (const line of source.split(/\r?\n/).filter((text) => !/^\s*([#;]|$)/.test(text))) {
    const separatorIndex = /^\s/.test(line) && key ? -1 : line.search(/[=:]/);
    if (line.startsWith("[")) [section, key] = [`${line.trim().slice(1, -1)}.`, ""];
    else {
      if (separatorIndex >= 0) key = line.slice(0, separatorIndex).trim();
      const value = line.slice(separatorIndex + 1).trim();
      if (value) entries.push({ [section + key]: value });
    }
  }
  return entries;
}

const PARSERS = {
  json: (source: string): unknown => JSON.parse(source.trimStart()),
  toml: (source: string): unknown => parseToml(source),
  xml: (source: string): unknown =>
    convertXmlElement(parseXml(source, { ignoreUndefinedEntities: true }).root as XmlElement),
  ini: parseIni,
};

/** Returns a reader of the settings whose dotted key matches `keyPattern`, with the values that match `valuePattern`. */
export const createKeyReader =
  (format: keyof typeof PARSERS, keyPattern: RegExp, valuePattern = /./): SettingsReader =>
  (source) =>
    new Map(
      [...flattenValue(PARSERS[format](source))]
        .filter(([key]) => keyPattern.test(key))
        .map(([key, values]) => [key, values.filter((value) => valuePattern.test(value))]),
    );

/** Returns a reader of the blocks of code whose annotations and first line match `headerPattern`. */
export const createBlockReader =
  (syntax: LexicalSyntax, headerPattern: RegExp): SettingsReader =>
  (source) => {
    const blocks = findBlocks(parseSourceLines(source, syntax), ({ text, indentation }, annotations) =>
      headerPattern.test(`${annotations}\n${" ".repeat(indentation)}${text.slice(0, 500)}`),
    );
    return new Map([["", blocks.flatMap(({ lines }) => listLineTexts(lines))]]);
  };

/** Returns a reader of all matches of `pattern`, which must have the `g` flag. */
export const createMatchReader =
  (pattern: RegExp): SettingsReader =>
  (source) =>
    new Map([["", source.match(pattern) ?? []]]);
