import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { runShellCommand } from "../../src/checkouts/shell-command.ts";
import { configSchema } from "../../src/model/config.ts";
import { createTempDirectory } from "../support/scratch.ts";
import { startTestServer } from "../support/servers.ts";

/** Runs `command` in `scope` as a gate does. Returns its result, with its output. */
export async function runGateCommand(scope, command, grants = []) {
  const logPath = join(createTempDirectory("log"), "command.log");
  const context = {
    cwd: scope.worktree,
    env: process.env,
    sandbox: scope,
    grants,
    limits: configSchema.parse({}).limits,
  };
  const result = await runShellCommand(context, command, { logPath, timeoutSecs: 50 });
  return { ...result, output: existsSync(logPath) ? readFileSync(logPath, "utf8") : "" };
}

/** Starts a loopback HTTP server that responds with `body`, and records the URL and headers of each request. */
export async function startServer(body) {
  const requests = [];
  const server = createServer(({ url, headers }, response) => {
    requests.push({ url, headers });
    response.end(body);
  });
  return { server, requests, ...(await startTestServer(server)) };
}

/** Returns a shell command that prints the body of each URL, or else the error, and exits with 1 after an error. */
export const buildFetchCommand = (...urls) =>
  `node -e 'for (const url of process.argv.slice(1)) await fetch(url).then(async (response) => console.log(await response.text()), (error) => { console.log(error.cause.message); process.exitCode = 1; })' ${urls.join(" ")}`;

/** Returns a shell command that requests `url` through the sandbox's proxy even if it is a loopback URL. */
export const buildProxyRequestCommand = (url) =>
  `NODE_USE_ENV_PROXY= node -e 'http.get(process.env.HTTP_PROXY, { path: process.argv[1] }, (response) => { response.pipe(process.stdout); process.exitCode = response.statusCode === 200 ? 0 : 1; })' ${url}`;
