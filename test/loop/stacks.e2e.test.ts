import { expect, test } from "vitest";
import { listFilesOnMain } from "../faults/support.ts";
import { testLong } from "../support/prerequisites.ts";
import { createTestProject } from "../support/project.ts";
import { runGitCommand } from "../support/repo.ts";

/** Imports a confirmed plan. `tasks` maps each title to a script and the titles that it comes after. */
function importPlan(project, tasks, autoLevel, startAfter) {
  const sections = Object.entries(tasks).map(
    ([title, [script, ...after]]) =>
      `## ${title}\n${after.length > 0 ? `after: ${after.join(", ")}\n` : ""}\nrun: ${script}\n`,
  );
  const input = `# Plan\n\n${sections.join("\n")}`;
  const ids = project.runArcExpectingSuccess(["import", "-", "--start-after", startAfter], { input }).split("\n");
  project.runArcExpectingSuccess(["confirm", ids[0]]);
  project.runArcExpectingSuccess(["auto", ids[0], autoLevel]);
  return ids;
}

const readFileOnMain = ({ remote }, path) => runGitCommand(remote, "show", `main:${path}`);
const listSubjectsOnMain = ({ remote }) => runGitCommand(remote, "log", "--format=%s", "main");

testLong.each(["merge", "squash"])("a diamond that edits its predecessors' lines lands in the %s style", (style) => {
  const project = createTestProject({ integration: { style } });
  const tasks = {
    root: ["echo 1 > a; echo 1 > b"],
    left: ["grep 1 a >&2 && echo 2 > a", "root"],
    right: ["grep 1 b >&2 && echo 3 > b", "root"],
    join: ["cat a b > c; echo 4 > a", "left", "right"],
  };
  const [, ...ids] = importPlan(project, tasks, "merge", "delivered");
  const output = project.runUntilIdle();
  expect(ids.map(project.readTaskRecord), output).toMatchObject(
    ids.map(() => ({ attempt: 1, status: { name: "done.merged" } })),
  );
  expect(["a", "b", "c"].map((path) => readFileOnMain(project, path))).toEqual(["4", "3", "2\n3"]);
  const landedPaths = (id) => {
    const { merged_sha } = project.readTaskRecord(id).status;
    return runGitCommand(project.remote, "diff", "--name-only", `${merged_sha}^`, merged_sha);
  };
  expect(ids.map(landedPaths)).toEqual(["a\nb", "a", "b", "a\nc"]);
});

test("at auto run a chain is verified with no approval, follows a reworked predecessor, and lands by `merge PLAN`", () => {
  const project = createTestProject();
  const tasks = {
    one: ["echo $ARC_ATTEMPT > a"],
    two: ["test -e a && touch b", "one"],
    three: ["test -e b && touch c", "two"],
  };
  const [plan, ...ids] = importPlan(project, tasks, "run", "verified");
  project.runUntilIdle();
  expect(ids.map(project.getTaskState)).toEqual(Array(3).fill("review.awaiting_human"));
  expect(project.showItem(ids[2]).stacked_on).toEqual([ids[1]]);
  expect(project.runArcExpectingSuccess(["diff", ids[2]]).match(/^diff --git .*/gm)).toEqual(["diff --git a/c b/c"]);
  expect(project.runArc(["merge", ids[1]])).toMatchObject({
    code: 3,
    stderr: expect.stringContaining(`radian arc merge ${ids[0]} ${ids[1]}`),
  });
  const mergeStackCommand = `radian arc merge ${ids.join(" ")}`;
  expect(project.showItem(ids[2]).next_command).toBe(mergeStackCommand);
  expect(project.runArc(["merge", ids[2]]).stderr).toContain(mergeStackCommand);

  project.runArcExpectingSuccess(["rework", ids[0], "--note", "Again."]);
  expect(project.runUntilIdle()).toContain(`${ids[2]} -> review.verifying (a predecessor changed)`);
  project.runArcExpectingSuccess(["merge", plan]);
  expect(ids.map((id) => project.readTaskRecord(id).attempt)).toEqual([2, 1, 1]);
  expect(readFileOnMain(project, "a")).toBe(`${ids[0]}-2`);
  expect(listFilesOnMain(project)).toEqual(expect.arrayContaining(["b", "c"]));
  expect(project.runArc(["merge", plan])).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("no verified task"),
  });
});

test.each(["reject", "cancel"])("after `%s`, no commit of a predecessor lands through its dependant", (verb) => {
  const project = createTestProject();
  const [plan, firstId, secondId] = importPlan(
    project,
    { one: ["touch a"], two: ["touch b", "one"] },
    "run",
    "verified",
  );
  project.runUntilIdle();
  project.runArcExpectingSuccess([verb, firstId, ...(verb === "reject" ? ["--note", "No."] : [])]);
  expect(project.showItem(secondId).waiting_on).toContain(`it waits for ${firstId}`);
  expect(project.showItem(firstId).waiting_on).toBe(verb === "reject" ? "you rejected it: No." : null);
  expect(project.runArc(["merge", secondId]).code).toBe(3);
  project.runArcExpectingSuccess(["auto", plan, "merge"]);
  project.runUntilIdle();
  expect(project.showItem(secondId).waiting_on).toContain(`it waits for ${firstId}`);
  expect(listFilesOnMain(project)).not.toContain("b");

  const env = { EDITOR: "sed -i /^after/d" };
  project.runArcExpectingSuccess(["edit", secondId], { env });
  project.runUntilIdle();
  expect(listFilesOnMain(project)).toContain("b");
  expect(listFilesOnMain(project)).not.toContain("a");
  expect(listSubjectsOnMain(project)).not.toContain(firstId);
});

testLong("a dependant goes to a worker when it conflicts with its predecessor's rework", () => {
  const project = createTestProject();
  const tasks = { one: ["echo $ARC_ATTEMPT > a"], two: ["echo two > a", "one"] };
  const [plan, firstId, secondId] = importPlan(project, tasks, "run", "verified");
  project.runUntilIdle();
  project.runArcExpectingSuccess(["rework", firstId, "--note", "Again."]);
  expect(project.runUntilIdle()).toContain(`${secondId} conflict with main -> todo.ready`);
  project.runArcExpectingSuccess(["merge", plan]);
  expect(readFileOnMain(project, "a")).toBe("two");
  expect(listSubjectsOnMain(project)).toContain(`Merge ${secondId}`);
});

test("a task whose predecessors conflict waits, without a failure, until they have landed", () => {
  const project = createTestProject();
  const tasks = { one: ["echo one > a"], two: ["echo two > a"], three: ["cp a b", "one", "two"] };
  const [plan, firstId, , thirdId] = importPlan(project, tasks, "run", "verified");
  project.runUntilIdle();
  expect(project.showItem(thirdId)).toMatchObject({
    retry_count: 0,
    waiting_on: `its predecessors conflict with each other or with main, so it waits for ${firstId} to land`,
  });
  project.runArcExpectingSuccess(["auto", plan, "merge"]);
  project.runUntilIdle();
  expect(readFileOnMain(project, "b")).toBe("two");
});
