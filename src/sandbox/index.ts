import { mkdtempDisposableSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ArcError } from "../model/errors.ts";
import { toSingleLine } from "../model/text.ts";
import { isLinux } from "../system/native.ts";
import { prepareAgentDirectories } from "./agent-directories.ts";
import { bubblewrapBackend } from "./bubblewrap.ts";

import { createCacheGrant } from "./caches.ts";

import { inferDenials, type SandboxRestrictions } from "./denial-inference.ts";
import { createDenialLog } from "./denial-log.ts";

import { buildSandboxEnvironment, PROXY_VARIABLES } from "./environment.ts";
import { buildProxyEnvironment, startProxy } from "./network/proxy.ts";
import { createProxyPolicy } from "./network/proxy-policy.ts";
import { listRegistryHosts } from "./network/registries.ts";
import {
  buildAccessRules,
  getAccessMode,
  getCheckoutRoot,
  isHiddenByDefault,
  removeOverriddenRules,
  type SandboxedCommand,
  type SandboxGrant,
  type SandboxOptions,
} from "./policy.ts";
import { createGitGrant } from "./private-git.ts";
import { buildCredentialPlaceholders } from "./registry-credentials.ts";
import type { SandboxScope } from "./scope.ts";
import { seatbeltBackend } from "./seatbelt.ts";
import { createShellStartupGrant } from "./shell-startup.ts";
import { createToolConfigGrant } from "./tool-config.ts";
import { listToolchainRules } from "./toolchains.ts";

export { getLoginCopyDirectory, getSessionDirectory } from "./agent-directories.ts";
export {
  CACHE_STORES,
  type CacheStore,
  DOWNLOAD_STORES,
  getCargoHome,
  isPublishable,
  listLocalBuildDirectories,
} from "./cache-stores.ts";
export { getCacheLocation, usesPnpm } from "./caches.ts";
export { readOptionalText } from "./config-redaction.ts";
export { readSandboxDenials } from "./denial-log.ts";
export { createNameMatcher, isHostAccessVariable } from "./environment.ts";
export { getCooldownDirectory } from "./known-paths.ts";
export { listRegistryHosts } from "./network/registries.ts";
export { listUrlHosts } from "./network/url-hosts.ts";
export type { SandboxGrant } from "./policy.ts";
export { createRules, expandSettingPaths, listDeniedPaths } from "./policy.ts";
export { createRegistryCredentialGrant } from "./registry-credentials.ts";
export type { AgentDirectory, SandboxScope } from "./scope.ts";
export { openStandaloneGit } from "./standalone-git.ts";

const MAX_TMPDIR_BYTES = 70;
const PROBE_TIMEOUT_MS = 20_000;
const MAX_PROBE_ATTEMPTS = 3;
const DISABLE_SANDBOX_HINT = "to run without a sandbox, set enabled = false under [sandbox] in config.toml";

const backend = isLinux ? bubblewrapBackend : seatbeltBackend;

/**
 * Returns a command that runs `argv` in the sandbox, or `argv` unchanged if `scope` is `null`. Call its `dispose` after the
 * process exits.
 */
