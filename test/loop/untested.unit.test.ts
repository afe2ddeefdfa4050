import { expect, test } from "vitest";
import { createRunningTasks } from "./snapshot-builder.ts";

test.each([
  ["no profile", {}, undefined, "review.awaiting_human"],
  ["no commands key", { default: { stages: ["human"] } }, undefined, "review.awaiting_human"],
  ["only checks that pass on main", {}, false, "review.awaiting_human"],
  ["a check that fails on main", {}, true, "review.integrating"],
  ["commands = []", { default: { commands: [] } }, undefined, "review.integrating"],
  ["only key commands", { default: { key_commands: ["make test"] } }, undefined, "review.integrating"],
])("automatic approval with %s", (_, profiles, has_effective_check, expectedState) => {
  const [builder, taskA] = createRunningTasks({ gate: { profiles } });
  builder.finishAttemptAndGate(taskA, { has_effective_check });
  expect(builder.getTaskState(taskA)).toBe(expectedState);
  if (expectedState === "review.awaiting_human")
    expect(builder.getBlockReason(taskA)).toEqual({
      reason: expect.stringMatching(/nothing tested it.*commands = \[\]/),
      command: `merge ${taskA}`,
    });
});
