// Renders a report as text. A `ReportFormatter` supplies the terminal or Markdown syntax.

import { formatRunClause } from "../../model/block-reason-format.ts";
import { formatUsd } from "../../model/budget.ts";
import { INEFFECTIVE_CHECK_NOTE } from "../../model/check-format.ts";
import { appendOutputSummary } from "../../model/output-summary.ts";
import { abbreviateSha, formatAttemptCounts, formatCount, toElidedLine } from "../../model/text.ts";
import { formatRemoval, REMOVAL_TITLE } from "../removal-view.ts";
import { formatRevert } from "../revert-view.ts";
import { listDenialRows } from "../sandbox-denial-format.ts";
import { RESOLUTION_LABELS } from "../test-changes.ts";
import { formatUnsavedPaths, UNSAVED_TITLE } from "../unsaved-format.ts";
import { formatAttemptHistory } from "./attempt-history.ts";
import {
  AGENT_OUTAGE_TITLE,
  COST_PURPOSES,
  countTasks,
  formatConflict,
  formatCost,
  formatFailureRate,
  formatIdList,
  formatOutage,
  formatOutagePeriods,
  formatSeconds,
  formatUncheckedTests,
  formatUnknownCostCause,
  formatWaitCause,
  formatWorkerName,
  groupWaitingTasks,
  OUTAGE_TITLE,
  PHASE_LABELS,
  PHASES,
  PURPOSE_LABELS,
  START_LOOP_COMMAND,
} from "./format.ts";
import type { PhaseSeconds, TimeSummary } from "./timeline.ts";
import type { PlanReport, ProjectReport, ReportCost } from "./types.ts";

const MAX_PATH_IDS = 8;
const MAX_TEXT_LENGTH = 1000;
const MAX_ROWS = 200;

/**
 * `formatText` and `formatCode` receive one printable line of untrusted text, and must prevent its interpretation as
 * markup.
 */
export interface ReportFormatter {
  formatHeading(text: string, level: 1 | 2): string[];
  formatRow(text: string): string;
  formatText(text: string): string;
  formatCode(text: string): string;
}

export const PLAIN_FORMATTER: ReportFormatter = {
  formatHeading: (text) => [text],
  formatRow: (text) => `  ${text}`,
  formatText: (text) => text,
  formatCode: (text) => text,
};

/**
 * Wraps untrusted text in code spans, because a forge would interpret mentions, issue references and links in plain
 * text.
 */