export async function wrapInSandbox(
  argv: string[],
  env: NodeJS.ProcessEnv,
  scope: SandboxScope | null,
  options: SandboxOptions = {},
): Promise<SandboxedCommand> {
  if (!scope) return { argv, env, collectDenials: () => [], dispose: () => undefined };
  prepareAgentDirectories(options.agentDirectories ?? [], scope);
  using resources = new DisposableStack();
  const runDirectory = resources.use(createRunDirectory()).path;
  const { settings } = scope;
  const toolConfig = createToolConfigGrant(env, runDirectory);
  const toolchainRules = listToolchainRules(env, scope.worktree, [getCheckoutRoot(scope.store), scope.worktree]);
  const commonEnv = buildSandboxEnvironment(env, settings.env);
  const programOnlyVariables = (options.grants ?? [])
    .flatMap((grant) => grant.programOnlyVariables ?? [])
    .filter((name) => !(name in commonEnv));
  const grants: SandboxGrant[] = [
    { ...toolConfig, rules: removeOverriddenRules([...toolchainRules, ...toolConfig.rules], scope) },
    await createGitGrant(scope, runDirectory, options.signal),
    createCacheGrant(scope),
    ...(options.grants ?? []),
    createShellStartupGrant(programOnlyVariables, runDirectory),
  ];
  const rules = buildAccessRules(scope, { ...options, grants });
  const inheritedEnv = buildSandboxEnvironment(env, [
    ...settings.env,
    ...grants.flatMap(({ variables = [] }) => variables),
    ...(settings.network === "open" ? PROXY_VARIABLES : []),
  ]);
  const sandboxEnv: NodeJS.ProcessEnv = Object.assign(
    { ...buildCredentialPlaceholders(scope.worktree), ...inheritedEnv },
    ...[...(options.agentDirectories ?? []), ...grants].map((grant) => grant.env),
  );

  const denialLog = createDenialLog(scope.denialLogDirectory);
  const npmProxyUrl = env.npm_config_https_proxy || env.npm_config_proxy;
  const registries = {
    hosts: [...listRegistryHosts(inheritedEnv, getCheckoutRoot(scope.store)), ...toolConfig.hosts],
    proxy: npmProxyUrl ? { url: npmProxyUrl } : toolConfig.proxy,
  };
  const proxyPolicy = createProxyPolicy([...grants, { hosts: settings.allow_hosts }], registries, env, denialLog.add);
  const socketPath = isLinux ? join(runDirectory, "proxy.sock") : null;
  const proxy = settings.network === "open" ? null : resources.use(await startProxy(proxyPolicy, socketPath));
  if (proxy) Object.assign(sandboxEnv, buildProxyEnvironment(proxy.port, sandboxEnv));

  const command = backend.wrapCommand(argv, { rules, env: sandboxEnv, proxy, runDirectory });
  const isInherited = (name: string): boolean => name in command.env && !programOnlyVariables.includes(name);
  const restrictions: SandboxRestrictions = {
    isPathHidden: (path) => isHiddenByDefault(rules, scope, path),
    removedVariables: new Set(Object.keys(env).filter((name) => !isInherited(name) && !name.startsWith("ARC_"))),
    hostPorts: proxy?.hostPorts ?? null,
  };
  const commandResources = resources.move();
  return {
    ...command,
    collectDenials(output = "") {
      inferDenials(output, restrictions).forEach(denialLog.add);
      return denialLog.denials;
    },
    dispose: () => commandResources.dispose(),
  };
}

/** Creates the directory for the proxy's socket and the redacted files. A socket's path is limited to 107 bytes. */
function createRunDirectory(): Disposable & { path: string } {
  const parent = Buffer.byteLength(tmpdir()) <= MAX_TMPDIR_BYTES ? tmpdir() : "/tmp";
  return mkdtempDisposableSync(join(parent, "arc-sandbox-"));
}

/** Returns the `paths` to which a process in `scope` can write. Returns all of them if `scope` is `null`. */
export function filterWritablePaths(scope: SandboxScope | null, paths: string[]): string[] {
  if (scope === null || paths.length === 0) return paths;
  const rules = buildAccessRules(scope, {});
  return paths.filter((path) => getAccessMode(rules, path) === "write");
}

let hasProbeSucceeded = false;

/** Throws an error with a setup hint if the sandbox cannot start. Success is cached for the lifetime of the process. */
export async function assertSandboxAvailable(remainingAttempts = MAX_PROBE_ATTEMPTS): Promise<void> {
  if (hasProbeSucceeded) return;
  const { runProbeCommand } = await import("../system/probe-command.ts");
  const { status, stderr, errorMessage } = await runProbeCommand(backend.probeCommand, { timeoutMs: PROBE_TIMEOUT_MS });
  if (status === "succeeded") {
    hasProbeSucceeded = true;
    return;
  }
  // A real failure writes to stderr. A probe with no output was killed externally, which must not stop the loop.
  if (status === "failed" && !stderr && remainingAttempts > 1) return assertSandboxAvailable(remainingAttempts - 1);
  const isMissing = status === "not_found";
  const cause = isMissing ? `${backend.probeCommand[0]} is not installed` : toSingleLine(stderr || errorMessage, 300);
  const hint = `${backend.getSetupHint(isMissing)}; ${DISABLE_SANDBOX_HINT}`;
  throw new ArcError("refused", `the sandbox cannot start: ${cause}`, hint);
}
