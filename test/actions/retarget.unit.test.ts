import { expect, test } from "vitest";
import { retargetPlanTasks } from "../../src/actions/plans/retarget.ts";
import { SnapshotBuilder } from "../loop/snapshot-builder.ts";

test("a task leaves its running batch when its plan gets another target branch", () => {
  const builder = new SnapshotBuilder({ gate: { profiles: { default: { commands: ["true"] } } } });
  const planIds = [builder.addPlan(), builder.addPlan()];
  const [taskA, taskB] = planIds.map((planId) => builder.addTask(planId, "task"));
  builder.runPass();
  for (const id of [taskA, taskB]) builder.finishAttempt(id);
  builder.finishGate(taskA, { is_batched: true });
  expect(builder.finishGate(taskB, { is_batched: true })).toEqual([`train ${taskA} ${taskB}`]);
  const batchJob = builder.getTask(taskB).gate.job;

  const plan = builder.plans.get(planIds[1]);
  const revisedPlan = { ...plan, settings: { ...plan.settings, onto: "side" } };
  for (const task of retargetPlanTasks(builder.buildSnapshot(), plan, revisedPlan)) builder.updateItem(task.id, task);
  builder.updateItem(plan.id, revisedPlan).runPass();
  expect(builder.listEffects("stop")).toContainEqual({ kind: "stop", job: batchJob, task: taskB });

  builder.finishTrain({ [taskA]: "passed", [taskB]: "passed" });
  expect(builder.listEffects("land")).toEqual([]);
});

test("a task leaves its running batch when a new main_branch changes its target", () => {
  const builder = new SnapshotBuilder({ gate: { profiles: { default: { commands: ["true"] } } } });
  const planIds = [builder.addPlan(), builder.addPlan("merge", { settings: { onto: "main" } })];
  const [taskA, taskB] = planIds.map((planId) => builder.addTask(planId, "task"));
  builder.runPass();
  for (const id of [taskA, taskB]) builder.finishAttempt(id);
  builder.finishGate(taskA, { is_batched: true });
  expect(builder.finishGate(taskB, { is_batched: true })).toEqual([`train ${taskA} ${taskB}`]);
  const sharedJob = builder.getTask(taskA).gate.job;

  builder.config.repository.main_branch = "trunk";
  builder.runPass();
  expect(builder.listEffects("stop")).toContainEqual({ kind: "stop", job: sharedJob, task: taskA });
  const trains = builder.buildSnapshot().trains;
  expect(trains.get(sharedJob.token).target).toBe("main");
  expect(builder.getTask(taskA).gate?.job.token).not.toBe(sharedJob.token);
});
