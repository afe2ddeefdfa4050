import { expect, test } from "vitest";
import { getFixturePath } from "../support/repo.ts";
import { createTempDirectory } from "../support/scratch.ts";
import { createExecProgram, runTestProgram } from "./support.ts";

const args = ["--acp", `node "${getFixturePath("workers/speaks-acp.mjs")}"`];

test("an ACP agent emits the standard events, and a resume repeats neither its history nor its cost", async () => {
  const cwd = createTempDirectory();
  const runTurn = (shouldResume) =>
    runTestProgram(createExecProgram(...args), {
      cwd,
      stateDir: cwd,
      session: { id: "TK0001-a", resume: shouldResume },
    });
  expect((await runTurn(false)).spend.micros).toBe(250_000);
  expect((await runTurn(true)).readEvents()).toMatchObject([
    { type: "Session", id: "agent-session-id", resumed: true },
    { type: "ToolCall", name: "edit", input: "notes.txt" },
    { type: "ToolResult", output: "noted", failed: false },
    { type: "Text", text: "permission response: allow_once" },
    { type: "Usage" },
    { type: "Result", outcome: "completed", text: "permission response: allow_once", cost: { micros: 500_000 } },
  ]);
});

test("a reviewer is denied permission to edit", async () => {
  expect((await runTestProgram(createExecProgram(...args), { readOnly: true })).result.text).toBe(
    "permission response: reject_once",
  );
});

test("a reviewer is granted permission to read when the request has only the tool call id", async () => {
  expect((await runTestProgram(createExecProgram(...args, "--", "read"), { readOnly: true })).result.text).toBe(
    "permission response: allow_once",
  );
});

test("an agent with a different protocol version receives no prompt", async () => {
  const { result } = await runTestProgram(createExecProgram(...args, "--", "edit", "7"));
  expect(result).toMatchObject({ outcome: "error", text: expect.stringContaining("uses ACP version 7") });
});

test.each([
  [-32000, "unauthorized"],
  [429, "rate_limited"],
  [-32603, "error"],
])("the error %i is %s", async (code, outcome) => {
  expect((await runTestProgram(createExecProgram(...args), { brief: `fail: ${code}` })).result).toMatchObject({
    outcome,
    text: "no",
  });
});

test("--model is an error if the agent has no model option", async () => {
  expect((await runTestProgram(createExecProgram(...args, "--model", "big"))).result.text).toContain(
    "has no model option",
  );
});

test("a program that does not implement ACP gives an error with its stderr", async () => {
  const { result } = await runTestProgram(createExecProgram("--acp", "sh -c 'echo usage: sh >&2; exit 2'"));
  expect(result).toMatchObject({ outcome: "error", text: "sh exited with 2 before it answered: usage: sh" });
});
