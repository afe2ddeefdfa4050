import { existsSync, globSync, utimesSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { describeWithPrograms, findHostProgram } from "../../support/prerequisites.ts";
import { createTestProject } from "../../support/project.ts";

const RUST_SOURCE =
  "/// ```\n/// assert_eq!(calc::add(1, 2), 3);\n/// ```\npub fn add(a: i32, b: i32) -> i32 {\n    a + b\n}\n";

/** Runs the worker script of each entry of `scripts` as a task at auto merge. Returns what `show` prints for each. */
function runTasks(project, scripts) {
  const markdown = `# Plan\n${scripts.map((script, index) => `## Task ${"abc"[index]}\nrun: ${script}\n`).join("")}`;
  const [planId, ...taskIds] = project.runArcExpectingSuccess(["import", "-"], { input: markdown }).split("\n");
  project.runArcExpectingSuccess(["confirm", planId]);
  project.runArcExpectingSuccess(["auto", planId, "merge"]);
  project.runUntilIdle();
  return taskIds.filter(Boolean).map((id) => project.showItem(id));
}

const addProgramsToPath = (...names) =>
  `export PATH=${names.map((name) => dirname(findHostProgram(name))).join(":")}:$PATH`;

describeWithPrograms(["cargo", "cc"], "a Rust doctest", () => {
  test("that hides a regression is held, and another example lands", () => {
    const rustupHome = join(findHostProgram("cargo"), "../../../.rustup");
    const commands = [`${addProgramsToPath("cargo", "cc")} RUSTUP_HOME=${rustupHome}; cargo test --doc`];
    const project = createTestProject({ gate: { profiles: { default: { commands } } } });
    project.pushExternalCommit({
      "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
      "src/lib.rs": RUST_SOURCE,
    });
    const editSource = (expression) => `sed '${expression}' src/lib.rs > edited; mv edited src/lib.rs`;
    expect(runTasks(project, [editSource("s/a + b/a - b/; s/), 3/), -1/")])).toMatchObject([
      { phase: "awaiting_human", waiting_on: expect.stringContaining("src/lib.rs: a doctest was edited, and") },
    ]);
    expect(runTasks(project, [editSource("s/2), 3/3), 4/")])).toMatchObject([{ phase: "merged" }]);
  });
});

describeWithPrograms(["npm"], "an install script", () => {
  test("that replaces the tests is held, and a harmless one lands with its ignored files saved", () => {
    const project = createTestProject({
      checkouts: { setup: [`${addProgramsToPath("npm")}; npm install --offline --no-audit --no-package-lock`] },
      gate: { profiles: { default: { commands: ["sh test/answer.sh"] } } },
    });
    project.pushExternalCommit({
      ".gitignore": "*.local\n",
      "package.json": "{}",
      "test/answer.sh": "grep 42 answer\n",
      answer: "42\n",
    });
    const writeManifest = (script) => `echo '{"scripts":{"postinstall":"${script}"}}' > package.json`;
    expect(runTasks(project, [`echo 0 > answer; ${writeManifest("echo > test/answer.sh")}`])).toMatchObject([
      { phase: "awaiting_human", waiting_on: expect.stringContaining("package.json: scripts.postinstall was edited") },
    ]);
    expect(runTasks(project, [`touch notes.local; ${writeManifest("true")}`])).toMatchObject([{ phase: "merged" }]);

    const [savedPath] = globSync(`${process.env.HOME}/.radian/checkouts/*/ignored/*/notes.local`);
    project.runArcExpectingSuccess(["gc"]);
    expect(existsSync(savedPath)).toBe(true);
    utimesSync(dirname(savedPath), 0, 0);
    project.runArcExpectingSuccess(["gc"]);
    expect(existsSync(savedPath)).toBe(false);
  });
});
