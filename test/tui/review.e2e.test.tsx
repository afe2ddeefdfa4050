import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createTrainRecord } from "../../src/model/train.ts";
import { openProject } from "../../src/store/project.ts";
import { createTestProject } from "../support/project.ts";
import { getFixturePath } from "../support/repo.ts";
import { openScreen, seedPlan } from "./support.tsx";

const serializeEvent = (fields) => `${JSON.stringify(fields)}\n`;

test("the Merge page shows each task in review, records a decision without running a pass, and selects the next task", async () => {
  const reviewResult = {
    summary: "Fine.",
    blocking: [],
    suggestions: [{ text: "Name it better", file: "a.txt", line: 1 }],
  };
  const result = serializeEvent({ type: "Result", outcome: "completed", text: JSON.stringify(reviewResult) });
  const commands = ["echo checking; test ! -e bad.txt"];
  const project = createTestProject({
    gate: {
      auto_rework: [],
      review: { command: ["printf", "%s", result] },
      profiles: { default: { stages: ["commands", "review", "human"], commands } },
    },
  });
  const tasks = ["bad", "a", "b"].map((title) => ({ title, body: `run: echo text of ${title} > ${title}.txt` }));
  const [plan, failingTaskId, firstTaskId, secondTaskId] = await seedPlan(project, tasks);
  project.runArcExpectingSuccess(["auto", plan, "run"]);
  project.runUntilIdle();
  const screen = await openScreen(project);

  await screen
    .press("w")
    .waitForText(/TK0002 a.*1 of 3.*✓ commands.*1 suggestion.*1 commit.*a\.txt +\(new\).*1 \+ text of a/s);
  await screen.press("tab").waitForText("a.txt:1 Name it better");
  await screen.press("m", "m").waitForText(/TK0003 b.*1 of 2/);
  expect(project.readTaskRecord(firstTaskId)).toMatchObject({
    status: { name: "review.integrating", approver: "owner" },
    gate: null,
  });

  screen.store.mergeSelectionChangedAtMs = Number.POSITIVE_INFINITY;
  await screen.press("m").waitForText("Merge TK0003?");
  await screen.press("n", "x", "enter").waitForText("a note is needed");
  screen.paste("too\r\nlong words");
  await screen.press("ctrl-w", "backspace", "home", ..."Far ", "enter").waitForText(/TK0001 bad.*✗ commands/s);
  expect(project.readTaskRecord(secondTaskId).status).toMatchObject({ cause: "rejected", reason: "Far too\nlong" });

  await screen.press("tab").waitForText(/\$ echo checking.*│ checking/s);
  await screen.press("b", "enter").waitForText(/TK0003 b.*1 of 1/);
  expect(project.getTaskState(failingTaskId)).toBe("todo.ready");
  await screen.press("v").waitForText("Nothing waits for your review");
  await screen.press("2").waitForText("waiting: TK0002");
  expect(await screen.press("5").waitForText(/events only.*verify started/s)).not.toMatch(/\d summary/);
  await screen.press("o").waitForText(/\d summary/);
  expect(screen.getRawFrame()).toMatch(/\[2m[\d:]{8} summary/);
  await screen
    .press("1", "/", ..."tk1", "enter", "j", "3", "h", "h")
    .waitForText(/TK0001-bad-1 .*✗ commands.*exited with 1/s);

  await expect(screen.store.backend.mergeTasks([{ id: firstTaskId, head_sha: "0".repeat(40) }])).rejects.toThrow(
    "newer work than the screen showed",
  );
  const { head_sha: sha, status } = project.readTaskRecord(firstTaskId);
  const job = { token: "t", directory: "trains/t" };
  const { store } = openProject(project.root);
  await store.runTransaction((transaction) => {
    const task = store.records.readTask(firstTaskId);
    const push = { base_sha: sha, top_sha: sha, creates_target: false };
    const landing = { train: job, commit: sha, touches_arc_code: false };
    transaction.putTrain({ ...createTrainRecord(job, "main", [task]), push });
    transaction.putTask({ ...task, status: { ...status, name: "review.ready_to_merge", landing } });
  });
  await screen.press("1", "esc", "/", ..."tk2", "enter", "j").waitForText(/TK0002 a +landing/);
  await screen.press("X").waitForText("cancel: its train is landing");
  await expect(screen.store.backend.cancelItem(firstTaskId)).rejects.toThrow("its train is landing");
  expect(project.getTaskState(firstTaskId)).toBe("review.ready_to_merge");
});

test("the conversation and uncommitted diff of a running task update live", async () => {
  const project = createTestProject();
  const body = `run: echo first > notes.txt; printf 'plain \\033[2J line\\n'; ${project.createSignalFile("end").waitCommand}`;
  const [, task] = await seedPlan(project, [{ title: "Notes", body }]);
  const screen = await openScreen(project);
  await screen.press("j", "s").waitForText(/TK0001 Notes .*♥.* plain/);
  await screen.press("enter").waitForText(/runs-brief\.sh · attempt 1\/1.*plain ␛\[2J line.*● live/s);

  const appendEvents = (...events) =>
    appendFileSync(join(project.getAttemptDirectory(task), "result.jsonl"), events.map(serializeEvent).join(""));
  appendEvents(...Array.from({ length: 900 }, (_, index) => ({ type: "Notice", text: `step ${index}.` })));
  appendEvents(
    { type: "ToolCall", id: "1", name: "Bash", input: "npm test" },
    { type: "ToolResult", id: "1", output: "1\n2\n3\n4\nfifth", failed: false },
  );
  expect(await screen.waitForText("▸ Bash npm test")).not.toContain("fifth");
  await screen.press("o").waitForText("fifth");
  await screen.press("g").waitForText(/plain ␛\[2J line.*step 0\..*G for the end/s);
  for (let step = 17; step < 260; step += 18)
    await screen.press("pagedown").waitForText(new RegExp(`─╮\\n│ · step ${step}\\.`));
  appendEvents({ type: "Text", text: "All done." });
  await screen.press("G").waitForText(/All done\..*● live/s);

  await screen.press("tab").waitForText(/notes\.txt.*\+ first.*with uncommitted edits/s);
  appendFileSync(join(project.showItem(task).worktree, "notes.txt"), "second\n");
  await screen.waitForText("2 + second");
});

test("opening a task whose agent only asked a question shows that question", async () => {
  const worker = { command: [getFixturePath("workers/asks-a-question.sh")] };
  const project = createTestProject({ worker, gate: { auto_rework: [] } });
  const [, task] = await seedPlan(project, ["Storage"]);
  expect(project.runArc(["start", task]).code).toBe(3);
  const screen = await openScreen(project);
  await screen.press("enter").waitForText("Which database should I use?");
});

test("U names the later tasks, then adds a revert and proposes the task again", async () => {
  const project = createTestProject();
  const [planId, mergedId] = project.createConfirmedPlan({ a: null });
  project.runUntilIdle();
  project.addTask(planId, "b", "true", "--after", mergedId);
  const screen = await openScreen(project);
  await screen.waitForText("TK0001");
  screen.store.setState({ selectedId: mergedId });
  await screen.press("U").waitForText(/Revert TK0001\?.*TK0002/s);
  await screen.press("r", ..."note", "enter").waitForText("TK0001 is being reverted");
  expect(project.readTaskRecord("TK0003-revert-a").reverts).toEqual({
    task: mergedId,
    inverse_sha: expect.any(String),
    redo_task: "TK0004-a",
  });
  await screen.waitForText(/✓ TK0001 a +merged +to be reverted by TK0003/);
  project.runUntilIdle();
  await screen.waitForText(/◁ TK0001 a +reverted +reverted by TK0003/);
});
