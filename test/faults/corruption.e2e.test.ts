import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { expectRefusal, rewriteStoreFile } from "../cli/support.ts";
import { createTestProject } from "../support/project.ts";
import { getFixturePath, runGitCommand } from "../support/repo.ts";
import { waitUntil } from "../support/scratch.ts";
import { createCrashPoint } from "./crash-points.ts";
import { createPlanInProcess, createPreloadEnvironment, listProjectProcesses, SERVE_ARGS } from "./support.ts";

test("a truncated, mismatched or unreadable record is reported, and the other tasks land", async () => {
  const project = createTestProject();
  const [truncatedId, mismatchedId, unreadableId, intactId] = await createPlanInProcess(project, {
    a: null,
    b: null,
    c: null,
    d: null,
  });
  const [orphanId] = await createPlanInProcess(project, { e: null });
  const getRecordPath = (id) => `state/tasks/${id}.json`;
  rewriteStoreFile(project, getRecordPath(truncatedId), (text) => text.slice(0, 100));
  rewriteStoreFile(project, getRecordPath(mismatchedId), () => JSON.stringify(project.readTaskRecord(intactId)));
  rmSync(join(project.store, getRecordPath(unreadableId)));
  mkdirSync(join(project.store, getRecordPath(unreadableId)));
  rewriteStoreFile(project, "state/plans/PL0002-plan.json", () => "\0".repeat(512));

  const summary = project.runUntilIdle();
  for (const id of [truncatedId, mismatchedId, unreadableId, "PL0002-plan"])
    expect(summary).toContain(`${id} is skipped`);
  expect([project.getTaskState(intactId), project.getTaskState(orphanId)]).toEqual(["done.merged", "todo.ready"]);
  expect(project.runArcExpectingSuccess(["add", "plan", "--title", "next"])).toBe("PL0003-next");
});

test("after a power failure empties every file of its job, a task still lands with its work", async () => {
  const project = createTestProject({ checkouts: { dir: "../checkouts" } });
  const startedSignal = project.createSignalFile("working");
  const [id] = await createPlanInProcess(project, {
    a: `[ -e ${startedSignal.path} ] || { echo early > a; ${startedSignal.touchCommand}; sleep 600; }`,
  });
  project.runArcExpectingSuccess(["run"]);
  await waitUntil(startedSignal.exists);
  for (const { pid } of listProjectProcesses(project)) process.kill(pid, "SIGSTOP");
  for (const { pid } of listProjectProcesses(project)) process.kill(pid, "SIGKILL");
  await waitUntil(() => listProjectProcesses(project).length === 0);
  for (const directory of ["runs", "shared"])
    for (const entry of readdirSync(join(project.store, directory), { recursive: true, withFileTypes: true }))
      if (entry.isFile()) writeFileSync(join(entry.parentPath, entry.name), "");
  expect(project.runUntilIdle()).toContain("its attempt was stopped");
  expect(project.readTaskRecord(id).counts.retries).toBe(0);
  expect(project.getTaskState(id)).toBe("done.merged");
  expect(project.runArcExpectingSuccess(["diff", id])).toContain("+early");
});

test("after a power failure empties a worktree's index, its commits land and its edits are kept", async () => {
  const project = createTestProject({ checkouts: { dir: "../checkouts" } });
  const emptyIndexScript =
    'touch first; git add -A; git commit -qm first; echo kept > draft; : > "$ARC_GIT_DIR/index"; exit';
  await createPlanInProcess(project, { a: `[ -e first ] || { ${emptyIndexScript}; }` });
  project.runUntilIdle();
  expect(runGitCommand(project.remote, "ls-tree", "--name-only", "main", "first")).toBe("first");
  const checkoutsDirectory = join(project.dir, "checkouts");
  const rescuedFile = readdirSync(checkoutsDirectory, { recursive: true }).find((path) => /rescued.*draft$/.test(path));
  expect(readFileSync(join(checkoutsDirectory, rescuedFile), "utf8")).toBe("kept\n");
});

