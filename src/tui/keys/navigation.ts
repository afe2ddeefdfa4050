// Handlers of the navigation keys, which change only the UI state.
import { getSelection, moveBoardSelection, moveTreeSelection } from "../state/selection.ts";
import { FILTERS, type Filter, MERGE_TABS, type Page, TASK_TABS, type UiState } from "../state/ui-state.ts";
import type { UiStore } from "../state/ui-store.ts";
import { openMenu } from "./dialogs.ts";

const FILTER_KEYS: Record<Filter, string> = {
  recent: "r",
  "needs you": "n",
  "at work": "w",
  open: "o",
  "all history": "a",
};

export const getHalfPageRowCount = ({ rows }: UiState): number => Math.max(1, Math.floor((rows - 5) / 2));

export function goToPage(store: UiStore, page: Page): void {
  store.setState(page === "Plans" || page === "Board" ? { page, homePage: page } : { page });
}

export function moveVertically(store: UiStore, delta: number): void {
  const { state } = store;
  if (state.dialog || (state.page !== "Plans" && state.page !== "Board")) store.motionHandlers.scroll.at(-1)?.(delta);
  else store.setState(state.page === "Plans" ? moveTreeSelection(state, delta) : moveBoardSelection(state, 0, delta));
}

export function moveHorizontally(store: UiStore, delta: 1 | -1): void {
  const { state } = store;
  const getAdjacentTab = <T>(tabs: readonly T[], tab: T): T =>
    tabs.at((tabs.indexOf(tab) + delta) % tabs.length) ?? tab;
  if (state.page === "Task") store.setState({ taskTab: getAdjacentTab(TASK_TABS, state.taskTab) });
  else if (state.page === "Merge") store.setState({ mergeTab: getAdjacentTab(MERGE_TABS, state.mergeTab) });
  else if (state.page === "Board") store.setState(moveBoardSelection(state, delta, 0));
  else setPlanFolded(store, delta < 0);
}

/**
 * Toggles the fold of a selected plan. Opens a selected task on the page and tab that are most relevant to its status.
 */
export function openSelection(store: UiStore): void {
  const { state } = store;
  const { task, plan } = getSelection(state);
  if (!task) setPlanFolded(store, !state.isPinnedRowSelected && !state.foldedPlanIds.has(plan?.id ?? ""));
  else if (state.viewModel?.reviewQueue.includes(task))
    store.setState({ page: "Merge", mergeTab: task.status === "review.awaiting_human" ? "Diff" : "Findings" });
  else store.setState({ page: "Task", taskTab: task.attempt > 0 && !task.question ? "Conversation" : "Brief" });
}

export function goBack(store: UiStore): void {
  const { page, homePage, search } = store.state;
  if (page !== homePage) store.setState({ page: homePage });
  else if (search) store.setState({ search: "" });
  else setFilter(store, "recent");
}

export function openFilterMenu(store: UiStore): void {
  const choices = FILTERS.map((label) => ({ key: FILTER_KEYS[label], label, onSelect: () => setFilter(store, label) }));
  openMenu(store, "Show", "", choices, FILTERS.indexOf(store.state.filter));
}

function setFilter(store: UiStore, filter: Filter): void {
  if ([filter, store.state.filter].includes("all history"))
    void store.backend.setIncludesHistory(filter === "all history");
  store.setState({ filter });
}

function setPlanFolded(store: UiStore, isFolded: boolean): void {
  const { task, plan } = getSelection(store.state);
  if (!plan || (task && !isFolded)) return;
  const foldedPlanIds = new Set(store.state.foldedPlanIds);
  if (isFolded) foldedPlanIds.add(plan.id);
  else foldedPlanIds.delete(plan.id);
  store.setState({ foldedPlanIds, selectedId: plan.id, isPinnedRowSelected: false });
}
