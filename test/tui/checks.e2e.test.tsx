import { expect, test } from "vitest";
import { addPlan, addTask } from "../../src/actions/plans/add.ts";
import { openProject } from "../../src/store/project.ts";
import { createTestProject } from "../support/project.ts";
import { openScreen } from "./support.tsx";

test("c shows every check, and confirms only after y", async () => {
  const project = createTestProject();
  const storeProject = openProject(project.root);
  const plan = await addPlan(storeProject, { title: "The plan", body: "" });
  const checks = Array.from({ length: 30 }, (_, index) => `test -e file${index + 1}`);
  const { id } = await addTask(storeProject, plan.id, { title: "Files", body: "", checks });
  const screen = await openScreen(project);

  await screen.press("c").waitForText(/Confirm PL0001 with these checks.*check: test -e file1 /s);
  await screen.press("G").waitForText("check: test -e file30");
  await screen.press("n").waitForTextAbsent("with these checks");
  expect(project.getTaskState(id)).toBe("todo.proposed");
  await screen.press("c").waitForText("with these checks");
  await screen.press("y").waitForText(/TK0001 Files +ready/);
});
