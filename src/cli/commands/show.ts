import type { Command } from "@commander-js/extra-typings";
import { formatUsd } from "../../model/budget.ts";
import { INEFFECTIVE_CHECK_NOTE } from "../../model/check-format.ts";
import { formatDependencyGraph } from "../../model/dependency-graph-format.ts";
import { formatMessage } from "../../model/messages.ts";
import { formatDiffComments } from "../../model/owner-review.ts";
import type { Verdict } from "../../model/records.ts";
import { escapeControlCharacters, toSingleLine } from "../../model/text.ts";
import type { AttemptView } from "../../queries/attempts.ts";
import { formatRemoval } from "../../queries/removal-view.ts";
import { formatRevert } from "../../queries/revert-view.ts";
import { formatDenialViews } from "../../queries/sandbox-denial-format.ts";
import type { TaskDetail, TaskDetailWithRemoval } from "../../queries/show.ts";
import { formatTestChangeList } from "../../queries/test-changes.ts";
import { formatUnsavedPaths, UNSAVED_TITLE } from "../../queries/unsaved-format.ts";
import { openCurrentProject } from "../current-project.ts";
import { formatPlanHeading, formatTaskRows } from "../plan-format.ts";
import { JSON_OPTION } from "../shared-options.ts";
import { colorizeState, colorizeText, formatColumns, formatCost } from "../style.ts";
import { printJson, writeStdout } from "../terminal.ts";

export function registerShowCommand(program: Command): void {
  program
    .command("show <id>")
    .summary("everything about one plan or task")
    .description(
      "Prints a plan with its tasks and request, or a task with its attempts, verdicts, report, worktree and the reason that it is held.",
    )
    .option(...JSON_OPTION)
    .action(async (reference, { json }) => {
      const { getItemDetail } = await import("../../queries/show.ts");
      const itemDetail = await getItemDetail(openCurrentProject(), reference);
      if (json) printJson(itemDetail);
      else if ("tasks" in itemDetail)
        writeStdout([
          formatPlanHeading(itemDetail),
          `lands on ${itemDetail.target}`,
          ...(itemDetail.pull_request_url ? [`pull_request: ${itemDetail.pull_request_url}`] : []),
          ...(itemDetail.start_after === "merged" ? [] : [`start_after: ${itemDetail.start_after}`]),
          ...(itemDetail.allow_test_changes ? ["allow_test_changes: true"] : []),
          ...formatTaskRows(itemDetail.tasks),
          ...formatSection(
            "Order",
            itemDetail.tasks.some(({ after }) => after.length > 0)
              ? formatDependencyGraph(itemDetail.tasks).join("\n")
              : null,
          ),
          ...formatSection("Request", itemDetail.body),
        ]);
      else writeStdout(await formatTaskDetail(itemDetail));
    });
}

async function formatTaskDetail(task: TaskDetailWithRemoval): Promise<string[]> {
  const { formatMissingWorkerLabel, formatWorkerLabel } = await import("../../queries/attempts.ts");
  const formatAttempts = (isWait: boolean): string =>
    task.attempts
      .filter(({ is_wait }) => is_wait === isWait)
      .flatMap((attempt) => formatAttempt(attempt, formatWorkerLabel(attempt) ?? formatMissingWorkerLabel(attempt)))
      .join("\n");
  return [
    `${colorizeText("bold", task.id)}  ${toSingleLine(task.title)}`,
    ...formatColumns(buildFieldRows(task), (text, rowIndex, columnIndex) =>
      columnIndex === 0 ? colorizeText("dim", text) : rowIndex === 0 ? colorizeState(task.state, text) : text,
    ),
    ...formatSection("Checks", task.checks.join("\n")),
    ...formatSection(
      task.phase === "needs_input" ? "Question" : "The worker's final message, with no change",
      task.question,
    ),
    ...formatSection("Attempts", formatAttempts(false)),
    ...formatSection("Waits", formatAttempts(true)),
    ...formatSection("Denied by the sandbox", formatDenialViews(task.sandbox_denials).join("\n")),
    ...formatSection(UNSAVED_TITLE, formatUnsavedPaths(task.unsaved_paths)),
    ...formatSection("Why it is held", task.rework_detail),
    ...formatSection("Test changes", formatTestChangeList(task)),
    ...formatSection("Your comments, not sent yet", formatDiffComments(task.diff_comments)),
    ...formatSection("The worker's report", task.report?.trim() === task.question ? null : task.report),
    ...formatSection("Brief", task.body),
    ...task.reworks.flatMap((note, index) => formatSection(`Rework ${index + 1}`, note)),
    ...task.messages.map(formatMessage).flatMap(({ title, text }) => formatSection(title, text)),
  ];
}

