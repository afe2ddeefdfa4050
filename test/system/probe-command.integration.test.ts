import { expect, test } from "vitest";
import { runProbeCommand } from "../../src/system/probe-command.ts";

test.each([
  [["sh", "-c", "cat; echo out; echo err >&2"], { status: "succeeded", stdout: "out\n", stderr: "err\n" }],
  [["sh", "-c", "exit 3"], { status: "failed", errorMessage: expect.stringContaining("exit code 3") }],
  [["/missing"], { status: "not_found", stdout: "", stderr: "" }],
])("%j gives %j", async (argv, expected) => {
  expect(await runProbeCommand(argv, { timeoutMs: 30_000 })).toMatchObject(expected);
});

test("a timeout also kills a subprocess that inherited stdout", async () => {
  expect((await runProbeCommand(["sh", "-c", "sleep 300 & wait"], { timeoutMs: 200 })).status).toBe("timed_out");
});
