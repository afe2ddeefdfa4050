import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { createTestProject } from "../support/project.ts";
import { expectRefusal, normalizeOutputLines, rewriteStoreFile } from "./support.ts";

/** Returns `runArc` options whose `EDITOR` runs the sed `script` on the file. */
const createEditorOptions = (script) => ({ env: { EDITOR: `sed -i.bak -e '${script}'` } });

describe("add and confirm", () => {
  test("a plan is a draft until confirmed, and a later task is proposed", () => {
    const project = createTestProject();
    const plan = project.runArcExpectingSuccess(["add", "plan", "--title", "Café menu!"], {
      input: "\ufeff\r\nThe request.\r\n",
    });
    const taskA = project.addTask("pl1", "修复登录", "true");
    expect([plan, taskA, project.showItem("PL0001").body]).toEqual(["PL0001-cafe-menu", "TK0001-task", "The request."]);
    expectRefusal(project, ["auto", plan, "run"], 3, "is a draft", `confirm ${plan}`);
    expectRefusal(project, ["confirm", taskA], 3, "its plan is a draft", `confirm ${plan}`);
    const filesBefore = project.readStoreFiles();
    expect(project.runArcExpectingSuccess(["confirm", plan, "--dry-run"])).toContain(
      `${taskA} would become todo.ready`,
    );
    expect(project.readStoreFiles()).toEqual(filesBefore);
    project.runArcExpectingSuccess(["confirm", plan]);
    const taskB = project.addTask(plan, "b", "true", "--after", "tk1");
    expectRefusal(project, ["start", taskB], 3, "it is todo.proposed", `confirm ${taskB}`);
    expect(project.runArcExpectingSuccess(["confirm", taskB])).toContain(`${taskB} -> todo.ready (after ${taskA})`);
    expectRefusal(project, ["start", taskB], 3, `${taskB} cannot start: it waits for ${taskA}, which is todo.ready`);
  });

  test("invalid values are rejected without allocating an id", () => {
    const project = createTestProject();
    const addTaskArgs = ["add", "task", "--plan", project.addPlan(), "--title"];
    expectRefusal(project, [...addTaskArgs, " "], 2, "title must be");
    expectRefusal(project, [...addTaskArgs, "a\nb"], 2, "one line");
    expectRefusal(project, [...addTaskArgs, "a", "--slug", "../A b"], 2, "slug", "--slug a-b");
    expectRefusal(project, [...addTaskArgs, "a", "--after", "tk7"], 2, "there is no task tk7");
    expectRefusal(project, [...addTaskArgs, "a", "--flow", "docs"], 3, "[flows.docs]");
    expectRefusal(project, [...addTaskArgs, "a", "--max-attempts", "0"], 2, "at least 1");
    expectRefusal(project, [...addTaskArgs, "a"], 3, "larger than 8 MiB", null, { input: "x".repeat(2 ** 23 + 1) });
    expectRefusal(project, ["add", "plan", "--title", "a", "--onto", "a..b"], 2, "a branch name");
    expectRefusal(project, ["add", "plan", "--title", "a", "--onto", "work"], 3, "would clash");
    expect(project.runArcExpectingSuccess([...addTaskArgs, "-f"])).toBe("TK0001-f");
  });
});

describe("edit and adopt", () => {
  test("edit changes the after list, and saves a rejected text to a file", () => {
    const project = createTestProject();
    const [, taskA, taskB] = project.createConfirmedPlan({ a: null, b: null }, "off");
    expect(project.runArcExpectingSuccess(["edit", taskB], createEditorOptions(""))).toBe("nothing changed");
    project.runArcExpectingSuccess(["edit", taskB], createEditorOptions('s/^after.*/after = ["tk1"]/'));
    expect(project.showItem(taskB)).toMatchObject({ after: [taskA], changed_outside_arc: false });
    expectRefusal(project, ["edit", taskA], 1, "the editor (false) failed", null, { env: { EDITOR: "false" } });
    const { code, stderr } = project.runArc(["edit", taskA], createEditorOptions('s/^after.*/after = ["tk2"]/'));
    expect([code, normalizeOutputLines(stderr)[0]]).toEqual([
      3,
      `radian arc: after would make a cycle: ${taskA} -> ${taskB} -> ${taskA}`,
    ]);
    expect(readFileSync(stderr.match(/kept in (.*)/)[1], "utf8")).toContain('["tk2"]');
  });

  test("a new brief after work began is a rework, a new title is not, and a merged task cannot be edited", () => {
    const project = createTestProject();
    const [planId, taskA] = project.createConfirmedPlan({ a: null }, "off");
    project.runArcExpectingSuccess(["start", taskA]);
    expect(project.runArcExpectingSuccess(["edit", taskA], createEditorOptions('s/^title.*/title = "New"/'))).toBe(
      `${taskA} saved (review.awaiting_human)`,
    );
    expect(project.runArcExpectingSuccess(["edit", taskA], createEditorOptions("s/echo a/echo b/"))).toBe(
      `${taskA} saved (todo.ready)`,
    );
    project.runArcExpectingSuccess(["edit", planId], createEditorOptions('s/^schema.*/onto = "side"/'));
    expectRefusal(project, ["edit", planId], 3, "work on it has begun", null, createEditorOptions("/^onto/d"));
    project.runArcExpectingSuccess(["auto", planId, "merge"]);
    project.runUntilIdle();
    expect(project.readAttemptFile(taskA, "brief.md", 2)).toMatch(/echo b.*## Rework 1/s);
    expectRefusal(project, ["edit", taskA], 3, "it is done.merged", null, { env: { EDITOR: "false" } });
  });

  test("a file changed while a loop runs is skipped until it is adopted", async () => {
    const project = createTestProject();
    const [planId, taskA, taskB] = project.createConfirmedPlan({ a: null, b: null }, "off");
    const loop = project.spawn(["serve"]);
    rewriteStoreFile(project, `tasks/${taskA}.md`, (text) => text.replace("title", "titel"));
    rewriteStoreFile(project, `tasks/${taskB}.md`, (text) => `\ufeff\n${text}\n\n`.replaceAll("\n", "\r\n"));
    project.runArcExpectingSuccess(["auto", planId, "run"]);
    await project.waitForState(taskB, "review.awaiting_human");
    await loop.waitForOutput(`${taskA} todo.ready: tasks/${taskA}.md changed outside arc`);
    await loop.waitForOutput(`${taskB} review.awaiting_human: `);
    expectRefusal(project, ["adopt", taskA], 3, "unknown key titel; the nearest valid one is title");
    rewriteStoreFile(project, `tasks/${taskA}.md`, (text) =>
      text.replace("titel", "title").replace("echo a", "echo new"),
    );
    project.runArcExpectingSuccess(["adopt", taskA]);
    await project.waitForState(taskA, "review.awaiting_human");
    expect(project.runArcExpectingSuccess(["diff", taskA])).toContain("+new");
  });

  test("edit recreates a deleted file", () => {
    const project = createTestProject();
    const [, taskA] = project.createConfirmedPlan({ a: null }, "off");
    rmSync(join(project.store, `tasks/${taskA}.md`));
    expectRefusal(project, ["adopt", taskA], 3, "is missing", `edit ${taskA}`);
    project.runArcExpectingSuccess(["edit", taskA], { env: { EDITOR: "echo Again. >>" } });
    expect(project.showItem(taskA)).toMatchObject({ body: "Again.", changed_outside_arc: false });
  });
});
