import { type ReactNode, useMemo } from "react";
import { formatDependencyGraph } from "../../model/dependency-graph-format.ts";
import type { PlanSummary, TaskSummary } from "../../queries/overview.ts";
import type { TaskDetailWithLogs } from "../../queries/task-detail.ts";
import { useBackendQuery, useTaskDetail, useUiState } from "../components/hooks.ts";
import { getContentSize, Pane, renderTitle, type Size } from "../components/pane.tsx";
import {
  renderBadges,
  renderBlockReason,
  renderCommandHint,
  renderPlanStatus,
  renderTaskStatus,
} from "../components/summaries.ts";
import { getSelection } from "../state/selection.ts";
import { getEndPosition, renderVisibleLines } from "../text/document.ts";
import { createDimSpan, createSpan, type Line, wrapLine } from "../text/line.ts";
import { renderLogEntry } from "../text/log-format.ts";
import { getTaskState } from "../text/status-format.ts";
import { renderHeading, renderSection, renderStages } from "../text/verdict-format.ts";

/** Below this content height, the preview shows only the title, the status and the block reason. */
const MIN_DETAIL_HEIGHT = 7;
/** A label on a border has this many fewer columns than the content. */
const BORDER_LABEL_MARGIN = 3;

/** Shows details of the task or plan that is selected in the tree. */
export function Preview({ now, ...size }: Size & { now: number }): ReactNode {
  const { task, plan } = getSelection(useUiState());
  if (task) return <TaskPreview {...size} task={task} now={now} />;
  return plan && <PlanPreview {...size} plan={plan} />;
}

/** Below `MIN_DETAIL_HEIGHT`, the first line of badges is on the bottom border, where it needs no row. */
function layOutBadges(
  item: TaskSummary | PlanSummary,
  { width, height }: Size,
): { badgeLines: Line[]; bottomLabel: Line } {
  const lines = renderBadges(item, width - BORDER_LABEL_MARGIN);
  return height < MIN_DETAIL_HEIGHT
    ? { badgeLines: lines.slice(1), bottomLabel: lines[0] ?? [] }
    : { badgeLines: lines, bottomLabel: [] };
}

function TaskPreview({ task, now, ...size }: Size & { task: TaskSummary; now: number }): ReactNode {
  const { width, height } = getContentSize(size);
  const activity = useUiState().liveStatus.activityByTask[task.id];
  const { value: detail } = useTaskDetail(task);
  const statusLines = wrapLine(renderTaskStatus(task, now), width);
  const { badgeLines, bottomLabel } = layOutBadges(task, { width, height });
  // The details contain the whole question.
  const repeatsQuestion = !!task.question && height >= MIN_DETAIL_HEIGHT;
  const maxReasonLineCount = repeatsQuestion ? 1 : Math.max(2, height - statusLines.length - badgeLines.length);
  const summaryLines = [
    ...wrapLine(renderTitle(task.title), width).slice(0, height < MIN_DETAIL_HEIGHT ? 1 : 3),
    ...statusLines,
    ...renderBlockReason(task, activity, now, width, maxReasonLineCount),
    ...badgeLines,
  ];
  const detailLines =
    detail && height >= MIN_DETAIL_HEIGHT ? renderTaskDetail(task, detail, width, height - summaryLines.length) : [];
  // If the summary does not fit, omit the title: the selected row already shows its prefix.
  const lines =
    height < MIN_DETAIL_HEIGHT && summaryLines.length > height
      ? summaryLines.slice(1)
      : [...summaryLines, ...detailLines];
  return <Pane {...size} title={[createDimSpan(task.id)]} bottomLabel={bottomLabel} lines={lines} />;
}

function renderTaskDetail(task: TaskSummary, detail: TaskDetailWithLogs, width: number, height: number): Line[] {
  if (detail.question) return renderSection("The worker's report", detail.report ?? detail.question, width);
  if (getTaskState(task) === "todo" || detail.latestLogEntries.length === 0)
    return renderSection("Brief", detail.body.slice(0, width * height), width);
  const { latestLogEntries: latestEntries } = detail;
  const stageLines = renderStages(detail, width);
  const showsGate =
    getTaskState(task) === "failed" ? !!detail.attempts.at(-1)?.verdicts.length : getTaskState(task) !== "doing";
  if (showsGate && stageLines.length + 2 > height) return [[], ...renderStages(detail)];
  const gateLines = showsGate ? [[], renderHeading("Gate"), ...stageLines] : [];
  const availableHeight = height - gateLines.length - 2;
  if (availableHeight < 2) return gateLines;
  const document = {
    length: latestEntries.length,
    renderItem: (index: number) =>
      latestEntries.slice(index, index + 1).flatMap((entry) => renderLogEntry(entry, width, false)),
  };
  const tailLines = renderVisibleLines(document, getEndPosition(document, availableHeight), availableHeight);
  return [...gateLines, [], renderHeading("Conversation"), ...(tailLines[0]?.length ? tailLines : tailLines.slice(1))];
}

/** Renders at most `maxTaskCount` of `graphLines`. They are wrapped, so that no predecessor is truncated. */
function renderOrder(graphLines: string[], width: number, maxTaskCount: number): Line[] {
  if (graphLines.length === 0) return [];
  const lines = graphLines.slice(0, maxTaskCount).flatMap((line) => {
    const idIndex = line.indexOf("TK");
    return wrapLine([createSpan(line.slice(idIndex))], width, [createSpan(line.slice(0, idIndex))]);
  });
  const omittedCount = graphLines.length - maxTaskCount;
  return [
    [],
    renderHeading("Order"),
    ...lines,
    ...(omittedCount > 0 ? [[createDimSpan(`and ${omittedCount} more`)]] : []),
  ];
}

function PlanPreview({ plan, ...size }: Size & { plan: PlanSummary }): ReactNode {
  const { width, height } = getContentSize(size);
  const { value: planBody } = useBackendQuery(JSON.stringify(plan), (backend) => backend.readPlanBody(plan.id));
  const { viewModel } = useUiState();
  const graphLines = useMemo(() => {
    const tasks = viewModel?.orderedTasks.filter((task) => task.plan === plan.id) ?? [];
    return tasks.some(({ after }) => after.length > 0) ? formatDependencyGraph(tasks) : [];
  }, [viewModel, plan.id]);
  const autoOffAction = plan.state === "confirmed" &&
    plan.auto === "off" && { reason: "at auto off, nothing starts", verb: "auto" };
  const stackNote =
    plan.start_after === "merged" ? "" : ` · a task starts once its predecessors are ${plan.start_after}`;
  const { badgeLines, bottomLabel } = layOutBadges(plan, { width, height });
  const requiredAction = plan.requiredAction ?? autoOffAction;
  const lines = [
    ...wrapLine(renderTitle(plan.title), width).slice(0, height < MIN_DETAIL_HEIGHT ? 1 : 3),
    ...wrapLine(renderPlanStatus(plan, 10), width),
    ...(requiredAction
      ? wrapLine([createSpan(requiredAction.reason, "yellow"), ...renderCommandHint(requiredAction.verb)], width)
      : []),
    ...badgeLines,
    ...wrapLine([createDimSpan(`lands on ${plan.target}${stackNote}`)], width),
    ...(height < MIN_DETAIL_HEIGHT ? [] : renderOrder(graphLines, width, Math.floor(height / 2))),
    ...renderSection("Request", planBody?.slice(0, width * height) ?? null, width),
  ];
  return <Pane {...size} title={[createDimSpan(plan.id)]} bottomLabel={bottomLabel} lines={lines} />;
}
