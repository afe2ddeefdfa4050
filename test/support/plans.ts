import { addPlan, addTask } from "../../src/actions/plans/add.ts";
import { confirmPlanOrTask, setAutoLevel } from "../../src/actions/plans/settings.ts";
import { openProject } from "../../src/store/project.ts";

/**
 * Creates a confirmed plan in the repository at `root` by calling the actions, and returns `[planId, ...taskIds]`.
 * `tasks` maps each title to a script, or to `[script, settings]`. A `null` script writes the file `<title>.txt`.
 */
export async function createPlanWithActions(root, tasks, autoLevel) {
  const project = openProject(root);
  const plan = await addPlan(project, { title: "plan", body: "" });
  const taskIds = [];
  for (const [title, task] of Object.entries(tasks)) {
    const [script, settings] = [task ?? `echo ${title} > ${title}.txt`].flat();
    taskIds.push((await addTask(project, plan.id, { title, body: script.replace(/^/gm, "run: "), ...settings })).id);
  }
  await confirmPlanOrTask(project, plan.id);
  if (autoLevel !== "off") await setAutoLevel(project, plan.id, autoLevel);
  return [plan.id, ...taskIds];
}
