import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, test } from "vitest";
import { findSharedCooldown, hasSharedCooldowns, updateSharedCooldown } from "../../src/agents/cooldowns.ts";
import { configSchema } from "../../src/model/config.ts";
import { getCooldownDirectory } from "../../src/sandbox/index.ts";
import { describeWithPrograms } from "../support/prerequisites.ts";
import { writeFiles } from "../support/repo.ts";
import { createTempDirectory } from "../support/scratch.ts";
import {
  buildPrintJsonCommand,
  createExecProgram,
  createSandboxScope,
  createShellProgram,
  createStubProgram,
  runTestProgram,
  setEnv,
} from "./support.ts";

const config = configSchema.parse({});
const claudeProgram = createExecProgram("--agent", "claude");
const hasCooldown = (program = claudeProgram) => findSharedCooldown(program, Date.now()) !== null;
const recordOutcome = (outcome, program = claudeProgram, startTime = Date.now() + 1) =>
  updateSharedCooldown(program, { outcome, text: "key sk-secret", retryAt: null }, config, startTime);
const listCooldownPaths = () => readdirSync(getCooldownDirectory()).map((name) => join(getCooldownDirectory(), name));

beforeEach(() => setEnv({ HOME: createTempDirectory("home"), ANTHROPIC_API_KEY: "sk-secret" }));

test.each([
  ["key", () => setEnv({ ANTHROPIC_API_KEY: "sk-other" })],
  ["endpoint", () => setEnv({ ANTHROPIC_BASE_URL: "https://gateway.example.com" })],
  ["login", () => writeFiles(process.env.HOME, { ".claude/.credentials.json": "{}" })],
  ["default model", () => writeFiles(process.env.HOME, { ".claude/settings.json": '{"model": "opus"}' })],
])("a cooldown does not apply to another %s", (_, changeAccount) => {
  recordOutcome("rate_limited");
  expect(hasCooldown()).toBe(true);
  changeAccount();
  expect(hasCooldown()).toBe(false);
});

test("a cooldown is keyed by agent and model, not by other arguments, and stores no credential", () => {
  recordOutcome("unauthorized");
  expect(hasCooldown(createExecProgram("--agent", "claude", "--", "--max-turns", "5"))).toBe(true);
  expect(hasCooldown(createExecProgram("--agent", "claude", "--model", "opus"))).toBe(false);
  expect(hasCooldown(createExecProgram("--agent", "codex"))).toBe(false);
  expect(listCooldownPaths().map((path) => readFileSync(path, "utf8"))).toEqual([
    expect.not.stringContaining("secret"),
  ]);
});

test("the backoff doubles once for concurrent failures, and only a later run ends the cooldown", () => {
  for (const startTime of [0, 0, undefined, 0]) recordOutcome("unavailable", claudeProgram, startTime);
  const { since, until } = findSharedCooldown(claudeProgram, Date.now());
  expect(Date.parse(until) - Date.parse(since)).toBe(20_000);
  recordOutcome("completed", claudeProgram, 0);
  expect(hasCooldown()).toBe(true);
  recordOutcome("completed");
  expect(hasCooldown()).toBe(false);
});

test("a command worker's cooldown is not shared, and a damaged file is ignored", () => {
  recordOutcome("rate_limited", createShellProgram("true"));
  expect(hasSharedCooldowns(Date.now())).toBe(false);
  recordOutcome("rate_limited");
  writeFileSync(listCooldownPaths()[0], '{"until": 5');
  expect([hasCooldown(), hasSharedCooldowns(Date.now())]).toEqual([false, false]);
});

test("a resumed session that overflows its context continues in a new session, and both are charged", async () => {
  const createEvents = (session_id, result) =>
    buildPrintJsonCommand(
      { type: "system", subtype: "init", session_id },
      { type: "result", subtype: "success", ...result },
    );
  const overflowEvents = createEvents("old", { is_error: true, terminal_reason: "prompt_too_long", total_cost_usd: 3 });
  const stateDir = createTempDirectory("state");
  createStubProgram(
    "claude",
    `cat > ${stateDir}/prompt; case "$*" in *--resume*) ${overflowEvents};; *) ${createEvents("old", { result: "done", total_cost_usd: 1 })};; esac`,
  );
  await runTestProgram(claudeProgram, { stateDir });
  const session = { id: "TK0001-a-1", resume: true };
  const { result } = await runTestProgram(claudeProgram, { stateDir, session, newSessionBrief: "The hand-off." });
  expect(result).toMatchObject({ outcome: "completed", spend: { micros: 3e6 } });
  expect(readFileSync(join(stateDir, "prompt"), "utf8")).toMatch(/unattended.*The hand-off/s);
});

describeWithPrograms(["bwrap"], "a sandbox", () => {
  test.each([[[]], [["~"]]])("with writable = %j cannot create a cooldown", async (writablePaths) => {
    setEnv({
      GIT_AUTHOR_NAME: "a",
      GIT_AUTHOR_EMAIL: "a@example.com",
      GIT_COMMITTER_NAME: "a",
      GIT_COMMITTER_EMAIL: "a@example.com",
    });
    const { scope } = createSandboxScope({ writable: writablePaths });
    recordOutcome("rate_limited");
    const completedEvent = buildPrintJsonCommand({ type: "result", subtype: "success", result: "done" });
    createStubProgram("claude", `mkdir -p ~/.radian/cooldowns; touch ~/.radian/cooldowns/new.json; ${completedEvent}`);
    const { result } = await runTestProgram(claudeProgram, { cwd: scope.worktree, sandbox: scope });
    expect([result.outcome, listCooldownPaths().length]).toEqual(["completed", 1]);
  });
});
