// Runs before each test file. Replaces `process.env` with an isolated environment that has a temporary HOME and PATH.
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";
import { createIsolatedEnvironment } from "../../src/system/isolated-environment.ts";

const preservedVariables = Object.entries(process.env).filter(([name]) => /^(VITEST|NODE_ENV$|ARC_TEST_)/.test(name));
const hostPath = process.env.ARC_TEST_HOST_PATH ?? process.env.PATH;
const hostTempDirectory = process.env.ARC_TEST_HOST_TMP ?? tmpdir();
const root = realpathSync(mkdtempSync(join(hostTempDirectory, "arc-test-")));
const env = createIsolatedEnvironment(root, hostPath);

for (const name of Object.keys(process.env)) delete process.env[name];
Object.assign(process.env, Object.fromEntries(preservedVariables), env, {
  ARC_TEST_HOST_PATH: hostPath,
  ARC_TEST_HOST_TMP: hostTempDirectory,
});

afterAll(() => rmSync(root, { recursive: true, force: true, maxRetries: 5 }));
