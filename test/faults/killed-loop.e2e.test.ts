import { expect, test } from "vitest";
import { createTestProject } from "../support/project.ts";
import { createManualMergeOptions, killAtEachStep, killAtStep, LONG_TIMEOUT_OPTIONS } from "./crash-points.ts";

/** Kills `targetCommand` at each step between the push to main and the write of the task's record. */
async function killAfterPush(project, targetCommand, options = {}) {
  const locations = [];
  for (const step of [1, 2, 3])
    locations.push(await killAtStep(project, targetCommand, { ...options, anchor: "during git push", step }));
  expect(locations).toEqual([
    "during git push",
    "before writing remote-tips.json",
    expect.stringMatching(/^before writing TK/),
  ]);
}

test(
  "a loop killed at any step from the claim to the cleanup lands the task once, with one worker",
  LONG_TIMEOUT_OPTIONS,
  async () => {
    const project = createTestProject();
    await killAfterPush(project, "serve");
    await killAtEachStep(project, "serve", [
      "before node arc work",
      "during node arc work",
      "during node arc gate",
      "during git update-ref",
    ]);
  },
);

test("a squash merge killed at any step lands the task once", LONG_TIMEOUT_OPTIONS, async () => {
  const project = createTestProject({ integration: { style: "squash" } });
  const options = createManualMergeOptions(project);
  await killAfterPush(project, "merge", options);
  await killAtEachStep(project, "merge", [], options);
});
