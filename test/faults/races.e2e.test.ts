import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, onTestFinished, test } from "vitest";
import { testLong } from "../support/prerequisites.ts";
import { createTestProject, getDistPath } from "../support/project.ts";
import { runGitCommand } from "../support/repo.ts";
import { waitUntil } from "../support/scratch.ts";
import { countLandingCommits, createPlanInProcess, listFilesOnMain, readNonEmptyLines, SERVE_ARGS } from "./support.ts";

const createArray = (count, createItem) => Array.from({ length: count }, (_, index) => createItem(index));

test("exactly one of eight concurrent loops acquires the lock", async () => {
  const project = createTestProject();
  const loops = createArray(8, () => project.spawn(SERVE_ARGS));
  await waitUntil(() => loops.filter(({ child }) => child.exitCode !== null).length >= 7);
  const lockHolder = loops.find(({ child }) => child.exitCode === null);
  await lockHolder.waitForOutput("summary");
  expect(loops.filter((loop) => loop !== lockHolder).map(({ child }) => child.exitCode)).toEqual(
    createArray(7, () => 4),
  );
  expect(readNonEmptyLines(join(project.store, "runner.lock"))).toEqual([String(lockHolder.pid)]);
});

test("concurrent adds, imports, MCP calls, owner commands and a loop lose no write and allocate no duplicate id", async () => {
  const project = createTestProject();
  const taskIds = await createPlanInProcess(project, { a: null, b: null, c: null });
  const file = join(project.dir, "plan.md");
  writeFileSync(file, "# Imported\n\n- [ ] one\n- [ ] two\n");
  const leadClient = new Client({ name: "lead", version: "1" });
  const serverOptions = {
    command: process.execPath,
    args: [getDistPath("arc.cjs"), "mcp"],
    cwd: project.root,
    env: process.env,
  };
  await leadClient.connect(new StdioClientTransport(serverOptions));
  onTestFinished(() => leadClient.close());

  project.spawn(SERVE_ARGS);
  const commands = [
    ...createArray(4, (index) => ["add", "task", "--plan", "pl1", "--title", `added ${index}`]),
    ...createArray(2, () => ["import", file]),
    ["priority", "pl1", "P1"],
    ["reset-budget", "pl1"],
  ].map((args) => project.spawn(args));
  const calls = createArray(8, (index) =>
    leadClient.callTool({ name: "add_task", arguments: { plan: "pl1", title: `via mcp ${index}`, brief: "x" } }),
  );
  expect((await Promise.all(calls)).filter(({ isError }) => isError)).toEqual([]);
  for (const command of commands) expect(await command.exited, command.stderr).toBe(0);
  for (const id of taskIds) await project.waitForState(id, "done.merged");

  const plans = JSON.parse(project.runArcExpectingSuccess(["list", "--all", "--json"]));
  const taskNumbers = plans.flatMap(({ tasks }) => tasks.map(({ id }) => Number.parseInt(id.slice(2), 10)));
  expect(taskNumbers.sort((a, b) => a - b)).toEqual(createArray(3 + 4 + 4 + 8, (index) => index + 1));
  expect(plans.map(({ id, priority }) => `${id.slice(0, 6)} ${priority}`)).toEqual([
    "PL0001 P1",
    "PL0002 P3",
    "PL0003 P3",
  ]);
});

test("three starts and three merges of one task, concurrent with a loop, run one worker and land it once", async () => {
  const project = createTestProject({ integration: { style: "squash" } });
  const [runLogPath, resumeSignal] = [join(project.dir, "runs"), project.createSignalFile("go")];
  const [id] = await createPlanInProcess(
    project,
    { a: `echo a >> ${runLogPath}; ${resumeSignal.waitCommand}; touch a` },
    "run",
  );
  const startProcesses = createArray(3, () => project.spawn(["start", id]));
  project.spawn(SERVE_ARGS);
  await waitUntil(() => readNonEmptyLines(runLogPath).length > 0);
  resumeSignal.create();
  await Promise.all(startProcesses.map(({ exited }) => exited));
  await project.waitForState(id, "review.awaiting_human");
  for (const mergeProcess of createArray(3, () => project.spawn(["merge", id])))
    expect(await mergeProcess.exited, mergeProcess.stderr).toBe(0);
  expect([readNonEmptyLines(runLogPath).length, countLandingCommits(project, id)]).toEqual([1, 1]);
});

testLong("two clones with the same task ids never overwrite or delete each other's branch", async () => {
  const firstClone = createTestProject();
  const root = join(firstClone.dir, "second");
  runGitCommand(firstClone.dir, "clone", "-q", firstClone.remote, root);
  const secondClone = createTestProject({}, { ...firstClone, root, commonDir: join(root, ".git") });
  const readySignals = [firstClone.createSignalFile("one"), firstClone.createSignalFile("two")];
  const clones = [firstClone, secondClone];
  for (const [index, clone] of clones.entries())
    await createPlanInProcess(
      clone,
      { a: `touch by-${index}; ${readySignals[index].touchCommand}; ${readySignals[1 - index].waitCommand}` },
      "run",
    );
  await Promise.all(clones.map((clone) => clone.spawn([...SERVE_ARGS, "--until-idle"]).exited));

  const id = "TK0001-a";
  const [claimingClone, otherClone] =
    firstClone.getTaskState(id) === "review.awaiting_human" ? clones : clones.toReversed();
  const { head_sha } = claimingClone.readTaskRecord(id);
  expect(otherClone.showItem(id)).toMatchObject({
    phase: "rework_pending",
    waiting_on: expect.stringContaining("another clone"),
  });
  otherClone.runArcExpectingSuccess(["cancel", id]);
  otherClone.runArcExpectingSuccess(["gc"]);
  expect(firstClone.getRemoteTip(`work/${id}`)).toBe(head_sha);

  claimingClone.runArcExpectingSuccess(["merge", id]);
  otherClone.runArcExpectingSuccess(["retry", id]);
  otherClone.runArcExpectingSuccess(["start", id]);
  claimingClone.runArcExpectingSuccess(["gc"]);
  otherClone.runArcExpectingSuccess(["merge", id]);
  expect(listFilesOnMain(firstClone)).toEqual(expect.arrayContaining(["by-0", "by-1"]));
});
