// The grant that lets a trusted setup log in to the owner's package registries.
import { mkdtempDisposableSync, writeFileSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { isSecretName, removeUrlCredentials } from "../model/credentials.ts";
import { splitWords } from "../model/text.ts";
import { isLinux } from "../system/native.ts";
import { getCargoHome } from "./cache-stores.ts";
import { readOptionalText } from "./config-redaction.ts";
import { createNameMatcher } from "./environment.ts";
import { removeJvmProxies } from "./network/jvm-proxies.ts";
import { listUrlHosts } from "./network/url-hosts.ts";
import { createRules, resolveRealPath, type SandboxGrant } from "./policy.ts";
import { listConfigFiles, listToolConfigPaths } from "./tool-config.ts";

const REGISTRY_VARIABLES = splitWords(`
  NPM_TOKEN NPM_AUTH_TOKEN NODE_AUTH_TOKEN npm_config_* NPM_CONFIG_* pnpm_config_* YARN_* COREPACK_* PIP_* UV_* POETRY_*
  CARGO_REGISTRY_* CARGO_REGISTRIES_* GOPROXY MAVEN_* MVNW_* ORG_GRADLE_PROJECT_*`);

const PROJECT_CONFIG_NAMES = [".npmrc", ".yarnrc", ".yarnrc.yml", "bunfig.toml", "uv.toml", ".mvn/settings.xml"];

/** Matches `${NAME}`, `${NAME:-default}` and Maven's `${env.NAME}`. */
const VARIABLE_REFERENCE_PATTERN = /\$\{(?:env\.)?(\w+)/g;

/** The registry configuration in `checkoutPath` must be main's, because each variable that it refers to is granted. */
export function createRegistryCredentialGrant(checkoutPath: string): SandboxGrant & Disposable {
  const { env } = process;
  const ownerPaths = [
    ...listToolConfigPaths(env),
    join(getCargoHome(), "credentials.toml"),
    join(homedir(), ".m2/settings-security.xml"),
  ];
  const configText = readConfigText([...ownerPaths, ...listProjectConfigPaths(checkoutPath)]);
  const toolVariables = Object.keys(env)
    .filter(createNameMatcher(REGISTRY_VARIABLES))
    .filter((name) => !/^p?npm_config_.*proxy$|PUBLISH|PYPI_TOKEN/i.test(name));
  const containsCredential = (name: string): boolean =>
    isSecretName(name) || name.startsWith("ORG_GRADLE_") || removeUrlCredentials(env[name] ?? "") !== env[name];
  const grant: Required<Pick<SandboxGrant, "rules" | "variables" | "env">> = {
    env: {},
    rules: createRules("read", ownerPaths),
    variables: [...toolVariables.filter(containsCredential), ...listReferencedVariables(configText)],
  };

  const hosts = [...configText.split("\n"), ...toolVariables.map((name) => env[name] ?? "")].flatMap(listUrlHosts);
  const netrcText = filterNetrc(readOptionalText(env.NETRC || join(homedir(), ".netrc")) ?? "", hosts);
  using cleanup = new DisposableStack();
  let directory: string | undefined;
  const writeCopy = (name: string, text: string): string => {
    directory ??= cleanup.use(mkdtempDisposableSync(join(tmpdir(), "arc-credentials-"))).path;
    writeFileSync(join(directory, name), text, { mode: 0o600 });
    return join(directory, name);
  };
  // A proxy in these files would override the sandbox's. macOS cannot mount a copy.
  for (const { path, format } of isLinux ? listConfigFiles(env) : []) {
    if (format !== "maven" && format !== "gradle") continue;
    const text = readOptionalText(path) ?? "";
    const editedText = removeJvmProxies(text, format);
    if (editedText !== text)
      grant.rules.push({ path: resolveRealPath(path), access: "read", source: writeCopy(format, editedText) });
  }
  if (netrcText !== "") {
    const source = writeCopy("netrc", netrcText);
    const path = isLinux ? join(resolveRealPath(homedir()), ".netrc") : resolveRealPath(source);
    grant.rules.push({ path, access: "read", source });
    grant.env.NETRC = path;
  }
  const copies = cleanup.move();
  return { ...grant, [Symbol.dispose]: () => copies.dispose() };
}

/** Returns an empty value for each credential that the project's configuration refers to. Yarn fails if one is unset. */
export function buildCredentialPlaceholders(checkoutPath: string): NodeJS.ProcessEnv {
  const names = listReferencedVariables(readConfigText(listProjectConfigPaths(checkoutPath)));
  return Object.fromEntries(names.filter(isSecretName).map((name) => [name, ""]));
}

/** Returns the entries of the `.netrc` in `text` for `hosts`. The others may grant push access. */
export function filterNetrc(text: string, hosts: string[]): string {
  const hostNames = new Set(hosts.map((host) => host.replace(/:\d+$/, "")));
  return text
    .replace(/^[ \t]*#.*$/gm, "")
    .split(/(?<!\S)(?=(?:machine|default|macdef)(?!\S))/)
    .filter((entry) => hostNames.has(/^machine\s+(\S+)/.exec(entry)?.[1] ?? ""))
    .map((entry) => `${entry.trim()}\n`)
    .join("");
}

const listProjectConfigPaths = (checkoutPath: string): string[] =>
  PROJECT_CONFIG_NAMES.map((name) => join(checkoutPath, name));

/** Omits comment lines. */
const readConfigText = (paths: string[]): string =>
  paths
    .map((path) => readOptionalText(path) ?? "")
    .join("\n")
    .replace(/^[ \t]*[#;].*$/gm, "");

const listReferencedVariables = (configText: string): string[] =>
  [...configText.matchAll(VARIABLE_REFERENCE_PATTERN)].map(([, name = ""]) => name);
