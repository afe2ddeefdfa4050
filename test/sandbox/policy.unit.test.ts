import { chmodSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createModelGrant } from "../../src/agents/model-access.ts";
import { sandboxSettingsSchema } from "../../src/model/config.ts";
import { matchesAnyHostPattern, parseHostPattern } from "../../src/model/host-pattern.ts";
import { appendSandboxDenials } from "../../src/model/sandbox-denial.ts";
import { redactConfig } from "../../src/sandbox/config-redaction.ts";
import { inferDenials } from "../../src/sandbox/denial-inference.ts";
import { buildSandboxEnvironment } from "../../src/sandbox/environment.ts";
import { listPrivateProjects } from "../../src/sandbox/known-paths.ts";
import { listRegistryHosts } from "../../src/sandbox/network/registries.ts";
import { selectUpstreamProxy } from "../../src/sandbox/network/upstream.ts";
import { defineFuzzTests } from "../fuzz/support.ts";
import { writeFiles } from "../support/repo.ts";
import { createTempDirectory } from "../support/scratch.ts";

test.each([
  ["a.invalid", "a.invalid", 443, true],
  ["A.invalid", "a.invalid", 80, true],
  ["a.invalid", "a.invalid", 22, false],
  ["a.invalid", "b.a.invalid", 443, false],
  ["a.invalid", "a.invalid.b.invalid", 443, false],
  ["*.a.invalid", "c.b.a.invalid", 443, true],
  ["*.a.invalid", "a.invalid", 443, false],
  ["*.a.invalid", "ba.invalid", 443, false],
  ["a.*.invalid", "a.b.c.invalid", 443, false],
  ["*-api.invalid", "us-api.invalid", 443, true],
  ["127.0.0.1:5432", "localhost", 5432, true],
  ["localhost:5432", "localhost", 5433, false],
])("the host pattern %s applied to %s:%i gives %s", (pattern, hostname, port, expected) => {
  expect(matchesAnyHostPattern([pattern], { hostname, port })).toBe(expected);
});

test.each(["https://a.invalid", "a.invalid/path", "localhost", "*", "a.invalid:0", "a.invalid:70000", ""])(
  "allow_hosts rejects %j",
  (pattern) => expect(sandboxSettingsSchema.safeParse({ allow_hosts: [pattern] }).success).toBe(false),
);

test("default variables lose their credentials, and only an exact name allows a forge token", () => {
  const env = {
    ...{ LANG: "C", PIP_INDEX_URL: "https://owner:secret@pypi.invalid/", MAVEN_OPTS: "-Xmx1g -Dx.password=secret" },
    ...{ CARGO_REGISTRY_TOKEN: "secret", npm_config__auth: "secret", GH_TOKEN: "secret", ARC_FLEET_SECRET: "secret" },
  };
  const sandboxEnv = buildSandboxEnvironment(env, ["GH_*", "ARC_FLEET_SECRET"]);
  expect(sandboxEnv).toMatchObject({ LANG: "C", PIP_INDEX_URL: "https://pypi.invalid/", MAVEN_OPTS: "-Xmx1g " });
  expect(JSON.stringify(sandboxEnv)).not.toContain("secret");
  expect(buildSandboxEnvironment(env, ["GH_TOKEN"]).GH_TOKEN).toBe("secret");
});

const CONFIG_SAMPLES = [
  ["lines", "@compass:registry=https://kept.invalid/\n//kept.invalid/:_password=hidden\n; _auth=hidden\n"],
  ["lines", 'npmRegistryServer: "https://kept.invalid"\nnpmAuthToken: hidden\nhttpsProxy: "http://hidden"\n'],
  ["lines", 'registry "https://kept.invalid"\n"//kept.invalid/:_authToken" "hidden"\n'],
  ["lines", "[global]\nextra-index-url =\n  https://owner:hidden@kept.invalid/simple\n"],
  ["toml", '[registries.a]\nindex = "sparse+https://kept.invalid/"\ntoken = """\nhidden"""\n[env]\nURL = "hidden"\n'],
  ["maven", "<settings><servers><server><id>hidden</id></server></servers><url>https://kept.invalid</url></settings>"],
  ["gradle", "repoUrl=https://kept.invalid\nsonatypePw=hidden\nsigning.file=a\\\nhidden\n"],
];

test.each(CONFIG_SAMPLES)("a %s file keeps its registry and loses its credentials: %j", (format, text) => {
  expect(redactConfig(text, format)).toContain("https://kept.invalid");
  expect(redactConfig(text, format)).not.toContain("hidden");
});

test("a project's registries are allowed, and its other URLs are not", () => {
  const root = createTempDirectory();
  writeFiles(root, {
    "pom.xml": "<url>https://site.invalid</url>\n<repository>\n<id>a</id>\n<url>https://maven.invalid/a</url>",
    "pyproject.toml": 'homepage = "https://site.invalid"\n[[tool.uv.index]]\nurl = "https://uv.invalid:8443/simple"',
    "gradle/wrapper/gradle-wrapper.properties": "distributionUrl=https\\://gradle.invalid/gradle.zip",
  });
  const hosts = listRegistryHosts({ GOPROXY: "https://go.invalid,direct" }, root);
  expect(hosts.filter((host) => host.includes(".invalid")).sort()).toEqual([
    "go.invalid",
    "gradle.invalid",
    "maven.invalid",
    "uv.invalid:8443",
  ]);
});

