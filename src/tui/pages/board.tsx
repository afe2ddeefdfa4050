import { Box } from "ink";
import type { ReactNode } from "react";
import type { TaskSummary } from "../../queries/overview.ts";
import { useNow, useScrollOffset, useUiState } from "../components/hooks.ts";
import { getContentSize, Pane, renderTitle, type Size } from "../components/pane.tsx";
import { renderTaskNote } from "../components/summaries.ts";
import { listBoardColumns, type TaskColumn } from "../state/lists.ts";
import { findSelectedCell } from "../state/selection.ts";
import type { BacklogViewModel } from "../state/view-model.ts";
import {
  addStyle,
  createDimSpan,
  createSpan,
  joinSpans,
  justifyLine,
  type Line,
  measureWidth,
  padOrTruncate,
  wrapLine,
} from "../text/line.ts";
import { abbreviateIds, formatElapsedTime, renderPhase, renderStatusSymbol } from "../text/status-format.ts";
import { renderActiveFilters } from "./plans.tsx";

const MAX_TRAIN_LINES = 3;
const MAX_TRAIN_TASKS = 32;
const NO_TRAIN_TEXT = "No train. Tasks that are ready to land are tested together here.";
const NO_PULL_REQUEST_TEXT = "No approved task waits for its pull request.";

export function BoardPage({ width, height }: Size): ReactNode {
  const state = useUiState();
  const now = useNow();
  const [columns, cell] = [listBoardColumns(state), findSelectedCell(state)];
  const trainRows = (state.viewModel ? renderTrains(state.viewModel, width - 4) : []).slice(0, MAX_TRAIN_LINES);
  const trainHeight = Math.max(1, trainRows.length) + 2;
  const usesPullRequests = !!state.viewModel?.plans.values().some((plan) => plan.usesPullRequests);
  const getColumnStart = (index: number): number => Math.round((index * width) / columns.length);
  return (
    <Box flexDirection="column">
      <Box>
        {columns.map((column, index) => (
          <BoardColumn
            key={column.title}
            column={column}
            selectedIndex={cell?.column === index ? cell.row : -1}
            now={now}
            width={getColumnStart(index + 1) - getColumnStart(index)}
            height={height - trainHeight}
          />
        ))}
      </Box>
      <Pane
        title={renderTitle(usesPullRequests ? "Pull requests" : "Train")}
        topLabel={renderActiveFilters(state)}
        width={width}
        height={trainHeight}
        lines={
          trainRows.length > 0 ? trainRows : [[createDimSpan(usesPullRequests ? NO_PULL_REQUEST_TEXT : NO_TRAIN_TEXT)]]
        }
      />
    </Box>
  );
}

function BoardColumn({
  column,
  selectedIndex,
  now,
  ...size
}: Size & { column: TaskColumn; selectedIndex: number; now: number }): ReactNode {
  const { activityByTask } = useUiState().liveStatus;
  const { title, tasks } = column;
  const { width, height } = getContentSize(size);
  const isWide = width >= 28;
  const visibleCount = Math.max(1, Math.floor((height + 1) / 4));
  const firstIndex = useScrollOffset(selectedIndex, tasks.length, visibleCount, 0);
  const lines = tasks.slice(firstIndex, firstIndex + visibleCount).flatMap((task, index) => {
    const name = [
      renderStatusSymbol(task),
      createSpan(` ${abbreviateIds(task.id)}`, "bold"),
      ...(isWide ? [createSpan(" "), renderPhase(task)] : []),
    ];
    const time = [createDimSpan(formatElapsedTime(task, now))];
    const note = renderTaskNote(task, activityByTask[task.id], now);
    const taskLines = [
      justifyLine(name, measureWidth([...name, ...time]) < width ? time : [], width),
      padOrTruncate([createSpan(task.title)], width),
      padOrTruncate(isWide || activityByTask[task.id] ? note : [renderPhase(task)], width),
    ];
    return [
      ...(firstIndex + index === selectedIndex ? taskLines.map((line) => addStyle(line, "selected")) : taskLines),
      [],
    ];
  });
  const hiddenBelowCount = tasks.length - firstIndex - visibleCount;
  return (
    <Pane
      {...size}
      title={[...renderTitle(title), createDimSpan(` ${tasks.length}`)]}
      bottomLabel={joinSpans(
        [
          firstIndex > 0 && createDimSpan(`↑${firstIndex}`),
          hiddenBelowCount > 0 && createDimSpan(`↓${hiddenBelowCount}`),
        ],
        createSpan(" "),
      )}
      borderColor={selectedIndex >= 0 ? "cyan" : undefined}
      lines={lines}
    />
  );
}

/**
 * For each target branch, renders the tasks of the train that is being tested or pushed, then the tasks that wait for
 * a later train or for their pull requests.
 */
function renderTrains({ orderedTasks, plans }: BacklogViewModel, width: number): Line[] {
  const candidateTasks = orderedTasks.filter(
    ({ status, isBatched }) => isBatched || status === "review.integrating" || status === "review.ready_to_merge",
  );
  const renderTrainTasks = (tasks: TaskSummary[]): Line =>
    joinSpans(
      tasks.slice(0, MAX_TRAIN_TASKS).map(({ id }) => createSpan(` ${abbreviateIds(id)} `, "magenta", "inverse")),
      createSpan("─", "magenta"),
    );
  return [...Map.groupBy(candidateTasks, (task) => plans.get(task.plan)?.target ?? "")].flatMap(([target, tasks]) => {
    const landingTasks = tasks.filter(({ status }) => status === "review.ready_to_merge");
    const trainTasks = landingTasks.length > 0 ? landingTasks : tasks.filter(({ isGateRunning }) => isGateRunning);
    const queuedTasks = tasks.filter((task) => !trainTasks.includes(task)).slice(0, MAX_TRAIN_TASKS);
    const isBatch = trainTasks.length > 1 && trainTasks.every(({ isBatched }) => isBatched);
    const queuedNames = queuedTasks.map(
      ({ id, pull_request }) => `${abbreviateIds(id)}${pull_request ? ` #${pull_request.number}` : ""}`,
    );
    const parts = [
      trainTasks.length > 0 && [
        ...renderTrainTasks(trainTasks),
        createSpan(landingTasks.length > 0 ? " landing" : ` being tested${isBatch ? " as a batch" : ""}`, "magenta"),
      ],
      queuedTasks.length > 0 && createDimSpan(`waiting: ${queuedNames.join(", ")}`),
    ];
    return wrapLine(joinSpans(parts, createSpan("   ")), width, [
      createSpan(target, "bold", "green"),
      createSpan(trainTasks.length > 0 ? " ◄─" : " ◄─ ", "magenta"),
    ]);
  });
}
