import { expect, test } from "vitest";
import { assertProgressPossible } from "../../src/actions/tasks/stall-detection.ts";
import { findBlockedDependents } from "../../src/model/progress.ts";
import { computeSchedulerUsage } from "../../src/model/scheduler-usage.ts";
import { createGateFailure, MAIN_SHA, SnapshotBuilder } from "../loop/snapshot-builder.ts";

const checkProgress = (builder, id) => assertProgressPossible(null, builder.buildSnapshot(), [builder.getTask(id)]);

test("a stacked task can advance for as long as its predecessor can", async () => {
  const builder = new SnapshotBuilder();
  const planId = builder.addPlan("merge", { start_after: "delivered" });
  const taskA = builder.addTask(planId, "a");
  const taskB = builder.addTask(planId, "b", { after: [taskA] });
  builder.runPass();
  for (const id of [taskA, taskB]) builder.finishAttempt(id);
  expect(builder.getBlockReason(taskB).reason).toBe(`it waits for ${taskA}, which is review.verifying`);
  await expect(checkProgress(builder, taskB)).resolves.toBeUndefined();

  builder.finishGate(taskA, { fault: createGateFailure("control_files") });
  await expect(checkProgress(builder, taskB)).rejects.toThrow(`${taskA} needs you`);
});

test("a task whose dependency was reverted waits for the redo task", async () => {
  const builder = new SnapshotBuilder();
  const planId = builder.addPlan();
  const [original, revert, redo] = ["original", "revert", "redo"].map((slug) => builder.addTask(planId, slug));
  const dependent = builder.addTask(planId, "dependent", { after: [original] });
  const status = { name: "done.merged", merged_sha: MAIN_SHA };
  builder.updateItem(original, { status }).updateItem(revert, { status, reverts: { task: original, redo_task: redo } });
  await expect(checkProgress(builder, dependent)).resolves.toBeUndefined();

  const backlog = builder.updateItem(redo, { status: { name: "todo.proposed" } }).buildSnapshot();
  await expect(checkProgress(builder, dependent)).rejects.toThrow(`${redo} needs you`);
  expect(findBlockedDependents(backlog, computeSchedulerUsage(backlog))).toEqual(new Map([[dependent, redo]]));
});
