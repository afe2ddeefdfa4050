// Starts the proxy of one sandbox, and builds the variables that direct programs to it.
import { once } from "node:events";
import type { AddressInfo, Socket } from "node:net";
import { LOOPBACK_HOSTNAME, parseHostPattern } from "../../model/host-pattern.ts";
import type { ProxyPolicy } from "./proxy-policy.ts";

/** The proxy's port in a private network namespace. It is below the ephemeral range, and no common tool uses it. */
const NAMESPACE_PROXY_PORT = 23_128;

export interface SandboxProxy extends Disposable {
  /** The loopback port at which the sandbox reaches the proxy. */
  port: number;
  /** `null` if the proxy listens on `port` of the host's loopback. */
  socketPath: string | null;
  /** The allowed ports of the host's loopback. */
  hostPorts: number[];
}

export async function startProxy(policy: ProxyPolicy, socketPath: string | null): Promise<SandboxProxy> {
  const sockets = new Set<Socket>();
  let connectionHandler: Promise<(socket: Socket) => void> | undefined;
  const { createServer } = process.getBuiltinModule("node:net");
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    sockets.add(socket);
    socket.on("close", () => sockets.delete(socket)).on("error", () => undefined);
    connectionHandler ??= import("./proxy-server.ts").then((module) => module.createConnectionHandler(policy));
    connectionHandler.then((handleConnection) => handleConnection(socket)).catch(() => socket.destroy());
  });
  await once(server.listen(socketPath ? { path: socketPath } : { host: "127.0.0.1", port: 0 }), "listening");
  const hostPorts = policy.allowedHosts
    .map(parseHostPattern)
    .flatMap((pattern) => (pattern?.hostname === LOOPBACK_HOSTNAME ? pattern.ports : []));
  return {
    port: socketPath ? NAMESPACE_PROXY_PORT : (server.address() as AddressInfo).port,
    socketPath,
    hostPorts: [...new Set(hostPorts)],
    [Symbol.dispose]() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

/** Returns the variables that replace the owner's proxy settings in `env` with the proxy on `port`. */
export function buildProxyEnvironment(port: number, env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const url = `http://127.0.0.1:${port}`;
  const directHosts = "localhost,127.0.0.1,::1,0.0.0.0";
  const jvmOptions = ["http", "https"].map((scheme) => `-D${scheme}.proxyHost=127.0.0.1 -D${scheme}.proxyPort=${port}`);
  const mavenOptions = ["connector.http", "transport.apache"].map(
    (name) => `-Daether.${name}.useSystemProperties=true`,
  );
  return {
    ...{ HTTP_PROXY: url, HTTPS_PROXY: url, http_proxy: url, https_proxy: url },
    ...{ NO_PROXY: directHosts, no_proxy: directHosts },
    // These override a proxy in a configuration file, which the sandbox cannot reach.
    ...{ npm_config_proxy: url, npm_config_https_proxy: url, PIP_PROXY: url, CARGO_HTTP_PROXY: url },
    // Node's fetch, Yarn, Gradle and Maven ignore the standard variables by default.
    NODE_USE_ENV_PROXY: "1",
    ...{ YARN_HTTP_PROXY: url, YARN_HTTPS_PROXY: url },
    GRADLE_OPTS: [env.GRADLE_OPTS ?? "", ...jvmOptions].join(" ").trim(),
    MAVEN_OPTS: [env.MAVEN_OPTS ?? "", ...jvmOptions, ...mavenOptions].join(" ").trim(),
  };
}
