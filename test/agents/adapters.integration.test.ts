// Tests each adapter against output that test/real-agents/exec.test.ts recorded from the real agent.
import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { describe, expect, test } from "vitest";
import { getFixturePath } from "../support/repo.ts";
import { createTempDirectory } from "../support/scratch.ts";
import { buildPrintJsonCommand, createExecProgram, createStubProgram, runTestProgram, setEnv } from "./support.ts";

const buildReplayCommand = (name) => `cat ${getFixturePath(`streams/${name}.jsonl`)}`;

describe.each([
  ["claude", 10_000, [1, 1]],
  ["codex", null, [1, 1]],
  ["gemini", 3500, [173, 145]],
  ["opencode", 7500, [1, 1]],
])("%s", (agent, costMicros, [rateLimitedExitCode, unauthorizedExitCode]) => {
  test("emits the standard events and Result line", async () => {
    createStubProgram(agent, buildReplayCommand(`${agent}-completed`));
    const { readEvents, result } = await runTestProgram(createExecProgram());
    expect(readEvents().filter(({ type }) => type !== "Usage" && type !== "Notice")).toMatchObject([
      { type: "Session", resumed: false },
      { type: "ToolCall", input: expect.stringContaining("echo hello") },
      { type: "ToolResult", output: expect.stringContaining("hello"), failed: false },
      { type: "Text", text: "All done." },
      { type: "Result", outcome: "completed", text: "All done." },
    ]);
    const isEstimated = agent === "gemini" || undefined;
    expect(result.spend).toEqual({ micros: costMicros, tokens: { input: 2000, output: 100 }, estimated: isEstimated });
    expect("cost" in readEvents().at(-1)).toBe(costMicros !== null);
  });

  test.each([
    ["rate_limited", rateLimitedExitCode],
    ["unauthorized", unauthorizedExitCode],
  ])("reports %s with zero cost", async (outcome, code) => {
    createStubProgram(agent, `${buildReplayCommand(`${agent}-${outcome}`)}; exit ${code}`);
    expect((await runTestProgram(createExecProgram())).result).toMatchObject({ outcome, spend: { micros: 0 } });
  });

  test("does not classify a final message that mentions a rate limit as rate_limited", async () => {
    createStubProgram(
      agent,
      `${buildReplayCommand(`${agent}-completed`)} | sed 's/All done./Handled rate limit status 429./g'`,
    );
    expect((await runTestProgram(createExecProgram())).result).toMatchObject({
      outcome: "completed",
      text: "Handled rate limit status 429.",
    });
  });

  test("receives --model and the arguments after --, and the brief on stdin", async () => {
    const bin = createStubProgram(agent, 'printf "%s\\n" "$@" > "$0.args"; cat > "$0.stdin"');
    await runTestProgram(createExecProgram("--model", "big", "--", "--own", "a b"), { brief: "$(brief)" });
    const readCapturedFile = (suffix) => readFileSync(join(bin, `${agent}.${suffix}`), "utf8");
    expect(readCapturedFile("args")).toContain("--model\nbig\n--own\na b\n");
    expect(readCapturedFile("stdin")).toMatch(/Commit your work on the current branch.*Do not push.*\n\n\$\(brief\)$/);
  });
});

const createClaudeResult = (fields) => ({ type: "result", subtype: "success", is_error: true, ...fields });

test("a Claude Code subscription limit sets retry_at", async () => {
  const rateLimitEvent = { type: "rate_limit_event", rate_limit_info: { status: "rejected", resetsAt: 4102444800 } };
  createStubProgram("claude", buildPrintJsonCommand(rateLimitEvent, createClaudeResult({ api_error_status: 429 })));
  expect((await runTestProgram(createExecProgram())).readEvents().at(-1).retry_at).toBe("2100-01-01T00:00:00.000Z");
});

test.each([
  [{ stop_reason: "refusal" }, "poisoned"],
  [{ terminal_reason: "prompt_too_long" }, "poisoned"],
  [{ subtype: "error_max_budget_usd" }, "budget"],
  [{ api_error_status: 500 }, "unavailable"],
  [{ api_error_status: 404 }, "error"],
])("Claude Code's result %j is %s", async (fields, outcome) => {
  createStubProgram("claude", buildPrintJsonCommand(createClaudeResult(fields)));
  expect((await runTestProgram(createExecProgram())).result.outcome).toBe(outcome);
});

