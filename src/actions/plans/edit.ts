import type { Plan } from "../../model/plan.ts";
import type { Task } from "../../model/task.ts";
import { hashDocument } from "../../store/documents.ts";
import type { Project } from "../../store/project.ts";
import { editTextInEditor } from "../editor.ts";
import { exportPlanMarkdown, type PlanReplacement, replacePlanFromMarkdown } from "./plan-markdown.ts";
import { assertItemEditable, readItemDocument, replaceItemDocument } from "./revise.ts";

/**
 * Opens a copy of the item's document in the owner's editor and stores the saved text. Returns `null` if it is
 * unchanged.
 */
export async function editPlanOrTask(project: Project, reference: string): Promise<Plan | Task | null> {
  const { id, text: originalText } = readItemDocument(project, reference);
  assertItemEditable(project, id);
  return editTextInEditor(`${id}.md`, originalText, async (text, source) => {
    const isUnchanged =
      hashDocument(text) === hashDocument(originalText) && !project.store.readBacklog().externallyEditedIds.has(id);
    return isUnchanged ? null : replaceItemDocument(project, id, { text, originalText, source });
  });
}

/**
 * Opens the export of the plan `reference` in the owner's editor and applies the saved text. Returns `null` if it is
 * unchanged.
 */
export async function editWholePlan(project: Project, reference: string): Promise<PlanReplacement | null> {
  const id = project.store.records.resolveId(reference, "plan");
  assertItemEditable(project, id);
  const originalText = await exportPlanMarkdown(project, id);
  const acceptText = async (text: string): Promise<PlanReplacement | null> =>
    hashDocument(text) === hashDocument(originalText)
      ? null
      : replacePlanFromMarkdown(project, id, text, { originalText });
  return editTextInEditor(`${id}.md`, originalText, acceptText);
}