test.each([".git/store.json", "state/tasks/TK0001-a.json"])(
  "a store with a newer %s is rejected and not modified",
  async (file) => {
    const project = createTestProject();
    await createPlanInProcess(project, { a: null, b: null });
    rewriteStoreFile(project, file, (text) =>
      text.replace(/(?<="schema_version": )\d+/, (version) => String(Number(version) + 1)),
    );
    const extraCommands = file.startsWith(".git") ? [["init"], ["add", "plan", "--title", "x"]] : [];
    for (const args of [["run"], ["gc"], ["cancel", "tk2"], ...extraCommands])
      expectRefusal(project, args, 3, /newer version/);
  },
);

test("an import killed at any step adds the complete plan or nothing", async () => {
  const project = createTestProject();
  const file = join(project.dir, "plan.md");
  writeFileSync(file, "# Imported\n\n- [ ] one\n- [ ] two\n");
  let step = 0;
  while (
    project.runArc(["import", file], { env: createCrashPoint(project, "import", ++step).env }).code !== 0 &&
    step < 20
  );
  expect(step).toBeGreaterThan(6);
  const plans = JSON.parse(project.runArcExpectingSuccess(["list", "--all", "--json"]));
  expect(plans.map(({ tasks }) => tasks.map(({ title }) => title))).toEqual([["one", "two"]]);
});

test("on a full disk a write reports ENOSPC and leaves the store intact, and the task lands once space is freed", async () => {
  const project = createTestProject();
  const [diskFullSignal, startedSignal, resumeSignal] = ["full", "working", "go"].map(project.createSignalFile);
  const faultEnv = {
    ARC_TEST_TRIGGER_FILE: diskFullSignal.path,
    ARC_TEST_PATH_PREFIX: project.store,
    ARC_TEST_ERROR_CODE: "ENOSPC",
  };
  const env = { ...createPreloadEnvironment("inject-write-errors.cjs"), ...faultEnv };
  const [id] = await createPlanInProcess(project, {
    a: `touch a; ${startedSignal.touchCommand}; ${resumeSignal.waitCommand}`,
  });
  diskFullSignal.create();
  for (const args of [
    ["add", "plan", "--title", "x"],
    ["cancel", id],
  ])
    expectRefusal(project, args, 1, /cannot write .*ENOSPC/, /free some disk space/, { env });

  diskFullSignal.remove();
  const loop = project.spawn(SERVE_ARGS, { env });
  await waitUntil(startedSignal.exists);
  diskFullSignal.create();
  resumeSignal.create();
  const [otherId] = await createPlanInProcess(project, { b: null });
  await loop.waitForOutput(/paused until the disk has space: .*ENOSPC/);
  diskFullSignal.remove();
  for (const taskId of [id, otherId]) await project.waitForState(taskId, "done.merged");
  expect(project.readTaskRecord(id).counts.retries).toBe(0);
});

test.each(readdirSync(getFixturePath("stores")))("a store of format %s opens, and its plan continues", (version) => {
  const project = createTestProject();
  const config = readFileSync(join(project.store, "config.toml"));
  cpSync(getFixturePath(`stores/${version}`), project.store, { recursive: true });
  const { code, stdout, stderr } = project.runArc(["list", "--all", "--json"]);
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  const tasks = JSON.parse(stdout).flatMap((plan) => plan.tasks);
  expect(tasks.map(({ title }) => title)).toHaveLength(readdirSync(getFixturePath(`stores/${version}/tasks`)).length);
  for (const { title, state, phase, changed_outside_arc } of tasks)
    expect([`${state}.${phase}`, changed_outside_arc]).toEqual([title, false]);
  const mergedTask = project.showItem(tasks.find(({ state }) => state === "done").id);
  expect(mergedTask.attempts).toMatchObject([
    { outcome: "completed", verdicts: [{ stage: "commands" }, { stage: "human" }] },
  ]);

  writeFileSync(join(project.store, "config.toml"), config);
  const { id } = tasks.find(({ phase }) => phase === "ready");
  project.runArcExpectingSuccess(["start", id]);
  project.runArcExpectingSuccess(["merge", id]);
});
