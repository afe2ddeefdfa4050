// The allow-list proxy. This module is a lazy bundle, which is loaded at a sandbox's first connection.
import { Agent } from "node:http";
import type { Socket } from "node:net";
import { RequestError, Server } from "proxy-chain";
import { formatHostPattern, matchesAnyHostPattern, normalizeHostname } from "../../model/host-pattern.ts";
import { formatSandboxDenials } from "../../model/sandbox-denial.ts";
import type { ProxyPolicy } from "./proxy-policy.ts";

// proxy-chain recognizes this class by its name, which the bundler changes.
Object.defineProperty(RequestError, "name", { value: "RequestError" });

/** Returns a function that serves one client connection. */
export function createConnectionHandler(policy: ProxyPolicy): (socket: Socket) => void {
  // With NODE_USE_ENV_PROXY, Node's global agent would apply the owner's proxy a second time.
  const httpAgent = new Agent();
  const proxy = new Server({
    prepareRequestFunction({ hostname, port, isHttp }) {
      const endpoint = { hostname: normalizeHostname(hostname), port };
      if (matchesAnyHostPattern(policy.allowedHosts, endpoint))
        return { upstreamProxyUrl: policy.getUpstreamUrl(endpoint, isHttp), httpAgent };
      policy.onDenied(endpoint);
      throw new RequestError(`${formatSandboxDenials([{ kind: "host", name: formatHostPattern(endpoint) }])}\n`, 403);
    },
  });
  return (socket) => {
    // proxy-chain treats a socket without a remote address as closed, and a Unix socket has none.
    Object.defineProperty(socket, "remoteAddress", { value: "127.0.0.1" });
    proxy.server.emit("connection", socket);
  };
}
