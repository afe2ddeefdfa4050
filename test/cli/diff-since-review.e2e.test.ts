import { expect, test } from "vitest";
import { createTestProject } from "../support/project.ts";

test("diff --since-review omits the reviewed change and main's commits, but no conflict resolution", () => {
  const project = createTestProject();
  const [, taskId] = project.createConfirmedPlan({ a: "echo reviewed > a.txt; echo task > shared.txt" }, "run");
  project.runUntilIdle();
  const runDiff = () => project.runArc(["diff", taskId, "--since-review"]);
  expect(runDiff()).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("+reviewed"),
    stderr: expect.stringContaining("has no review to compare with"),
  });
  project.runArcExpectingSuccess(["reject", taskId, "--note", "Not yet"]);
  expect(runDiff()).toEqual({
    code: 0,
    stdout: "",
    stderr: `radian arc: ${taskId} has changed nothing since your review\n`,
  });

  const reviewedSha = project.readTaskRecord(taskId).head_sha;
  const mainSha = project.pushExternalCommit({ "main.txt": "upstream\n", "shared.txt": "main\n" });
  const script = "git fetch -q; git merge origin/main >&2; echo resolved > shared.txt; echo new > b.txt";
  project.runArcExpectingSuccess(["rework", taskId, "--note", `run: ${script}`]);
  expect(JSON.parse(project.runArcExpectingSuccess(["diff", taskId, "--json"])).reviewed_sha).toBeNull();
  project.runUntilIdle();
  expect(project.readTaskRecord(taskId).base_sha).toBe(mainSha);
  const { stdout, stderr } = runDiff();
  expect(stdout.match(/^[+-]\w+$/gm)).toEqual(["+new", "-main", "+resolved"]);
  expect(stderr).toContain("included for shared.txt");
  expect(JSON.parse(project.runArcExpectingSuccess(["diff", taskId, "--since-review", "--json"]))).toMatchObject({
    reviewed_sha: reviewedSha,
    conflicts: ["shared.txt"],
  });
});