const createClaudeErrorEvents = (error) => [
  { type: "assistant", error, message: { content: [] } },
  createClaudeResult({}),
];
const createCodexFailureEvents = (message) => [{ type: "turn.failed", error: { message } }];
const createOpencodeError = (name, errorData) => ({ type: "error", error: { name, data: errorData } });

test.each(
  [
    ["claude", createClaudeErrorEvents("overloaded"), "rate_limited"],
    ["claude", createClaudeErrorEvents("cloud_credential_error"), "unauthorized"],
    ["claude", createClaudeErrorEvents("account_on_hold"), "unauthorized"],
    ["claude", [{ type: "system", subtype: "api_retry", error: "overloaded", error_status: null }], "rate_limited"],
    [
      "claude",
      [createClaudeResult({ api_error_status: 400, result: "You have reached your API usage limits." })],
      "rate_limited",
    ],
    ["codex", createCodexFailureEvents("Selected model is at capacity. Please try a different model."), "rate_limited"],
    ["claude", createClaudeErrorEvents("server_error"), "unavailable"],
    ["codex", createCodexFailureEvents("Your API key has reached its spend limit."), "rate_limited"],
    ["codex", createCodexFailureEvents("Flex capacity unavailable."), "rate_limited"],
    [
      "codex",
      createCodexFailureEvents("We’re currently experiencing high demand, which may cause temporary errors."),
      "unavailable",
    ],
    ["codex", createCodexFailureEvents("unexpected status 503 Service Unavailable"), "unavailable"],
    ["gemini", [{ type: "result", status: "error" }], "unavailable", 247],
    ["codex", createCodexFailureEvents("You hit your spend cap set in your workspace."), "rate_limited"],
    ["codex", createCodexFailureEvents("Your workspace is out of credits. Add credits to continue."), "unauthorized"],
    ["gemini", [{ type: "result", status: "error", error: { message: "API key not valid." } }], "unauthorized", 144],
    ["gemini", [{ type: "result", status: "error", error: { message: "Bad field." } }], "error", 144],
    ["gemini", [{ type: "result", status: "error" }], "unauthorized", 146],
    [
      "opencode",
      [createOpencodeError("APIError", { statusCode: 400, message: "Your credit balance is too low" })],
      "unauthorized",
    ],
    ["opencode", [createOpencodeError("ContentFilterError", { message: "blocked" })], "poisoned"],
  ].map(([agent, lines, outcome, code = 1]) => [agent, lines, outcome, code]),
)("%s's failure %j is %s", async (agent, lines, outcome, code) => {
  createStubProgram(agent, `${buildPrintJsonCommand(...lines)}; exit ${code}`);
  expect((await runTestProgram(createExecProgram())).result.outcome).toBe(outcome);
});

test("Codex MCP calls include their arguments and results, and a declined command is marked failed", async () => {
  const createItemEvent = (fields) => ({ type: "item.completed", item: fields });
  const mcpCall = {
    type: "mcp_tool_call",
    tool: "find",
    arguments: { q: 1 },
    result: { content: [{ text: "found" }] },
  };
  createStubProgram(
    "codex",
    buildPrintJsonCommand(
      createItemEvent({ id: "1", ...mcpCall }),
      createItemEvent({ id: "2", type: "command_execution", status: "declined" }),
    ),
  );
  const events = (await runTestProgram(createExecProgram())).readEvents().slice(0, 4);
  expect(events).toMatchObject([
    { input: '{"q":1}' },
    { output: "found", failed: false },
    { id: "2" },
    { failed: true },
  ]);
});

test("a failed Gemini CLI result uses the message of the preceding error event", async () => {
  createStubProgram(
    "gemini",
    buildPrintJsonCommand({ type: "error", severity: "error", message: "empty" }, { type: "result", status: "error" }),
  );
  expect((await runTestProgram(createExecProgram())).result).toMatchObject({ outcome: "error", text: "empty" });
});

test.each([
  [[{ type: "step_start" }, { type: "step_finish", part: { reason: "stop" } }], { outcome: "completed" }],
  [[{ type: "step_start" }], { outcome: "error", text: "too long" }],
])("opencode's context overflow, followed by %j, is %j", async (steps, result) => {
  createStubProgram(
    "opencode",
    `${buildPrintJsonCommand(createOpencodeError("ContextOverflowError", { message: "too long" }), ...steps)}; exit 1`,
  );
  expect((await runTestProgram(createExecProgram())).result).toMatchObject(result);
});

