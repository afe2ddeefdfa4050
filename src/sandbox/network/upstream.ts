// Selects the owner's proxy for a connection that the sandbox allows.
import { type Endpoint, LOOPBACK_HOSTNAME } from "../../model/host-pattern.ts";

/**
 * Returns the proxy URL that `env` sets for `endpoint`, or else `fallbackUrl`. Returns `undefined` for the loopback
 * and for a host in `NO_PROXY`.
 */
export function selectUpstreamProxy(
  env: NodeJS.ProcessEnv,
  endpoint: Endpoint,
  isPlainHttp: boolean,
  fallbackUrl?: string,
): string | undefined {
  const getVariable = (name: string): string | undefined => env[name] || env[name.toUpperCase()];
  const exclusions =
    getVariable("no_proxy")
      ?.toLowerCase()
      .split(/[\s,]+/) ?? [];
  if (endpoint.hostname === LOOPBACK_HOSTNAME || exclusions.some((entry) => matchesExclusion(entry, endpoint)))
    return undefined;
  const url = getVariable(isPlainHttp ? "http_proxy" : "https_proxy") || getVariable("all_proxy") || fallbackUrl;
  return url && !url.includes("://") ? `http://${url}` : url;
}

/** `entry` is `*`, an IPv4 CIDR range, or a domain with an optional port. A domain also matches its subdomains. */
export function matchesExclusion(entry: string, { hostname, port }: Endpoint): boolean {
  const { BlockList, isIPv4 } = process.getBuiltinModule("node:net");
  const [, network = "", prefixLength] = /^([\d.]+)\/([12]?\d|3[0-2])$/.exec(entry) ?? [];
  if (isIPv4(network)) {
    const range = new BlockList();
    range.addSubnet(network, Number(prefixLength));
    return isIPv4(hostname) && range.check(hostname);
  }
  const suffix = `.${entry.replace(/^\*?\./, "")}`;
  return entry === "*" || [`.${hostname}`, `.${hostname}:${port}`].some((name) => name.endsWith(suffix));
}
