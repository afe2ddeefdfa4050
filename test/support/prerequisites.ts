import { execFileSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, onTestFinished, test } from "vitest";
import { findProgram } from "../../src/system/programs.ts";
import { createTempDirectory } from "./scratch.ts";
import { canCreateMountNamespace } from "./small-disk.ts";

/** Defines a slow test, which exists only under `npm run test:long`. */
export const testLong = process.env.ARC_TEST_LONG ? test : Object.assign(() => {}, { each: () => () => {} });

/** Returns the path of program `name` on the host's PATH, for programs that the isolated PATH omits. */
export const findHostProgram = (name) => findProgram(name, process.env.ARC_TEST_HOST_PATH);

/**
 * Defines a suite that requires `programs`. If one is missing, warns and skips the suite, or throws if
 * `ARC_TEST_NO_SKIP` is set.
 */
export function describeWithPrograms(programs, title, defineTests) {
  const missingPrograms = programs.filter((name) => !findHostProgram(name));
  if (missingPrograms.length > 0) reportMissingPrerequisite(title, missingPrograms.join(", "));
  describe.runIf(missingPrograms.length === 0)(title, defineTests);
}

/** Defines a suite that requires unprivileged user namespaces, which only Linux has. */
export function describeWithNamespaces(title, defineTests) {
  const isSupported = canCreateMountNamespace();
  if (!isSupported && process.platform === "linux") reportMissingPrerequisite(title, "unshare, and user namespaces");
  describe.runIf(isSupported)(title, defineTests);
}

/**
 * Defines a test that requires git 2.55 or newer. Uses the executable in `ARC_TEST_NEW_GIT`, or else the host's git.
 */
export function testWithNewGit(title, body) {
  const program = process.env.ARC_TEST_NEW_GIT ?? findHostProgram("git");
  const [majorVersion, minorVersion] = execFileSync(program, ["version"], { encoding: "utf8" })
    .match(/\d+/g)
    .map(Number);
  const isSupported = majorVersion > 2 || minorVersion >= 55;
  if (!isSupported) reportMissingPrerequisite(title, "git 2.55 or newer, on the PATH or in ARC_TEST_NEW_GIT");
  test.runIf(isSupported)(title, () => {
    const [{ PATH }, binDirectory] = [process.env, createTempDirectory("bin")];
    symlinkSync(program, join(binDirectory, "git"));
    process.env.PATH = `${binDirectory}:${PATH}`;
    onTestFinished(() => void Object.assign(process.env, { PATH }));
    return body();
  });
}

export function reportMissingPrerequisite(title, prerequisite) {
  if (process.env.ARC_TEST_NO_SKIP) throw new Error(`"${title}" requires ${prerequisite}`);
  console.warn(`skipping "${title}": it requires ${prerequisite}`);
}
