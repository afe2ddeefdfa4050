import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { buildPrintJsonCommand, createStubProgram } from "../agents/support.ts";
import { testLong } from "../support/prerequisites.ts";
import { createTestProject } from "../support/project.ts";
import { runGitCommand } from "../support/repo.ts";
import { waitUntil } from "../support/scratch.ts";
import { buildResultScript, COMMIT_SCRIPT, expectRefusal, listFilesOnBranch } from "./support.ts";

const buildFinalMessageScript = (result) =>
  buildPrintJsonCommand(
    { type: "system", subtype: "init", session_id: "session" },
    { type: "result", subtype: "success", result, total_cost_usd: 0.01 },
  );

testLong("an agent's stub does not land, an agent that only asks runs once, and both land after `answer`", () => {
  createStubProgram("claude", `eval "$(sed -n 's/^run: //p' | tail -n 1)"`);
  const project = createTestProject({ worker: { command: undefined }, sandbox: { enabled: false } });
  const hookLog = join(project.dir, "questions.log");
  project.configure({ hooks: { after_needs_input: [`echo "$ARC_TASK $ARC_QUESTION" >> ${hookLog}`] } });
  const stubMessage = "I could not finish.\n\n**BLOCKED:** Where is the API key?";
  const [, stubTask, askingTask, laterTask] = project.createConfirmedPlan({
    stub: `echo TODO > stub.txt; ${COMMIT_SCRIPT}; echo draft > draft.txt; ${buildFinalMessageScript(stubMessage)}`,
    ask: buildFinalMessageScript("Postgres or SQLite?"),
    later: [`touch later.txt; ${COMMIT_SCRIPT}; ${buildFinalMessageScript("done")}`, "--after", "tk1"],
  });
  expect(project.runUntilIdle()).toContain(`${stubTask}-1 blocked -> todo.needs_input: Where is the API key?`);
  expect(listFilesOnBranch(project)).not.toContain("stub.txt");
  expect(JSON.parse(project.runArcExpectingSuccess(["list", "--json"]))[0].tasks).toMatchObject([
    { phase: "needs_input", question: "Where is the API key?", attempt: 1, retry_count: 0 },
    {
      phase: "rework_pending",
      question: "Postgres or SQLite?",
      attempt: 1,
      next_command: `radian arc answer ${askingTask} "your answer"`,
    },
    { phase: "ready", question: null },
  ]);
  for (const command of ["list", "report"])
    expect(project.runArcExpectingSuccess([command])).toMatch(/API key\?.*arc answer.*SQLite\?.*arc answer/s);
  expect(project.runArcExpectingSuccess(["show", stubTask])).toMatch(/Question\n {2}Where.*I could not finish/s);
  expect(readFileSync(hookLog, "utf8").trim().split("\n").sort()).toEqual([
    `${stubTask} Where is the API key?`,
    `${askingTask} Postgres or SQLite?`,
  ]);

  expectRefusal(project, ["answer", stubTask], 2, /is empty/, /arc answer/);
  expectRefusal(project, ["answer", stubTask, "x".repeat(20_001)], 2, /maximum is 20000/);
  expectRefusal(project, ["answer", laterTask, "yes"], 3, /no open question/, /arc tell/);
  expectRefusal(project, ["tell", stubTask, "yes"], 3, /no running worker/, /arc answer/);
  const buildAnswer = (file) =>
    `run: echo real > ${file}; ${COMMIT_SCRIPT}; ${buildFinalMessageScript(`Wrote ${file}.`)}`;
  project.runArcExpectingSuccess(["answer", stubTask, `Do this:\n${buildAnswer("stub.txt")}`]);
  project.runArcExpectingSuccess(["answer", askingTask, "-"], { input: buildAnswer("db.txt") });
  project.runUntilIdle();
  expect(listFilesOnBranch(project)).toEqual(expect.arrayContaining(["db.txt", "draft.txt", "later.txt"]));
  expect(runGitCommand(project.remote, "show", "main:stub.txt")).toBe("real");
  expect(project.showItem(stubTask)).toMatchObject({ session_id: `${stubTask}-1`, attempt: 2, question: null });
  expect(project.readAttemptFile(stubTask, "result.jsonl", 2)).toContain('"resumed":true');
  expect(project.readAttemptFile(laterTask, "brief.md")).toMatch(/### TK0001-stub: stub\n\n```\nWrote stub\.txt\./);
});

test("`tell` continues a worker without a loop, and its message survives the death of every process", async () => {
  const project = createTestProject({ limits: { max_attempts: 1 } });
  const startedFile = project.createSignalFile("started");
  const stopScript = buildResultScript({ outcome: "stopped", cost: { micros: 5 } }).replaceAll('"', '\\"');
  const [, taskId] = project.createConfirmedPlan(
    {
      a: `echo $ARC_SESSION $ARC_SESSION_START >> sessions.txt
if [ $ARC_ATTEMPT != TK0001-a-3 ]; then trap "${stopScript}" TERM; ${startedFile.touchCommand}; sleep 60 & wait; fi`,
    },
    "run",
  );
  project.runArcExpectingSuccess(["run"]);
  await waitUntil(startedFile.exists);
  startedFile.remove();
  expect(project.runArcExpectingSuccess(["tell", taskId, "run: echo one >> told.txt"])).toContain(
    `${taskId}-2 started`,
  );
  expect(project.showItem(taskId)).toMatchObject({ retry_count: 0, cost_unknown: false, total_cost_usd: 0.000005 });
  expect(project.showItem(taskId).attempts[0].failure).toBe("stopped, to continue with a message");

  await waitUntil(startedFile.exists);
  const { pid: wrapperPid } = JSON.parse(project.readAttemptFile(taskId, "identity.json", 2));
  process.kill(wrapperPid, "SIGSTOP");
  const tellProcess = project.spawn(["tell", taskId, "run: echo two >> told.txt"]);
  await waitUntil(() => project.readTaskRecord(taskId).messages.length === 2);
  for (const pid of [tellProcess.pid, wrapperPid]) process.kill(pid, "SIGKILL");
  project.runUntilIdle();
  expect(project.showItem(taskId)).toMatchObject({ phase: "awaiting_human", attempt: 3, retry_count: 0 });
  const readBranchFile = (name) => runGitCommand(project.remote, "show", `work/${taskId}:${name}`).split("\n");
  expect(readBranchFile("told.txt")).toEqual(["one", "two"]);
  expect(readBranchFile("sessions.txt")).toEqual([`${taskId}-1 new`, `${taskId}-1 resume`, `${taskId}-1 resume`]);
  expectRefusal(project, ["tell", taskId, "more"], 3, /no running worker/, /arc rework .* --note/);
});

testLong("`shell` runs in a set-up checkout of the task's work, and loses no change", async () => {
  const project = createTestProject({ checkouts: { setup: ["test -e test.sh && echo ready > $HOME/setup.txt"] } });
  const blockedScript = buildResultScript({ outcome: "blocked", text: "Can you finish it?" });
  const [, taskId] = project.createConfirmedPlan({
    a: `echo 1 > a.txt; ${COMMIT_SCRIPT}; echo 2 > b.txt; ${blockedScript}`,
  });
  const runShell = (script) => project.runArc(["shell", taskId, "--", "sh", "-c", script]);
  const readSavedFile = ({ stderr }, name) =>
    runGitCommand(project.root, "show", `${/saved as (\S+)/.exec(stderr)[1]}:${name}`);
  expectRefusal(project, ["shell", taskId], 3, /no work to show yet/);
  project.runUntilIdle();
  expect(project.showItem(taskId)).toMatchObject({ phase: "needs_input", question: "Can you finish it?" });

  expect(runShell("cat a.txt b.txt; echo $ARC_TASK; exit 7")).toEqual({
    code: 7,
    stdout: `1\n2\n${taskId}\n`,
    stderr: expect.not.stringContaining("saved"),
  });
  expect(readFileSync(join(project.store, "runs", taskId, "shell/logs/setup.log"), "utf8")).toContain("echo ready");
  expect(project.runArc(["shell", taskId, "--", "no-such-program"])).toMatchObject({ code: 2 });
  expect(readSavedFile(runShell("echo 3 > c.txt"), "c.txt")).toBe("3");
  expect(runShell("echo 4 > d.txt; kill -9 $PPID").code).toBeNull();

  const commitResult = runShell(`echo 5 > a.txt; ${COMMIT_SCRIPT}`);
  expect(readSavedFile(commitResult, "d.txt")).toBe("4");
  expect(commitResult.stderr).toContain(`radian arc reverify ${taskId}`);
  const [openedFile, releaseFile] = ["opened", "release"].map(project.createSignalFile);
  const script = `${openedFile.touchCommand}; ${releaseFile.waitCommand}; echo 6 > e.txt; ${COMMIT_SCRIPT}`;
  const openShell = project.spawn(["shell", taskId, "--", "sh", "-c", script]);
  await waitUntil(openedFile.exists);
  project.runArcExpectingSuccess(["reverify", taskId]);
  project.runUntilIdle();
  expect(["a.txt", "b.txt"].map((name) => runGitCommand(project.remote, "show", `main:${name}`))).toEqual(["5", "2"]);
  releaseFile.create();
  expect(await openShell.exited).toBe(0);
  expect(readSavedFile(openShell, "e.txt")).toBe("6");
});

test("`merge` refuses a task with a commit from `shell` until it is verified", () => {
  const project = createTestProject();
  const [, taskId] = project.createConfirmedPlan({ a: null }, "run");
  project.runUntilIdle();
  project.runArcExpectingSuccess(["shell", taskId, "--", "sh", "-c", `touch b.txt; ${COMMIT_SCRIPT}`]);
  expectRefusal(project, ["merge", taskId], 3, /has commits that were not verified/, /reverify/);
});
