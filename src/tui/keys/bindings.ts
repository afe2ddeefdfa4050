// All key bindings. The footer, the help dialog and the key hints after a block reason are generated from `BINDINGS`.

import { isActionAllowed } from "../../model/task-actions.ts";
import { formatCount } from "../../model/text.ts";
import type { PlanSummary, TaskSummary } from "../../queries/overview.ts";
import { getSelection, type Selection, selectNextInQueue } from "../state/selection.ts";
import { PAGES, type Page, type UiState } from "../state/ui-state.ts";
import type { UiStore } from "../state/ui-store.ts";
import { abbreviateIds } from "../text/status-format.ts";
import * as authoring from "./actions/authoring.ts";
import * as decisions from "./actions/decisions.ts";
import * as inspection from "./actions/inspection.ts";
import * as itemActions from "./actions/item.ts";
import { handleLoopKey } from "./actions/loop.ts";
import * as planActions from "./actions/plan.ts";
import * as taskActions from "./actions/task.ts";
import * as reasons from "./disabled-reasons.ts";
import {
  getHalfPageRowCount,
  goBack,
  goToPage,
  moveHorizontally,
  moveVertically,
  openFilterMenu,
  openSelection,
} from "./navigation.ts";

export interface KeyBinding {
  keys: string[];
  group: "Task" | "Plan or task" | "Plan" | "View" | "Move" | "General";
  label: string;
  help: string;
  /** The name of the equivalent CLI command. */
  command?: string;
  /** Returns whether the binding applies to the current page and tab. Default: always. */
  isActive?: (state: UiState) => boolean;
  /** Returns whether the footer lists the binding while it is enabled. Default: never. */
  isInFooter?: (selection: Selection, state: UiState) => boolean;
  /** Returns the text that a task's summary shows beside the key, or `false` if there is nothing to show. */
  getBadge?: (task: TaskSummary) => string | false;
  /** Like `getBadge`, for the summary of a plan. */
  getPlanBadge?: (plan: PlanSummary) => string | false;
  getDisabledReason?: (selection: Selection, state: UiState) => string | null;
  /** `keyIndex` is the index of the pressed key in `keys`. */
  handle(store: UiStore, keyIndex: number): void;
}

type BindingOptions = Omit<KeyBinding, "keys" | "group" | "label" | "help" | "handle">;

const returnTrue = (): boolean => true;
const matchPages =
  (...pages: Page[]) =>
  (state: UiState): boolean =>
    pages.includes(state.page);
const isListPage = matchPages("Plans", "Board");
const matchTabs =
  (...tabs: string[]) =>
  ({ page, taskTab, mergeTab }: UiState): boolean =>
    (page === "Task" && tabs.includes(taskTab)) || (page === "Merge" && tabs.includes(mergeTab));
/** Returns 1 for an even `keyIndex` and -1 for an odd one: `keys` lists pairs of a forward and a backward key. */
const getDirection = (keyIndex: number): 1 | -1 => (keyIndex % 2 === 0 ? 1 : -1);
const handleStepKey = (store: UiStore, keyIndex: number): void =>
  store.motionHandlers.step.at(-1)?.(-getDirection(keyIndex));
const matchNextCommand =
  (command: string) =>
  ({ task, plan }: Selection): boolean =>
    (task ? task.nextCommand : plan?.requiredAction)?.verb === command;
const isPlanSelected = ({ task }: Selection): boolean => !task;

const bindKeys = (
  group: KeyBinding["group"],
  keys: string,
  label: string,
  help: string,
  handle: KeyBinding["handle"],
  options: BindingOptions = {},
): KeyBinding => ({ keys: keys.split(" "), group, label, help, handle, ...options });

/** Returns the options of a key that is enabled exactly when the task has its badge. */
const requireBadge = (getBadge: (task: TaskSummary) => string | false, reason: string): BindingOptions => ({
  getBadge,
  getDisabledReason: reasons.requireTaskProperty((task) => !!getBadge(task), reason),
});