test.each([
  ["a.invalid", "http://proxy.invalid:3128"],
  ["localhost", undefined],
  ["a.corp.invalid", undefined],
  ["acorp.invalid", "http://proxy.invalid:3128"],
  ["192.0.2.7", undefined],
])("the upstream proxy for %s is %s", (hostname, expected) => {
  const env = { HTTPS_PROXY: "proxy.invalid:3128", no_proxy: ".corp.invalid, 192.0.2.0/24" };
  expect(selectUpstreamProxy(env, { hostname, port: 443 }, false)).toBe(expected);
});

function createGrantInNewHome(agent, files, env = {}) {
  const HOME = createTempDirectory("home");
  writeFiles(HOME, files);
  const { rules, ...grant } = createModelGrant(agent, [agent], { HOME, ...env });
  return { ...grant, hasHomePath: (name) => rules.some(({ path }) => path === join(HOME, name)) };
}

test("a cloud login is granted only to an agent that is configured to use it", () => {
  const settings = { ".claude/settings.json": '{ "env": { "CLAUDE_CODE_USE_BEDROCK": "1" } }' };
  const grants = [
    createGrantInNewHome("claude", settings),
    createGrantInNewHome("claude", {}, { CLAUDE_CODE_USE_BEDROCK: "1" }),
    createGrantInNewHome("claude", {}, { CLAUDE_CODE_USE_BEDROCK: "0", AWS_PROFILE: "a" }),
    createGrantInNewHome("codex", settings, { CLAUDE_CODE_USE_BEDROCK: "1" }),
  ];
  expect(grants.map((grant) => grant.hasHomePath(".aws"))).toEqual([true, true, false, false]);
  expect(grants.map((grant) => grant.variables.includes("AWS_*"))).toEqual([true, true, false, false]);
  const { hosts } = createGrantInNewHome("gemini", {}, { GOOGLE_GENAI_USE_VERTEXAI: "true" });
  expect(matchesAnyHostPattern(hosts, { hostname: "us-east5-aiplatform.googleapis.com", port: 443 })).toBe(true);
});

test("an agent's configuration grants its endpoint and key variable, and never a forge token", () => {
  const config = `# base_url = "https://old.invalid"
base_url = "http://127.0.0.1:4000/v1"
env_key = "GATEWAY_KEY"
bearer_token_env_var = "GITHUB_TOKEN"`;
  const { hosts, variables } = createGrantInNewHome("codex", { ".codex/config.toml": config });
  expect(hosts).toContain("localhost:4000");
  expect(hosts).not.toContain("old.invalid");
  expect(variables).toContain("GATEWAY_KEY");
  expect(variables).not.toContain("GITHUB_TOKEN");
});

const RESTRICTIONS = { isPathHidden: () => true, removedVariables: new Set(["APP_URL"]), hostPorts: [] };

test("a failed write is reported with the setting for its hidden directory", () => {
  const directory = createTempDirectory("outputs");
  const denials = inferDenials(`sh: 1: cannot create ${directory}/x: Directory nonexistent`, RESTRICTIONS);
  expect(appendSandboxDenials("failed", denials)).toContain(`writable = ["${directory}"]`);
});

test("a failed name lookup is reported with the open network setting, once", () => {
  const denials = inferDenials("APP_URL is used\nError: getaddrinfo EAI_AGAIN db.invalid", RESTRICTIONS);
  expect(appendSandboxDenials(appendSandboxDenials("failed", denials), denials)).toBe(
    'failed; the sandbox denied a connection without its proxy to db.invalid (to allow: network = "open" under [sandbox])',
  );
});

defineFuzzTests("parseHostPattern", parseHostPattern, {
  samples: ["*.a.invalid", "localhost:5432", "[2001:db8::1]:443"],
  grammarTokens: ["*.", "a."],
  assertValid: (pattern) => expect(pattern?.ports.every((port) => port > 0 && port < 65_536) ?? true).toBe(true),
});

defineFuzzTests("redactConfig", (text) => ["lines", "toml", "maven"].map((format) => redactConfig(text, format)), {
  samples: CONFIG_SAMPLES.map(([, text]) => text),
  grammarTokens: ["<!--", "<servers>", "https://", "<a>"],
  assertValid: (texts) => expect(texts.join("\n")).not.toContain("https://owner:hidden@"),
});

defineFuzzTests("inferDenials", (text) => inferDenials(text, RESTRICTIONS), {
  samples: ["cat: /etc: No such file", "APP_URL is not set", "Could not resolve host: a.invalid"],
  assertValid: (denials) => expect(denials.every(({ name }) => name !== "")).toBe(true),
});

test("a system directory's private entries and projects with an .env are hidden, and its toolchains are not", () => {
  const parentPath = createTempDirectory("opt");
  writeFiles(parentPath, { "app/.env": "", "homebrew/.git/HEAD": "", "private/key": "" });
  for (const [name, mode] of Object.entries({ app: 0o755, homebrew: 0o755, private: 0o700 }))
    chmodSync(join(parentPath, name), mode);
  expect(listPrivateProjects(parentPath)).toEqual(["app", "private"].map((name) => join(parentPath, name)));
});
