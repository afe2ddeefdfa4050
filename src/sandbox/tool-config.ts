// Exposes the owner's git and package manager configuration to a sandbox, without its credentials.
import { writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join } from "node:path";
import { isLinux } from "../system/native.ts";
import { expandPath } from "../system/paths.ts";
import { type ConfigFormat, isProxyKey, parseSettingLine, readOptionalText, redactConfig } from "./config-redaction.ts";
import { type ConfiguredProxy, findGradleProxy, findMavenProxy } from "./network/jvm-proxies.ts";
import { listUrlHosts } from "./network/url-hosts.ts";
import { createRules, resolveRealPath, type SandboxGrant } from "./policy.ts";

interface ConfigFile {
  path: string;
  format: ConfigFormat;
  /** The variable that sets the file's path. It selects the redacted copy on macOS, which has no mounts. */
  variable?: string;
  /** The URLs in a git config are not registries, and it can include other files. */
  isGitConfig?: boolean;
}

export interface ToolConfigGrant extends Required<Pick<SandboxGrant, "rules" | "env" | "hosts">> {
  /** The first proxy that a package manager's configuration sets. */
  proxy: ConfiguredProxy | null;
}

/** Matches the keys whose value is a path that the tool reads. */
const PATH_KEY_PATTERN = /^(cafile|cert|(ssl)?cainfo|(https)?caFilePath|excludesfile|attributesfile|hookspath)$/i;

/** Matches the lines whose URLs are not registries. */
const UNRELATED_URL_PATTERN = /^init[-.]|xmlns|\.xsd/;

export function listConfigFiles(env: NodeJS.ProcessEnv): ConfigFile[] {
  const home = homedir();
  const configHome = env.XDG_CONFIG_HOME || join(home, ".config");
  const defineFile = (format: ConfigFormat, path: string, variable?: string): ConfigFile => ({
    format,
    path: expandPath((variable && (env[variable] || env[variable.toLowerCase()])) || path, home),
    variable,
  });
  const gitFiles = [
    defineFile("lines", ".gitconfig", "GIT_CONFIG_GLOBAL"),
    defineFile("lines", join(configHome, "git/config")),
    defineFile("lines", "/etc/gitconfig", "GIT_CONFIG_SYSTEM"),
  ];
  return [
    ...gitFiles.map((file) => ({ ...file, isGitConfig: true })),
    defineFile("lines", ".npmrc", "NPM_CONFIG_USERCONFIG"),
    defineFile("lines", join(process.execPath, "../../etc/npmrc"), "NPM_CONFIG_GLOBALCONFIG"),
    defineFile("lines", join(configHome, "pip/pip.conf"), "PIP_CONFIG_FILE"),
    defineFile("lines", join(configHome, "go/env"), "GOENV"),
    ...[".yarnrc", ".yarnrc.yml", ".pip/pip.conf", "/etc/pip.conf", ".condarc"].map((path) =>
      defineFile("lines", path),
    ),
    ...["pnpm/rc", "pnpm/config.yaml"].map((name) => defineFile("lines", join(configHome, name))),
    defineFile("toml", join(configHome, "uv/uv.toml"), "UV_CONFIG_FILE"),
    defineFile("toml", join(configHome, "mise/config.toml"), "MISE_GLOBAL_CONFIG_FILE"),
    ...[".bunfig.toml", "/etc/uv/uv.toml"].map((path) => defineFile("toml", path)),
    ...["config.toml", "config"].map((name) => defineFile("toml", join(env.CARGO_HOME || ".cargo", name))),
    defineFile("maven", ".m2/settings.xml"),
    defineFile("gradle", join(env.GRADLE_USER_HOME || ".gradle", "gradle.properties")),
  ];
}

/** Returns the package managers' configuration files, of which a sandbox sees only redacted copies by default. */
export const listToolConfigPaths = (env: NodeJS.ProcessEnv): string[] =>
  listConfigFiles(env).flatMap(({ path, isGitConfig }) => (isGitConfig ? [] : [path]));

/** Returns the rules for the configuration files, and the hosts that they name. Redacted copies go in `copyDirectory`. */
export function createToolConfigGrant(env: NodeJS.ProcessEnv, copyDirectory: string): ToolConfigGrant {
  const grant: ToolConfigGrant = { rules: [], env: {}, hosts: [], proxy: null };
  const visitedPaths = new Set<string>();
  const addFile = ({ path, format, variable, isGitConfig }: ConfigFile): void => {
    const text = readOptionalText(path);
    if (text === null || visitedPaths.has(resolveRealPath(path))) return;
    visitedPaths.add(resolveRealPath(path));
    const redactedText = redactConfig(text, format);
    const source = redactedText === text ? undefined : join(copyDirectory, `${visitedPaths.size}-${basename(path)}`);
    if (source) writeFileSync(source, redactedText);
    if (source && variable && !isLinux) grant.env[variable] = source;
    grant.rules.push(...createRules("read", [path]).map((rule) => ({ ...rule, source })));

    for (const { key, value } of text.split("\n").map(parseSettingLine)) {
      if (value === "") continue;
      const referencedPath = expandPath(value, dirname(path));
      if (isGitConfig && key === "path") addFile({ path: referencedPath, format, isGitConfig });
      else if (PATH_KEY_PATTERN.test(key) && /^[~/]/.test(value))
        grant.rules.push(...createRules("read", [referencedPath]));
      else if (!isGitConfig && isProxyKey(key) && /[.:]/.test(value)) grant.proxy ??= { url: value };
    }
    if (isGitConfig) return;
    if (format === "maven") grant.proxy ??= findMavenProxy(text, env);
    if (format === "gradle") grant.proxy ??= findGradleProxy(text);
    grant.hosts.push(
      ...redactedText
        .split("\n")
        .filter((line) => !UNRELATED_URL_PATTERN.test(line))
        .flatMap(listUrlHosts),
    );
  };
  for (const file of listConfigFiles(env)) addFile(file);
  return grant;
}
