import { Box } from "ink";
import type { ReactNode } from "react";
import { useNow, useScrollOffset, useUiState } from "../components/hooks.ts";
import { getContentSize, Notice, Pane, renderTitle, type Size } from "../components/pane.tsx";
import { renderPlanStatus, renderTaskName, renderTaskNote } from "../components/summaries.ts";
import { listTreeRows, type TreeRow } from "../state/lists.ts";
import { findSelectedRowIndex } from "../state/selection.ts";
import type { UiState } from "../state/ui-state.ts";
import {
  addStyle,
  createDimSpan,
  createSpan,
  joinSpans,
  justifyLine,
  type Line,
  measureWidth,
  padOrTruncate,
} from "../text/line.ts";
import { abbreviateIds, formatElapsedTime, isMergedOrCancelled, renderPhase } from "../text/status-format.ts";
import { Preview } from "./preview.tsx";

const MIN_SIDE_BY_SIDE_WIDTH = 140;
const PHASE_WIDTH = 15;

const renderCommand = (text: string): Line => [createSpan(text.padEnd(22), "bold", "cyan")];
const EMPTY_STORE_LINES: Line[] = [
  renderTitle("No plans yet."),
  [],
  [...renderCommand("D"), createSpan("give a goal, and an agent drafts a plan")],
  [...renderCommand("N"), createSpan("write a plan here, then n for each task")],
  [...renderCommand('arc do "fix the bug"'), createSpan("one task, started at once")],
  [...renderCommand("arc import plan.md"), createSpan("a plan from Markdown")],
  [...renderCommand("arc demo"), createSpan("watch a plan land; needs no agent")],
  [],
  [createDimSpan("Plans that finished over a day ago are under f, all history.")],
];

export function PlansPage({ width, height }: Size): ReactNode {
  const state = useUiState();
  const now = useNow();
  const [rows, selectedIndex] = [listTreeRows(state), findSelectedRowIndex(state)];
  const isSideBySide = width >= MIN_SIDE_BY_SIDE_WIDTH;
  const previewHeight = height < 14 ? 0 : Math.max(5, Math.min(height - rows.length - 2, Math.floor(height * 0.6)));
  const previewSize = isSideBySide ? { width: Math.floor(width * 0.36), height } : { width, height: previewHeight };
  const treeSize = isSideBySide
    ? { width: width - previewSize.width, height }
    : { width, height: height - previewHeight };
  const contentSize = getContentSize(treeSize);
  const firstIndex = useScrollOffset(selectedIndex, rows.length, contentSize.height);
  const paneProps = { title: renderTitle("Plans"), topLabel: renderActiveFilters(state), borderColor: "cyan" } as const;
  if (rows.length === 0) {
    const lines =
      paneProps.topLabel.length > 0
        ? [[createDimSpan("Nothing matches. esc shows everything again.")]]
        : EMPTY_STORE_LINES;
    return <Notice {...paneProps} width={width} height={height} lines={lines} />;
  }
  const lines = rows.slice(firstIndex, firstIndex + contentSize.height).map((row, index) => {
    const line = padOrTruncate(renderTreeRow(row, state, now, contentSize.width), contentSize.width);
    return firstIndex + index === selectedIndex ? addStyle(line, "selected") : line;
  });
  const scrollFraction = rows.length > contentSize.height ? selectedIndex / (rows.length - 1) : undefined;
  return (
    <Box flexDirection={isSideBySide ? "row" : "column"}>
      <Pane {...paneProps} {...treeSize} lines={lines} scrollFraction={scrollFraction} />
      {previewSize.height > 0 && <Preview {...previewSize} now={now} />}
    </Box>
  );
}

/** Renders the active `filter` and `search`. Returns an empty line if both have their default values. */
export const renderActiveFilters = ({ filter, search }: UiState): Line =>
  joinSpans(
    [filter !== "recent" && createSpan(filter, "yellow"), search !== "" && createSpan(`/${search}`, "yellow")],
    createDimSpan(" · "),
  );

function renderTreeRow(row: TreeRow, { foldedPlanIds, search, liveStatus }: UiState, now: number, width: number): Line {
  if (row.kind === "gap") return [];
  if (row.kind === "needs") return [createSpan(`Needs you (${row.count})`, "bold", "yellow")];
  const nameWidth = Math.min(56, Math.floor(width * 0.44));
  const renderColumns = (name: Line, phase: Line, time: string, note: Line): Line => [
    ...padOrTruncate(name, nameWidth),
    createSpan(" "),
    ...(time
      ? [...padOrTruncate(phase, PHASE_WIDTH - 1 - time.length), createDimSpan(` ${time}`)]
      : padOrTruncate(phase, PHASE_WIDTH)),
    createSpan("  "),
    ...note,
  ];
  if (row.kind === "task") {
    const { task, treePrefix } = row;
    const note = renderTaskNote(task, liveStatus.activityByTask[task.id], now);
    const [phase, time, attemptLabel] = [renderPhase(task), formatElapsedTime(task, now), ` #${task.attempt}`];
    const showsAttempt =
      task.attempt > 1 && !isMergedOrCancelled(task) && `${phase.text}${attemptLabel} ${time}`.length <= PHASE_WIDTH;
    return renderColumns(
      [createDimSpan(treePrefix), ...renderTaskName(task)],
      showsAttempt ? [phase, createDimSpan(attemptLabel)] : [phase],
      time,
      note,
    );
  }
  const { plan } = row;
  if (row.isPinned) {
    const name = [createSpan("◆", "yellow"), createDimSpan(` ${abbreviateIds(plan.id)} `), createSpan(plan.title)];
    return renderColumns(name, [createSpan(plan.state, "yellow")], "", [
      createSpan(abbreviateIds(plan.requiredAction?.reason ?? ""), "yellow"),
    ]);
  }
  const name = [
    createSpan(`${foldedPlanIds.has(plan.id) && !search ? "▸" : "▾"} ${abbreviateIds(plan.id)} ${plan.title}`, "bold"),
  ];
  const pullRequestLabel = plan.pull_request
    ? [createSpan(`PR #${plan.pull_request.number} ${plan.pull_request.state}  `, "magenta")]
    : [];
  const renderStatus = (barWidth: number): Line => [...pullRequestLabel, ...renderPlanStatus(plan, barWidth)];
  const fullStatus = renderStatus(width < 90 ? 8 : 16);
  // A long title takes the columns of the progress bar.
  return justifyLine(name, measureWidth([...name, ...fullStatus]) < width ? fullStatus : renderStatus(0), width);
}
