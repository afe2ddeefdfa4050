import { expect, test } from "vitest";
import { addPlan, addTask } from "../../src/actions/plans/add.ts";
import { updateTaskAsLead } from "../../src/actions/plans/lead-updates.ts";
import { exportPlanMarkdown, replacePlanFromMarkdown } from "../../src/actions/plans/plan-markdown.ts";
import { openProject } from "../../src/store/project.ts";
import { createTestProject } from "../support/project.ts";
import { runGitCommand } from "../support/repo.ts";

const addDependencyAsLead = (project, task, dependencyId) =>
  updateTaskAsLead(project, task.id, { after: [dependencyId] });

async function addDependencyInMarkdown(project, task, dependencyId) {
  const text = await exportPlanMarkdown(project, task.plan);
  await replacePlanFromMarkdown(project, task.plan, text.replace(`id: ${task.id}`, `$&\nafter: ${dependencyId}`));
}

test.each([addDependencyAsLead, addDependencyInMarkdown])(
  "a task of another branch is a valid dependency once the target contains it: %o",
  async (addDependency) => {
    const { root, remote } = createTestProject();
    const project = openProject(root);
    const addPlanWithTask = async (settings) =>
      addTask(project, (await addPlan(project, { title: "plan", body: "", ...settings })).id, {
        title: "a",
        body: "a",
      });
    const [dependency, task] = [await addPlanWithTask({ onto: "side" }), await addPlanWithTask({})];
    await expect(addDependency(project, task, dependency.id)).rejects.toThrow("lands on side");

    const status = { name: "done.merged", merged_sha: runGitCommand(remote, "rev-parse", "main"), at: "" };
    await project.store.runTransaction((transaction) => transaction.putTask({ ...dependency, status }));
    await addDependency(project, task, dependency.id);
    expect(project.store.records.readTask(task.id).settings.after).toEqual([dependency.id]);
  },
);
