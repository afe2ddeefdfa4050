// The header, status line and footer that every page shares.
import { getDisabledReason, type KeyBinding, listActiveBindings } from "../keys/bindings.ts";
import { getSelection } from "../state/selection.ts";
import { type DialogState, PAGES, type UiState } from "../state/ui-state.ts";
import {
  createDimSpan,
  createSpan,
  joinSpans,
  justifyLine,
  type Line,
  measureWidth,
  type Span,
  type TextStyle,
  wrapLine,
} from "../text/line.ts";
import { renderLoopLogLine } from "../text/log-format.ts";
import { renderKeyHint } from "./summaries.ts";

const MAX_MESSAGE_LINES = 4;
const SEPARATOR = createSpan("  ");
const MESSAGE_STYLES: Record<NonNullable<UiState["message"]>["kind"], [symbol: string, style: TextStyle]> = {
  done: ["✓", "green"],
  busy: ["◐", "cyan"],
  refused: ["!", "yellow"],
  error: ["✗", "red"],
};

export function renderHeader(state: UiState): Line[] {
  const { viewModel, columns } = state;
  const pageTabs = PAGES.flatMap((page, index): Line => {
    if (page === state.page) return [createSpan(` ${index + 1} ${page} `, "cyan", "bold", "inverse")];
    return [
      createDimSpan(` ${index + 1} `),
      page === "Merge" && viewModel?.reviewQueue.length
        ? createSpan(`${page} `, "yellow", "bold")
        : createSpan(`${page} `),
    ];
  });
  const indicators = [
    !!viewModel?.needsOwnerCount && createSpan(`◆ ${viewModel.needsOwnerCount} for you`, "yellow"),
    !!viewModel?.runningCount && createSpan(`● ${viewModel.runningCount} running`, "cyan"),
    createDimSpan(state.repositoryName),
  ];
  const left = [createSpan(" arc ", "bold"), ...pageTabs];
  const candidates = [3, 2, 1, 0].map((count) => [
    ...joinSpans([...indicators.slice(0, count), renderLoopStatus(state)], SEPARATOR),
    createSpan(" "),
  ]);
  const right = candidates.find((line) => measureWidth(left) + measureWidth(line) < columns) ?? [
    renderLoopStatus(state),
  ];
  const damagedRecord = viewModel?.damaged[0];
  const countSuffix = viewModel && viewModel.damaged.length > 1 ? ` (and ${viewModel.damaged.length - 1} more)` : "";
  const alert =
    state.readError ??
    state.loopStartError ??
    (damagedRecord && `${damagedRecord.id} is skipped${countSuffix}: ${damagedRecord.reason}`);
  return [justifyLine(left, right, columns), ...(alert ? renderMessage(alert, "error", columns) : [])];
}

/** Renders `message`, the result of the last action, or else the loop's last event. */
export function renderStatusLine({ message, liveStatus, columns }: UiState): Line[] {
  if (message) return renderMessage(message.text, message.kind, columns);
  const event = renderLoopLogLine(liveStatus.lastEventLine ?? "", liveStatus.lastEventLevel);
  return [[createSpan(" "), ...event.time, ...event.message]];
}

export function renderFooter(state: UiState): Line {
  const { dialog, columns } = state;
  if (dialog?.kind === "search") {
    const searchInput = [createSpan(" / ", "bold", "cyan"), createSpan(state.search), createSpan(" ", "inverse")];
    return justifyLine(
      searchInput,
      [...joinSpans([renderKeyHint("enter", "keep"), renderKeyHint("esc", "clear")], SEPARATOR), createSpan(" ")],
      columns,
    );
  }
  if (dialog) return [createSpan(" "), ...joinSpans(listDialogHints(dialog), SEPARATOR)];
  const selection = getSelection(state);
  const bindings = listActiveBindings(state);
  const right = [
    ...joinSpans(bindings.filter(({ keys }) => keys[0] === "?" || keys[0] === "q").map(renderBindingHint), SEPARATOR),
    createSpan(" "),
  ];
  const left: Line = [createSpan(" ")];
  for (const binding of bindings.filter(
    (candidate) => candidate.isInFooter?.(selection, state) && !getDisabledReason(candidate, state, selection),
  )) {
    const hintSpans = [...renderBindingHint(binding), SEPARATOR];
    if (measureWidth([...left, ...hintSpans, ...right]) < columns) left.push(...hintSpans);
  }
  return justifyLine(left, right, columns);
}

const renderBindingHint = ({ keys, label }: KeyBinding): Line =>
  renderKeyHint(keys[0] === "[" ? "[ ]" : (keys[0] ?? ""), label);

function listDialogHints(dialog: DialogState): Line[] {
  const closeHint = renderKeyHint("esc", "close");
  if (dialog.kind === "menu") return [renderKeyHint("j k", "move"), renderKeyHint("enter", "choose"), closeHint];
  if (dialog.kind === "prompt")
    return [
      renderKeyHint("enter", dialog.submitLabel),
      renderKeyHint("ctrl-j", "new line"),
      renderKeyHint("ctrl-g", "editor"),
      closeHint,
    ];
  return dialog.kind === "pager" && dialog.onConfirm
    ? [renderKeyHint("y", "confirm"), renderKeyHint("j k", "scroll"), renderKeyHint("esc", "cancel")]
    : [renderKeyHint("j k", "scroll"), closeHint];
}

function renderLoopStatus({ liveStatus: { loopProcess }, loopTransition, viewModel, readError }: UiState): Span {
  if (loopProcess && loopTransition !== "stopping")
    return loopProcess.frozen
      ? createSpan(`loop frozen, pid ${loopProcess.pid}`, "red", "bold")
      : createSpan(`loop pid ${loopProcess.pid}`, "green");
  if (!viewModel && !readError) return createSpan("");
  return loopTransition ? createSpan(`loop ${loopTransition}…`, "yellow") : createSpan("loop stopped", "red", "bold");
}

function renderMessage(text: string, kind: keyof typeof MESSAGE_STYLES, width: number): Line[] {
  const [symbol, style] = MESSAGE_STYLES[kind];
  const lines = wrapLine([createSpan(text, style)], width - 1, [createSpan(` ${symbol} `, style, "bold")]);
  // Omit lines from the middle, because an error message ends with its hint.
  return lines.length > MAX_MESSAGE_LINES ? [...lines.slice(0, 2), ...lines.slice(-2)] : lines;
}
