import { Box } from "ink";
import { type ReactNode, useMemo } from "react";
import { abbreviateSha, formatCount } from "../../model/text.ts";
import type { TaskSummary } from "../../queries/overview.ts";
import type { ParsedPatch } from "../../queries/patch.ts";
import type { TaskDetailWithLogs } from "../../queries/task-detail.ts";
import { DiffPane, usePatch } from "../components/diff.tsx";
import { FilePager } from "../components/file-pager.tsx";
import { useScrollOffset, useSteppedIndex, useTaskDetail, useUiState } from "../components/hooks.ts";
import { Pager } from "../components/pager.tsx";
import {
  getContentSize,
  Notice,
  Pane,
  type PaneProps,
  renderTabs,
  renderTitle,
  type Size,
} from "../components/pane.tsx";
import { renderBadges, renderBlockReason, renderKeyHint, renderTaskName } from "../components/summaries.ts";
import { findSelectedQueueIndex, getSelection } from "../state/selection.ts";
import { MERGE_TABS } from "../state/ui-state.ts";
import { createDocument } from "../text/document.ts";
import { addStyle, createDimSpan, createSpan, joinSpans, type Line, padOrTruncate } from "../text/line.ts";
import { renderHeading, renderProblemSections, renderSection, renderStages } from "../text/verdict-format.ts";
import { renderTaskTitle, useLogEntryRenderer } from "./task.tsx";

const MIN_SIDE_BY_SIDE_WIDTH = 120;
const MAX_QUEUE_ROWS = 6;

export function MergePage(size: Size): ReactNode {
  const { task } = getSelection(useUiState());
  if (task) return <TaskReview key={task.id} {...size} task={task} />;
  const lines = [
    [createSpan("✓ Nothing waits for your review.", "green")],
    [],
    [createDimSpan("A task comes here once it is verified, or held.")],
  ];
  return <Notice {...size} title={renderTitle("Merge")} lines={lines} />;
}

function TaskReview({ task, width, height }: Size & { task: TaskSummary }): ReactNode {
  const state = useUiState();
  const { mergeTab, viewModel } = state;
  const [{ value: detail }, patch] = [useTaskDetail(task), usePatch(task)];
  const queueLength = viewModel?.reviewQueue.length ?? 0;
  const isSideBySide = width >= MIN_SIDE_BY_SIDE_WIDTH;
  const summaryWidth = isSideBySide ? Math.floor(width * 0.36) : width;
  const blockReasonLines = renderBlockReason(
    task,
    undefined,
    0,
    summaryWidth - 4,
    isSideBySide ? undefined : mergeTab === "Findings" ? 5 : 2,
  );
  const badgeLines = renderBadges(task, summaryWidth - 4);
  // The summary omits what the Findings tab already shows.
  const gateLines =
    mergeTab === "Findings" || !detail
      ? []
      : isSideBySide
        ? [[], ...renderFindings(detail, patch.value, summaryWidth - 4)]
        : renderStages(detail);
  const summaryLines = [...blockReasonLines, ...badgeLines, ...gateLines];
  const queueHeight = isSideBySide ? Math.min(queueLength, MAX_QUEUE_ROWS) + 2 : 0;
  const summaryHeight = isSideBySide ? height - queueHeight : Math.min(summaryLines.length + 2, height - 4);
  const paneProps = {
    ...(isSideBySide ? { width: width - summaryWidth, height } : { width, height: height - summaryHeight }),
    title: renderTabs(MERGE_TABS, mergeTab),
  };
  const commitsLabel = patch.value && !isSideBySide && formatCount(patch.value.commits.length, "commit");
  const bottomText = summaryLines.length > summaryHeight - 2 ? "more under Findings" : commitsLabel;
  return (
    <Box flexDirection={isSideBySide ? "row" : "column"}>
      <Box flexDirection="column">
        {isSideBySide && <ReviewQueue width={summaryWidth} height={queueHeight} />}
        <Pane
          title={renderTaskTitle(task)}
          topLabel={isSideBySide ? [] : renderQueuePosition(findSelectedQueueIndex(state), queueLength)}
          bottomLabel={bottomText ? [createDimSpan(bottomText)] : []}
          width={summaryWidth}
          height={summaryHeight}
          lines={summaryLines}
        />
      </Box>
      {mergeTab === "Diff" && <DiffPane {...paneProps} task={task} detail={detail} patch={patch} />}
      {mergeTab === "Findings" && <FindingsTab {...paneProps} detail={detail} patch={patch.value} />}
      {mergeTab === "Logs" && <LogsTab {...paneProps} detail={detail} />}
    </Box>
  );
}

