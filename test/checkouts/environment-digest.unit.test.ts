import { mkdirSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { computeEnvironmentDigest } from "../../src/checkouts/environment-digest.ts";
import { configSchema } from "../../src/model/config.ts";
import { createTempDirectory } from "../support/scratch.ts";

afterEach(() => vi.unstubAllEnvs());

const CUSTOM_WORKER_CLIENT = { config: configSchema.parse({ worker: { command: ["true"] } }), flow: null };
const SANDBOXED_CLIENT = { config: configSchema.parse({ sandbox: { env: ["DATABASE_URL"] } }), flow: null };

function changesDigest(applyChange, client = CUSTOM_WORKER_CLIENT) {
  const initialDigest = computeEnvironmentDigest(client);
  applyChange();
  return computeEnvironmentDigest(client) !== initialDigest;
}

function installProgram(path, text) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text, { mode: 0o755 });
}

test.each([
  ["NODE_OPTIONS", true, true],
  ["DATABASE_URL", true, true],
  ["FEATURE_FLAG", true, false],
  ...["ARC_MARK", "PWD", "SHLVL", "TERM", "SSH_AUTH_SOCK", "INVOCATION_ID", "GH_TOKEN"].map((name) => [
    name,
    false,
    false,
  ]),
])("%s changes the digest without the sandbox: %s, and with it: %s", (name, ...expected) => {
  const actual = [CUSTOM_WORKER_CLIENT, SANDBOXED_CLIENT].map((client, index) =>
    changesDigest(() => vi.stubEnv(name, `value-${index}`), client),
  );
  expect(actual).toEqual(expected);
});

test.each([0, 600])("an upgrade changes the digest in a directory with %i other files", (fileCount) => {
  const root = createTempDirectory();
  installProgram(join(root, "bin/tool"), "1");
  installProgram(join(root, "jdk/java"), "1");
  symlinkSync("../jdk/java", join(root, "bin/java"));
  symlinkSync("loop", join(root, "bin/loop"));
  for (let index = 0; index < fileCount; index++) writeFileSync(join(root, `bin/${index}`), "");
  installProgram(join(root, "new-tool"), "22");
  vi.stubEnv("PATH", join(root, "bin"));
  expect(changesDigest(() => installProgram(join(root, "jdk/java"), "22"))).toBe(true);
  expect(changesDigest(() => renameSync(join(root, "new-tool"), join(root, "bin/tool")))).toBe(true);
});

test("a change behind a version manager's shims changes the digest", () => {
  const home = createTempDirectory();
  vi.stubEnv("HOME", home);
  installProgram(join(home, ".rustup/toolchains/stable/bin/rustc"), "1");
  expect(changesDigest(() => installProgram(join(home, ".rustup/toolchains/stable/bin/rustc"), "22"))).toBe(true);
  expect(changesDigest(() => writeFileSync(join(home, ".tool-versions"), "nodejs 26"))).toBe(true);
});

test("PATH changes the digest only if it finds other programs", () => {
  const root = createTempDirectory();
  for (const name of ["a", "b"]) installProgram(join(root, name, "tool"), name);
  symlinkSync("a", join(root, "link"));
  const setPath = (...names) => vi.stubEnv("PATH", names.map((name) => join(root, name)).join(":"));
  setPath("a", "b");
  expect(changesDigest(() => setPath("missing", "link", "a", "b"))).toBe(false);
  expect(changesDigest(() => writeFileSync(join(root, "a/notes"), ""))).toBe(false);
  expect(changesDigest(() => setPath("b", "a"))).toBe(true);
});
