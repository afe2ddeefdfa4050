import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createTestProject } from "../support/project.ts";

test("after_plan_finished runs once for each plan, when its last task lands or is cancelled", () => {
  const project = createTestProject({ limits: { max_attempts: 1 } });
  const outputPath = join(project.dir, "hook-output");
  project.configure({ hooks: { after_plan_finished: [`printf '%s\\n' "$ARC_JSON" >> ${outputPath}`] } });
  const readEvents = () =>
    readFileSync(outputPath, "utf8")
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line));
  const [landingPlanId] = project.createConfirmedPlan({ a: undefined, b: undefined });
  const [failingPlanId] = project.createConfirmedPlan({ c: "exit 1", d: "exit 1" });
  project.runUntilIdle();
  expect(readEvents()).toEqual([
    {
      ...{ hook: "after_plan_finished", message: `${landingPlanId} is finished, 2 landed and 0 cancelled: plan` },
      ...{ plan: landingPlanId, plan_title: "plan", target: "main", at: expect.any(String) },
      ...{ merged_count: "2", cancelled_count: "0", cost_usd: "unknown", cost_estimated: "false" },
    },
  ]);
  project.runArcExpectingSuccess(["cancel", failingPlanId]);
  project.runUntilIdle();
  expect(readEvents().slice(1)).toMatchObject([{ plan: failingPlanId, merged_count: "0", cancelled_count: "2" }]);
});
