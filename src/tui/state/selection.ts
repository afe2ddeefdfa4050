// The selection is stored as an id, not an index, so that a key never acts on another item after rows are added or
// removed.
import type { PlanSummary, TaskSummary } from "../../queries/overview.ts";
import { listBoardColumns, listTreeRows, type TaskColumn, type TreeRow } from "./lists.ts";
import type { UiState } from "./ui-state.ts";

/** The target of the action keys: a task and its plan, only a plan, or neither. */
export interface Selection {
  task: TaskSummary | null;
  plan: PlanSummary | null;
}

export const clamp = (value: number, min: number, max: number): number => Math.max(min, Math.min(max, value));

export function getSelection(state: UiState): Selection {
  const { viewModel, page } = state;
  const isListed = {
    Plans: () => findSelectedRowIndex(state) >= 0,
    Board: () => findSelectedCell(state) !== null,
    Task: () => !!viewModel?.tasks.has(state.selectedId ?? ""),
    Merge: () => findSelectedQueueIndex(state) >= 0,
    Log: () => false,
  }[page]();
  const id = (isListed && state.selectedId) || "";
  const task = viewModel?.tasks.get(id) ?? null;
  return { task, plan: viewModel?.plans.get(task?.plan ?? id) ?? null };
}

export function findSelectedRowIndex(state: UiState): number {
  const rows = listTreeRows(state);
  const exactIndex = rows.findIndex(
    (row) => "id" in row && row.id === state.selectedId && row.isPinned === state.isPinnedRowSelected,
  );
  return exactIndex >= 0 ? exactIndex : rows.findIndex((row) => "id" in row && row.id === state.selectedId);
}

export function findSelectedCell(state: UiState): { column: number; row: number } | null {
  for (const [column, { tasks }] of listBoardColumns(state).entries()) {
    const row = tasks.findIndex(({ id }) => id === state.selectedId);
    if (row >= 0) return { column, row };
  }
  return null;
}

export const findSelectedQueueIndex = ({ viewModel, selectedId }: UiState): number =>
  viewModel?.reviewQueue.findIndex(({ id }) => id === selectedId) ?? -1;

/**
 * Returns `state` with a valid selection: if the page does not list `selectedId`, selects the item at its previous
 * index, or else the first item.
 */
export function reconcileSelection(previousState: UiState, state: UiState): UiState {
  const { viewModel, page } = state;
  if (!viewModel || page === "Log") return state;
  if (page === "Plans") {
    const index = findSelectedRowIndex(state);
    const isSameList = previousState.page === page && previousState.search === state.search;
    return {
      ...state,
      ...selectRow(listTreeRows(state), index >= 0 ? index : isSameList ? findSelectedRowIndex(previousState) : 0, 1),
    };
  }
  if (getSelection(state).task) return state;
  const planTasks = viewModel.orderedTasks.filter((task) => task.plan === state.selectedId);
  const task = {
    Board: () => listBoardColumns(state).find(({ tasks }) => tasks.length > 0)?.tasks[0],
    Task: () => planTasks.find(({ attempt }) => attempt > 0) ?? planTasks[0] ?? viewModel.orderedTasks[0],
    Merge: () =>
      (previousState.page === page && findNextQueuedTask(previousState, viewModel.reviewQueue)) ||
      viewModel.reviewQueue[0],
  }[page]();
  return task ? { ...state, selectedId: task.id } : state;
}

/** Returns the first task of `queue` that is at or after the selection in the review queue of `previousState`. */
function findNextQueuedTask(previousState: UiState, queue: TaskSummary[]): TaskSummary | undefined {
  const tasksById = new Map(queue.map((task) => [task.id, task]));
  const laterTasks = previousState.viewModel?.reviewQueue.slice(Math.max(0, findSelectedQueueIndex(previousState)));
  return laterTasks?.map(({ id }) => tasksById.get(id)).find(Boolean);
}

export const moveTreeSelection = (state: UiState, delta: number): Partial<UiState> =>
  selectRow(listTreeRows(state), findSelectedRowIndex(state) + delta, Math.sign(delta));

export function moveBoardSelection(state: UiState, columnDelta: number, rowDelta: number): Partial<UiState> {
  const cell = findSelectedCell(state);
  if (!cell) return {};
  const columns = listBoardColumns(state);
  let targetColumn: TaskColumn | undefined = columns[cell.column + columnDelta];
  for (let step = 2; targetColumn?.tasks.length === 0; step++) targetColumn = columns[cell.column + step * columnDelta];
  const task = targetColumn?.tasks[clamp(cell.row + rowDelta, 0, targetColumn.tasks.length - 1)];
  return task ? { selectedId: task.id } : {};
}

/**
 * Returns the state change that selects the next task in `reviewQueue`, wrapping at the end. From another page, it
 * selects the first.
 */
export function selectNextInQueue(state: UiState): Partial<UiState> {
  const queue = state.viewModel?.reviewQueue ?? [];
  const task = queue[state.page === "Merge" ? (findSelectedQueueIndex(state) + 1) % queue.length : 0];
  return task ? { page: "Merge", selectedId: task.id } : {};
}

/** Returns the state change that selects the row at `index`, skipping heading and gap rows in `direction`. */
function selectRow(rows: TreeRow[], index: number, direction: number): Partial<UiState> {
  const clampedIndex = clamp(index, 0, rows.length - 1);
  const row = [0, direction, 2 * direction, 1]
    .map((step) => rows[clampedIndex + step])
    .find((candidate) => candidate && "id" in candidate);
  return row && "id" in row ? { selectedId: row.id, isPinnedRowSelected: row.isPinned } : {};
}