const renderQueuePosition = (index: number, queueLength: number): Line =>
  joinSpans(
    [createDimSpan(`${index + 1} of ${queueLength}`), queueLength > 1 && renderKeyHint("w", "next")],
    createDimSpan(" · "),
  );

function ReviewQueue(size: Size): ReactNode {
  const state = useUiState();
  const [queue, selectedIndex] = [state.viewModel?.reviewQueue ?? [], findSelectedQueueIndex(state)];
  const { width, height } = getContentSize(size);
  const firstIndex = useScrollOffset(selectedIndex, queue.length, height);
  const lines = queue
    .slice(firstIndex, firstIndex + height)
    .map((task, row) =>
      firstIndex + row === selectedIndex
        ? addStyle(padOrTruncate(renderTaskName(task), width), "selected")
        : renderTaskName(task),
    );
  return (
    <Pane
      {...size}
      title={renderTitle("Waiting for you")}
      topLabel={renderQueuePosition(selectedIndex, queue.length)}
      lines={lines}
    />
  );
}

function FindingsTab({
  detail,
  patch,
  ...paneProps
}: PaneProps & { detail: TaskDetailWithLogs | null; patch: ParsedPatch | null }): ReactNode {
  const { width } = getContentSize(paneProps);
  const document = useMemo(() => createDocument(renderFindings(detail, patch, width)), [detail, patch, width]);
  return <Pager {...paneProps} document={document} />;
}

function renderFindings(detail: TaskDetailWithLogs | null, patch: ParsedPatch | null, width: number): Line[] {
  if (!detail) return [];
  const commits =
    patch?.commits.map(({ sha, subject }) => [createSpan(abbreviateSha(sha), "yellow"), createSpan(` ${subject}`)]) ??
    [];
  return [
    renderHeading("Stages"),
    ...renderStages(detail, width),
    ...renderProblemSections(detail, width),
    ...(commits.length > 0 ? [[], renderHeading("Commits"), ...commits] : []),
    ...renderSection("The worker's report", detail.report, width),
  ];
}

/** Shows one gate log at a time. The initial log is that of the first failed command, or else the first log. */
function LogsTab({ detail, ...paneProps }: PaneProps & { detail: TaskDetailWithLogs | null }): ReactNode {
  const logs = detail?.logFiles ?? [];
  const commandRuns = detail?.attempts
    .at(-1)
    ?.verdicts.flatMap((verdict) => ("commands" in verdict ? verdict.commands : []));
  const findCommandRun = (path: string): NonNullable<typeof commandRuns>[number] | undefined =>
    commandRuns?.find(({ log }) => path.endsWith(`/${log}`));
  const failedIndex = logs.findIndex(({ path }) => findCommandRun(path)?.passed === false);
  const index = useSteppedIndex(logs.length, Math.max(0, failedIndex));
  const renderEntry = useLogEntryRenderer();
  const log = logs[index];
  if (!log) return <Notice {...paneProps} borderColor="cyan" lines={[[createDimSpan("No stage has left a log.")]]} />;
  const commandRun = findCommandRun(log.path);
  const note = [
    createDimSpan(`${index + 1}/${logs.length} `),
    commandRun ? createSpan(`$ ${commandRun.line}`, commandRun.passed ? "green" : "red") : createSpan(log.name),
    createDimSpan(log.description ? ` (${log.description})` : ""),
  ];
  return (
    <FilePager
      key={log.path}
      {...paneProps}
      topLabel={note}
      path={log.path}
      isLive={false}
      emptyText="It printed nothing."
      renderEntry={renderEntry}
    />
  );
}
