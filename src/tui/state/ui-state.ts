import type { LiveStatus } from "../../queries/live-status.ts";
import type { DiffScope } from "../backend/backend.ts";
import type { Line } from "../text/line.ts";
import type { BacklogViewModel } from "./view-model.ts";

export const PAGES = ["Plans", "Board", "Task", "Merge", "Log"] as const;
export const TASK_TABS = ["Brief", "Conversation", "Diff", "Attempts"] as const;
export const MERGE_TABS = ["Diff", "Findings", "Logs"] as const;
export const FILTERS = ["recent", "needs you", "at work", "open", "all history"] as const;

export type Page = (typeof PAGES)[number];
export type Filter = (typeof FILTERS)[number];

export interface MenuChoice {
  key: string;
  label: string;
  onSelect(): void;
}

export interface MenuDialog {
  kind: "menu";
  title: string;
  text: string;
  choices: MenuChoice[];
  selectedIndex: number;
}

export interface PromptDialog {
  kind: "prompt";
  title: string;
  text: string;
  /** The footer's label for `enter`. */
  submitLabel: string;
  value: string[];
  cursor: number;
  /** Returns an error message, or `null` if `value` is valid. */
  validate(value: string): string | null;
  onSubmit(value: string): void;
  onClose(value: string): void;
}

/** A dialog whose `lines` may exceed the screen, and scroll. With `onConfirm`, it is a confirmation. */
export interface PagerDialog {
  kind: "pager";
  title: string;
  lines: Line[];
  onConfirm?(): void;
}

export type DialogState = MenuDialog | PromptDialog | PagerDialog | { kind: "help" } | { kind: "search" };

export interface UiState {
  columns: number;
  rows: number;
  hasColor: boolean;
  /** The base name of the repository's root directory. */
  repositoryName: string;
  logPath: string;

  /** `null` until the first read of the store completes. */
  viewModel: BacklogViewModel | null;
  liveStatus: LiveStatus;
  readError: string | null;
  loopTransition: "starting" | "stopping" | null;
  loopStartError: string | null;

  page: Page;
  /** The page that `esc` returns to. */
  homePage: "Plans" | "Board";
  /** The id of the selected plan or task. */
  selectedId: string | null;
  /** Whether the selected row is in the "Needs you" section rather than in the tree. */
  isPinnedRowSelected: boolean;
  filter: Filter;
  search: string;
  foldedPlanIds: ReadonlySet<string>;
  taskTab: (typeof TASK_TABS)[number];
  mergeTab: (typeof MERGE_TABS)[number];
  /** Returns to `all` when the selection, the page or the tab changes. */
  diffScope: DiffScope;
  /** The number of shells and editors that changed a task's files. Those changes update no record. */
  checkoutEditCount: number;
  isToolOutputExpanded: boolean;
  /** Whether the Log page includes the summaries of all open tasks that the loop writes between its events. */
  showsLoopSummaries: boolean;

  dialog: DialogState | null;
  /** Replaces the loop's last event in the status line until the next key press. */
  message: { text: string; kind: "done" | "busy" | "refused" | "error" } | null;
}

export type UiSettings = Pick<UiState, "columns" | "rows" | "hasColor" | "repositoryName" | "logPath">;

export const createInitialState = (settings: UiSettings): UiState => ({
  ...settings,
  viewModel: null,
  liveStatus: { loopProcess: null, lastEventLine: null, activityByTask: {} },
  readError: null,
  loopTransition: null,
  loopStartError: null,
  page: "Plans",
  homePage: "Plans",
  selectedId: null,
  isPinnedRowSelected: true,
  filter: "recent",
  search: "",
  foldedPlanIds: new Set(),
  taskTab: "Conversation",
  mergeTab: "Diff",
  diffScope: "all",
  checkoutEditCount: 0,
  isToolOutputExpanded: false,
  showsLoopSummaries: false,
  dialog: null,
  message: null,
});
