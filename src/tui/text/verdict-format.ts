// Renders gate verdicts and attempt results.

import { formatUsd } from "../../model/budget.ts";
import { INEFFECTIVE_CHECK_NOTE } from "../../model/check-format.ts";
import type { ReviewFinding, Verdict } from "../../model/records.ts";
import { formatCount, formatDuration } from "../../model/text.ts";
import { type AttemptView, formatMissingWorkerLabel, formatWorkerLabel } from "../../queries/attempts.ts";
import { formatDenialViews } from "../../queries/sandbox-denial-format.ts";
import type { TaskDetailWithLogs } from "../../queries/task-detail.ts";
import { formatTestChangeList } from "../../queries/test-changes.ts";
import { createDimSpan, createSpan, joinSpans, type Line, type TextStyle, wrapLine } from "./line.ts";
import { renderMarkdown } from "./markdown.ts";
import { formatTimeOfDay } from "./status-format.ts";

const MAX_SECTION_LENGTH = 20_000;

export const renderHeading = (text: string): Line => [createSpan(text, "bold", "cyan")];

export function renderSection(title: string, text: string | null, width: number): Line[] {
  return text ? [[], renderHeading(title), ...renderMarkdown(text.slice(0, MAX_SECTION_LENGTH), width)] : [];
}

/**
 * Renders one line for each stage of the task's gate profile. If `width` is given, each stage is followed by its
 * commands or findings. Held test changes come first, as a failed stage.
 */
export function renderStages(detail: TaskDetailWithLogs, width?: number): Line[] {
  const { stages, attempts, checks } = detail;
  const stageLines = stages.flatMap((stage) => {
    const verdict = attempts.at(-1)?.verdicts.find((candidate) => candidate.stage === stage);
    if (verdict) return width ? renderVerdict(verdict, width) : [renderVerdictSummary(verdict)];
    return [
      [
        createDimSpan("○ "),
        renderStageName(stage),
        createDimSpan(stage === "human" ? "not approved yet" : "no verdict"),
      ],
      ...(width && stage === "acceptance"
        ? checks.flatMap((checkCommand) => renderCommand([createSpan(checkCommand)], width))
        : []),
    ];
  });
  return [...renderHeldTestChanges(detail), ...stageLines];
}

function renderHeldTestChanges({ test_changes }: TaskDetailWithLogs): Line[] {
  const heldCount = test_changes.filter(({ resolution }) => resolution === "held").length;
  if (heldCount === 0) return [];
  const totalText = formatCount(test_changes.length, "test change");
  const countText = heldCount < test_changes.length ? `${heldCount} of ${totalText}` : totalText;
  const result = createSpan(`${countText} for you to judge`, "red");
  return [[createSpan("✗ ", "red"), renderStageName("integrity"), result]];
}

/** Renders the sections on the reason for a hold, the test changes and the sandbox's denials, omitting empty ones. */
export const renderProblemSections = (detail: TaskDetailWithLogs, width: number): Line[] => [
  ...renderSection("Why it is held", detail.rework_detail, width),
  ...renderSection("Test changes", formatTestChangeList(detail), width),
  ...renderSection("Denied by the sandbox", formatDenialViews(detail.sandbox_denials).join("\n"), width),
];

