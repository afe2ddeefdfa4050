import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { isLinux } from "../../src/system/native.ts";
import { createTempDirectory } from "../support/scratch.ts";

const MODULE_PATH = fileURLToPath(new URL("../../src/system/native.ts", import.meta.url));

/** Runs `source` in a new Node process that imports the module as `native`. `envAssignments` is shell syntax. */
function runWithNativeModule(source, envAssignments = "") {
  const script = `import * as native from ${JSON.stringify(MODULE_PATH)}; ${source}`;
  const command = `${envAssignments} exec "$0" --input-type=module -e "$1"`;
  return spawnSync("/bin/sh", ["-c", command, process.execPath, script], { encoding: "utf8", env: {} });
}

test("tryFlock detects a held lock, and loading node:ffi prints no warning", () => {
  const source = `const { openSync } = await import("node:fs");
    console.log([1, 2].map(() => native.tryFlock(openSync(process.env.LOCK_PATH, "a"), "exclusive")).join());`;
  const result = runWithNativeModule(source, `LOCK_PATH='${join(createTempDirectory(), "lock")}'`);
  expect(result).toMatchObject({ status: 0, stdout: "true,false\n", stderr: "" });
});

test("replaceProcessImage keeps the pid, the environment and stdout", () => {
  const source = `process.env.NAME = "value"; native.replaceProcessImage("/bin/sh", ["sh", "-c", "echo $$ $NAME"]);`;
  const result = runWithNativeModule(source);
  expect(result).toMatchObject({ status: 0, stdout: `${result.pid} value\n`, stderr: "" });
});

test("a failed replaceProcessImage returns the error, and suppresses only the execve warning", () => {
  const source = `console.log(native.replaceProcessImage("/missing", ["missing"]).code); process.emitWarning("unrelated");`;
  const { status, stdout, stderr } = runWithNativeModule(source);
  expect([status, stdout, stderr.match(/\w*Warning: .*/g)]).toEqual([0, "ENOENT\n", ["Warning: unrelated"]]);
});

test.runIf(isLinux)("eraseEnvironmentVariable zeroes exactly the value's bytes, even if they are not UTF-8", () => {
  const source = `const { readFileSync } = await import("node:fs");
    const readEnvironment = () => readFileSync("/proc/self/environ", "latin1");
    const original = readEnvironment();
    for (const name of ["SECRET", "UNSET"]) native.eraseEnvironmentVariable(name);
    console.log(JSON.stringify([original, readEnvironment(), "SECRET" in process.env]));`;
  const { stdout } = runWithNativeModule(source, `BEFORE=1 SECRET="$(printf '\\377\\377x')" AFTER=2`);
  const [originalValue, erasedValue, isStillSet] = JSON.parse(stdout);
  expect(originalValue).toContain("SECRET=\xff\xffx");
  expect([erasedValue, isStillSet]).toEqual([originalValue.replace("\xff\xffx", "\0\0\0"), false]);
});
