// The rows of the Plans page and the columns of the Board page, memoized on the view model and the filters.

import type { PlanSummary, TaskSummary } from "../../queries/overview.ts";
import { getTaskState, isMergedOrCancelled, isTaskActive, renderPhase } from "../text/status-format.ts";
import type { Filter, UiState } from "./ui-state.ts";
import type { BacklogViewModel } from "./view-model.ts";

/** Tasks deeper in a dependency chain are indented to this depth. */
const MAX_DEPTH = 4;

export type TreeRow =
  | { kind: "gap" }
  | { kind: "needs"; count: number }
  | { kind: "plan"; id: string; isPinned: boolean; plan: PlanSummary }
  | { kind: "task"; id: string; isPinned: boolean; task: TaskSummary; treePrefix: string };

export interface TaskColumn {
  title: string;
  tasks: TaskSummary[];
}

const FILTER_PREDICATES: Record<Filter, (task: TaskSummary) => boolean> = {
  recent: () => true,
  "needs you": (task) => task.needsOwner,
  "at work": isTaskActive,
  open: (task) => !isMergedOrCancelled(task),
  "all history": () => true,
};

export const listTreeRows = ({ viewModel, filter, search, foldedPlanIds }: UiState): TreeRow[] =>
  viewModel ? buildTreeRows(viewModel, filter, search, foldedPlanIds) : [];

export const listBoardColumns = ({ viewModel, filter, search }: UiState): TaskColumn[] =>
  buildBoardColumns(viewModel ? filterTasks(viewModel, filter, search) : []);

const filterTasks = memoizeLastCall((viewModel: BacklogViewModel, filter: Filter, search: string): TaskSummary[] => {
  const terms = parseSearchTerms(search);
  const getSearchableText = (task: TaskSummary): string =>
    `${task.id} ${task.title} ${task.status} ${renderPhase(task).text} ${task.plan} ${viewModel.plans.get(task.plan)?.title}`;
  return viewModel.orderedTasks.filter(
    (task) =>
      FILTER_PREDICATES[filter](task) && (terms.length === 0 || matchesAllTerms(getSearchableText(task), terms)),
  );
});

const buildTreeRows = memoizeLastCall(
  (viewModel: BacklogViewModel, filter: Filter, search: string, foldedPlanIds: ReadonlySet<string>): TreeRow[] => {
    const tasks = filterTasks(viewModel, filter, search);
    const groups = Map.groupBy(tasks, (task) => task.plan);
    const passesFilter = (plan: PlanSummary): boolean =>
      filter !== "at work" && (filter !== "needs you" || plan.requiredAction !== null);
    const plans = [...viewModel.plans.values()].filter(
      (plan) =>
        groups.has(plan.id) ||
        (passesFilter(plan) && matchesAllTerms(`${plan.id} ${plan.title}`, parseSearchTerms(search))),
    );
    const pinnedRows: TreeRow[] = [
      ...tasks.filter((task) => task.needsOwner).map((task) => createTaskRow(task, "", true)),
      ...plans.filter((plan) => plan.requiredAction).map((plan) => createPlanRow(plan, true)),
    ];
    const pinnedSections: TreeRow[][] =
      pinnedRows.length > 0 && filter !== "needs you"
        ? [[{ kind: "needs", count: pinnedRows.length }, ...pinnedRows]]
        : [];
    const sections = plans.map((plan) => [
      createPlanRow(plan, false),
      ...(foldedPlanIds.has(plan.id) && !search ? [] : buildDependencyRows(groups.get(plan.id) ?? [])),
    ]);
    return [...pinnedSections, ...sections].flatMap((rows, index): TreeRow[] =>
      index > 0 ? [{ kind: "gap" }, ...rows] : rows,
    );
  },
);

const buildBoardColumns = memoizeLastCall((tasks: TaskSummary[]): TaskColumn[] => {
  const groups = Map.groupBy(tasks, getTaskState);
  const compareByNeedsOwner = (a: TaskSummary, b: TaskSummary): number => Number(b.needsOwner) - Number(a.needsOwner);
  return ["Todo", "Doing", "Review", "Done", "Failed"]
    .map((title) => ({
      title,
      tasks:
        groups
          .get(title.toLowerCase())
          ?.sort(title === "Done" ? (a, b) => b.updatedAtMs - a.updatedAtMs : compareByNeedsOwner) ?? [],
    }))
    .filter((column) => column.title !== "Failed" || column.tasks.length > 0);
});

const createPlanRow = (plan: PlanSummary, isPinned: boolean): TreeRow => ({
  kind: "plan",
  id: plan.id,
  isPinned,
  plan,
});

const createTaskRow = (task: TaskSummary, treePrefix: string, isPinned: boolean): TreeRow => ({
  kind: "task",
  id: task.id,
  isPinned,
  task,
  treePrefix,
});

/**
 * Returns `tasks` in depth-first order with tree prefixes. A task's parent is the last id in its `after` that is in
 * `tasks`.
 */
function buildDependencyRows(tasks: TaskSummary[]): TreeRow[] {
  const ids = new Set(tasks.map(({ id }) => id));
  const childrenByParentId = Map.groupBy(tasks, (task) => task.after.findLast((id) => ids.has(id)) ?? "");
  const stack: { task: TaskSummary; indent: string; isLastChild: boolean }[] = [];
  const pushChildren = (parentId: string, indent: string): void => {
    for (const [index, task] of (childrenByParentId.get(parentId)?.toReversed() ?? []).entries())
      stack.push({ task, indent, isLastChild: index === 0 });
  };
  const rows: TreeRow[] = [];
  pushChildren("", "");
  for (let node = stack.pop(); node; node = stack.pop()) {
    const { task, indent, isLastChild } = node;
    const isAtMaxDepth = indent.length >= 2 * MAX_DEPTH;
    rows.push(
      createTaskRow(
        task,
        `${indent}${isLastChild && !(isAtMaxDepth && childrenByParentId.has(task.id)) ? "└ " : "├ "}`,
        false,
      ),
    );
    pushChildren(task.id, isAtMaxDepth ? indent : `${indent}${isLastChild ? "  " : "│ "}`);
  }
  return rows;
}

/** Splits `search` into lowercase terms, and zero-pads short ids so that `tk3` matches `TK0003`. */
const parseSearchTerms = (search: string): string[] =>
  search
    .toLowerCase()
    .replace(/\b(tk|pl)([1-9]\d*)/g, (_, kind: string, number: string) => kind + number.padStart(4, "0"))
    .match(/\S+/g) ?? [];

function matchesAllTerms(text: string, terms: string[]): boolean {
  const lowercaseText = text.toLowerCase();
  return terms.every((term) => lowercaseText.includes(term));
}

/** Returns a function that calls `computeValue` only if an argument differs, by identity, from the previous call's. */
function memoizeLastCall<Args extends unknown[], T>(computeValue: (...args: Args) => T): (...args: Args) => T {
  let lastCall: { args: Args; value: T } | undefined;
  return (...args) => {
    if (!lastCall || args.some((arg, index) => arg !== lastCall?.args[index]))
      lastCall = { args, value: computeValue(...args) };
    return lastCall.value;
  };
}
