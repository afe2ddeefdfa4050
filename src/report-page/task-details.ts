import { formatUsd } from "../model/budget.ts";
import { abbreviateSha, formatCount } from "../model/text.ts";
import { parsePatch } from "../queries/patch.ts";
import { formatSeconds, formatShortCost, formatWorkerName } from "../queries/report/format.ts";
import { formatRevert } from "../queries/revert-view.ts";
import { createPhaseChart } from "./charts.ts";
import {
  abbreviateId,
  type Child,
  createBadge,
  createCommand,
  createDisclosure,
  createElement,
  createList,
  createNote,
  createTaskLink,
  formatDateTime,
  setAttributes,
} from "./elements.ts";
import { type PageTask, STATUS_LABELS } from "./page-model.ts";

const LINE_CLASSES: Record<string, string> = { "+": "added", "-": "removed", "@": "hunk" };

/** A URL of any scheme but HTTP is shown without a link. */
export function renderPullRequestLink(
  { pull_request_url: url }: Pick<PageTask, "pull_request_url">,
  label = "Pull request",
): Child {
  if (!url || !/^https?:\/\//.test(url)) return url;
  return setAttributes(createElement("a", label), { href: url, rel: "noreferrer", target: "_blank" });
}

export const renderFailureExcerpt = ({ failure_excerpt }: { failure_excerpt: string | null }): Child =>
  failure_excerpt && createElement("blockquote.prose", failure_excerpt);

/** The folded row of a landed task. */
export function renderLandedTask(task: PageTask): HTMLElement {
  const files = task.diff ? parsePatch({ diff: task.diff.text }).files : [];
  const sumLines = (key: "addedLineCount" | "removedLineCount"): number =>
    files.reduce((sum, file) => sum + file[key], 0);
  return createDisclosure(
    [
      createElement("span.id", abbreviateId(task.id)),
      createElement("span.title", task.title),
      createElement(
        "span.facts",
        task.landing?.revert && createBadge(task.landing.revert.is_merged ? "reverted" : "revert pending", "reverted"),
        task.diff &&
          createElement(
            "span",
            ...renderLineCounts(sumLines("addedLineCount"), sumLines("removedLineCount")),
            task.diff.truncated && " …",
          ),
        task.duration_secs !== null && createElement("span", formatSeconds(task.duration_secs)),
        task.known_cost_usd > 0 && createElement("span", formatShortCost(task)),
      ),
    ],
    () => createElement("div.list", renderFacts(task), renderSummary(task), renderDiff(task)),
  );
}

export function renderTaskDetails(task: PageTask): Child[] {
  const { id, title, status, waiting, plan } = task;
  const attempts = plan.attempts.filter((attempt) => attempt.task === id);
  return [
    createElement("h2", title),
    createElement(
      "div.facts",
      createBadge(STATUS_LABELS[status], status),
      createElement("span.id", id),
      task.isCritical && createBadge("critical path", "critical"),
    ),
    waiting && createElement("p.prose", waiting.question ?? waiting.waiting_on),
    waiting && renderFailureExcerpt(waiting),
    createCommand(waiting?.next_command ?? `radian arc show ${id}`),
    renderFacts(task),
    task.intervals.length > 0 && createPhaseChart(task.phase_secs),
    attempts.length > 0 &&
      createList(attempts, (attempt) =>
        createElement(
          "div.facts",
          createElement("span.id", `Attempt ${attempt.attempt_id.slice(id.length + 1)}`),
          ...[
            formatWorkerName(attempt),
            attempt.purpose !== "initial" && attempt.purpose,
            attempt.outcome ?? "running",
            attempt.delivery_failure && `failed to deliver: ${attempt.delivery_failure}`,
            attempt.gate_failure && `did not land: ${attempt.gate_failure}`,
            attempt.cost_usd !== null && formatUsd(attempt.cost_usd, attempt.cost_estimated),
          ].map((text) => text && createElement("span", text)),
        ),
      ),
    renderSummary(task),
    task.landing && renderDiff(task),
  ];
}

function renderFacts(task: PageTask): HTMLElement {
  const { landing, after, stacked_on, plan } = task;
  return createElement(
    "div.facts",
    landing &&
      createElement(
        "span",
        `Landed ${formatDateTime(landing.merged_at)} on ${plan.target} as `,
        createElement("code", abbreviateSha(landing.merged_sha)),
      ),
    landing && createElement("span", formatCount(landing.attempts, "attempt")),
    landing?.revert && createTaskLink(landing.revert.task, formatRevert(landing.revert)),
    ...after.map((id) => createElement("span", stacked_on.includes(id) ? "stacked on " : "after ", createTaskLink(id))),
    renderPullRequestLink(task),
  );
}

const renderSummary = ({ summary }: PageTask): Child =>
  summary && createElement("blockquote.prose", createElement("span.note", "The worker's report\n"), summary);

const renderLineCounts = (addedCount: number, removedCount: number): Child[] => [
  createElement("span.added-count", `+${addedCount}`),
  " ",
  createElement("span.removed-count", `−${removedCount}`),
];

function renderDiff({ id, diff }: PageTask): HTMLElement {
  if (!diff) return createNote("Its commits are not in this repository.");
  const { files, text, lineNumbers } = parsePatch({ diff: diff.text });
  const lines = text.split("\n");
  const renderLine = (line: string, index: number): HTMLElement =>
    setAttributes(createElement(`div.${LINE_CLASSES[line[0] ?? ""] ?? "context"}`, line), {
      "data-line": lineNumbers[index] || "",
    });
  return createElement(
    "div.list",
    files.length === 0 && createNote("It changed no file."),
    ...files.map((file, fileIndex) => {
      const startIndex = file.headingLineIndex + 1;
      const fileLines = lines.slice(startIndex, files[fileIndex + 1]?.headingLineIndex);
      return createElement(
        "div.diff",
        createElement(
          "div.facts",
          createElement("code", file.path),
          file.changeDescription,
          createElement("span", ...renderLineCounts(file.addedLineCount, file.removedLineCount)),
        ),
        createElement(
          "div.scroller",
          createElement("pre", ...fileLines.map((line, index) => renderLine(line, startIndex + index))),
        ),
      );
    }),
    diff.truncated && createNote("The diff is truncated. This command prints all of it:"),
    diff.truncated && createCommand(`radian arc diff ${id}`),
  );
}
