import { join } from "node:path";
import { Box } from "ink";
import { type ReactNode, useCallback, useMemo } from "react";
import type { LogEntry } from "../../agents/log-entries.ts";
import { JOB_FILES } from "../../model/jobs.ts";
import { formatMessageSection } from "../../model/messages.ts";
import type { TaskSummary } from "../../queries/overview.ts";
import type { TaskDetailWithLogs } from "../../queries/task-detail.ts";
import { DiffPane, usePatch } from "../components/diff.tsx";
import { FilePager } from "../components/file-pager.tsx";
import { useNow, useSteppedIndex, useTaskDetail, useUiState } from "../components/hooks.ts";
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
import { renderBadges, renderBlockReason, renderTaskStatus } from "../components/summaries.ts";
import { getSelection } from "../state/selection.ts";
import { TASK_TABS } from "../state/ui-state.ts";
import { createDocument } from "../text/document.ts";
import { createDimSpan, createSpan, type Line, wrapLine } from "../text/line.ts";
import { renderLogEntry } from "../text/log-format.ts";
import { createMarkdownDocument } from "../text/markdown.ts";
import { abbreviateIds, getTaskState, renderStatusSymbol } from "../text/status-format.ts";
import { renderAttempt, renderProblemSections } from "../text/verdict-format.ts";

type TabProps = PaneProps & { task: TaskSummary; detail: TaskDetailWithLogs };

export function TaskPage(size: Size): ReactNode {
  const { task } = getSelection(useUiState());
  if (task) return <TaskDetail key={task.id} {...size} task={task} />;
  return (
    <Notice
      {...size}
      title={renderTitle("Task")}
      lines={[[createDimSpan("There is no task yet. The Plans page says how to add one.")]]}
    />
  );
}

export const renderTaskTitle = (task: TaskSummary): Line => [
  renderStatusSymbol(task),
  createSpan(` ${abbreviateIds(task.id)} ${task.title}`, "bold"),
];

function TaskDetail({ task, width, height }: Size & { task: TaskSummary }): ReactNode {
  const { taskTab, liveStatus } = useUiState();
  const now = useNow();
  const { value, error } = useTaskDetail(task);
  const summaryLines = [
    renderTaskStatus(task, now),
    ...renderBlockReason(task, liveStatus.activityByTask[task.id], now, width - 4, task.question ? 1 : 3),
    ...renderBadges(task, width - 4),
  ];
  const paneProps = { width, height: height - summaryLines.length - 2, title: renderTabs(TASK_TABS, taskTab) };
  const Tab = { Brief: BriefTab, Conversation: ConversationTab, Diff: DiffTab, Attempts: AttemptsTab }[taskTab];
  return (
    <Box flexDirection="column">
      <Pane
        title={renderTaskTitle(task)}
        topLabel={[createDimSpan(abbreviateIds(task.plan))]}
        width={width}
        height={summaryLines.length + 2}
        lines={summaryLines}
      />
      {value ? (
        <Tab {...paneProps} task={task} detail={value} />
      ) : (
        <Notice {...paneProps} borderColor="cyan" lines={wrapLine([createSpan(error ?? "", "red")], width - 4)} />
      )}
    </Box>
  );
}

function BriefTab({ task, detail: { body, reworks, messages, question }, ...paneProps }: TabProps): ReactNode {
  const { width } = getContentSize(paneProps);
  const text = [
    ...(question ? [`## Question\n\n${question}`] : []),
    `## ${task.title}`,
    body || "This task has no brief besides its title.",
    ...reworks.map((note, index) => `## Rework ${index + 1}\n\n${note}`),
    ...messages.map(formatMessageSection),
  ].join("\n\n");
  const document = useMemo(() => createMarkdownDocument(text, width), [text, width]);
  return <Pager {...paneProps} document={document} />;
}

export function useLogEntryRenderer(): (entry: LogEntry, width: number) => Line[] {
  const { isToolOutputExpanded } = useUiState();
  return useCallback((entry, width) => renderLogEntry(entry, width, isToolOutputExpanded), [isToolOutputExpanded]);
}

function ConversationTab({ task, detail, ...paneProps }: TabProps): ReactNode {
  const attemptsWithWorker = detail.attempts.filter(({ program }) => program);
  const attempt = attemptsWithWorker[useSteppedIndex(attemptsWithWorker.length, attemptsWithWorker.length - 1)];
  const renderEntry = useLogEntryRenderer();
  if (!attempt) return <Notice {...paneProps} borderColor="cyan" lines={[[createDimSpan("No worker has run yet.")]]} />;
  const attemptNumber = detail.attempts.indexOf(attempt) + 1;
  return (
    <FilePager
      key={attempt.id}
      {...paneProps}
      topLabel={[
        createSpan(attempt.program ?? "", "magenta"),
        createDimSpan(` · attempt ${attemptNumber}/${task.attempt}${attempt.runner ? ` on ${attempt.runner}` : ""}`),
      ]}
      path={join(attempt.dir, JOB_FILES.output)}
      isLive={getTaskState(task) === "doing" && attemptNumber === task.attempt}
      emptyText="The worker has written nothing."
      renderEntry={renderEntry}
    />
  );
}

function DiffTab(tabProps: TabProps): ReactNode {
  return <DiffPane {...tabProps} patch={usePatch(tabProps.task)} />;
}

function AttemptsTab({ task: _, detail, ...paneProps }: TabProps): ReactNode {
  const { width } = getContentSize(paneProps);
  const document = useMemo(() => {
    const { attempts, branch, worktree, saved_ref, displaced, merged_sha } = detail;
    const locations = Object.entries({
      branch: !merged_sha && branch,
      merged: merged_sha,
      worktree,
      saved: saved_ref,
      displaced,
    });
    return createDocument([
      ...attempts.toReversed().flatMap((attempt) => renderAttempt(attempt, width)),
      ...locations.flatMap(([name, value]) =>
        value ? wrapLine([createSpan(value)], width, [createDimSpan(name.padEnd(10))]) : [],
      ),
      ...renderProblemSections(detail, width),
    ]);
  }, [detail, width]);
  if (detail.attempt === 0)
    return <Notice {...paneProps} borderColor="cyan" lines={[[createDimSpan("No attempt yet.")]]} />;
  return <Pager {...paneProps} document={document} />;
}
