import { once } from "node:events";
import { createServer } from "node:net";
import { onTestFinished } from "vitest";

async function listenOnFreePort(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server.address().port;
}

/** Starts `server` on a free loopback port, and closes it when the test finishes. */
export async function startTestServer(server) {
  const port = await listenOnFreePort(server);
  onTestFinished(() => void server.close().closeAllConnections?.());
  return { port, url: `http://127.0.0.1:${port}` };
}

export async function findFreePort() {
  await using server = createServer();
  return await listenOnFreePort(server);
}