export function renderAttempt(attempt: AttemptView, width: number): Line[] {
  const { program, runner, started_at, finished_at, outcome, failure, gate_failure, cost_usd } = attempt;
  const fields = [
    program ? createSpan(formatWorkerLabel(attempt) ?? program) : createDimSpan(formatMissingWorkerLabel(attempt)),
    !!runner && createSpan(`on ${runner}`),
    outcome ? createSpan(outcome, failure ? "red" : "green") : !!program && createSpan("running", "cyan"),
    !!started_at && createDimSpan(formatTimeOfDay(started_at)),
    !!started_at && !!finished_at && createDimSpan(formatDuration(Date.parse(finished_at) - Date.parse(started_at))),
    !!program &&
      !!finished_at &&
      createDimSpan(cost_usd === null ? "cost unknown" : formatUsd(cost_usd, attempt.cost_estimated)),
  ];
  const innerWidth = width - 2;
  const renderFailure = (reason: string | null): Line[] =>
    reason ? wrapLine([createSpan(reason, "red")], innerWidth, [createSpan("✗ ", "red")]) : [];
  const details = [
    ...renderFailure(failure),
    ...(attempt.report
      ? renderMarkdown(attempt.report.slice(0, MAX_SECTION_LENGTH), innerWidth, [createDimSpan("│ ")])
      : []),
    ...attempt.verdicts.flatMap((verdict) => renderVerdict(verdict, innerWidth)),
    ...renderFailure(gate_failure),
  ];
  return [
    ...wrapLine([...renderHeading(attempt.id), createSpan("  "), ...joinSpans(fields, createDimSpan(" · "))], width),
    ...details.map((line) => [createSpan("  "), ...line]),
    [],
  ];
}

const renderStageName = (stage: string): Line[number] => createSpan(`${stage} `.padEnd("acceptance ".length), "bold");

const renderCommand = (line: Line, width: number): Line[] => wrapLine(line, width, [createDimSpan("  $ ")]);

function renderVerdictSummary(verdict: Verdict): Line {
  const [symbol, style]: [string, TextStyle] = verdict.verdict === "pass" ? ["✓ ", "green"] : ["✗ ", "red"];
  return [createSpan(symbol, style), renderStageName(verdict.stage), createSpan(formatVerdictResult(verdict), style)];
}

function formatVerdictResult(verdict: Verdict): string {
  if (verdict.stage === "human") return `approved by ${verdict.approver}`;
  if (verdict.stage === "review") {
    if (verdict.unusable) return "no usable answer";
    return `${verdict.blocking.length} blocking, ${formatCount(verdict.suggestions.length, "suggestion")}`;
  }
  if (verdict.red_main) return "failed, as main alone does";
  if (verdict.stage === "commands" && verdict.reused) return "passed before on this tree";
  if (verdict.stage === "acceptance" && verdict.passing_on_main.length > 0)
    return `passed, but ${formatCount(verdict.passing_on_main.length, "check")} also on main`;
  return verdict.verdict === "fail" ? "failed" : verdict.commands.some(({ flaky }) => flaky) ? "flaky" : "passed";
}

function renderVerdict(verdict: Verdict, width: number): Line[] {
  const renderFinding = (symbol: string, style: TextStyle, { text, level, file, line }: ReviewFinding): Line[] => {
    const location = !!file && createSpan(`${file}${line ? `:${line}` : ""}`, "cyan");
    return wrapLine(
      joinSpans([!!level && createSpan(level, style), location, createSpan(text)], createSpan(" ")),
      width,
      [createSpan(`  ${symbol} `, style)],
    );
  };
  if (verdict.stage === "human") return [renderVerdictSummary(verdict)];
  if (verdict.stage === "review") {
    return [
      renderVerdictSummary(verdict),
      ...wrapLine([createSpan(verdict.summary)], width, [createSpan("  ")]),
      ...verdict.blocking.flatMap((reviewFinding) => renderFinding("✗", "red", reviewFinding)),
      ...verdict.suggestions.flatMap((reviewFinding) => renderFinding("•", "yellow", reviewFinding)),
    ];
  }
  const commandLines = verdict.commands.flatMap(({ line, passed, flaky, ending, seconds }) => {
    const note = flaky ? createSpan("flaky", "yellow") : !passed && createSpan(ending, "red");
    const isIneffective = verdict.stage === "acceptance" && verdict.passing_on_main.includes(line);
    const spans = [
      createSpan(line),
      note,
      isIneffective && createSpan(INEFFECTIVE_CHECK_NOTE, "yellow"),
      createDimSpan(`${seconds.toFixed(1)}s`),
    ];
    return renderCommand(joinSpans(spans, createSpan("  ")), width);
  });
  return [renderVerdictSummary(verdict), ...commandLines];
}
