// The questions that workers ask, and the answers and other messages that are sent to them.
import { hasStatus, isTaskInProgress, type Task } from "./task.ts";
import { toSingleLine } from "./text.ts";

/** Maximum lengths in characters. Questions and messages are stored in the task record, which every pass reads. */
export const MAX_QUESTION_LENGTH = 8000;
export const MAX_MESSAGE_LENGTH = 20_000;
const MAX_SUMMARY_LENGTH = 600;

export type TaskMessage = Task["messages"][number];

/** Whether `task` waits for `answer`: its worker asked a question, or completed with an empty change. */
export const isAwaitingAnswer = (task: Task): boolean =>
  hasStatus(task, "todo.needs_input") || (hasStatus(task, "review.rework_pending") && task.status.cause === "empty");

/** Returns the question that `task` waits on, or for an empty change the worker's final message, or else `null`. */
export const getQuestion = ({ status }: Task): string | null => ("question" in status && status.question) || null;

/** Whether a message was sent after the running attempt of `task` was claimed, so that its brief lacks it. */
export const hasUndeliveredMessage = (task: Task): boolean =>
  isTaskInProgress(task) && task.messages.at(-1)?.attempt === task.attempt;

/** Returns one line of `finalMessage`, starting at its first paragraph that contains a question, if there is one. */
export function summarizeFinalMessage(finalMessage: string): string {
  const paragraphs = finalMessage.split(/\n\s*\n/);
  const startIndex = Math.max(
    0,
    paragraphs.findIndex((paragraph) => /[?？](\W|$)/.test(paragraph)),
  );
  return toSingleLine(`${startIndex > 0 ? "… " : ""}${paragraphs.slice(startIndex).join(" ")}`, MAX_SUMMARY_LENGTH);
}

/** Returns the heading and the Markdown text of `message`, as a brief and `show` present it. */
export function formatMessage({ sender, question, text }: TaskMessage): { title: string; text: string } {
  const senderName = sender === "owner" ? "the owner" : "the plan's lead agent";
  if (question === null) return { title: `Message from ${senderName}`, text };
  return {
    title: `Answer from ${senderName}`,
    text: `The worker wrote:\n\n${question.replace(/^/gm, "> ")}\n\n${text}`,
  };
}

export function formatMessageSection(message: TaskMessage): string {
  const { title, text } = formatMessage(message);
  return `## ${title}\n\n${text}`;
}
