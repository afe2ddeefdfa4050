import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { buildPrintJsonCommand, createStubProgram } from "../agents/support.ts";
import { testLong } from "../support/prerequisites.ts";
import { createTestProject } from "../support/project.ts";
import { getFixturePath, runGitCommand } from "../support/repo.ts";

const SCRIPTED_WORKER = [getFixturePath("workers/runs-brief.sh")];

testLong("a rate limit in one repository makes another use its fallback, until `retry` ends the cooldown", () => {
  const resetsAt = Math.round(Date.now() / 1000) + 3600;
  createStubProgram(
    "claude",
    `cat > /dev/null; ${buildPrintJsonCommand(
      { type: "rate_limit_event", rate_limit_info: { status: "rejected", resetsAt } },
      { type: "result", subtype: "success", is_error: true, api_error_status: 429, result: "limit" },
    )}`,
  );
  const worker = { command: undefined, exec_args: ["--agent", "claude", "--model", "opus"] };
  const config = {
    worker: { ...worker, fallback_flows: ["backup"] },
    flows: { backup: { command: SCRIPTED_WORKER } },
    sandbox: { enabled: false },
  };
  const [firstProject, secondProject] = [createTestProject(config), createTestProject(config)];

  const [, firstTask] = firstProject.createConfirmedPlan({ a: null });
  firstProject.runUntilIdle();
  expect(firstProject.showItem(firstTask)).toMatchObject({ phase: "merged", retry_count: 0, wait_count: 1 });
  expect(firstProject.showItem(firstTask).attempts[0]).toMatchObject({
    report: null,
    failure: expect.stringMatching(/limit$/),
  });
  expect(firstProject.runArcExpectingSuccess(["show", firstTask])).toMatch(
    /Attempts\n {2}\S+-2: runs-brief.sh \(flow backup\), completed.*Waits\n {2}\S+-1: claude \(model opus\), rate_limited/s,
  );
  expect(firstProject.runArcExpectingSuccess(["report"])).toMatch(
    /could not run\n {2}claude was rate limited since .*1 attempt, 1 wait,.*runs-brief.sh \(flow backup\) completed; waited once because claude was rate limited/s,
  );

  const [, secondTask] = secondProject.createConfirmedPlan({ a: null });
  secondProject.runUntilIdle();
  expect(secondProject.showItem(secondTask)).toMatchObject({ phase: "merged", attempts: [{ flow: "backup" }] });

  secondProject.configure({ worker: { fallback_flows: [] } });
  const [, waitingTask] = secondProject.createConfirmedPlan({ b: null });
  secondProject.runArcExpectingSuccess(["run"]);
  expect(secondProject.showItem(waitingTask)).toMatchObject({
    attempt: 0,
    waiting_on: expect.stringContaining("rate limited"),
  });
  secondProject.runArcExpectingSuccess(["retry", waitingTask]);
  secondProject.runArcExpectingSuccess(["run"]);
  expect(secondProject.showItem(waitingTask).attempt).toBe(1);
});

testLong("import, retry and rework set a task's flow and model", () => {
  const project = createTestProject({ limits: { max_attempts: 1 }, flows: { one: { command: ["false"] }, two: {} } });
  const script = 'run: echo "$ARC_MODEL" >> model.txt';
  const input = `# Plan\n\n## A\n\n${script}\n\n## B\nflow: two\n\nText.\n\n## C\nmodel: own\n\nText.\n`;
  const [, taskId, ...otherTasks] = project
    .runArcExpectingSuccess(["import", "-", "--flow", "one", "--model", "small"], { input })
    .split("\n");
  const readSettings = (id) => project.readTaskRecord(id).settings;
  expect([taskId, ...otherTasks].map(readSettings).map(({ flow, model }) => [flow, model])).toEqual([
    ["one", "small"],
    ["two", undefined],
    ["one", "own"],
  ]);
  project.runArcExpectingSuccess(["confirm", project.readTaskRecord(taskId).plan]);
  expect(project.runArc(["start", taskId]).code).toBe(3);

  const storeFiles = project.readStoreFiles();
  expect(project.runArc(["retry", taskId, "--flow", "twoo"])).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("did you mean two?"),
  });
  expect(project.runArc(["retry", taskId, "--model=-x"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("a model name"),
  });
  expect(project.readStoreFiles()).toEqual(storeFiles);

  project.runArcExpectingSuccess(["retry", taskId, "--flow", "two"]);
  project.runArcExpectingSuccess(["start", taskId]);
  project.runArcExpectingSuccess(["rework", taskId, "--note", "Again.", "--model", "large"]);
  project.runArcExpectingSuccess(["start", taskId]);
  expect(project.showItem(taskId)).toMatchObject({
    ...{ flow: "two", model: "large", changed_outside_arc: false, reworks: ["Again."] },
    attempts: [
      { flow: "one", model: "small" },
      { flow: "two", model: null },
      { flow: "two", model: "large" },
    ],
  });
  expect(readFileSync(join(project.store, "tasks", `${taskId}.md`), "utf8")).toContain('model = "large"');
  expect(project.runArcExpectingSuccess(["diff", taskId])).toContain("+large");
});

test("a missing worker program exits 3 before any claim", () => {
  const project = createTestProject();
  project.createConfirmedPlan({ a: null });
  for (const [key, config] of [
    ["worker.command names no-such-worker", { worker: { command: ["no-such-worker"] } }],
    ["worker.command names ./missing.sh", { worker: { command: ["./missing.sh"] } }],
    [
      "flows.backup.command names /missing",
      {
        worker: { command: SCRIPTED_WORKER, fallback_flows: ["backup"] },
        flows: { backup: { command: ["/missing"] } },
      },
    ],
  ]) {
    project.configure(config);
    const storeFiles = project.readStoreFiles();
    expect(project.runArc(["run"])).toMatchObject({ code: 3, stderr: expect.stringContaining(key) });
    expect(project.readStoreFiles()).toEqual(storeFiles);
  }
});

test("a fallback writes the plan while the worker's program is rate limited", () => {
  const plan = "# Greeting\n\n## Add a\ncheck: test -e a.txt\n\nWrite a.txt.\n";
  createStubProgram(
    "claude",
    `cat > /dev/null; ${buildPrintJsonCommand({ type: "result", subtype: "success", is_error: false, result: plan })}`,
  );
  const project = createTestProject({
    worker: {
      command: ["sh", "-c", buildPrintJsonCommand({ type: "Result", outcome: "rate_limited" })],
      fallback_flows: ["backup"],
    },
    flows: { backup: { exec_args: ["--agent", "claude"] } },
    sandbox: { enabled: false },
  });
  expect(project.runArcExpectingSuccess(["plan", "Greet users"])).toBe("PL0001-greeting\nTK0001-add-a");
});

test("`add task` and `do` set a task's flow and model", () => {
  const project = createTestProject({
    worker: { command: ["false"] },
    flows: { two: { command: SCRIPTED_WORKER } },
  });
  const flags = ["--flow", "two", "--model", "small"];
  const addedTask = project.addTask(project.addPlan(), "a", undefined, ...flags);
  expect(project.showItem(addedTask)).toMatchObject({ flow: "two", model: "small" });
  project.runArcExpectingSuccess(["do", "--merge", ...flags, 'run: echo "$ARC_MODEL" > model.txt']);
  expect(runGitCommand(project.remote, "show", "main:model.txt")).toBe("small");
});
