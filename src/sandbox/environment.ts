// Builds a sandbox's environment from an allow-list.

import { isSecretName, removeUrlCredentials } from "../model/credentials.ts";
import { splitWords } from "../model/text.ts";
import { TOOLCHAIN_PATH_VARIABLES } from "./toolchains.ts";

/** The locale, certificate and toolchain variables. A name for which `isSecretName` is true is never a default. */
const DEFAULT_VARIABLES = splitWords(`
  PATH HOME USER LOGNAME SHELL PWD TERM COLORTERM NO_COLOR FORCE_COLOR CI TZ TZDIR LANG LANGUAGE LC_* LOCALE_ARCHIVE
  XDG_*_HOME XDG_*_DIRS SOURCE_DATE_EPOCH DO_NOT_TRACK ARC_* HUSKY LEFTHOOK
  GIT_AUTHOR_* GIT_COMMITTER_* GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM GIT_CONFIG_NOSYSTEM GIT_LFS_SKIP_SMUDGE EMAIL
  NODE_ENV NODE_OPTIONS NODE_USE_SYSTEM_CA npm_config_* NPM_CONFIG_* pnpm_config_* PNPM_* YARN_* COREPACK_* BUN_* DENO_*
  NVM_* FNM_* VOLTA_* NODENV_* ASDF_* MISE_* PYTHON* PIP_* PIPX_* UV_* POETRY_* PYENV_* CONDA_* MAMBA_*
  CARGO_* RUSTUP_* RUSTC* RUSTFLAGS RUSTDOCFLAGS RUST_BACKTRACE RUST_MIN_STACK
  GOPATH GOBIN GOENV GOFLAGS GOPROXY GOPRIVATE GONOPROXY GOSUMDB GONOSUMDB GOINSECURE GOTOOLCHAIN GOCACHE GOMODCACHE
  GOOS GOARCH GOEXPERIMENT GOMAXPROCS CGO_* JAVA_OPTS JAVA_TOOL_OPTIONS JDK_* MAVEN_* MVNW_* GRADLE_* SDKMAN_*
  RBENV_* RUBYOPT BUNDLE_PATH DOTNET_* CC CXX AR LD CFLAGS CXXFLAGS CPPFLAGS LDFLAGS MAKEFLAGS CMAKE_* PKG_CONFIG_*
  NIX_CC* NIX_BINTOOLS* NIX_CFLAGS_* NIX_LDFLAGS NIX_LD* NIX_SSL_CERT_FILE SDKROOT DEVELOPER_DIR HOMEBREW_PREFIX`);

export const PROXY_VARIABLES = ["http_proxy", "https_proxy", "all_proxy", "no_proxy"].flatMap((name) => [
  name,
  name.toUpperCase(),
]);

/** Variables that grant push access, or access to a process outside the sandbox. */
const HOST_ACCESS_VARIABLES = new Set(
  `ARC_FLEET_SECRET SSH_AUTH_SOCK SSH_AGENT_PID SSH_ASKPASS GIT_ASKPASS GIT_SSH GIT_SSH_COMMAND GIT_CONFIG_PARAMETERS
  GH_TOKEN GITHUB_TOKEN GH_ENTERPRISE_TOKEN GITHUB_ENTERPRISE_TOKEN GITHUB_PAT GITLAB_TOKEN GITLAB_ACCESS_TOKEN GL_TOKEN
  CI_JOB_TOKEN CI_REPOSITORY_URL GITEA_TOKEN FORGEJO_TOKEN BITBUCKET_TOKEN BITBUCKET_APP_PASSWORD AZURE_DEVOPS_EXT_PAT
  SYSTEM_ACCESSTOKEN VSCODE_GIT_IPC_HANDLE VSCODE_IPC_HOOK_CLI REMOTE_CONTAINERS_IPC DBUS_SESSION_BUS_ADDRESS TMUX NVIM
  WSL_INTEROP`.split(/\s+/),
);

/** Disables signing and credential helpers, whose files are hidden, and maintenance, which could outlive the command. */
const GIT_SETTINGS = [
  ["commit.gpgSign", "false"],
  ["tag.gpgSign", "false"],
  ["credential.helper", ""],
  ["gc.auto", "0"],
  ["maintenance.auto", "false"],
  ["rerere.enabled", "false"],
];

/** Matches a JVM system property that holds a credential. */
const SECRET_OPTION_PATTERN = /-D[\w.]{0,100}(password|token|secret)[\w.]{0,100}=\S*/gi;

const CREDENTIAL_KEY_PATTERN = /^(credential\.|url\.)|\.extraheader$/i;

export const isHostAccessVariable = (name: string): boolean => HOST_ACCESS_VARIABLES.has(name);

/** Returns a predicate for the names that match one of `patterns`, in which `*` matches any characters. */
export function createNameMatcher(patterns: string[]): (name: string) => boolean {
  const alternatives = patterns.map((pattern) => pattern.split("*").map(RegExp.escape).join(".*"));
  const expression = new RegExp(`^(?:${alternatives.join("|")})$`);
  return (name) => expression.test(name);
}

/**
 * Returns the default variables of `env` without credentials, and those that match `allowedPatterns` unchanged. Only
 * an exact name allows one of `HOST_ACCESS_VARIABLES`.
 */
function filterVariables(env: NodeJS.ProcessEnv, allowedPatterns: string[]): [string, string][] {
  const isAllowed = createNameMatcher(allowedPatterns);
  const isDefault = createNameMatcher([...DEFAULT_VARIABLES, ...TOOLCHAIN_PATH_VARIABLES]);
  return Object.entries(env).flatMap(([name, value]): [string, string][] => {
    if (value === undefined || /^(ARC_FLEET_|GIT_CONFIG_(KEY|VALUE)_)/.test(name)) return [];
    if (isHostAccessVariable(name) ? allowedPatterns.includes(name) : isAllowed(name)) return [[name, value]];
    // npm's proxy settings take precedence over the sandbox's proxy variables.
    if (!isDefault(name) || isSecretName(name) || /^p?npm_config_.*proxy$/i.test(name)) return [];
    return [[name, removeUrlCredentials(value).replace(SECRET_OPTION_PATTERN, "")]];
  });
}

export function buildSandboxEnvironment(env: NodeJS.ProcessEnv, allowedPatterns: string[]): NodeJS.ProcessEnv {
  const inheritedSettings = Object.keys(env)
    .filter((name) => name.startsWith("GIT_CONFIG_KEY_") && !CREDENTIAL_KEY_PATTERN.test(env[name] ?? ""))
    .map((name) => [env[name], env[name.replace("KEY", "VALUE")]]);
  const settings = [...inheritedSettings, ...GIT_SETTINGS];
  return Object.fromEntries([
    ...filterVariables(env, allowedPatterns),
    ...settings.flatMap(([key, value], index) => [
      [`GIT_CONFIG_KEY_${index}`, key],
      [`GIT_CONFIG_VALUE_${index}`, value],
    ]),
    ["GIT_CONFIG_COUNT", String(settings.length)],
    ["GIT_TERMINAL_PROMPT", "0"],
  ]);
}
