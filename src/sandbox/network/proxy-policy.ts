import { type Endpoint, formatHostPattern, matchesAnyHostPattern } from "../../model/host-pattern.ts";
import type { SandboxDenial } from "../../model/sandbox-denial.ts";
import type { SandboxGrant } from "../policy.ts";
import type { ConfiguredProxy } from "./jvm-proxies.ts";
import { matchesExclusion, selectUpstreamProxy } from "./upstream.ts";

export interface ProxyPolicy {
  allowedHosts: string[];
  /** Returns the URL of the owner's proxy for `endpoint`, or `undefined` to connect directly. */
  getUpstreamUrl(endpoint: Endpoint, isPlainHttp: boolean): string | undefined;
  onDenied(endpoint: Endpoint): void;
}

/**
 * Returns the policy that allows the hosts of `grants` and `registries`. `registries.proxy`, a package manager's
 * proxy, applies only to the registries, and only if the owner's `env` sets no proxy.
 */
export function createProxyPolicy(
  grants: SandboxGrant[],
  registries: { hosts: string[]; proxy: ConfiguredProxy | null },
  env: NodeJS.ProcessEnv,
  recordDenial: (denial: SandboxDenial) => void,
): ProxyPolicy {
  const unreportedHosts = grants.flatMap((grant) => grant.unreportedHosts ?? []);
  return {
    allowedHosts: [...registries.hosts, ...grants.flatMap(({ hosts = [] }) => hosts)],
    getUpstreamUrl(endpoint, isPlainHttp) {
      const isExcluded = registries.proxy?.exclusions?.some((entry) => matchesExclusion(entry.toLowerCase(), endpoint));
      const fallbackUrl =
        !isExcluded && matchesAnyHostPattern(registries.hosts, endpoint) ? registries.proxy?.url : undefined;
      return selectUpstreamProxy(env, endpoint, isPlainHttp, fallbackUrl);
    },
    onDenied(endpoint) {
      if (!matchesAnyHostPattern(unreportedHosts, endpoint))
        recordDenial({ kind: "host", name: formatHostPattern(endpoint) });
    },
  };
}
