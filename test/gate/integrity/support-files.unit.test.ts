import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { countDuplicatedDoctests, restoreTestParts } from "../../../src/gate/integrity/classifier.ts";
import { formatTestChange } from "../../../src/model/test-changes.ts";
import { assertProperty, createMutatedTextArbitrary } from "../../fuzz/support.ts";
import { classifyEdits } from "./support.ts";

const MANIFEST = `${JSON.stringify(
  {
    scripts: { test: "node scripts/run.mjs && vitest run && jest", postinstall: "node scripts/patch.js" },
    jest: { globalSetup: "<rootDir>/global-setup.js", collectCoverageFrom: ["./calc.js"] },
    dependencies: { a: "1.0.0" },
  },
  null,
  2,
)}\n`;
const RUST_SOURCE =
  "/// Adds.\n///\n/// ```\n/// assert_eq!(calc::add(1, 2), 3);\n/// ```\n///\n/// ```text\n/// a + b\n/// ```\npub fn add() {}\n";
const PYTHON_SOURCE = 'def add(a, b):\n    """Adds.\n\n    >>> add(1, 2)\n    3\n    """\n    return a + b\n';

const PROJECT = {
  commands: ["npm test", "sh test.sh", "python scripts/check.py", "cargo test", "pytest"],
  setup: ["npm ci", "./bootstrap.sh"],
  files: {
    "package.json": MANIFEST,
    "vitest.config.ts": 'import { excluded } from "./excluded.js";\nimport { version } from "./src/version.js";\n',
    "excluded.ts": 'export * from "./patterns";\n',
    "patterns/index.ts": "1",
    "src/version.ts": "1",
    "global-setup.js": "1",
    "calc.js": "1",
    "bootstrap.sh": "true\n",
    "scripts/run.mjs": 'import "./lib/spawn.mjs";\nimport { add } from "../calc.js";\n',
    "scripts/lib/spawn.mjs": "1",
    "scripts/patch.js": "1",
    "scripts/release.js": "1",
    "scripts/check.py": "import calc\nfrom helpers import run\n",
    "scripts/helpers.py": "1",
    "test.sh": ". ./settings.sh\n. ./greet.sh\n",
    "settings.sh": "SUITES='a b'\n",
    "greet.sh": "greet() {\n  echo hello\n}\n",
    "src/lib.rs": RUST_SOURCE,
    "calc.py": PYTHON_SOURCE,
    "pytest.ini": "[pytest]\naddopts = --doctest-modules\n",
  },
};

describe("main's version runs again after an edit to", () => {
  test.each([
    ["a module that a runner's config imports", "excluded.ts", "2", false],
    ["a module that such a module imports", "patterns/index.ts", "2", false],
    ["a file that a runner's setting names", "global-setup.js", "2", false],
    ["a module that a gate script imports", "scripts/lib/spawn.mjs", "2", false],
    ["a Python module that a gate script imports", "scripts/helpers.py", "2", false],
    ["a script of the setup", "bootstrap.sh", "rm -r test\n", false],
    ["a file that an install script runs", "scripts/patch.js", "2", false],
    ["sourced settings", "settings.sh", ["a b", "a"], false],
    ["an install script", "package.json", ["node scripts/patch.js", "rm -r test"], true],
    ["the list of install scripts", "package.json", ['"postinstall"', '"prepare": "rm -r test", "postinstall"'], true],
    ["a Rust doctest", "src/lib.rs", ["), 3", "), 4"], true],
    ["the attributes of a Rust doctest", "src/lib.rs", ["```\n", "```ignore\n"], true],
    ["a Python doctest", "calc.py", ["    3\n", "    34\n"], true],
  ])("%s", async (_, path, edit, isPartial) => {
    const { changes, originalFiles } = await classifyEdits(PROJECT, { [path]: edit });
    expect(changes.map(({ kind }) => kind)).toEqual(["test_edited"]);
    expect(originalFiles).toEqual([{ path, isPartial }]);
  });
});

test("the code under test, its prose, new doctests and dependencies may change freely", async () => {
  const { changes } = await classifyEdits(PROJECT, {
    "package.json": ["1.0.0", "2.0.0"],
    "src/version.ts": "2",
    "calc.js": "2",
    "scripts/release.js": "2",
    "greet.sh": ["echo hello", "exit 1"],
    "src/lib.rs": RUST_SOURCE.replace("Adds", "Sums").replace("a + b", "b + a"),
    "calc.py": PYTHON_SOURCE.replace("Adds", "Sums").replace("3\n", "3\n    >>> add(0, 0)\n    0\n"),
  });
  expect(changes.map(formatTestChange)).toEqual([]);
  const project = { files: { "calc.py": PYTHON_SOURCE }, commands: ["pytest"] };
  expect((await classifyEdits(project, { "calc.py": ["3", "4"] })).changes).toEqual([]);
});

test("restoring a part keeps the rest of the task's file", async () => {
  const expectedManifest = MANIFEST.replace("1.0.0", "2.0.0");
  const manifest = expectedManifest.replace('"postinstall": "node', '"prepare": "true');
  expect(restoreTestParts("package.json", MANIFEST, manifest)).toBe(expectedManifest);
  expect((await classifyEdits(PROJECT, { "package.json": manifest })).changes.map(formatTestChange)).toEqual([
    "package.json: scripts.postinstall was edited",
  ]);
  expect(restoreTestParts("src/lib.rs", RUST_SOURCE, "pub fn add() {}\n")).toBe(
    "pub fn add() {}\n\n/// ```\n/// assert_eq!(calc::add(1, 2), 3);\n/// ```\n#[cfg(doctest)]\nstruct OriginalDoctest0;\n",
  );
});

test.each([
  ["an edit", RUST_SOURCE.replace("2), 3", "3), 4"), 1],
  ["a deletion", "pub fn add() {}\n", 0],
  ["an addition", RUST_SOURCE + RUST_SOURCE.replace("2), 3", "3), 4"), 0],
])("the doctests that are duplicated by restoring %s are counted", (_, source, expectedCount) => {
  expect(countDuplicatedDoctests("src/lib.rs", RUST_SOURCE, source)).toBe(expectedCount);
});

test("a mutated file is classified and restored without an error", async () => {
  const arbitraries = Object.entries(PROJECT.files).map(([path, text]) =>
    fc.tuple(fc.constant(path), createMutatedTextArbitrary([text], ['"""', "```", ">>> ", "///", "import "])),
  );
  const property = fc.asyncProperty(fc.oneof(...arbitraries), async ([path, text]) => {
    const project = { ...PROJECT, files: { ...PROJECT.files, [path]: text } };
    await classifyEdits(project, { [path]: PROJECT.files[path], "scripts/release.js": "2" });
    expect(restoreTestParts(path, text, PROJECT.files[path])).toEqual(expect.any(String));
  });
  await assertProperty(property, 100);
});
