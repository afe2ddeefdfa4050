import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { listFilesOnMain, readNonEmptyLines, SERVE_UNTIL_IDLE_ARGS } from "../faults/support.ts";
import { createTestProject } from "../support/project.ts";
import { runGitCommand } from "../support/repo.ts";
import { waitUntil } from "../support/scratch.ts";

/** Runs a plan whose first suite run lasts until all of `tasks` wait for a batch. Returns the loop's output. */
async function runInOneBatch(project, tasks) {
  const [startedSignal, resumeSignal] = ["started", "resume"].map(project.createSignalFile);
  const runLogPath = join(project.dir, "suite-runs");
  const command = `echo run >> ${runLogPath}; ${startedSignal.touchCommand}; ${resumeSignal.waitCommand}; sh test.sh`;
  project.configure({ gate: { retries: 0, auto_rework: [], profiles: { default: { commands: [command] } } } });
  const delayedTasks = Object.entries(tasks).map(([title, script]) => [
    title,
    `${startedSignal.waitCommand}; ${script}`,
  ]);
  const [, , ...ids] = project.createConfirmedPlan({ first: null, ...Object.fromEntries(delayedTasks) });
  const loop = project.spawn(SERVE_UNTIL_IDLE_ARGS);
  await waitUntil(() => ids.every((id) => project.readTaskRecord(id).status.verified));
  expect(project.showItem(ids[0]).waiting_on).toBe("waiting to be tested in the next batch");
  const listPhases = () =>
    JSON.parse(project.runArcExpectingSuccess(["report", "--json"]))
      .plans[0].tasks.find(({ id }) => id === ids[0])
      .intervals.map(({ phase }) => phase);
  await waitUntil(() => listPhases().at(-1) === "waiting");
  resumeSignal.create();
  expect(await loop.exited, loop.stderr).toBe(0);
  expect(listPhases().join()).toMatch(/working.*waiting,testing(,waiting)?,landing$/);
  return { ids, stdout: loop.stdout, runCount: readNonEmptyLines(runLogPath).length };
}

test("one suite run verifies and lands a batch, and each task gets its verdict and its lines", async () => {
  const project = createTestProject();
  const { ids, stdout, runCount } = await runInOneBatch(project, { a: "touch a", b: "touch b", c: "touch c" });
  expect(runCount).toBe(2);
  const mainSha = runGitCommand(project.remote, "rev-parse", "main");
  for (const id of ids) {
    const lines = [
      "-1 verify started \\(pid \\d+",
      "-1 verified -> ",
      " approved -> ",
      " integration started \\(pid [1-9]",
      " done.merged",
    ];
    expect(stdout).toMatch(new RegExp(lines.map((line) => id + line).join(".*"), "s"));
    const { dir, verdicts } = project.showItem(id).attempts[0];
    expect(verdicts).toMatchObject([
      { stage: "commands", verdict: "pass", candidate_sha: mainSha, batch: ids },
      { stage: "human", approver: "auto" },
    ]);
    expect(readFileSync(join(dir, verdicts[0].commands[0].log), "utf8")).toContain("all passed");
  }
});

test("a failing batch is bisected, and only the task that fails it is held", async () => {
  const project = createTestProject({ limits: { max_auto_reverify: 0 } });
  const { ids, stdout } = await runInOneBatch(project, { a: "touch a", b: "echo false > uses/b.sh", c: "touch c" });
  expect(ids.map(project.getTaskState)).toEqual(["done.merged", "review.rework_pending", "done.merged"]);
  expect(stdout).toContain(`${ids[1]} verify failed -> review.rework_pending`);
  const { dir, verdicts } = project.showItem(ids[1]).attempts[0];
  expect(verdicts).toMatchObject([{ stage: "commands", verdict: "fail", red_main: false }]);
  expect(existsSync(join(dir, verdicts[0].commands[0].log))).toBe(true);
  expect(listFilesOnMain(project)).not.toContain("uses/b.sh");
});

test("tasks that all edit one place land, and each conflict is reworked once", () => {
  const project = createTestProject();
  // After a conflict, the script keeps both sides.
  const createScript = (name) =>
    `sed -i '/^[<=>]\\{7\\}/d' list.txt; grep -qx ${name} list.txt || echo ${name} >> list.txt`;
  const names = ["a", "b", "c", "d", "e", "f"];
  const [, ...ids] = project.createConfirmedPlan(Object.fromEntries(names.map((name) => [name, createScript(name)])));
  project.runUntilIdle();
  expect(runGitCommand(project.remote, "show", "main:list.txt").split("\n").toSorted()).toEqual(names);
  const attemptCounts = ids.map((id) => project.readTaskRecord(id).attempt);
  expect(Math.max(...attemptCounts)).toBe(2);
});
