import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createTestProject, getDistPath, runArcInDirectory } from "../support/project.ts";
import { createTestRepo, runGitCommand, writeFiles } from "../support/repo.ts";
import { createTempDirectory } from "../support/scratch.ts";
import { expectRefusal, rewriteStoreFile } from "./support.ts";

const createFailureMatcher = (code, pattern) => ({ code, stdout: "", stderr: expect.stringMatching(pattern) });

test("commands fail outside a repository, before init, and with a store that was cloned", () => {
  expect(runArcInDirectory(createTempDirectory(), ["list"])).toEqual(
    createFailureMatcher(1, /^radian arc: .*repository.*\nhint: .+\n$/),
  );
  const { root } = createTestRepo();
  expect(runArcInDirectory(root, ["run"])).toEqual(createFailureMatcher(3, /not set up.*\nhint: radian arc init\n$/));
  writeFiles(root, { ".radian/arc/config.toml": "" });
  expect(runArcInDirectory(root, ["run"])).toEqual(
    createFailureMatcher(3, /not set up in this clone\nhint: .*radian arc init\n$/),
  );
});

test("the store is found from any directory, is ignored by git, and survives git clean", () => {
  const project = createTestProject();
  const planId = project.addPlan();
  expect(runGitCommand(project.root, "status", "--porcelain")).toBe("");
  runGitCommand(project.root, "clean", "-xfd");
  for (const directory of ["lib", ".radian/arc/plans"])
    expect(runArcInDirectory(join(project.root, directory), ["list"]).stdout).toContain(planId);
  expect(runGitCommand(project.root, "status", "--porcelain")).toBe("");
});

test("a usage error exits 2 with a hint", () => {
  const project = createTestProject();
  const [planId, taskA] = project.createConfirmedPlan({ login: null }, "off");
  expectRefusal(project, ["lsit"], 2, "unknown command", "did you mean list?");
  expectRefusal(project, ["add", "task", "--title", "a"], 2, "--plan", "radian arc add task --help");
  expectRefusal(project, ["auto", planId, "on"], 2, "off, run, merge");
  expectRefusal(project, ["serve", "--interval", "0"], 2, "more than 0");
  expectRefusal(project, ["show", "tk9"], 2, "there is no plan or task tk9");
  expectRefusal(project, ["show", ""], 2, "an empty id");
  expectRefusal(project, ["show", "login"], 2, "login", `did you mean ${taskA}?`);
  expectRefusal(project, ["start", planId], 2, "a task is needed");
  expect(runArcInDirectory(project.root, ["arc", "show", "TK1"], { bin: getDistPath("radian.cjs") }).stdout).toContain(
    taskA,
  );
});

test("a command that the task state forbids writes nothing, and suggests another command", () => {
  const project = createTestProject();
  const [planId, taskA] = project.createConfirmedPlan({ a: null }, "off");
  for (const command of ["merge", "reverify", "retry", "confirm"])
    expectRefusal(project, [command, taskA], 3, "it is todo.ready", `auto ${planId} run`);
  for (const command of ["reject", "rework"])
    expectRefusal(project, [command, taskA, "--note", "x"], 3, "it is todo.ready", `edit ${taskA}`);
  project.runArcExpectingSuccess(["start", taskA]);
  expectRefusal(project, ["start", taskA], 3, "it is review.awaiting_human", `merge ${taskA}`);
  expectRefusal(project, ["rework", taskA], 2, "a note is needed");
  project.runArcExpectingSuccess(["cancel", taskA]);
  expectRefusal(project, ["cancel", taskA], 3, "it is failed.cancelled", `retry ${taskA}`);
  project.runArcExpectingSuccess(["cancel", planId]);
  expectRefusal(project, ["add", "task", "--plan", planId, "--title", "b"], 3, "is cancelled");
});

test("an invalid, missing or unreadable config fails every command with an error that names it", () => {
  const project = createTestProject({ limits: { concurency: 2 } });
  const configPath = join(project.store, "config.toml");
  for (const args of [["list"], ["serve"], ["add", "plan", "--title", "a"]]) {
    expectRefusal(project, args, 3, "unknown key limits.concurency; the nearest valid one is limits.concurrency");
  }
  rmSync(configPath);
  expectRefusal(project, ["run"], 3, "config.toml is missing", "init");
  mkdirSync(configPath);
  expect(project.runArc(["run"])).toEqual(createFailureMatcher(1, /config\.toml/));
});

test("a corrupt record blocks only its own task, and is not modified", () => {
  const project = createTestProject();
  const [planId, taskA, taskB] = project.createConfirmedPlan({ a: null, b: null });
  rewriteStoreFile(project, `state/tasks/${taskA}.json`, (text) => text.slice(0, 100));
  expect(project.runUntilIdle()).toMatch(`${taskA} is skipped: `);
  expect(project.getTaskState(taskB)).toBe("done.merged");
  expect(project.runArc(["list"])).toMatchObject({
    code: 0,
    stderr: expect.stringContaining(`${taskA}.json is damaged`),
  });
  for (const command of ["show", "start", "cancel"])
    expectRefusal(project, [command, taskA], 1, `${taskA}.json is damaged`);
  expect(project.runArc(["wait", planId]).code).toBe(1);
  writeFileSync(join(project.store, `state/tasks/${taskA}.json`), '{"schema_version": 99}');
  expectRefusal(project, ["run"], 3, "a newer version of arc");
});

test.each([["show", "pl1"], ["list", "--json"], ["serve"]])(
  "a closed pipe makes %s exit 0 with no error output",
  async (...args) => {
    const project = createTestProject();
    project.addPlan();
    const arcProcess = project.spawn(args);
    arcProcess.child.stdout.destroy();
    expect([await arcProcess.exited, arcProcess.stderr]).toEqual([0, ""]);
  },
);
