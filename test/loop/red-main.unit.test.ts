import { expect, test } from "vitest";
import { getNextDueTime, isQuiescent } from "../../src/model/progress.ts";
import { createFakeSha, createGateFailure, createRunningTasks } from "./snapshot-builder.ts";

const RED_MAIN_RESULT = { fault: createGateFailure("red_main") };

function createHeldTasks() {
  const [builder, taskA, taskB, plan] = createRunningTasks({}, { auto: "run", slugs: ["a", "b"] });
  for (const id of [taskA, taskB]) builder.finishAttemptAndGate(id, RED_MAIN_RESULT);
  return [builder, taskA, taskB, plan];
}

const getDelaySecs = (builder) => (getNextDueTime(builder.buildSnapshot()) - builder.now) / 1000;

test("one task retests main after a growing delay, a bounded number of times, and only the first retest is awaited", () => {
  const [builder, taskA, taskB] = createHeldTasks();
  const delaysSecs = [];
  for (let delaySecs = getDelaySecs(builder); Number.isFinite(delaySecs); delaySecs = getDelaySecs(builder)) {
    expect(isQuiescent(builder.buildSnapshot())).toBe(delaysSecs.length > 0);
    expect(builder.getBlockReason(taskB).reason).toContain("main is tested again at");
    expect(builder.advanceClock(delaySecs - 1).runPass()).toEqual([]);
    expect(builder.advanceClock(1).runPass()).toEqual([expect.stringContaining("tested again"), `verify ${taskA}`]);
    builder.finishGate(taskA, RED_MAIN_RESULT);
    delaysSecs.push(delaySecs);
  }
  expect(delaysSecs).toEqual([2, 8, 32, 128, 512, 2048, 8192, ...Array(5).fill(14_400)]);
  expect(builder.getTask(taskA).counts).toMatchObject({ auto_reworks: 0, auto_reverifies: 0, retries: 0 });
  expect(builder.getBlockReason(taskA).command).toBe(`reverify ${taskA}`);

  builder.setRemoteTips({ main: createFakeSha(1) }).runPass();
  for (const id of [taskA, taskB]) builder.finishGate(id, { fault: createGateFailure("red_main", createFakeSha(1)) });
  expect(getDelaySecs(builder)).toBe(2);
});

test("after a retest passes, the other tasks are verified although main has not moved", () => {
  const [builder, taskA, taskB] = createHeldTasks();
  builder.advanceClock(2).runPass();
  expect(builder.finishGate(taskA)).toContain(`verify ${taskB}`);
});

test("main is not retested at auto off", () => {
  const [builder, , , plan] = createHeldTasks();
  expect(builder.updateItem(plan, { auto: "off" }).advanceClock(60).runPass()).toEqual([]);
  expect(isQuiescent(builder.buildSnapshot())).toBe(true);
});
