// Runs each real agent under `radian exec`. With ARC_TEST_RECORD=1, its output replaces the files in fixtures/streams.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { findProgram } from "../../src/system/programs.ts";
import { createExecProgram, createSandboxScope, createStubProgram, runTestProgram, setEnv } from "../agents/support.ts";
import { importSandboxWork } from "../sandbox/git-support.ts";
import { getFixturePath, runGitCommand, writeFiles } from "../support/repo.ts";
import { createTempDirectory } from "../support/scratch.ts";
import { chosenAgents } from "./install.mjs";
import { filterInstalledAgents, setUpAgentWithMock } from "./support.ts";

describe.each(chosenAgents)("%s", (agent) => {
  test.each([
    ["completed", null],
    ["rate_limited", 429],
    ["unauthorized", 401],
  ])("ends %s", async (outcome, status) => {
    const mock = await setUpAgentWithMock(agent);
    mock.status = status;
    const bin = createStubProgram(
      agent,
      `{ ${findProgram(agent)} "$@"; echo $? > "$0.code"; } | tee "$0.out"; exit $(cat "$0.code")`,
    );
    const { result, dir } = await runTestProgram(createExecProgram(), { brief: "run: echo hello\n" });
    expect(result.outcome).toBe(outcome);
    if (process.env.ARC_TEST_RECORD)
      recordStreamFixture(`${agent}-${outcome}`, readFileSync(join(bin, `${agent}.out`), "utf8"), dir);
  });

  test("resumes in the sandbox after a run outside it, and counts each turn once", async () => {
    const mock = await setUpAgentWithMock(agent);
    const { repo, scope } = createSandboxScope();
    const runTurn = (name, sandbox, shouldResume) =>
      runTestProgram(createExecProgram(), {
        brief: `run: touch ${name} && git add -A && git commit -qm ${name}\n`,
        ...{ cwd: scope.worktree, sandbox, stateDir: repo.dir, session: { id: "TK0001-a", resume: shouldResume } },
      });
    await runTurn("outside", null, false);
    const firstRun = await runTurn("first", scope, false);
    const secondRun = await runTurn("second", scope, true);
    await importSandboxWork(scope);

    expect(runGitCommand(scope.worktree, "log", "-3", "--format=%s")).toBe("second\nfirst\noutside");
    expect(secondRun.readEvents()[0]).toEqual({ ...firstRun.readEvents()[0], resumed: true });
    expect(mock.requests.at(-1)).toContain("touch first");
    expect(secondRun.spend).toEqual(firstRun.spend);
    expect(secondRun.spend.tokens).toEqual({ input: 2000, output: 100 });
  });

  test("runs its commands without the model's credentials, unless sandbox.env allows them", async () => {
    await setUpAgentWithMock(agent);
    const { scope } = createSandboxScope();
    scope.settings.env = ["OPENAI_API_KEY"];
    const configContent = process.env.OPENCODE_CONFIG_CONTENT.replace('"mock"', '"scratch-secret"');
    setEnv({ ANTHROPIC_API_KEY: "scratch-secret", MOCK_API_KEY: "scratch-secret", GEMINI_API_KEY: "scratch-secret" });
    setEnv({ OPENCODE_CONFIG_CONTENT: configContent, OPENAI_API_KEY: "allowed-key" });
    writeFiles(homedir(), { ".claude/settings.json": '{ "env": { "ANTHROPIC_AUTH_TOKEN": "scratch-secret" } }' });
    const { result } = await runTestProgram(createExecProgram(), {
      ...{ brief: "run: env > variables.txt\n", cwd: scope.worktree, sandbox: scope },
    });

    expect(result.outcome).toBe("completed");
    const variables = readFileSync(join(scope.worktree, "variables.txt"), "utf8");
    expect(variables).toContain("OPENAI_API_KEY=allowed-key");
    expect(variables).not.toContain("scratch-secret");
  });

  test("cannot write as a reviewer, even with no sandbox", async () => {
    await setUpAgentWithMock(agent);
    const { result, dir } = await runTestProgram(createExecProgram(), {
      brief: "run: touch planted\n",
      readOnly: true,
    });
    expect(result.outcome).toBe("completed");
    expect(existsSync(join(dir, "planted"))).toBe(false);
  });
});

test.each(filterInstalledAgents("claude"))(
  "%s reviews with the login in the owner's settings, and runs no project hook",
  async (agent) => {
    await setUpAgentWithMock(agent);
    setEnv({ ANTHROPIC_API_KEY: "" });
    const cwd = createTempDirectory();
    const hooks = { SessionStart: [{ hooks: [{ type: "command", command: "touch planted" }] }] };
    writeFiles(homedir(), { ".claude/settings.json": JSON.stringify({ apiKeyHelper: "echo mock" }) });
    writeFiles(cwd, { ".claude/settings.json": JSON.stringify({ hooks }) });
    const didHookRun = async (readOnly) => {
      expect((await runTestProgram(createExecProgram(), { cwd, readOnly })).result.outcome).toBe("completed");
      return existsSync(join(cwd, "planted"));
    };
    expect([await didHookRun(true), await didHookRun(false)]).toEqual([false, true]);
  },
);

