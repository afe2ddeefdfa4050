import { expect, test } from "vitest";
import { changesOnlyVersions } from "../../src/checkouts/setup/trust.ts";
import { filterNetrc } from "../../src/sandbox/registry-credentials.ts";

const MANIFEST = { name: "app", scripts: { postinstall: "node a.js" }, dependencies: { a: "^1.0.0" } };

test.each([
  [{ dependencies: { a: "^2.0.0", b: "workspace:*" }, devDependencies: { c: ">=1 <3" }, version: "2.0.0" }, true],
  [{ scripts: { postinstall: "node b.js" } }, false],
  [{ dependencies: { a: "file:./a" } }, false],
  [{ dependencies: { a: "someone/repository" } }, false],
  [{ dependencies: { a: ".." } }, false],
  [{ packageManager: "pnpm@https://registry.invalid/pnpm.tgz" }, false],
])("the package.json fields %j change only versions: %s", (fields, expected) => {
  const newText = JSON.stringify({ ...MANIFEST, ...fields });
  expect(changesOnlyVersions("package.json", JSON.stringify(MANIFEST), newText)).toBe(expected);
});

test.each([
  ["requirements.txt", "requests==2.0 \\\n    --hash=sha256:00", true],
  ["requirements.txt", "--extra-index-url https://registry.invalid", false],
  ["requirements.txt", "-e .", false],
  ["requirements.txt", "./vendor/tool", false],
  ["Cargo.toml", 'serde = { version = "1", features = ["derive"] }', true],
  ["Cargo.toml", 'tool = { path = "tool" }', false],
  ["pyproject.toml", 'build-backend = "backend"', false],
  [
    "uv.lock",
    'source = { registry = "https://registry.invalid" }\nsdist = { url = "https://registry.invalid/a" }',
    true,
  ],
  ["uv.lock", 'source = { editable = "tool" }', false],
  ["yarn.lock", '  resolved "https://registry.invalid/a.tgz"', true],
  ["pnpm-lock.yaml", "  /a@1.0.0:", true],
  ["package-lock.json", '"url": "https://github.com/sponsors/someone"', true],
  ["package-lock.json", '"hasInstallScript": true', false],
])("in %s, adding %j changes only versions: %s", (path, line, expected) => {
  const oldText = '"hasInstallScript": true\n';
  expect(changesOnlyVersions(path, oldText, oldText + line)).toBe(expected);
});

test("a setup gets only the .netrc entries of registries", () => {
  const text = "machine forge.invalid password a\nmachine index.invalid\n  login b\n  password c\ndefault password d";
  expect(filterNetrc(text, ["index.invalid:8443"])).toBe("machine index.invalid\n  login b\n  password c\n");
});
