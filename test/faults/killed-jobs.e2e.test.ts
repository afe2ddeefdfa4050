import { test } from "vitest";
import { createTestProject } from "../support/project.ts";
import { createManualMergeOptions, killAtEachStep, LONG_TIMEOUT_OPTIONS } from "./crash-points.ts";

test("a wrapper killed at any step loses no work, and its task lands once", LONG_TIMEOUT_OPTIONS, async () => {
  await killAtEachStep(createTestProject(), "work", ["during git push", "before writing attempt_finished.json"]);
});

test("a verification killed at any step is rerun", LONG_TIMEOUT_OPTIONS, async () => {
  await killAtEachStep(createTestProject(), "gate", ["during sh", "before writing commands.json"]);
});

test("a train killed at any step is rerun", LONG_TIMEOUT_OPTIONS, async () => {
  const project = createTestProject({
    gate: { profiles: { default: { commands: [], key_commands: ["sh test.sh"] } } },
  });
  await killAtEachStep(project, "gate", ["during sh"], createManualMergeOptions(project));
});
