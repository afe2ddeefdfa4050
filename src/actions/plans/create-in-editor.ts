// Creates a plan or a task from a template that the owner completes in an editor.
import type * as z from "zod/mini";
import { type Plan, planSettingsSchema } from "../../model/plan.ts";
import type { Task } from "../../model/task.ts";
import { taskSettingsSchema } from "../../model/task-settings.ts";
import { hashDocument, parseDocument } from "../../store/documents.ts";
import type { Project } from "../../store/project.ts";
import { editTextInEditor } from "../editor.ts";
import { addPlan, addTask } from "./add.ts";

const PLAN_TEMPLATE = `+++
# A new plan. Give it a title, and write the request below the second +++.
title = ""
# onto = "a-branch"
# max_cost_usd = 20
+++

`;

const buildTaskTemplate = (planId: string): string => `+++
# A new task in ${planId}. Give it a title, and write the brief below the second +++.
title = ""
# The tasks that must be merged first, such as ["tk1"].
after = []
# Shell commands that fail on main now, and must pass once the task is done.
checks = []
+++

`;

/** Returns `null` if the owner did not change the template. */
export const createPlanInEditor = (project: Project): Promise<Plan | null> =>
  createItemInEditor("new-plan.md", PLAN_TEMPLATE, planSettingsSchema, (input) => addPlan(project, input));

export const createTaskInEditor = (project: Project, planId: string): Promise<Task | null> =>
  createItemInEditor("new-task.md", buildTaskTemplate(planId), taskSettingsSchema, (input) =>
    addTask(project, planId, input),
  );

function createItemInEditor<Settings, Item>(
  fileName: string,
  template: string,
  schema: z.ZodMiniType<Settings>,
  addItem: (input: Settings & { body: string }) => Promise<Item>,
): Promise<Item | null> {
  return editTextInEditor(fileName, template, async (text, path) => {
    if (hashDocument(text) === hashDocument(template)) return null;
    const { settings, body } = parseDocument(text, schema, path);
    return addItem({ ...settings, body });
  });
}