export const MARKDOWN_FORMATTER: ReportFormatter = {
  formatHeading: (text, level) => [`${"#".repeat(level + 1)} ${text}`, ""],
  formatRow: (text) => `- ${text}`,
  formatText: (text) =>
    /^[\p{L}\p{N} ,'"()-]*$/u.test(text) && !/gh-\d/i.test(text) ? text : MARKDOWN_FORMATTER.formatCode(text),
  formatCode(text) {
    const fence = "`".repeat(Math.max(0, ...(text.match(/`+/g) ?? []).map(({ length }) => length)) + 1);
    return fence.length > 1 ? `${fence} ${text} ${fence}` : `${fence}${text}${fence}`;
  },
};

/** Renders `report`. Each section is truncated to `maxRows` rows, followed by the count of omitted rows. */
export function renderReport(report: ProjectReport, formatter: ReportFormatter, maxRows = MAX_ROWS): string {
  const { plans, since, damaged } = report;
  const singleLineFormatter: ReportFormatter = {
    ...formatter,
    formatText: (text) => formatter.formatText(toElidedLine(text, MAX_TEXT_LENGTH)),
    formatCode: (text) => formatter.formatCode(toElidedLine(text, MAX_TEXT_LENGTH)),
  };
  const renderSection = (title: string, rows: string[]): string[] => {
    const truncationRows =
      rows.length > maxRows ? [`and ${rows.length - maxRows} more; radian arc report --json has all`] : [];
    return rows.length > 0
      ? [
          "",
          ...formatter.formatHeading(title, 2),
          ...[...rows.slice(0, maxRows), ...truncationRows].map(formatter.formatRow),
        ]
      : [];
  };
  const totalsLine = since && `Since ${formatTimestamp(since)}: ${formatTotals(plans, report)}`;
  const outageSection = renderSection(
    OUTAGE_TITLE,
    report.loop_outages.map(
      (outage) =>
        `${formatOutage(outage, formatTimestamp)}${outage.error ? ` (${singleLineFormatter.formatText(outage.error)})` : ""}${outage.ended_at ? "" : formatRunClause(formatter.formatCode(START_LOOP_COMMAND))}`,
    ),
  );
  const agentOutageSection = renderSection(
    AGENT_OUTAGE_TITLE,
    report.agent_outages.map(
      (outage) =>
        `${singleLineFormatter.formatText(formatWaitCause(outage))} ${formatOutagePeriods(outage, formatTimestamp)}`,
    ),
  );
  const planBlocks = plans.map((plan) => [
    ...formatter.formatHeading(`${plan.id}: ${singleLineFormatter.formatText(plan.title)}`, 1),
    `${formatPlanStatus(plan, singleLineFormatter)} ${formatTotals([plan], plan)}`,
    ...Object.entries(buildPlanSections(plan, singleLineFormatter)).flatMap(([title, rows]) =>
      renderSection(title, rows),
    ),
  ]);
  const damagedSection = renderSection(
    "Damaged records, left out",
    damaged.map(({ id, reason }) => `${id}: ${singleLineFormatter.formatText(reason)}`),
  );
  return [
    totalsLine,
    outageSection.slice(1).join("\n"),
    agentOutageSection.slice(1).join("\n"),
    ...planBlocks.map((lines) => lines.join("\n")),
    damagedSection.slice(1).join("\n"),
  ]
    .filter(Boolean)
    .join("\n\n");
}

const formatTimestamp = (timestamp: string): string => timestamp.replace(/:\d\d\.\d+Z$/, " UTC").replace("T", " ");

function formatPlanStatus(
  { state, auto, target, paused_reason, next_command }: PlanReport,
  { formatCode, formatText }: ReportFormatter,
): string {
  const level = state === "confirmed" ? `At auto ${auto}` : state === "draft" ? "A draft" : "Cancelled";
  return `${level}${paused_reason ? ` (paused: ${formatText(paused_reason)}${next_command ? formatRunClause(formatCode(next_command)) : ""})` : ""}, for ${formatCode(target)}.`;
}

function formatTotals(plans: PlanReport[], cost: ReportCost): string {
  const { landed, reverted, owner, blocked, advancing } = countTasks(plans);
  const cancelledCount = plans.flatMap(({ cancelled }) => cancelled).length;
  return `${landed} landed${reverted > 0 ? ` (${reverted} of them reverted)` : ""}, ${owner} waiting for you, ${blocked > 0 ? `${blocked} blocked, ` : ""}${advancing} on the way${cancelledCount > 0 ? `, ${cancelledCount} cancelled` : ""}; cost ${formatCost(cost)}.`;
}

function formatTimeRows({ elapsed_secs, phase_secs, critical_path }: TimeSummary): string[] {
  const formatPhases = (seconds: PhaseSeconds): string =>
    PHASES.filter((phase) => seconds[phase] > 0)
      .sort((a, b) => seconds[b] - seconds[a])
      .map((phase) => `${formatSeconds(seconds[phase])} ${PHASE_LABELS[phase]}`)
      .join(", ");
  return [
    `${formatSeconds(elapsed_secs)} from the first to the last activity`,
    `critical path: ${formatIdList(critical_path.tasks, MAX_PATH_IDS)}`,
    `on that path: ${formatPhases(critical_path.phase_secs)}`,
    `summed over all tasks, so concurrent time counts once for each: ${formatPhases(phase_secs)}`,
  ];
}

function formatCostRows(plan: PlanReport, { formatText }: ReportFormatter): string[] {
  if (plan.cost_usd === 0) return [];
  const otherUsd = plan.cost_by_purpose.review + plan.cost_by_purpose.planning;
  const isOtherEstimated = plan.estimated_purposes.some((purpose) => purpose === "review" || purpose === "planning");
  return [
    COST_PURPOSES.filter((purpose) => plan.cost_by_purpose[purpose] > 0)
      .map(
        (purpose) =>
          `${formatUsd(plan.cost_by_purpose[purpose], plan.estimated_purposes.includes(purpose))} ${PURPOSE_LABELS[purpose]}`,
      )
      .join(", "),
    ...plan.cost_by_worker.map(
      (worker) =>
        `${formatText(formatWorkerName(worker))}: ${formatCost(worker)} in ${formatCount(worker.attempts, "attempt")}${worker.cost_usd === null ? ` (${formatText(formatUnknownCostCause(worker))})` : ""}`,
    ),
    otherUsd > 0 ? `reviewers and planners: ${formatUsd(otherUsd, isOtherEstimated)}` : "",
  ].filter(Boolean);
}

/** Returns the rows of each section by title, starting with the sections that require the owner's attention. */
function buildPlanSections(plan: PlanReport, formatter: ReportFormatter): Record<string, string[]> {
  const { formatText, formatCode } = formatter;
  const { waiting, tests_unchecked: uncheckedIds } = plan;
  const changes = [...plan.test_changes].sort((a, b) => a.change.localeCompare(b.change));
  const durationsById = new Map(
    plan.tasks.map(({ id, duration_secs }) => [id, duration_secs === null ? "" : `${formatSeconds(duration_secs)}, `]),
  );
  return {
    "Waiting for you": formatWaitingRows(
      waiting.filter((task) => task.next_command),
      formatter,
    ),
    "Merged, and failing": plan.tasks.flatMap(({ id, pull_request: pullRequest }) =>
      pullRequest?.merge_test_failure ? [`${id}: ${formatText(pullRequest.merge_test_failure)}`] : [],
    ),
    [REMOVAL_TITLE]: plan.landed
      .toSorted((a, b) => a.merged_at.localeCompare(b.merged_at))
      .flatMap(({ id, removal }) =>
        removal
          ? `${id}: ${formatText(formatRemoval(removal))}${removal.restore_command ? ` ${formatCode(removal.restore_command)}` : ""}`
          : [],
      ),
    "Blocked by another task": formatWaitingRows(
      waiting.filter((task) => task.blocked_by),
      formatter,
    ),
    "Test files changed or deleted": [
      ...(uncheckedIds.length > 0 ? [formatUncheckedTests(uncheckedIds)] : []),
      ...changes.map(({ task, change, kind, path, description, resolution }) => {
        const detail =
          change === "deleted" || kind === "test_edited"
            ? ` ${change} ${formatCode(path)}`
            : `: ${formatCode(description)}`;
        return `${task}${detail} (${RESOLUTION_LABELS[resolution]})`;
      }),
    ],
    "Denied by the sandbox": listDenialRows(plan.sandbox_denials).map(
      ({ task, text }) => `${task}: ${formatText(text)}`,
    ),
    [UNSAVED_TITLE]: plan.tasks.flatMap(({ id, unsaved_paths: paths }) =>
      paths.length > 0 ? `${id}: ${formatText(formatUnsavedPaths(paths))}` : [],
    ),
    "Checks that prove nothing": plan.ineffective_checks.map(
      ({ task, command }) => `${task}: ${formatCode(command)} ${INEFFECTIVE_CHECK_NOTE}`,
    ),
    "Flaky commands": plan.flaky_commands.map(
      (flakyCommand) => `${formatCode(flakyCommand.command)} ${formatFailureRate(flakyCommand)}`,
    ),
    "Flaky passes": plan.flaky.map(
      ({ task, attempt_id, command, failure_excerpt }) =>
        `${attempt_id ?? task}: ${command === null ? "its train" : formatCode(command)} passed only on a retry${failure_excerpt ? `; its first run printed: ${formatText(failure_excerpt)}` : ""}`,
    ),
    "Conflicting paths": plan.conflicts.map((conflict) => `${formatCode(conflict.path)} ${formatConflict(conflict)}`),
    Landed: plan.landed.map(
      (task) =>
        `${task.id}: ${formatText(task.title)} (${abbreviateSha(task.merged_sha)}, ${formatAttemptCounts(task.attempts, task.waits)}, ${durationsById.get(task.id) ?? ""}cost ${formatCost(task)})${task.revert ? `; ${formatRevert(task.revert)}` : ""}`,
    ),
    "On the way": formatWaitingRows(
      waiting.filter((task) => !task.next_command && !task.blocked_by),
      formatter,
    ),
    "Pull requests": [plan, ...plan.tasks].flatMap(({ id, pull_request_url: url, pull_request: pullRequest }) =>
      url && pullRequest ? [`${id}: ${formatText(url)} (${pullRequest.state})`] : [],
    ),
    "Where the time went": plan.time ? formatTimeRows(plan.time) : [],
    "Where the cost went": formatCostRows(plan, formatter),
    Attempts: Array.from(
      Map.groupBy(plan.attempts, ({ task }) => task),
      ([taskId, attempts]) => `${taskId}: ${formatText(formatAttemptHistory(attempts))}`,
    ),
    Cancelled: plan.cancelled.map(({ id, title }) => `${id}: ${formatText(title)}`),
  };
}

/** Formats one row per group of `tasks` with the same state, block reason, failure and next command. */
function formatWaitingRows(tasks: PlanReport["waiting"], { formatText, formatCode }: ReportFormatter): string[] {
  return groupWaitingTasks(tasks).map((group) => {
    const [{ state, waiting_on, next_command, alternative_command, failure_excerpt }] = group;
    const reason =
      waiting_on && appendOutputSummary(formatText(waiting_on), failure_excerpt && formatText(failure_excerpt));
    return `${formatIdList(group.map(({ id }) => id))} (${state})${reason ? `: ${reason}` : ""}${next_command ? formatRunClause(formatCode(next_command), alternative_command) : ""}`;
  });
}
