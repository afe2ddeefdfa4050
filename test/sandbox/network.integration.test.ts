import { readdirSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { expect, test } from "vitest";
import { createRegistryCredentialGrant } from "../../src/sandbox/index.ts";
import { createSandboxScope, setEnv } from "../agents/support.ts";
import { describeWithPrograms } from "../support/prerequisites.ts";
import { writeFiles } from "../support/repo.ts";
import { createTempDirectory } from "../support/scratch.ts";
import { startTestServer } from "../support/servers.ts";
import { buildFetchCommand, buildProxyRequestCommand, runGateCommand, startServer } from "./support.ts";

describeWithPrograms(["bwrap"], "the sandbox's network", () => {
  test.each([
    ["directly", buildFetchCommand],
    ["through the proxy", buildProxyRequestCommand],
  ])("a connection to the owner's loopback service %s is refused and named", async (_, buildCommand) => {
    const { url, port, requests } = await startServer("owner");
    const { ending } = await runGateCommand(createSandboxScope().scope, buildCommand(url));
    expect(ending).toContain(`allow_hosts = ["localhost:${port}"]`);
    expect(requests).toEqual([]);
    expect(readdirSync(tmpdir()).filter((name) => name.startsWith("arc-sandbox-"))).toEqual([]);
  });

  test("a command can listen on a port that is in use on the host", async () => {
    const { url, port } = await startServer("owner");
    const script = `http.createServer((_, response) => response.end("private")).listen(${port}, async () => { console.log(await (await fetch("${url}")).text()); process.exit(); })`;
    expect((await runGateCommand(createSandboxScope().scope, `node -e '${script}'`)).output).toBe("private\n");
  });

  test("allow_hosts forwards any protocol to a loopback port, including a greeting and a half close", async () => {
    const server = createServer({ allowHalfOpen: true }, (socket) => {
      socket.write("greeting ");
      socket.pipe(socket);
    });
    const { port } = await startTestServer(server);
    const { scope } = createSandboxScope({ allow_hosts: [`localhost:${port}`] });
    const command = `node -e 'net.connect(${port}, "localhost").end("echo").pipe(process.stdout)'`;
    expect((await runGateCommand(scope, command)).output).toBe("greeting echo");
  });

  test("an open network reaches the owner's loopback service", async () => {
    const { url } = await startServer("owner");
    const { scope } = createSandboxScope({ network: "open" });
    expect((await runGateCommand(scope, buildFetchCommand(url))).output).toBe("owner\n");
  });

  test("registries in the owner's files and variables are reachable, and one in the worktree is not", async () => {
    const names = ["home", "project", "variable", "worktree"];
    const [home, project, variable, worktree] = await Promise.all(names.map(startServer));
    const { repo, scope } = createSandboxScope();
    setEnv({ HOME: createTempDirectory("home"), PIP_INDEX_URL: `${variable.url}/simple` });
    writeFiles(process.env.HOME, { ".npmrc": `registry=${home.url}/\n` });
    writeFiles(repo.root, { ".npmrc": `@scope:registry=${project.url}/\n` });
    writeFiles(scope.worktree, { ".npmrc": `registry=${worktree.url}/\n` });
    const { output } = await runGateCommand(
      scope,
      buildFetchCommand(home.url, project.url, variable.url, worktree.url),
    );
    expect(output).toMatch(/^home\nproject\nvariable\nconnect ECONNREFUSED/);
  });

  test.each([
    [
      ".m2/settings.xml",
      (port) => `<settings><proxies><!-- <proxy><host>old.invalid</host></proxy> -->
        <proxy><active>false</active><host>off.invalid</host></proxy>
        <proxy><host>127.0.0.1</host><port>${port}</port><username>owner</username><password>scratch&amp;secret</password></proxy>
        </proxies>
        <mirrors><mirror><url>http://mirror.invalid/maven</url></mirror></mirrors></settings>`,
    ],
    [
      ".gradle/gradle.properties",
      (port) => `mirrorUrl=http://mirror.invalid/maven
        systemProp.http.proxyHost=127.0.0.1\nsystemProp.http.proxyPort=${port}
        systemProp.http.proxyUser=owner\nsystemProp.http.proxyPassword=scratch&secret`,
    ],
  ])("a registry is reached through the proxy in %s, which not even a setup sees", async (name, formatSettings) => {
    const upstream = await startServer("from upstream");
    const home = createTempDirectory("home");
    writeFiles(home, { [name]: formatSettings(upstream.port) });
    setEnv({ HOME: home, GIT_CONFIG_GLOBAL: `${process.env.HOME}/.gitconfig` });
    const { scope } = createSandboxScope();
    using credentialGrant = createRegistryCredentialGrant(scope.worktree);
    const command = `cat ~/${name}; ${buildProxyRequestCommand("http://mirror.invalid/maven")}`;
    const { output } = await runGateCommand(scope, command, [credentialGrant]);
    expect(output).toMatch(/mirror.invalid.*from upstream/s);
    expect(output).not.toContain("secret");
    expect(upstream.requests[0].headers["proxy-authorization"]).toBe(`Basic ${btoa("owner:scratch&secret")}`);
  });

  test("a tunnel that is requested as by Yarn delays the handshake, so that its reply cannot precede the request", async () => {
    const { port } = await startServer("reply");
    const { scope } = createSandboxScope({ allow_hosts: [`localhost:${port}`] });
    const script = `const options = { method: "CONNECT", path: "localhost:${port}", agent: false, headers: { connection: "close" } };
      http.request(process.env.HTTP_PROXY, options).end().on("connect", (_, socket) => {
        const startMs = Date.now();
        socket.once("data", () => console.log(Date.now() - startMs)).write("GET / HTTP/1.0\\r\\n\\r\\n");
      })`;
    const { output } = await runGateCommand(scope, `NODE_USE_ENV_PROXY= node -e '${script}'`);
    expect(Number(output), output).toBeGreaterThanOrEqual(45);
  });

  test("allowed hosts go through the owner's proxy, whose password stays outside, and denied hosts do not", async () => {
    const upstream = await startServer("upstream\n");
    const tunnels = [];
    upstream.server.on("connect", ({ url }, socket) => {
      tunnels.push(url);
      socket.end("HTTP/1.1 502 Bad Gateway\r\n\r\n");
    });
    const proxyUrl = upstream.url.replace("//", "//owner:scratch-secret@");
    setEnv({ HTTP_PROXY: proxyUrl, https_proxy: proxyUrl });
    const { scope } = createSandboxScope({ allow_hosts: ["*.allowed.invalid"] });
    const tunnelCommand = buildFetchCommand("https://b.allowed.invalid", "https://denied.invalid");
    const command = `env; ${buildProxyRequestCommand("http://a.allowed.invalid/file")}; ${tunnelCommand}`;
    const { output, ending } = await runGateCommand(scope, command);
    expect(output).toMatch(/^upstream$/m);
    expect(output).not.toContain("scratch-secret");
    expect(upstream.requests).toMatchObject([
      {
        url: "http://a.allowed.invalid/file",
        headers: { "proxy-authorization": `Basic ${btoa("owner:scratch-secret")}` },
      },
    ]);
    expect(tunnels).toEqual(["b.allowed.invalid:443"]);
    expect(ending).toContain('allow_hosts = ["denied.invalid"]');
  });
});
