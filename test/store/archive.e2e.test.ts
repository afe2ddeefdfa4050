import { readdirSync, writeFileSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { addPlan, addTask } from "../../src/actions/plans/add.ts";
import { confirmPlanOrTask, resetBudget } from "../../src/actions/plans/settings.ts";
import { retryTask } from "../../src/actions/tasks/retry.ts";
import { getPlanListing } from "../../src/queries/list.ts";
import { getItemDetail } from "../../src/queries/show.ts";
import { openProject } from "../../src/store/project.ts";
import { createTestProject } from "../support/project.ts";

/**
 * Creates two plans of 60 finished tasks that cost $1 each, of which the first is cancelled. Then `run` archives them.
 */
async function createArchivedHistory(beforeArchiving = async (_project) => {}) {
  const testProject = createTestProject();
  const project = openProject(testProject.root);
  const timestamp = new Date().toISOString();
  const merged_sha = testProject.getRemoteTip();
  for (const title of ["old", "new"]) {
    const { id: plan } = await addPlan(project, { title, body: "" });
    await confirmPlanOrTask(project, plan);
    await project.store.runTransaction((transaction) => {
      for (let count = 0; count < 60; count++) {
        const task = transaction.addTask(
          transaction.allocateId("task", "t"),
          plan,
          { title: "t", after: [] },
          "run: echo > t",
        );
        const name = task.id === "TK0001-t" ? "failed.cancelled" : "done.merged";
        transaction.putTask({
          ...task,
          status: { name, at: timestamp, merged_sha },
          cost: { ...task.cost, total: 1e6 },
        });
      }
    });
  }
  await beforeArchiving(project);
  const readTotals = () =>
    getPlanListing(project, { all: true }).plans.map((plan) => [plan.counts, plan.total_cost_usd, plan.tasks.length]);
  const initialTotals = readTotals();
  const initialBacklog = project.store.readBacklog();
  testProject.runArcExpectingSuccess(["run"]);
  return { initialBacklog, testProject, project, paths: project.store.paths, readTotals, initialTotals };
}

test("old records move to the archive, and totals, ids and queries are unchanged", async () => {
  const { project, paths, readTotals, initialTotals } = await createArchivedHistory();
  expect([readdirSync(paths.getRecordDirectory("task")).length, readdirSync(paths.getRecordDirectory("plan"))]).toEqual(
    [50, ["PL0002-new.json"]],
  );
  expect(readTotals()).toEqual(initialTotals);
  expect(await getItemDetail(project, "tk2")).toMatchObject({ state: "done", plan: "PL0001-old" });
  expect((await getItemDetail(project, "pl1")).tasks).toHaveLength(60);
  for (const plan of ["PL0001-old", "PL0002-new"]) writeFileSync(paths.getTotalsPath(plan), "damaged");
  expect(readTotals()).toEqual(initialTotals);
  await resetBudget(project, "pl1");
  expect(await getItemDetail(project, "pl1")).toMatchObject({ cost_usd: 0, total_cost_usd: 60 });
  expect((await addTask(project, "pl1", { title: "next", body: "" })).id).toBe("TK0121-next");
});

test("an archived task can be retried, and can be a dependency", async () => {
  const { testProject, project } = await createArchivedHistory();
  await retryTask(project, "tk1");
  expect(await getItemDetail(project, "pl1")).toMatchObject({
    counts: { tasks: 60, merged: 59, cancelled: 0 },
    total_cost_usd: 60,
  });
  const dependentTask = testProject.addTask("pl1", "next", undefined, "--after", "tk1,tk2");
  testProject.runArcExpectingSuccess(["confirm", dependentTask]);
  testProject.runArcExpectingSuccess(["auto", "pl1", "merge"]);
  testProject.runUntilIdle();
  expect((await getItemDetail(project, "pl1")).counts).toEqual({ tasks: 61, merged: 61, cancelled: 0 });
});

test("a record that is archived while list reads is listed once", async () => {
  const { project, initialBacklog } = await createArchivedHistory();
  vi.spyOn(project.store, "readBacklog").mockReturnValue(initialBacklog);
  expect(getPlanListing(project, { all: true }).plans.map(({ tasks }) => tasks.length)).toEqual([60, 60]);
});

test("a task whose old dependency is in a cancelled plan suggests edit, not retry", async () => {
  const { project } = await createArchivedHistory(async (project) => {
    await confirmPlanOrTask(project, (await addTask(project, "pl2", { title: "next", body: "", after: ["tk1"] })).id);
    await project.store.runTransaction((transaction) =>
      transaction.putPlan({ ...project.store.records.readPlan("PL0001-old"), status: "cancelled" }),
    );
  });
  expect((await getItemDetail(project, "tk121")).next_command).toContain("edit TK0121-next");
});
