import { once } from "node:events";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readProcessError, startDetachedProcess } from "../../src/system/detached-process.ts";
import { isLockHeld, tryAcquireLock } from "../../src/system/lock.ts";
import { createTempDirectory } from "../support/scratch.ts";

const ERROR_REPORT_URL = new URL("../../src/system/error-report.ts", import.meta.url);

async function runUntilExit(command, stderrPath) {
  const { promise, resolve } = Promise.withResolvers();
  await startDetachedProcess(command, { cwd: createTempDirectory(), stderrPath, reportErrors: true, onExit: resolve });
  return promise;
}

test("the child holds the inherited lock until it exits", async () => {
  const cwd = createTempDirectory();
  const lockPath = join(cwd, "lock");
  const lock = tryAcquireLock(lockPath);
  const child = await startDetachedProcess(["sleep", "600"], { cwd, lock, onExit: () => undefined });
  lock.release();
  expect(isLockHeld(lockPath)).toBe(true);
  child.kill();
  await once(child, "exit");
  expect(isLockHeld(lockPath)).toBe(false);
});

test("returns the reported error, and the stderr of a later child that reports none", async () => {
  const stderrPath = join(createTempDirectory(), "stderr");
  const error = { message: "first line\nhint: second line", hint: "retry" };
  const script = `const { writeErrorReport } = await import("${ERROR_REPORT_URL}");
    writeErrorReport(${JSON.stringify(error)});
    console.error("ignored");
    process.exitCode = process.env.ARC_ERROR_REPORT ? 1 : 3;`;
  expect(await runUntilExit([process.execPath, "--input-type=module", "-e", script], stderrPath)).toBe(3);
  expect(readProcessError(stderrPath)).toEqual(error);

  await runUntilExit(["sh", "-c", "echo crashed >&2"], stderrPath);
  expect(readProcessError(stderrPath)).toEqual({ message: "crashed" });
});

test("rejects if the program does not exist", async () => {
  await expect(runUntilExit(["/no/such/program"], undefined)).rejects.toThrow(
    /cannot start \/no\/such\/program.*ENOENT/,
  );
});
