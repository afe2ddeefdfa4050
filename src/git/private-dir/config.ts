// Builds the config of a private git directory from an allow-list of the owner's settings.
import { isSecretName, removeUrlCredentials } from "../../model/credentials.ts";
import { type GitSetting, type GitSettings, quoteConfigValue } from "../config/settings.ts";

/** The settings that affect a commit, a checkout, a hook or a lazy fetch. */
const ALLOWED_KEY_PATTERN = new RegExp(
  `^(${[
    "core\\.(filemode|symlinks|ignorecase|precomposeunicode|autocrlf|eol|whitespace|hookspath|excludesfile|attributesfile)",
    "core\\.(commentchar|commentstring|abbrev|trustctime|checkstat|bigfilethreshold|sharedrepository)",
    "(user|author|committer)\\.(name|email)",
    "extensions\\.(objectformat|partialclone)",
    "remote\\..+\\.(url|fetch|promisor|partialclonefilter)",
    "submodule\\..+\\.(url|branch|ignore)",
    "lfs\\.(url|fetchinclude|fetchexclude)",
    "(filter|diff|merge|apply|hook|hooks|i18n)\\..+",
  ].join("|")})$`,
);

/** Disables the features whose files are not imported, and the maintenance that would copy the owner's objects. */
const FIXED_SETTINGS: GitSetting[] = Object.entries({
  "core.repositoryformatversion": "1",
  "core.bare": "false",
  "core.splitIndex": "false",
  "gc.auto": "0",
  "maintenance.auto": "false",
  "submodule.active": ".",
}).map(([key, value]) => ({ key, value }));

/** Returns the text of a config file with the allowed `settings`, without credentials, followed by `overrides`. */
export function formatPrivateConfig(settings: GitSettings, overrides: GitSetting[]): string {
  const allowedSettings = settings
    .filter(({ key, file }) => file !== null && ALLOWED_KEY_PATTERN.test(key) && !isSecretName(splitKey(key).name))
    .map(({ key, value }) => ({ key: removeUrlCredentials(key), value: removeCredentials(key, value) }));
  return [...allowedSettings, ...FIXED_SETTINGS, ...overrides].map(formatSetting).join("");
}

/** Some servers accept a token in the query of a URL. */
const removeCredentials = (key: string, value: string): string =>
  removeUrlCredentials(key.endsWith(".url") && value.includes("://") ? value.replace(/\?.*/s, "") : value);

function splitKey(key: string): { section: string; subsection: string | null; name: string } {
  const [section = "", ...parts] = key.split(".");
  const name = parts.pop() ?? "";
  return { section, subsection: parts.length > 0 ? parts.join(".") : null, name };
}

function formatSetting({ key, value }: GitSetting): string {
  const { section, subsection, name } = splitKey(key);
  const header = subsection === null ? section : `${section} ${quoteConfigValue(subsection)}`;
  return `[${header}]\n\t${name} = ${quoteConfigValue(value)}\n`;
}
