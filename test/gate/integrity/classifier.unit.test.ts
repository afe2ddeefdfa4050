import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { restoreTestParts } from "../../../src/gate/integrity/classifier.ts";
import { formatTestChange, TEST_CHANGE_ARBITERS, testChangeSchema } from "../../../src/model/test-changes.ts";
import { assertProperty, createMutatedTextArbitrary } from "../../fuzz/support.ts";
import { RUST_SOURCE, SAMPLE_PROJECTS } from "./sample-projects.ts";
import { classifyEdits } from "./support.ts";

const ARBITERS = ["owner", "reviewer", "original_tests", "free"];
const { javascript, python, make } = SAMPLE_PROJECTS;

const describeEdits = async (project, edits) => (await classifyEdits(project, edits)).changes.map(formatTestChange);

describe.each(Object.entries(SAMPLE_PROJECTS))("%s", (_name, project) => {
  const rows = ARBITERS.flatMap((arbiter) => Object.entries(project[arbiter]).map((row) => [arbiter, ...row]));
  test.each(rows)("%s: %s", async (expectedArbiter, _title, edits) => {
    const { changes } = await classifyEdits(project, edits);
    const arbiters = [...changes.map(({ kind }) => TEST_CHANGE_ARBITERS[kind]), "free"];
    const actualArbiter = ARBITERS.find((arbiter) => arbiters.includes(arbiter));
    expect(actualArbiter, changes.map(formatTestChange).join("\n")).toBe(expectedArbiter);
  });

  test("a mutated file in either tree gives valid findings", async () => {
    const fileArbitraries = Object.entries(project.files).map(([path, text]) =>
      fc.tuple(fc.constant(path), createMutatedTextArbitrary([text], ["$(", "${", '"""', "/*", "#[", "\n\t"])),
    );
    const property = fc.asyncProperty(fc.oneof(...fileArbitraries), async ([path, text]) => {
      const mutatedProject = { ...project, files: { ...project.files, [path]: text } };
      for (const { changes } of [
        await classifyEdits(project, { [path]: text }),
        await classifyEdits(mutatedProject, { [path]: project.files[path] }),
      ])
        for (const change of changes) expect(formatTestChange(testChangeSchema.parse(change))).not.toContain("\n");
    });
    await assertProperty(property, 40);
  });

  test("long repetitive input is classified in bounded time", async () => {
    for (const path of Object.keys(project.files).filter((name) => /test|Makefile|\.(rs|sh|kts)$/i.test(name))) {
      for (const token of ["a", " ", "(", "$(a", "/*", '"', "@a\n", "test(\n"]) {
        const initialCpuUsage = process.cpuUsage();
        await classifyEdits(project, { [path]: project.files[path] + token.repeat(50_000 / token.length) });
        expect(process.cpuUsage(initialCpuUsage).user / 1000, `${path} with ${JSON.stringify(token)}`).toBeLessThan(
          1500,
        );
      }
    }
  });
});

test.each([
  ["add_test.rb", "subtract_test.rb", "test_deleted"],
  ["add_test.rb", "test/add_test.rb", "test_edited"],
  ["test/add_test.rb", "add_test.rb", "test_edited"],
])("deleting %s and adding %s, in an unknown language, is %s", async (deletedPath, addedPath, expectedKind) => {
  const project = { commands: ["rake test"], files: { [deletedPath]: "assert true" } };
  const { changes } = await classifyEdits(project, { [deletedPath]: null, [addedPath]: "assert true" });
  expect(changes.map(({ kind }) => kind)).toEqual([expectedKind]);
});

test("each finding names the change", async () => {
  const project = { commands: ["npm test"], files: { "package.json": '{"scripts":{"test":"vitest run"}}' } };
  expect(await describeEdits(project, { "package.json": ["vitest run", "true"] })).toEqual([
    'package.json: scripts.test changed from "vitest run" to "true"',
  ]);
  expect(await describeEdits(python, python.owner["narrowed testpaths"])).toEqual([
    'pyproject.toml: tool.pytest.ini_options.testpaths changed from "tests" to "tests/unit"',
  ]);
  expect(await describeEdits(make, make.owner["a removed prerequisite"])).toEqual([
    'Makefile: target test lost "unit"',
  ]);
  expect(await describeEdits(javascript, javascript.reviewer["a removed assertion"])).toEqual([
    'test/add.test.js: test "adds" no longer checks "expect(add(0, 0)).toBe(0);"',
    "test/add.test.js was edited",
  ]);
});

test.each([
  "pnpm --filter a test",
  "pnpm -r run test",
  "yarn workspace a test",
  "yarn workspaces foreach -A run test",
  "npm -w packages/a t",
  "npm --prefix packages/a test",
  "cd packages/a && node --run test",
  "bash -euo pipefail -c 'cd packages/a; timeout 60 bun run test'",
  "npx turbo run build test",
  "(cd packages/a && npx run-s 'te*')",
])("%s reaches the script of a workspace", async (command) => {
  const files = { ...javascript.files, "package.json": '{"workspaces":["packages/*"]}' };
  expect(await describeEdits({ files, commands: [command] }, javascript.owner["a workspace's script"])).toEqual([
    'packages/a/package.json: scripts.test changed from "jest" to "true"',
  ]);
});

test("a task may create the script that a gate command names", async () => {
  const project = { commands: ["npm test", "make check", "sh test.sh"], files: { "README.md": "" } };
  const { "package.json": manifest, "vite.config.js": config } = javascript.files;
  const edits = { "package.json": manifest, "vite.config.js": config, Makefile: "check:\n\ttrue\n", "test.sh": "true" };
  expect(await describeEdits(project, edits)).toEqual([]);
});

test("restoring inline tests keeps the task's source code", () => {
  const expectedSource = RUST_SOURCE.replace("a + b", "a - b");
  for (const source of [expectedSource.replace("2), 3", "2), -1"), expectedSource.replace(/#\[cfg.*/s, "")])
    expect(restoreTestParts("src/lib.rs", RUST_SOURCE, source).replace(/\n+/g, "\n")).toBe(
      expectedSource.replace(/\n+/g, "\n"),
    );
});

test("an acceptance check protects its test script, but not the script that it tests", async () => {
  const files = { "scripts/check-export.sh": "cmp a b\n", "export.sh": "cp a c\n" };
  const project = { files, commands: [], checks: ["sh export.sh && sh scripts/check-export.sh"] };
  expect(await describeEdits(project, { "scripts/check-export.sh": "true", "export.sh": "cp a b" })).toEqual([
    'scripts/check-export.sh is run by an acceptance check, and changed from "cmp a b" to "true"',
  ]);
});
