// Subscription logins and Claude Code's tools in the sandbox. The token servers are mocks on loopback.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, renameSync } from "node:fs";
import { createServer, request as sendRequest } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { homedir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { expect, test } from "vitest";
import { createExecProgram, createSandboxScope, runTestProgram, setEnv } from "../agents/support.ts";
import { startServer } from "../sandbox/support.ts";
import { describeWithPrograms, findHostProgram } from "../support/prerequisites.ts";
import { writeFiles } from "../support/repo.ts";
import { createTempDirectory, waitUntil } from "../support/scratch.ts";
import { startTestServer } from "../support/servers.ts";
import { filterInstalledAgents, setUpAgentWithMock } from "./support.ts";

const getCredentialsPath = () => join(homedir(), ".claude/.credentials.json");
const readLogin = () => JSON.parse(readFileSync(getCredentialsPath(), "utf8")).claudeAiOauth;

/** Replaces the owner's credentials file by a rename, as Claude Code does. */
function writeLogin(version, expiresAt) {
  const login = { accessToken: `access-${version}`, refreshToken: `refresh-${version}`, expiresAt };
  const claudeAiOauth = { ...login, scopes: ["user:inference", "user:profile"], subscriptionType: "max" };
  writeFiles(homedir(), { ".claude/new.json": JSON.stringify({ claudeAiOauth }) });
  renameSync(join(homedir(), ".claude/new.json"), getCredentialsPath());
}

/** Puts a server in front of `mock` that accepts only the tokens of `state.version`, and answers every proxied request. */
async function startTokenServer(mock) {
  const state = { version: 1, refreshTokens: [] };
  const handleRequest = async (request, response) => {
    const reply = (status, body) =>
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
    if (request.url.endsWith("/oauth/token")) {
      const { refresh_token } = await json(request);
      state.refreshTokens.push(refresh_token);
      if (refresh_token !== `refresh-${state.version}`) return reply(400, { error: "invalid_grant" });
      state.version++;
      const tokens = { access_token: `access-${state.version}`, refresh_token: `refresh-${state.version}` };
      return reply(200, { ...tokens, expires_in: 28_800, scope: "user:inference user:profile" });
    }
    if (!request.url.startsWith("/v1/messages")) return reply(404, {});
    if (request.headers.authorization !== `Bearer access-${state.version}`)
      return reply(401, { type: "error", error: { type: "authentication_error", message: "expired" } });
    const options = { method: request.method, headers: request.headers };
    const forwardResponse = (upstream) => upstream.pipe(response.writeHead(upstream.statusCode, upstream.headers));
    request.pipe(sendRequest(mock.url + request.url, options, forwardResponse));
  };
  const directory = createTempDirectory("tls");
  const [keyPath, certificatePath] = [join(directory, "key.pem"), join(directory, "certificate.pem")];
  const names = "subjectAltName=DNS:platform.claude.com,DNS:*.anthropic.com";
  const args = `req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=mock -addext ${names}`.split(" ");
  execFileSync(findHostProgram("openssl"), [...args, "-keyout", keyPath, "-out", certificatePath], { stdio: "ignore" });
  const tlsServer = createTlsServer({ key: readFileSync(keyPath), cert: readFileSync(certificatePath) }, handleRequest);
  const server = createServer(handleRequest).on("connect", (_, socket) => {
    socket.on("error", () => undefined).write("HTTP/1.1 200 OK\r\n\r\n");
    tlsServer.emit("connection", socket);
  });
  const { url } = await startTestServer(server);
  setEnv({ ANTHROPIC_API_KEY: "", ANTHROPIC_BASE_URL: url, CLAUDE_CODE_MAX_RETRIES: "2" });
  setEnv({ HTTPS_PROXY: url, NODE_EXTRA_CA_CERTS: certificatePath });
  return state;
}

function runInSandbox(command, { scope } = createSandboxScope()) {
  return runTestProgram(createExecProgram(), { brief: `run: ${command}\n`, cwd: scope.worktree, sandbox: scope });
}

describeWithPrograms(["bwrap", "openssl"], "in the sandbox", () => {
  test.each(filterInstalledAgents("claude"))("one refresh of %s serves the owner and every worker", async (agent) => {
    const state = await startTokenServer(await setUpAgentWithMock(agent));
    writeLogin(1, Date.now() - 1000);
    const runs = await Promise.all([runInSandbox("true"), runInSandbox("true")]);
    expect(runs.map(({ result }) => result.text)).toEqual(["All done.", "All done."]);
    expect(readLogin().refreshToken).toBe("refresh-2");

    const sandbox = createSandboxScope();
    const run = runInSandbox("touch started; until [ -e refreshed ]; do sleep 0.1; done", sandbox);
    await waitUntil(() => existsSync(join(sandbox.scope.worktree, "started")));
    writeLogin(++state.version, Date.now() + 3e7);
    writeFiles(sandbox.scope.worktree, { refreshed: "" });
    expect((await run).result.text).toBe("All done.");
    expect(state.refreshTokens).toEqual(["refresh-1"]);
  });

  test.each(filterInstalledAgents("codex"))("a refresh of %s reaches the owner's login", async (agent) => {
    await setUpAgentWithMock(agent);
    const createJwt = (expiryMs) =>
      [{ alg: "none" }, { exp: Math.floor(expiryMs / 1000) }, "signature"]
        .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
        .join(".");
    const createTokens = (version, expiryMs) => ({
      ...{ id_token: createJwt(expiryMs), access_token: createJwt(expiryMs) },
      refresh_token: `refresh-${version}`,
    });
    const refreshedTokens = createTokens(2, Date.now() + 1e9);
    const tokenServer = await startServer(JSON.stringify(refreshedTokens));
    setEnv({ CODEX_REFRESH_TOKEN_URL_OVERRIDE: `${tokenServer.url}/oauth/token` });
    const readCodexFile = (name) => readFileSync(join(homedir(), ".codex", name), "utf8");
    const tokens = { ...createTokens(1, Date.now() - 1e6), account_id: "owner" };
    writeFiles(homedir(), {
      ".codex/auth.json": JSON.stringify({ tokens, last_refresh: "2020-01-01T00:00:00Z" }),
      ".codex/config.toml": readCodexFile("config.toml").replace(/env_key = .*/, "requires_openai_auth = true"),
    });
    for (const command of ["true", "echo {} > ~/.codex/auth.json"]) {
      expect((await runInSandbox(command)).result.text).toBe("All done.");
      expect(JSON.parse(readCodexFile("auth.json")).tokens).toEqual({ ...refreshedTokens, account_id: "owner" });
    }
    expect(tokenServer.requests.length).toBe(1);
  });

  test.each(filterInstalledAgents("claude"))("%s has its full set of tools, and reports a denial", async (agent) => {
    const mock = await setUpAgentWithMock(agent);
    const sandbox = createSandboxScope();
    const { worktree } = sandbox.scope;
    const mcpServer = `require("readline").createInterface(process.stdin).on("line", (line) => {
      const { id, params } = JSON.parse(line);
      const result = { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "m", version: "1" },
        tools: [{ name: "ping", inputSchema: { type: "object" } }], content: [{ type: "text", text: "pong from MCP" }] };
      if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));
    });`;
    writeFiles(homedir(), {
      ".claude.json": JSON.stringify({ mcpServers: { m: { command: "node", args: ["-e", mcpServer] } } }),
      ".claude/settings.json": JSON.stringify({ permissions: { deny: ["Bash(rmdir:*)"] } }),
    });
    const createCall = (name, input) => ({ toolCalls: [{ name, arguments: JSON.stringify(input) }] });
    const paths = [".npmrc", ".husky/pre-commit"].map((name) => join(worktree, name));
    mock.next.push(
      ...paths.map((file_path) => createCall("Write", { file_path, content: "text" })),
      createCall("mcp__m__ping", {}),
      createCall("Bash", { command: "rmdir absent" }),
    );
    const { result, readOutput } = await runInSandbox("true", sandbox);
    expect(paths.filter(existsSync)).toEqual(paths);
    expect(readOutput()).toContain("pong from MCP");
    expect(result.text).toBe("Claude Code's permission rules denied calls to Bash.\n\nAll done.");
    expect(mock.tools).not.toContain("ScheduleWakeup");
  });
});
