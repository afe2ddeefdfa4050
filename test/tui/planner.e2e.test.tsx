import { test } from "vitest";
import { createTestProject } from "../support/project.ts";
import { openScreen } from "./support.tsx";

const createPlannerConfig = (outcome, text) => ({
  planner: {
    command: ["printf", "%s\\n", JSON.stringify({ type: "Result", outcome, text, cost: { micros: 250_000 } })],
  },
});

test("D drafts a plan with the planner, R revises it, and a failure is shown", async () => {
  const project = createTestProject(createPlannerConfig("completed", "# Payments\n\n## Refunds\ncheck: false\n"));
  const screen = await openScreen(project);
  await screen.waitForText("No plans yet");
  const submitPrompt = async (key, title) => {
    await screen.press(key).waitForText(title);
    await screen.press("x").press("enter");
  };
  await submitPrompt("D", "What is the goal?");
  await screen.waitForText(/PL0001 Payments.*draft.*TK0001 Refunds/s);
  await screen.waitForText("PL0001 is drafted");

  project.configure(createPlannerConfig("completed", "# Payments\n\n## Refunds\n\n## Invoices\n"));
  await submitPrompt("R", "What should the planner change?");
  await screen.waitForText(/TK0002 Invoices.*PL0001 is revised/s);

  project.configure(createPlannerConfig("error", "no model"));
  await submitPrompt("R", "What should the planner change?");
  await screen.waitForText(/the planner wrote no plan.*no model/s);
});
