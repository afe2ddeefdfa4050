import { spawnSync } from "node:child_process";
import { cpSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { engines, version } from "../../package.json";
import { createTestProject, getDistPath } from "../support/project.ts";
import { createTempDirectory } from "../support/scratch.ts";

const MINIMUM_VERSION = engines.node.replace(">=", "");
const [MINIMUM_MAJOR] = MINIMUM_VERSION.split(".").map(Number);

/** Runs `binName --version` with `process.versions.node` set to `nodeVersion`. */
function runWithNodeVersion(binName, nodeVersion) {
  const preload = `data:text/javascript,Object.defineProperty(process.versions, "node", { value: "${nodeVersion}" })`;
  const args = ["--import", preload, getDistPath(binName), "--version"];
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { encoding: "utf8" });
  return { code: status, stdout, stderr };
}

/** Copies the bundles without their compile cache. Returns the paths of the copy's `arc` bin and cache directory. */
function copyInstallation() {
  const directory = join(createTempDirectory("install"), "dist");
  cpSync(getDistPath(""), directory, { recursive: true, filter: (path) => !basename(path).startsWith(".") });
  return { bin: join(directory, "arc.cjs"), cacheDirectory: join(directory, ".compile-cache") };
}

test.each([
  ["arc.cjs", "20.20.0"],
  ["radian.cjs", `${MINIMUM_MAJOR}.2.0`],
])("%s prints an error with a hint and exits 1 on Node.js %s", (binName, nodeVersion) => {
  expect(runWithNodeVersion(binName, nodeVersion)).toEqual({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining(
      `radian arc: Node.js ${MINIMUM_VERSION} or later is required, but ${process.execPath} is ${nodeVersion}\nhint: `,
    ),
  });
});

test.each([`${MINIMUM_VERSION}.0`, `${MINIMUM_MAJOR + 1}.0.0-nightly`])("Node.js %s is accepted", (nodeVersion) => {
  expect(runWithNodeVersion("arc.cjs", nodeVersion)).toEqual({ code: 0, stdout: `${version}\n`, stderr: "" });
});

test("the compile cache is private to its owner, and a changed bundle replaces its entry", () => {
  const project = createTestProject();
  const { bin, cacheDirectory } = copyInstallation();
  project.runArcExpectingSuccess(["list"], { bin });
  const entries = readdirSync(cacheDirectory, { recursive: true });
  expect(entries.length).toBeGreaterThan(1);
  expect(statSync(cacheDirectory).mode & 0o777).toBe(0o700);
  writeFileSync(join(bin, "../query.cjs"), '\nconsole.log("rebuilt");', { flag: "a" });
  expect(project.runArcExpectingSuccess(["list"], { bin })).toMatch(/^rebuilt\n/);
  expect(readdirSync(cacheDirectory, { recursive: true })).toEqual(entries);
});

test("if the cache directory cannot be created, a command runs silently and writes no cache elsewhere", () => {
  const project = createTestProject();
  const { bin, cacheDirectory } = copyInstallation();
  // Permissions would not stop root, so a regular file blocks the directory instead.
  writeFileSync(cacheDirectory, "");
  const directory = createTempDirectory();
  const env = { HOME: directory, TMPDIR: directory, XDG_CACHE_HOME: directory };
  expect(project.runArc(["list"], { bin, env })).toMatchObject({ code: 0, stderr: "" });
  expect(readdirSync(directory)).toEqual([]);
});
