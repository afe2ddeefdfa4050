// Runs inside the sandbox's network namespace, and forwards loopback ports to the proxy's Unix socket.
// Arguments: the socket path, then a comma-separated list of the proxy's port and the allowed ports of the host.
import { closeSync, openSync, writeSync } from "node:fs";
import { connect, createServer, type Socket } from "node:net";
import { finished, Transform } from "node:stream";

const [socketPath = "", portList = ""] = process.argv.slice(2);
const [proxyPort = 0, ...hostPorts] = portList.split(",").map(Number);

const HANDSHAKE_DELAY_MS = 50;

/**
 * Delays the first bytes in a tunnel that a client requests with `Connection: close`, as Yarn does. Node's HTTP client fails
 * with `socket hang up` if the reply to the TLS handshake is readable before it has assigned the socket to the request.
 */
function createHandshakeDelay(): Transform {
  let chunkCount = 0;
  let shouldDelay = false;
  return new Transform({
    transform(chunk: Buffer, _, callback) {
      chunkCount++;
      if (chunkCount === 1) shouldDelay = /^CONNECT .*\nconnection: close/is.test(chunk.toString("latin1"));
      if (chunkCount === 2 && shouldDelay) setTimeout(callback, HANDSHAKE_DELAY_MS, null, chunk);
      else callback(null, chunk);
    },
  });
}

function pipeSockets(client: Socket, upstream: Socket): void {
  const requestStream = client.pipe(createHandshakeDelay());
  requestStream.pipe(upstream).pipe(client);
  client.on("close", () => finished(requestStream.end(), () => upstream.destroySoon()));
  upstream.on("close", () => client.destroySoon()).on("error", () => client.destroy());
}

const connectToProxy = (): Socket => connect({ path: socketPath, allowHalfOpen: true });

/** Connects `client` to `port` on the host's loopback, through a CONNECT request to the proxy. */
function openTunnel(client: Socket, port: number): void {
  process
    .getBuiltinModule("node:http")
    .request({ method: "CONNECT", path: `localhost:${port}`, createConnection: connectToProxy })
    .on("connect", ({ statusCode }, upstream, head) => {
      if (statusCode !== 200 || client.destroyed) {
        upstream.destroy();
        client.destroy();
        return;
      }
      client.write(head);
      pipeSockets(client, upstream);
    })
    .on("error", () => client.destroy())
    .end();
}

/** Resolves to false if the address cannot be bound, as for a privileged port or a kernel without IPv6. */
function listenOnPort(host: string, port: number, handleClient: (client: Socket) => void): Promise<boolean> {
  return new Promise((resolve) => {
    createServer({ allowHalfOpen: true, noDelay: true }, (client) => handleClient(client.on("error", () => undefined)))
      .on("error", () => resolve(false))
      .listen(port, host, () => resolve(true));
  });
}

// The title keeps `pkill node` from matching this process. Signals are ignored so that a stopped agent has a network
// during its grace period. The process ends with the sandbox's PID namespace.
process.title = "arc-network";
for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, () => undefined);

void Promise.all([
  listenOnPort("127.0.0.1", proxyPort, (client) => pipeSockets(client, connectToProxy())),
  ...hostPorts.flatMap((port) =>
    ["127.0.0.1", "::1"].map((host) => listenOnPort(host, port, (client) => openTunnel(client, port))),
  ),
]).then(([isProxyListening]) => {
  if (isProxyListening) writeSync(1, "ready");
  // The launcher waits for the end of stdout. Descriptor 1 is then reopened, so that no socket receives it.
  closeSync(1);
  openSync("/dev/null", "w");
});
