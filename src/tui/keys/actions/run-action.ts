// Finds the target of an action key, calls the back end, and shows the result.

import type { PlanSummary, TaskSummary } from "../../../queries/overview.ts";
import type { Backend } from "../../backend/backend.ts";
import { getSelection, selectNextInQueue } from "../../state/selection.ts";
import type { UiStore } from "../../state/ui-store.ts";
import { abbreviateIds } from "../../text/status-format.ts";

export type KeyHandler = (store: UiStore) => void;
type BackendCall = (backend: Backend) => Promise<unknown>;

/** The casts rely on the binding's `getDisabledReason`, which has verified that the selection exists. */
export const getSelectedTask = ({ state }: UiStore): TaskSummary => getSelection(state).task as TaskSummary;
export const getSelectedPlan = ({ state }: UiStore): PlanSummary => getSelection(state).plan as PlanSummary;
export const getSelectedItem = (store: UiStore): TaskSummary | PlanSummary =>
  getSelectedTask(store) ?? getSelectedPlan(store);

export function runItemAction(
  store: UiStore,
  id: string,
  successText: string,
  callBackend: BackendCall,
): Promise<boolean> {
  return store.runAction(`working on ${abbreviateIds(id)}`, async (backend) => {
    await callBackend(backend);
    return formatActionResult(store, id, successText);
  });
}

export const formatActionResult = ({ state }: UiStore, id: string, successText: string): string =>
  `${abbreviateIds(id)} ${successText}${state.liveStatus.loopProcess ? "" : "; no loop is running, and L starts one"}`;

export function callItemMethod(
  store: UiStore,
  id: string,
  method: "startTask" | "retryTask" | "confirmItem" | "adoptItem" | "resetBudget" | "cancelItem",
  successText: string,
): void {
  void runItemAction(store, id, successText, (backend) => backend[method](id));
}

/** Runs a review action on task `id`. On the Merge page, it then selects the next task in the review queue. */
export function runReviewAction(
  store: UiStore,
  id: string,
  successText: string,
  callBackend: BackendCall,
): Promise<boolean> {
  return runItemAction(store, id, successText, async (backend) => {
    await callBackend(backend);
    if (store.state.page === "Merge" && store.state.selectedId === id) store.setState(selectNextInQueue(store.state));
  });
}
