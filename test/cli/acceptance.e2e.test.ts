import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createTestProject } from "../support/project.ts";

test("without test commands, only a task whose check fails on main lands by itself", () => {
  const project = createTestProject({ gate: { profiles: { default: { commands: undefined } } } });
  const planText = [
    "## Reworked\ncheck: test -e done",
    "run: if [ -e started ]; then touch done; else touch started; fi",
    "## Trivial\ncheck: true",
    "run: touch trivial",
  ].join("\n\n");
  const [planId, reworkedId, trivialId] = project
    .runArcExpectingSuccess(["import", "-"], { input: planText })
    .split("\n");
  const flaggedId = project.addTask(planId, "flagged", "touch a", "--check", "test -e a", "--check", ": \x1b[2J\n:");
  expect(project.runArc(["add", "task", "--plan", planId, "--title", "x", "--check", " "])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("a shell command"),
  });
  expect(project.runArcExpectingSuccess(["confirm", planId])).toContain(
    `${flaggedId} -> todo.ready\n  check: test -e a\n  check: : ␛[2J\n       > :\n`,
  );
  project.runArcExpectingSuccess(["auto", planId, "merge"]);

  expect(project.runUntilIdle()).toContain("the acceptance check `test -e done` exited with 1");
  expect([reworkedId, trivialId, flaggedId].map(project.getTaskState)).toEqual([
    "done.merged",
    "review.awaiting_human",
    "done.merged",
  ]);
  const note = "already passes on main, so it proves nothing";
  expect(project.runArcExpectingSuccess(["show", trivialId])).toMatch(
    new RegExp(`nothing tested it.*true: ${note}`, "s"),
  );
  expect(project.runArcExpectingSuccess(["report"])).toContain(`${trivialId}: true ${note}`);
});

test("the brief names the commands and the checks, and a changed check discards the verdicts", () => {
  const project = createTestProject();
  project.runArcExpectingSuccess(["do", "--check", "test -e a", "run: touch a"]);
  const { id, checks } = project.showItem("tk1");
  expect(checks).toEqual(["test -e a"]);
  expect(project.readAttemptFile(id, "brief.md")).toMatch(
    /## How the work is verified.*\nsh test.sh\n.*\ntest -e a\n/s,
  );
  project.runArcExpectingSuccess(["stop"]);
  project.configure({ gate: { auto_rework: [] } });

  const replaceCheck = (check) => {
    const path = join(project.store, "tasks", `${id}.md`);
    writeFileSync(path, readFileSync(path, "utf8").replace(/test -e \w+/, check));
    project.runArcExpectingSuccess(["adopt", id]);
    expect(project.getTaskState(id)).toBe("review.verifying");
    project.runUntilIdle();
    return project.showItem(id);
  };
  expect(replaceCheck("test -e b").rework_reason).toBe("the acceptance check `test -e b` exited with 1");
  expect(replaceCheck("test -f a")).toMatchObject({ phase: "awaiting_human", attempt: 1 });
});
