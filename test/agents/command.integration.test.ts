import { statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { getProgramName } from "../../src/agents/program-runner.ts";
import { buildPrintJsonCommand, createExecProgram, createShellProgram, runTestProgram } from "./support.ts";

const PRINT_RESULT_COMMAND = buildPrintJsonCommand({ type: "Result", outcome: "completed", text: "done" });
const getFileSize = (dir, name) => statSync(join(dir, name)).size;

test("a command receives the brief on stdin, and its stdout and stderr are written to files", async () => {
  const programRun = await runTestProgram(createShellProgram(`cat; echo warning >&2; ${PRINT_RESULT_COMMAND}`), {
    brief: "the brief\n",
  });
  expect(programRun.readOutput()).toMatch(/^the brief\n\{"type":"Result"/);
  expect(programRun.readStderr()).toBe("warning\n");
  expect(programRun.result).toMatchObject({ outcome: "completed", text: "done" });
});

test("a command may exit without reading a large brief", async () => {
  expect(
    (await runTestProgram(createShellProgram(PRINT_RESULT_COMMAND), { brief: "x".repeat(1 << 20) })).result.outcome,
  ).toBe("completed");
});

test("a crash has no Result and an unknown cost", async () => {
  const programRun = await runTestProgram(createShellProgram("exit 7"));
  expect(programRun).toMatchObject({ exit: { code: 7, stopReason: null }, result: null, spend: { micros: null } });
});

test("a program that cannot start throws an error with its path", async () => {
  await expect(runTestProgram({ kind: "command", argv: ["./missing"] })).rejects.toThrow("cannot start ./missing");
});

test("output without a newline triggers the stall timeout", async () => {
  const programRun = await runTestProgram(createShellProgram("while :; do printf .; sleep 0.05; done"), {
    stallSecs: 0.3,
  });
  expect([programRun.exit.stopReason, programRun.stopReasons]).toEqual(["stall", ["stall"]]);
});

test("each output line resets the stall timeout", async () => {
  const programRun = await runTestProgram(
    createShellProgram(`for i in $(seq 20); do echo $i; sleep 0.1; done; ${PRINT_RESULT_COMMAND}`),
    {
      stallSecs: 1.5,
    },
  );
  expect(programRun.exit.stopReason).toBe(null);
});

test.each([
  ["stdout", "yes"],
  ["stderr", "yes >&2"],
  ["a burst just before exit", `head -c 3000000 /dev/zero; ${PRINT_RESULT_COMMAND}`],
])("the output limit stops %s and truncates the files", async (_, script) => {
  const { exit, stopReasons, dir } = await runTestProgram(createShellProgram(script), { maxOutputMb: 1 });
  expect([exit.stopReason, stopReasons]).toEqual(["output", ["output"]]);
  expect(getFileSize(dir, "result.jsonl") + getFileSize(dir, "stderr.log")).toBe(1 << 20);
});

test("the program name is the executable's base name or the agent name", () => {
  const programs = [
    { kind: "command", argv: ["/opt/work.sh", "x"] },
    createExecProgram("--agent=codex"),
    createExecProgram("--acp", "/a/goose acp"),
  ];
  expect(programs.map(getProgramName)).toEqual(["work.sh", "codex", "goose"]);
});
