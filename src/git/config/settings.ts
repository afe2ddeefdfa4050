export interface GitSetting {
  /** The key as `git config --list` prints it, with the section and the variable name in lower case. */
  key: string;
  value: string;
}

/** Every setting in the order that git reads them. `file` is `null` for a setting from the environment. */
export type GitSettings = (GitSetting & { file: string | null })[];

export function listSettingValues(settings: GitSetting[], key: string): string[] {
  const normalizedKey = key.replace(/^[^.]*|[^.]*$/g, (part) => part.toLowerCase());
  return settings.filter((setting) => setting.key === normalizedKey).map(({ value }) => value);
}

export const findLastSettingValue = (settings: GitSetting[], key: string): string | null =>
  listSettingValues(settings, key).at(-1) ?? null;

export const isSettingEnabled = (settings: GitSetting[], key: string): boolean =>
  !/^(false|no|off|0|)$/i.test(findLastSettingValue(settings, key) ?? "");

export const listRemoteNames = (settings: GitSetting[]): string[] => [
  ...new Set(settings.flatMap(({ key }) => /^remote\.(.+)\.url$/.exec(key)?.[1] ?? [])),
];

/** Parses one record of `git config --list -z`. A key without a value gets the value `true`. */
export function parseSetting(record: string): GitSetting {
  const keyEnd = record.indexOf("\n");
  return keyEnd < 0
    ? { key: record, value: "true" }
    : { key: record.slice(0, keyEnd), value: record.slice(keyEnd + 1) };
}

/** Quotes and escapes `value` for a config file. */
export const quoteConfigValue = (value: string): string =>
  `"${value.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
