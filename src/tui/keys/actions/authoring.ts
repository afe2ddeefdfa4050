// Handlers of the keys that write a plan or a task, with the editor or the planner.

import type { Backend } from "../../backend/backend.ts";
import type { UiStore } from "../../state/ui-store.ts";
import { abbreviateIds } from "../../text/status-format.ts";
import { openNotePrompt } from "../dialogs.ts";
import { getSelectedItem, getSelectedPlan, type KeyHandler } from "./run-action.ts";

const PLANNER_NOTICE = "An agent reads the code first; Ctrl-C stops it.";

export const handleEditKey: KeyHandler = (store) =>
  runEditorAction(store, "saved", (backend) => backend.editItem(getSelectedItem(store).id));

export const handleNewTaskKey: KeyHandler = (store) =>
  runEditorAction(store, "added; press c to confirm it", (backend) =>
    backend.createTaskInEditor(getSelectedPlan(store).id),
  );

export const handleNewPlanKey: KeyHandler = (store) =>
  runEditorAction(store, "added; press n to give it a task", (backend) => backend.createPlanInEditor());

export const handleDraftPlanKey: KeyHandler = (store) =>
  openNotePrompt(store, { title: "Draft a plan", text: `What is the goal? ${PLANNER_NOTICE}` }, (goal) =>
    runPlannerAction(store, "is drafted", goal),
  );

export const handleRevisePlanKey: KeyHandler = (store) => {
  const { id } = getSelectedPlan(store);
  const text = `What should the planner change? ${PLANNER_NOTICE}`;
  openNotePrompt(store, { title: `Revise ${abbreviateIds(id)}`, text }, (note) =>
    runPlannerAction(store, "is revised", note, id),
  );
};

function runPlannerAction(store: UiStore, successText: string, text: string, draftId?: string): Promise<boolean> {
  return store.runAction("waiting for the planner", async (backend) => {
    const plan = await store.terminal.suspendTerminal(() => backend.runPlanner(text, draftId));
    if (plan) store.selectWhenLoaded(plan.id);
    return `${plan ? abbreviateIds(plan.id) : "the plan"} ${successText}; press c to confirm it, or R to revise it`;
  });
}

function runEditorAction(
  store: UiStore,
  successText: string,
  callBackend: (backend: Backend) => Promise<{ id: string } | null>,
): void {
  void store.runAction("waiting for the editor", async (backend) => {
    const editedRecord = await store.terminal.suspendTerminal(() => callBackend(backend));
    if (editedRecord) store.selectWhenLoaded(editedRecord.id);
    return editedRecord ? `${abbreviateIds(editedRecord.id)} ${successText}` : "nothing changed";
  });
}
