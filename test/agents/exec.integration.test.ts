import { expect, test } from "vitest";
import { createTempDirectory } from "../support/scratch.ts";
import { buildPrintJsonCommand, createExecProgram, createStubProgram, runTestProgram } from "./support.ts";

const initEvent = { type: "system", subtype: "init", session_id: "agent-session-id" };
const createAssistantEvent = (block) => ({ type: "assistant", message: { content: [block] } });
const toolCallEvent = createAssistantEvent({
  type: "tool_use",
  id: "1",
  name: "Bash",
  input: { command: "make test" },
});
const createResultEvent = (cost) => ({ type: "result", subtype: "success", result: "done", total_cost_usd: cost });

function createTurnRunner() {
  const stateDir = createTempDirectory("state");
  return (shouldResume, cwd = stateDir) =>
    runTestProgram(createExecProgram(), { stateDir, cwd, session: { id: "TK0001-a", resume: shouldResume } });
}

test("a tool call with no output does not trigger the stall timeout", async () => {
  createStubProgram(
    "claude",
    `${buildPrintJsonCommand(initEvent, toolCallEvent)}; sleep 2; ${buildPrintJsonCommand(createResultEvent(0))}`,
  );
  const { result, readEvents } = await runTestProgram(createExecProgram(), { stallSecs: 1.5 });
  expect(result.outcome).toBe("completed");
  expect(readEvents()).toContainEqual({ type: "Progress" });
});

test("an agent that only repeats an error stalls, and has no Result", async () => {
  createStubProgram(
    "codex",
    `while :; do ${buildPrintJsonCommand({ type: "error", message: "waiting for network" })}; sleep 0.05; done`,
  );
  expect(await runTestProgram(createExecProgram(), { stallSecs: 0.4 })).toMatchObject({
    exit: { stopReason: "stall" },
    result: null,
  });
});

test("an agent that does not exit after its result is stopped, and the result is kept", async () => {
  createStubProgram("claude", `${buildPrintJsonCommand(initEvent, createResultEvent(0))}; sleep 60`);
  expect(await runTestProgram(createExecProgram(), { stallSecs: 1.5 })).toMatchObject({
    stopReasons: [],
    result: { outcome: "completed" },
  });
});

test("a crash gives an error with the agent's stderr", async () => {
  createStubProgram("claude", "printf '\\033[31mout of memory\\033[0m\\n' >&2; exit 9");
  const { result } = await runTestProgram(createExecProgram(), { brief: "x".repeat(1 << 20) });
  expect(result).toMatchObject({ outcome: "error", text: "claude exited with 9 before it answered: out of memory" });
  expect(result.spend.micros).toBe(null);
});

test("a resume passes the agent's session id, and does not count the earlier cost again", async () => {
  createStubProgram(
    "claude",
    `case "$*" in *"--resume agent-session-id"*) ${buildPrintJsonCommand(initEvent, createResultEvent(0.5))};; *) ${buildPrintJsonCommand(initEvent, createResultEvent(0.2))};; esac`,
  );
  const runTurn = createTurnRunner();
  expect((await runTurn(false)).spend.micros).toBe(200_000);
  expect((await runTurn(true, createTempDirectory())).spend.micros).toBe(300_000);
  expect((await runTurn(false)).spend.micros).toBe(200_000);
});

test("resuming a session that never started, or that the agent cannot find, starts a new session", async () => {
  createStubProgram(
    "claude",
    `case "$*" in *--resume*) exit 1;; *) ${buildPrintJsonCommand(initEvent, createResultEvent(0.2))};; esac`,
  );
  const runTurn = createTurnRunner();
  expect((await runTurn(true)).readEvents()[0]).toEqual({ type: "Session", id: "agent-session-id", resumed: false });
  const restartedRun = await runTurn(true);
  expect(restartedRun.readEvents()[0].text).toBe("claude could not resume its session, so a new session is started");
  expect(restartedRun.result).toMatchObject({ outcome: "completed", spend: { micros: 200_000 } });
});

test("an agent without portable sessions starts a new session in a different directory", async () => {
  createStubProgram(
    "gemini",
    `echo "$@" >&2; ${buildPrintJsonCommand({ type: "init", session_id: "agent-session-id" }, { type: "result", status: "success" })}`,
  );
  const runTurn = createTurnRunner();
  await runTurn(false);
  expect((await runTurn(true)).readStderr()).toContain("--resume agent-session-id");
  expect((await runTurn(true, createTempDirectory())).readStderr()).not.toContain("--resume");
});

const printStepsCommand = buildPrintJsonCommand(
  { type: "step_start" },
  { type: "step_finish", part: { cost: 0.6 } },
  { type: "step_start" },
);

test("an agent that reports cost incrementally is stopped at the budget", async () => {
  createStubProgram("opencode", `${printStepsCommand}; sleep 60`);
  expect((await runTestProgram(createExecProgram(), { budgetUsd: 0.5 })).result).toMatchObject({
    outcome: "budget",
    spend: { micros: 600_000 },
  });
});

test("the usage that a stopped agent has reported is retained", async () => {
  createStubProgram("opencode", `${printStepsCommand}; yes >&2`);
  const programRun = await runTestProgram(createExecProgram(), { maxOutputMb: 0.1 });
  expect(programRun).toMatchObject({ exit: { stopReason: "output" }, result: null, spend: { micros: 600_000 } });
});

test("an oversized line is skipped, invalid lines are ignored, and a long tool result is truncated", async () => {
  const output = { type: "tool_result", tool_use_id: "1", content: `start${"x".repeat(50_000)}end` };
  const printInvalidLinesCommand = "head -c 40000000 /dev/zero; echo; echo not json; echo null";
  createStubProgram(
    "claude",
    `${printInvalidLinesCommand}; ${buildPrintJsonCommand(toolCallEvent, { type: "user", message: { content: [output] } }, createResultEvent(0))}`,
  );
  const { readEvents, readOutput } = await runTestProgram(createExecProgram());
  expect(readEvents()).toMatchObject([
    { text: "skipped a line of more than 8 MiB" },
    { type: "ToolCall", input: "make test" },
    { output: expect.stringMatching(/^startx+\n…\nx+end$/) },
    { type: "Usage" },
    { outcome: "completed" },
  ]);
  expect(readOutput().length).toBeLessThan(5000);
});
