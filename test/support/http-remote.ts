import { spawn } from "node:child_process";
import { createServer } from "node:http";
import { basename, dirname } from "node:path";
import { startTestServer } from "./servers.ts";

/**
 * Serves the bare repository `gitDir` with `git http-backend` on loopback until the test ends. Set `login` to
 * "user:password" to require authentication. If `intercept` returns true, the request is not passed to git.
 */
export async function startHttpRemote(gitDir) {
  const remote = {
    url: "",
    login: null,
    intercept: (_request, _response) => false,
    requests: [],
    openSockets: new Set(),
  };
  const server = createServer((request, response) => {
    remote.requests.push(request);
    if (remote.intercept(request, response)) return;
    if (remote.login && request.headers.authorization !== `Basic ${btoa(remote.login)}`) {
      response.writeHead(401, { "WWW-Authenticate": 'Basic realm="test"' }).end();
    } else proxyToHttpBackend(dirname(gitDir), request, response);
  });
  server.on("connection", (socket) => {
    remote.openSockets.add(socket);
    socket.on("close", () => remote.openSockets.delete(socket));
  });
  remote.url = `${(await startTestServer(server)).url}/${basename(gitDir)}`;
  return remote;
}

function proxyToHttpBackend(root, request, response) {
  const [path, query = ""] = request.url.split("?");
  const env = {
    ...process.env,
    GIT_PROJECT_ROOT: root,
    GIT_HTTP_EXPORT_ALL: "1",
    REMOTE_USER: "test",
    REQUEST_METHOD: request.method,
    PATH_INFO: path,
    QUERY_STRING: query,
    CONTENT_TYPE: request.headers["content-type"],
    HTTP_CONTENT_ENCODING: request.headers["content-encoding"],
    GIT_PROTOCOL: request.headers["git-protocol"],
  };
  const backend = spawn("git", ["http-backend"], { env, stdio: ["pipe", "pipe", "ignore"] });
  request.pipe(backend.stdin).on("error", () => undefined);
  const chunks = [];
  backend.stdout.on("data", (chunk) => chunks.push(chunk));
  backend.on("close", () => {
    const output = Buffer.concat(chunks);
    const headerEnd = output.indexOf("\r\n\r\n");
    const lines = output.toString("latin1", 0, headerEnd).split("\r\n");
    const { Status = "200", ...headers } = Object.fromEntries(lines.map((line) => line.split(": ")));
    response.writeHead(Number.parseInt(Status, 10), headers).end(output.subarray(headerEnd + 4));
  });
}
