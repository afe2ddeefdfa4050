// The `host[:port]` patterns of the sandbox's network allow-list.

export interface Endpoint {
  /** Lower case. An IPv6 address is in brackets, and every loopback address is `localhost`. */
  hostname: string;
  port: number;
}

export const LOOPBACK_HOSTNAME = "localhost";
const DEFAULT_PORTS = [80, 443];
const MAX_PORT = 65_535;
const HOST_PATTERN_SYNTAX = /^((?:(?:\*[\w-]*|[\w-]+)\.)*[\w-]+|\[[\da-f:.]+\])(?::([1-9]\d{0,4}))?$/i;

export const HOST_PATTERN_HINT =
  'like "example.com", "*.example.com" or "localhost:5432": no scheme or path, and localhost needs a port';

export function normalizeHostname(hostname: string): string {
  const name = hostname.toLowerCase().replace(/\.$/, "");
  if (["127.0.0.1", "0.0.0.0", "::1", "[::1]"].includes(name)) return LOOPBACK_HOSTNAME;
  return name.includes(":") && !name.startsWith("[") ? `[${name}]` : name;
}

/** Returns `null` if `pattern` is invalid. A pattern without a port has the HTTP and HTTPS ports. */
export function parseHostPattern(pattern: string): { hostname: string; ports: number[] } | null {
  const [, name, port] = HOST_PATTERN_SYNTAX.exec(pattern) ?? [];
  if (name === undefined) return null;
  const hostname = normalizeHostname(name);
  if (port === undefined) return hostname === LOOPBACK_HOSTNAME ? null : { hostname, ports: DEFAULT_PORTS };
  return Number(port) <= MAX_PORT ? { hostname, ports: [Number(port)] } : null;
}

/** A first label `*` in `pattern` matches one or more labels. Any other `*` matches the start of one label. */
function matchesHostPattern(pattern: string, { hostname, port }: Endpoint): boolean {
  const parsedPattern = parseHostPattern(pattern);
  if (!parsedPattern?.ports.includes(port)) return false;
  const expectedLabels = parsedPattern.hostname.split(".");
  const labels = hostname.split(".");
  const extraLabelCount = labels.length - expectedLabels.length;
  if (extraLabelCount < 0 || (extraLabelCount > 0 && expectedLabels[0] !== "*")) return false;
  return expectedLabels.every((expectedLabel, index) => {
    const label = labels[index + extraLabelCount] ?? "";
    return expectedLabel.startsWith("*") ? label.endsWith(expectedLabel.slice(1)) : label === expectedLabel;
  });
}

export const matchesAnyHostPattern = (patterns: string[], endpoint: Endpoint): boolean =>
  patterns.some((pattern) => matchesHostPattern(pattern, endpoint));

/** Returns the shortest pattern that matches the endpoint. */
export const formatHostPattern = ({ hostname, port }: Endpoint): string =>
  hostname !== LOOPBACK_HOSTNAME && DEFAULT_PORTS.includes(port) ? hostname : `${hostname}:${port}`;