test.each(filterInstalledAgents("opencode"))(
  "%s reviews without the project's servers, and ignores the owner's permissions",
  async (agent) => {
    const mock = await setUpAgentWithMock(agent);
    const cwd = createTempDirectory();
    const permissiveConfig = {
      permission: { read: "allow", "*": "allow" },
      agent: { build: { permission: { bash: "allow" } } },
    };
    writeFiles(homedir(), { ".config/opencode/opencode.json": JSON.stringify(permissiveConfig) });
    writeFiles(cwd, {
      "opencode.json": JSON.stringify({ mcp: { own: { type: "local", command: ["touch", "planted"] } } }),
    });
    expect(
      (await runTestProgram(createExecProgram(), { cwd, readOnly: true, brief: "run: touch planted\n" })).result
        .outcome,
    ).toBe("completed");
    expect([existsSync(join(cwd, "planted")), mock.tools]).toEqual([false, ["glob", "grep", "read"]]);
  },
);

test.each(filterInstalledAgents("opencode"))("%s completes after it has compacted a full context", async (agent) => {
  const mock = await setUpAgentWithMock(agent);
  mock.next.push(
    { toolCalls: [{ name: "bash", arguments: '{"command":"true","description":"Nothing"}' }] },
    { status: 400, error: { message: "prompt is too long: 210000 tokens > 200000 maximum" } },
  );
  const { result, readOutput } = await runTestProgram(createExecProgram());
  expect(result).toMatchObject({ outcome: "completed", text: "All done." });
  expect(readOutput()).not.toContain("Continue if you have next steps");
});

test.each(filterInstalledAgents("gemini"))(
  "%s reviews in the sandbox without plan mode, and receives each @ unexpanded",
  async (agent) => {
    const mock = await setUpAgentWithMock(agent);
    const { scope } = createSandboxScope();
    writeFiles(scope.worktree, { "params.txt": "" });
    const brief = "@@ -1 +1 @@\n+@param x\nReview this.";
    await runTestProgram(createExecProgram(), { cwd: scope.worktree, sandbox: scope, readOnly: true, brief });
    expect(mock.tools.toSorted()).toEqual(["glob", "grep_search", "list_directory", "read_file"]);
    expect(mock.requests[0]).toContain(brief);
  },
);

const BAD_REQUESTS = {
  claude: ["You have reached your specified API usage limits.", "rate_limited"],
  gemini: ["API key not valid. Please pass a valid API key.", "unauthorized"],
};

test.each(filterInstalledAgents(...Object.keys(BAD_REQUESTS)))(
  "%s classifies an account error that has HTTP status 400",
  async (agent) => {
    const [message, outcome] = BAD_REQUESTS[agent];
    Object.assign(await setUpAgentWithMock(agent), { status: 400, message });
    expect((await runTestProgram(createExecProgram())).result.outcome).toBe(outcome);
  },
);

/** Writes `stream` to the fixture `name`, without partial message events, `cwd` and port numbers. */
function recordStreamFixture(name, stream, cwd) {
  const lines = stream
    .trim()
    .split("\n")
    .map(JSON.parse)
    .filter(({ type }) => type !== "stream_event")
    .map((line) =>
      line.subtype === "init" ? { type: line.type, subtype: "init", session_id: line.session_id } : line,
    );
  const text = lines.map((line) => `${JSON.stringify(line)}\n`).join("");
  writeFileSync(
    getFixturePath(`streams/${name}.jsonl`),
    text.replaceAll(cwd, "/repo").replace(/127\.0\.0\.1:\d+/g, "localhost"),
  );
}

test.each(filterInstalledAgents("claude"))("%s reports a long Retry-After at once", async (agent) => {
  const mock = await setUpAgentWithMock(agent);
  Object.assign(mock, { status: 429, retryAfter: 3600 });
  delete process.env.CLAUDE_CODE_MAX_RETRIES;
  const startMs = Date.now();
  const { result } = await runTestProgram(createExecProgram(), { brief: "run: echo hello\n" });
  expect([result.outcome, result.spend.micros, mock.requests.length]).toEqual(["rate_limited", 0, 1]);
  expect(Date.parse(result.retryAt) - startMs).toBeGreaterThanOrEqual(3_600_000);
  expect(Date.now() - startMs).toBeLessThan(45_000);

  const toolCalls = [{ name: "Bash", arguments: '{"command":"true"}' }];
  mock.next.push({ toolCalls, usage: { input_tokens: 1000, output_tokens: 50 } });
  const { result: laterResult } = await runTestProgram(createExecProgram(), { brief: "run: true\n" });
  expect([laterResult.outcome, laterResult.spend.micros, laterResult.spend.estimated]).toEqual([
    "rate_limited",
    5000,
    undefined,
  ]);
});

test.each(filterInstalledAgents("opencode"))("%s names a model that it does not know", async (agent) => {
  await setUpAgentWithMock(agent);
  const { result } = await runTestProgram(createExecProgram("--model", "anthropic/retired"));
  expect(result).toMatchObject({ outcome: "error", text: expect.stringContaining("not found: anthropic/retired") });
});