/** Returns a `[name, value]` row for each non-empty field of `task`. The names match those of `--json`. */
function buildFieldRows(task: TaskDetailWithRemoval): string[][] {
  const { tokens, saved_ref } = task;
  const fields = {
    state: `${task.state}.${task.phase}`,
    revert: task.revert && formatRevert(task.revert),
    removal: task.removal && `${formatRemoval(task.removal)} ${task.removal.restore_command ?? ""}`,
    waiting_on: task.waiting_on,
    failure_excerpt: task.failure_excerpt,
    next_command: task.next_command,
    plan: task.plan,
    after: task.after.join(", "),
    stacked_on: task.stacked_on.join(", "),
    flow: task.flow,
    model: task.model,
    allow_test_changes: task.allow_test_changes,
    attempt_id: task.attempt_id,
    session_id: task.session_id,
    retry_count: task.retry_count,
    retry_at: task.retry_at,
    attempt_failure: task.attempt_failure,
    rework_reason: task.rework_reason,
    runner: formatRunner(task.attempts.at(-1)),
    gate: task.gate?.status,
    gate_runner: formatRunner(task.gate),
    branch: task.base_sha && !task.merged_sha && task.branch,
    worktree: task.worktree,
    base_sha: task.base_sha,
    head_sha: task.head_sha,
    merged_sha: task.merged_sha,
    pull_request: task.pull_request && `${task.pull_request_url} (${task.pull_request.state})`,
    forge_error: task.waiting_on?.includes(task.pull_request?.error ?? "") ? null : task.pull_request?.error,
    merge_test: task.pull_request?.merge_test_failure ?? task.pull_request?.merge_test,
    cost_usd:
      task.attempt > 0 && `${formatCost(task)}${tokens ? ` (${tokens.input} tokens in, ${tokens.output} out)` : ""}`,
    review_cost_usd: formatReviewCost(task),
    total_cost_usd: task.total_cost_usd !== task.cost_usd && formatCost({ ...task, cost_usd: task.total_cost_usd }),
    saved_ref:
      saved_ref &&
      !task.merged_sha &&
      `${saved_ref} holds uncommitted work; get it with: git worktree add --detach ../recovered ${saved_ref}`,
    displaced: task.displaced && `what the restore of control files displaced is in ${task.displaced}`,
  };
  return Object.entries(fields).flatMap(([name, value]) => (value ? [[`${name}:`, toSingleLine(String(value))]] : []));
}

/** Returns the part of the lifetime cost that no attempt accounts for, which the gate's reviewers spent. */
function formatReviewCost({ total_cost_usd, attempts, review_cost_estimated }: TaskDetail): string | false {
  const reviewUsd = attempts.reduce((remainingUsd, { cost_usd }) => remainingUsd - (cost_usd ?? 0), total_cost_usd);
  return reviewUsd >= 0.005 && `${formatUsd(reviewUsd, review_cost_estimated)} of that cost`;
}

const formatRunner = (job: Pick<AttemptView, "queue" | "runner"> | null | undefined): string | null =>
  job?.queue ? `${job.runner ?? "none has taken it"} (queue ${job.queue})` : null;

function formatAttempt(attempt: AttemptView, workerLabel: string | null): string[] {
  const cost =
    attempt.program &&
    attempt.finished_at &&
    `cost ${attempt.cost_usd === null ? "unknown" : formatUsd(attempt.cost_usd, attempt.cost_estimated)}`;
  const attributes = [workerLabel, attempt.runner && `on ${attempt.runner}`, attempt.outcome, cost, attempt.failure];
  return [
    `${attempt.id}: ${toSingleLine(attributes.filter(Boolean).join(", "))}`,
    ...attempt.verdicts.flatMap(formatVerdict).map((line) => `  ${line}`),
    ...(attempt.gate_failure ? [`  did not land: ${toSingleLine(attempt.gate_failure)}`] : []),
  ];
}

function formatVerdict(verdict: Verdict): string[] {
  const heading = `${verdict.stage}: ${verdict.verdict}`;
  if (verdict.stage === "human") return [`${heading} (approver ${verdict.approver})`];
  if ("commands" in verdict) {
    const commandLines = verdict.commands.map(
      ({ line, passed, flaky, ending }) =>
        `  ${toSingleLine(line)}: ${flaky ? "flaky, passed only on a retry" : passed ? "passed" : ending}`,
    );
    if (verdict.stage === "acceptance") {
      const notes = verdict.passing_on_main.map(
        (checkCommand) => `  ${toSingleLine(checkCommand)}: ${INEFFECTIVE_CHECK_NOTE}`,
      );
      return [heading, ...commandLines, ...notes];
    }
    const { reused, batch = [] } = verdict;
    const batchNote = batch.length > 1 ? ` (in a batch of ${batch.join(", ")})` : "";
    return [`${heading}${reused ? " (this tree had passed before)" : batchNote}`, ...commandLines];
  }
  const formatFindings = (kind: "blocking" | "suggestions"): string[] =>
    verdict[kind].map(({ text, file, line }) => {
      const location = file ? `${file}${line ? `:${line}` : ""}: ` : "";
      return `  ${kind === "blocking" ? kind : "suggestion"}: ${toSingleLine(`${location}${text}`)}`;
    });
  return [
    `${heading}: ${toSingleLine(verdict.summary)}`,
    ...formatFindings("blocking"),
    ...formatFindings("suggestions"),
  ];
}

function formatSection(title: string, text: string | null): string[] {
  return text ? ["", colorizeText("bold", title), escapeControlCharacters(text).replace(/^(?=.)/gm, "  ")] : [];
}