test("Claude Code is stopped as soon as it announces a long wait, which becomes retry_at", async () => {
  const event = { type: "system", subtype: "api_retry", error_status: 429, retry_delay_ms: 3_600_000 };
  createStubProgram(
    "claude",
    `[ "$CLAUDE_CODE_RETRY_WATCHDOG" ] || exit; ${buildPrintJsonCommand(event)}; exec sleep 600`,
  );
  const startMs = Date.now();
  const { result } = await runTestProgram(createExecProgram());
  expect(Date.parse(result.retryAt) - startMs).toBeGreaterThanOrEqual(3_600_000);
  expect(Date.now() - startMs).toBeLessThan(45_000);
});

test("opencode's cost includes the requests that its subagents made in this turn", async () => {
  const dataHome = createTempDirectory("data");
  setEnv({ XDG_DATA_HOME: dataHome });
  mkdirSync(join(dataHome, "opencode"));
  using database = new DatabaseSync(join(dataHome, "opencode/opencode.db"));
  database.exec(`CREATE TABLE session (id, parent_id); CREATE TABLE message (id, session_id, time_created, data);
    INSERT INTO session VALUES ('main', NULL), ('child', 'main'), ('grandchild', 'child'), ('other', NULL)`);
  const futureMs = Date.now() + 600_000;
  const messages = [["child", 0], ...["main", "child", "grandchild", "other"].map((id) => [id, futureMs])];
  for (const [index, [sessionId, createdMs]] of messages.entries()) {
    const data = JSON.stringify({ modelID: "m", finish: "stop", cost: 10 ** index });
    database.prepare("INSERT INTO message VALUES (?, ?, ?, ?)").run(index, sessionId, createdMs, data);
  }
  createStubProgram("opencode", buildPrintJsonCommand({ type: "step_finish", sessionID: "main", part: { cost: 10 } }));
  expect((await runTestProgram(createExecProgram())).spend.micros).toBe(1110e6);
});

test("an opencode retry-after header may be an HTTP date", async () => {
  const responseHeaders = { "retry-after": "Fri, 01 Jan 2100 00:00:00 GMT" };
  createStubProgram(
    "opencode",
    buildPrintJsonCommand(createOpencodeError("APIError", { statusCode: 429, responseHeaders })),
  );
  expect((await runTestProgram(createExecProgram())).result.retryAt).toBe("2100-01-01T00:00:00.000Z");
});

test("Claude Code receives the budget and the schema, and its structured output becomes the result text", async () => {
  createStubProgram(
    "claude",
    `echo "$@" >&2; ${buildPrintJsonCommand(createClaudeResult({ is_error: false, structured_output: { ok: true } }))}`,
  );
  const programRun = await runTestProgram(createExecProgram(), {
    budgetUsd: 1.5,
    readOnly: true,
    answerSchema: { type: "object" },
  });
  expect(programRun.readStderr()).toMatch(
    /--tools Read,Grep,Glob .*--max-budget-usd 1.500000 --json-schema \{"type":"object"\}/,
  );
  expect(programRun.result.text).toBe('{"ok":true}');
});

test("a Codex usage limit sets retryAt", async () => {
  const message = "You’ve hit your usage limit. Upgrade, or try again at Jan 5th, 2100 3:38 PM.";
  createStubProgram("codex", buildPrintJsonCommand({ type: "turn.failed", error: { message } }));
  const retryAt = new Date(2100, 0, 5, 15, 39).toISOString();
  expect((await runTestProgram(createExecProgram())).result).toMatchObject({ outcome: "rate_limited", retryAt });
});

test.each([
  [
    "claude",
    buildPrintJsonCommand({ type: "system", subtype: "api_retry", error_status: 429, retry_delay_ms: 3_600_000 }),
  ],
  [
    "codex",
    buildPrintJsonCommand({ type: "error", message: "Reconnecting... 1/5 (exceeded retry limit, last status: 429)" }),
  ],
  ["gemini", "echo 'Attempt 1 failed with status 429. Retrying with backoff...' >&2"],
  ["opencode", `echo 'level=ERROR message="stream error" small=false error.error="Too Many Requests"' >&2`],
])("%s retrying a long rate limit is rate_limited, not stalled", async (agent, script) => {
  createStubProgram(agent, `${script}; sleep 60`);
  const programRun = await runTestProgram(createExecProgram(), { stallSecs: 1.5 });
  expect([programRun.result.outcome, programRun.exit.stopReason, programRun.stopReasons]).toEqual([
    "rate_limited",
    null,
    [],
  ]);
});
