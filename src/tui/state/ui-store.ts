import { toArcError } from "../../model/errors.ts";
import type { Backend } from "../backend/backend.ts";
import type { DiffCursor } from "../text/patch-document.ts";
import { reconcileSelection } from "./selection.ts";
import { createInitialState, type UiSettings, type UiState } from "./ui-state.ts";
import { applyChanges } from "./view-model.ts";

/** The terminal operations that key handlers call. */
export interface TerminalControl {
  quit(): void;
  /** Returns whether a `suspendTerminal` callback is running. */
  isSuspended(): boolean;
  suspendProcess(): void;
  /** Restores the terminal's normal mode and screen while `callback` runs, and returns its result. */
  suspendTerminal<T>(callback: () => Promise<T>): Promise<T>;
}

/** How long a success message replaces the loop's last event in the status line. */
const SUCCESS_MESSAGE_DURATION_MS = 6000;

const VIEW_KEYS = ["selectedId", "page", "taskTab", "mergeTab"] as const;

export type Motion = "scroll" | "step";

/**
 * Holds the UI state. It is outside React, so that each key in one input chunk reads the state that the previous key
 * wrote.
 */
export class UiStore {
  state: UiState;
  /**
   * A stack of handlers for each motion: `scroll` is `j` and `k`, `step` is `[` and `]`. Only the last handler is
   * called.
   */
  readonly motionHandlers: Record<Motion, ((delta: number) => void)[]> = { scroll: [], step: [] };
  /** Returns the line under the diff's cursor. `null` while no diff is displayed. */
  getDiffCursor: (() => DiffCursor) | null = null;
  /** The text of each prompt that was closed or failed, by the prompt's title. */
  readonly noteDrafts = new Map<string, string>();
  /** The `performance.now()` value when the selection last changed on the Merge page. */
  mergeSelectionChangedAtMs = Number.NEGATIVE_INFINITY;
  private readonly listeners = new Set<() => void>();
  private readonly pendingActions = new Set<string>();
  private pendingSelectionId: string | null = null;

  constructor(
    readonly backend: Backend,
    readonly terminal: TerminalControl,
    settings: UiSettings,
  ) {
    this.state = createInitialState(settings);
  }

  readonly subscribe = (listener: () => void): (() => void) => {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  };

  setState(change: Partial<UiState>): void {
    const previousState = this.state;
    this.state = reconcileSelection(previousState, { ...previousState, ...change });
    if (!change.diffScope && VIEW_KEYS.some((key) => previousState[key] !== this.state[key]))
      this.state = { ...this.state, diffScope: "all" };
    if (previousState.page === "Merge" && previousState.selectedId !== this.state.selectedId)
      this.mergeSelectionChangedAtMs = performance.now();
    for (const listener of this.listeners) listener();
  }

  /** Applies each update from the back end to the state. Resolves when the back end is closed. */
  async consumeUpdates(): Promise<void> {
    for (let update = await this.backend.waitForUpdate(); update; update = await this.backend.waitForUpdate()) {
      const { changes, liveStatus, readError } = update;
      const { viewModel, loopStartError } = this.state;
      this.setState({
        viewModel: changes ? applyChanges(viewModel, changes) : viewModel,
        loopStartError: liveStatus.loopProcess ? null : loopStartError,
        liveStatus,
        readError,
      });
      if (this.pendingSelectionId) this.selectWhenLoaded(this.pendingSelectionId);
    }
  }

  /** Selects the plan or task `id` as soon as the view model contains it, which may be after the next update. */
  selectWhenLoaded(id: string): void {
    const { viewModel } = this.state;
    this.pendingSelectionId = viewModel?.tasks.has(id) || viewModel?.plans.has(id) ? null : id;
    if (!this.pendingSelectionId) this.setState({ selectedId: id, isPinnedRowSelected: false });
  }

  async startLoop(): Promise<void> {
    this.setState({ loopTransition: "starting", loopStartError: null });
    try {
      const loopProcess = await this.backend.startLoop();
      this.setState({ loopTransition: null, liveStatus: { ...this.state.liveStatus, loopProcess } });
    } catch (error) {
      this.setState({ loopTransition: null, loopStartError: formatErrorWithHint(error) });
    }
  }

  /**
   * Runs `action` and shows the message that it returns, if any, or its error. Does nothing while an action with the
   * same `progressLabel` is pending. Returns whether `action` succeeded.
   */
  async runAction(progressLabel: string, action: (backend: Backend) => Promise<string>): Promise<boolean> {
    if (this.pendingActions.has(progressLabel)) return false;
    this.pendingActions.add(progressLabel);
    this.setState({ message: { text: `${progressLabel}…`, kind: "busy" } });
    try {
      const message = { text: await action(this.backend), kind: "done" } as const;
      this.setState({ message: message.text ? message : null });
      setTimeout(
        () => this.state.message === message && this.setState({ message: null }),
        SUCCESS_MESSAGE_DURATION_MS,
      ).unref();
      return true;
    } catch (error) {
      this.setState({ message: { text: formatErrorWithHint(error), kind: "error" } });
      return false;
    } finally {
      this.pendingActions.delete(progressLabel);
    }
  }
}

export function formatErrorWithHint(error: unknown): string {
  const { message, hint } = toArcError(error);
  return hint ? `${message} (hint: ${hint})` : message;
}