function formatPullRequestBadge({ pull_request }: TaskSummary | PlanSummary): string | false {
  if (!pull_request) return false;
  const hasFailed = "merge_test" in pull_request && pull_request.merge_test === "failed";
  return `pull request #${pull_request.number} (${hasFailed ? "merged, fails the tests" : pull_request.state})`;
}

// biome-ignore format: one row for each binding
export const BINDINGS: KeyBinding[] = [
  bindKeys("Task", "m", "merge", "approve it, and land it", decisions.handleMergeKey, { command: "merge", getDisabledReason: reasons.getMergeDisabledReason, isInFooter: returnTrue }),
  bindKeys("Task", "b", "send back", "send it back with a note", decisions.handleReworkKey, { command: "rework", getDisabledReason: reasons.getReworkDisabledReason, isInFooter: returnTrue, getBadge: ({ comments, status }) => comments.length > 0 && isActionAllowed("rework", status) && `send ${formatCount(comments.length, "comment")}` }),
  bindKeys("Task", "C", "comment", "comment on the diff's line", inspection.handleCommentKey, { isActive: matchTabs("Diff"), getDisabledReason: reasons.getReworkDisabledReason, isInFooter: returnTrue }),
  bindKeys("Task", "E", "editor", "open its checkout in $EDITOR", inspection.handleEditorKey, { getDisabledReason: reasons.getShellDisabledReason, isInFooter: (_, state) => matchTabs("Diff")(state) }),
  bindKeys("Task", "x", "reject", "hold it with a note", decisions.handleRejectKey, { command: "reject", getDisabledReason: reasons.getRejectDisabledReason, isInFooter: (_, state) => state.page === "Merge" }),
  bindKeys("Task", "v", "reverify", "verify it again", decisions.handleReverifyKey, { command: "reverify", getDisabledReason: reasons.getReverifyDisabledReason, isInFooter: (selection, state) => state.page === "Merge" || matchNextCommand("reverify")(selection) }),
  bindKeys("Task", "s", "start", "start an attempt now", taskActions.handleStartKey, { command: "start", getDisabledReason: reasons.getStartDisabledReason, isInFooter: returnTrue }),
  bindKeys("Task", "r", "retry", "retry it, or skip its delay", taskActions.handleRetryKey, { command: "retry", getDisabledReason: reasons.getRetryDisabledReason, isInFooter: returnTrue }),
  bindKeys("Task", "i", "answer", "answer its question", taskActions.handleAnswerKey, { command: "answer", getDisabledReason: reasons.getAnswerDisabledReason, isInFooter: returnTrue }),
  bindKeys("Task", "t", "tell", "send its worker a message", taskActions.handleTellKey, { command: "tell", getDisabledReason: reasons.getTellDisabledReason, isInFooter: ({ task }) => task?.status === "doing.running" }),
  bindKeys("Task", "!", "shell", "open a shell on its work", inspection.handleShellKey, { command: "shell", getDisabledReason: reasons.getShellDisabledReason }),
  bindKeys("Task", "U", "revert", "revert it, or redo it", taskActions.handleRevertKey, { command: "revert", getDisabledReason: reasons.getRevertDisabledReason }),
  bindKeys("Plan or task", "c", "confirm", "confirm what is proposed", itemActions.handleConfirmKey, { command: "confirm", getDisabledReason: reasons.getConfirmDisabledReason, isInFooter: matchNextCommand("confirm") }),
  bindKeys("Plan or task", "e", "edit", "edit it in $EDITOR", authoring.handleEditKey, { command: "edit", getDisabledReason: reasons.getItemDisabledReason, isInFooter: (selection, state) => matchTabs("Brief")(state) || matchNextCommand("edit")(selection) }),
  bindKeys("Plan or task", "A", "adopt", "adopt its changed file", itemActions.handleAdoptKey, { command: "adopt", getDisabledReason: reasons.getAdoptDisabledReason, isInFooter: returnTrue }),
  bindKeys("Plan or task", "$", "reset budget", "reset its budget", itemActions.handleResetBudgetKey, { command: "reset-budget", getDisabledReason: reasons.getItemDisabledReason, isInFooter: matchNextCommand("reset-budget") }),
  bindKeys("Plan", "a", "auto", "set its auto level, or pause", planActions.handleAutoKey, { command: "auto", getDisabledReason: reasons.getAutoDisabledReason, isInFooter: (selection) => isPlanSelected(selection) || matchNextCommand("auto")(selection) }),
  bindKeys("Plan", "p", "priority", "set its priority", planActions.handlePriorityKey, { command: "priority", getDisabledReason: reasons.getPlanDisabledReason, isInFooter: isPlanSelected }),
  bindKeys("Plan", "P", "pull request", "create or update a pull request", planActions.handlePullRequestKey, { getPlanBadge: ({ hasOwnTargetBranch, counts, pull_request }) => hasOwnTargetBranch && counts.merged > 0 && !pull_request && "create its pull request", command: "pr", getDisabledReason: reasons.getPullRequestDisabledReason, isInFooter: isPlanSelected }),
  bindKeys("Plan", "n", "new task", "write a new task in $EDITOR", authoring.handleNewTaskKey, { getDisabledReason: reasons.getPlanDisabledReason, isInFooter: isPlanSelected }),
  bindKeys("Plan", "N", "new plan", "write a new plan in $EDITOR", authoring.handleNewPlanKey, { isInFooter: (_, { viewModel }) => viewModel?.plans.size === 0 }),
  bindKeys("Plan", "D", "draft plan", "have an agent draft a plan", authoring.handleDraftPlanKey, { command: "plan", isInFooter: (_, { viewModel }) => viewModel?.plans.size === 0 }),
  bindKeys("Plan", "R", "revise", "have an agent revise the draft", authoring.handleRevisePlanKey, { getDisabledReason: reasons.getReviseDisabledReason, isInFooter: isPlanSelected }),
  bindKeys("View", "enter", "open", "open a task, or fold a plan", openSelection, { isActive: isListPage, getDisabledReason: ({ plan }) => (plan ? null : "nothing is selected"), isInFooter: ({ task }) => !!task }),
  bindKeys("View", "w", "next waiting", "go to the next task in review", (store) => store.setState(selectNextInQueue(store.state)), { getDisabledReason: (_, { viewModel }) => (viewModel?.reviewQueue.length ? null : "no task waits in review"), isInFooter: (_, { page, viewModel }) => page !== "Merge" || viewModel?.reviewQueue.length !== 1 }),
  bindKeys("View", "tab shift-tab", "next tab", "next and previous tab", (store, keyIndex) => moveHorizontally(store, getDirection(keyIndex)), { isActive: matchPages("Task", "Merge"), isInFooter: returnTrue }),
  bindKeys("View", "[ ]", "file", "previous and next file", handleStepKey, { isActive: matchTabs("Diff"), isInFooter: returnTrue }),
  bindKeys("View", "[ ]", "attempt", "previous and next attempt", handleStepKey, { isActive: matchTabs("Conversation"), isInFooter: ({ task }) => (task?.attempt ?? 0) > 1 }),
  bindKeys("View", "[ ]", "log", "previous and next log", handleStepKey, { isActive: matchTabs("Logs"), isInFooter: returnTrue }),
  bindKeys("View", "o", "tool output", "fold or unfold tool output", (store) => store.setState({ isToolOutputExpanded: !store.state.isToolOutputExpanded }), { isActive: matchTabs("Conversation", "Logs"), isInFooter: (_, { page }) => page === "Task" }),
  bindKeys("View", "o", "summaries", "show or hide the summaries", (store) => store.setState({ showsLoopSummaries: !store.state.showsLoopSummaries }), { isActive: matchPages("Log"), isInFooter: returnTrue }),
  bindKeys("View", "d", "diff", "show its diff", (store) => store.setState({ page: "Task", taskTab: "Diff" }), { isActive: isListPage, getDisabledReason: ({ task }) => (task?.attempt ? null : "there is no work to show"), isInFooter: returnTrue }),
  bindKeys("View", "S", "since review", "diff since your last review", inspection.createDiffScopeHandler("since_review"), requireBadge(({ reviewedSha, head_sha, status }) => !!reviewedSha && (reviewedSha !== head_sha || status.startsWith("doing.")) && "changes since your review", "nothing new since a review")),
  bindKeys("View", "T", "test changes", "diff of its test changes", inspection.createDiffScopeHandler("test_changes"), requireBadge(({ testChangeCount }) => testChangeCount > 0 && formatCount(testChangeCount, "test change"), "the gate found none")),
  bindKeys("View", "K", "checks", "its checks and their results", inspection.handleChecksKey, requireBadge(({ checkCount }) => checkCount > 0 && formatCount(checkCount, "check"), "it has no checks")),
  bindKeys("View", "u", "stack", "go to the task it is stacked on", inspection.handleStackKey, requireBadge(({ stacked_on }) => stacked_on.length > 0 && `stacked on ${abbreviateIds(stacked_on.join(", "))}`, "it is not stacked")),
  bindKeys("View", "O", "browser", "browse to its pull request", inspection.handleBrowserKey, { getBadge: formatPullRequestBadge, getPlanBadge: formatPullRequestBadge, getDisabledReason: ({ task, plan }) => ((task ?? plan)?.pull_request ? null : "it has no pull request") }),
  bindKeys("View", "/", "search", "search ids, titles and states", (store) => store.setState({ dialog: { kind: "search" } }), { isActive: isListPage, isInFooter: (_, { viewModel }) => !!viewModel?.plans.size }),
  bindKeys("View", "f", "filter", "filter, or show all history", openFilterMenu, { isActive: isListPage, isInFooter: returnTrue }),
  bindKeys("View", "esc", "back", "go back, or clear the search", goBack, { isInFooter: (_, state) => !isListPage(state) || state.search !== "" || state.filter !== "recent" }),
  bindKeys("Plan or task", "X", "cancel", "cancel it", itemActions.handleCancelKey, { command: "cancel", getDisabledReason: reasons.getItemDisabledReason, isInFooter: ({ task }) => !!task && /^(doing|failed)/.test(task.status) }),
  bindKeys("Move", "j k down up", "scroll", "down and up", (store, keyIndex) => moveVertically(store, getDirection(keyIndex))),
  bindKeys("Move", "l h right left", "across", "across tabs, columns and folds", (store, keyIndex) => moveHorizontally(store, getDirection(keyIndex))),
  bindKeys("Move", "ctrl-d ctrl-u", "half page", "half a page", (store, keyIndex) => moveVertically(store, getDirection(keyIndex) * getHalfPageRowCount(store.state))),
  bindKeys("Move", "pagedown pageup", "page", "a page", (store, keyIndex) => moveVertically(store, getDirection(keyIndex) * 2 * getHalfPageRowCount(store.state))),
  bindKeys("Move", "G g end home", "end", "the end (and follow), the start", (store, keyIndex) => moveVertically(store, getDirection(keyIndex) * Number.POSITIVE_INFINITY)),
  bindKeys("General", "1 2 3 4 5", "page", PAGES.join(", "), (store, keyIndex) => goToPage(store, PAGES[keyIndex] ?? "Plans")),
  bindKeys("General", "L", "loop", "start or stop the loop", handleLoopKey, { getDisabledReason: (_, { loopTransition }) => loopTransition && `the loop is ${loopTransition}`, isInFooter: (_, { liveStatus, page }) => !liveStatus.loopProcess || page === "Log" }),
  bindKeys("General", "?", "help", "show this help", (store) => store.setState({ dialog: { kind: "help" } })),
  bindKeys("General", "ctrl-z", "suspend", "go to the shell until fg", (store) => store.terminal.suspendProcess()),
  bindKeys("General", "q ctrl-c", "quit", "quit", (store) => store.terminal.quit()),
];

export const listActiveBindings = (state: UiState): KeyBinding[] =>
  BINDINGS.filter((binding) => binding.isActive?.(state) ?? true);

export const getDisabledReason = (
  binding: KeyBinding,
  state: UiState,
  selection: Selection = getSelection(state),
): string | null => binding.getDisabledReason?.(selection, state) ?? null;

export const findBinding = (command: string): KeyBinding | undefined =>
  BINDINGS.find((binding) => binding.command === command);
