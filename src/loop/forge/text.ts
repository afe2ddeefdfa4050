// The text of a task's pull request and of arc's comments on it.

import { postCommentOnce } from "../../forge/comments.ts";
import { formatLiteralBlock, formatLiteralText, formatTitle, replaceMarkedSection } from "../../forge/text.ts";
import { formatTaskTrailer } from "../../model/commit-message.ts";
import type { PullRequestRecord } from "../../model/pull-request.ts";
import { hasStatus, type Task } from "../../model/task.ts";
import { truncateMiddle } from "../../model/text.ts";
import type { Project } from "../../store/project.ts";
import { findLatestReport } from "../effects/predecessor-reports.ts";
import type { ForgeSession } from "./session.ts";

type PendingComment = PullRequestRecord["pending_comments"][number];

/** In characters. Two such texts fit in a forge's body limit, even at four bytes for each escaped character. */
const MAX_TEXT_LENGTH = 7000;

/** Includes the creation time of `task`, because another store may have used the same id and branch. */
export const formatTaskMarker = ({ id, created_at }: Task): string => `<!-- arc:task ${id} ${created_at} -->`;

const formatSection = (heading: string, text: string | null): string[] =>
  text?.trim() ? [`### ${heading}`, formatLiteralBlock(truncateMiddle(text.trim(), MAX_TEXT_LENGTH))] : [];

export function composePullRequest(project: Project, task: Task): { title: string; body: string } {
  const content = [
    ...formatSection("Task", project.store.records.readBody(task.id)),
    ...formatSection("The worker's report", findLatestReport(project, task)),
    "A review that requests changes, or a failed required check, sends this task back to its worker.",
    `\`${formatTaskTrailer(task.id)}\``,
  ].join("\n\n");
  return { title: formatTitle(task.settings.title), body: replaceMarkedSection(formatTaskMarker(task), content) };
}

/** Omits the owner's rejection note, which was written for the worker. */
export function formatClosingComment(task: Task): PendingComment {
  const reason = hasStatus(task, "done.merged")
    ? "the target branch already has its change"
    : `it was ${hasStatus(task, "failed.cancelled") ? "cancelled" : "rejected"}`;
  return {
    key: `close-${task.attempt}`,
    text: `arc closed this pull request of ${task.id}: ${reason}.`,
    includes_report: false,
  };
}

export async function postComment(
  { context, forge }: ForgeSession,
  task: Task,
  number: number,
  { key, text, includes_report }: PendingComment,
): Promise<void> {
  const report = includes_report ? formatSection("The worker's report", findLatestReport(context, task)) : [];
  await postCommentOnce(forge, number, `${task.id} ${key}`, [formatLiteralText(text), ...report].join("\n\n"));
}
