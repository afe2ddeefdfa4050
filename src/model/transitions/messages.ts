// The transitions of `answer` and `tell`.
import { getQuestion, type TaskMessage } from "../messages.ts";
import { AGENT_OUTAGE_CAUSES, type AttemptFinished } from "../records.ts";
import { isTaskInProgress, type Task } from "../task.ts";
import { markTaskReady } from "./task.ts";

/** The endings whose hold or delay applies even if a message interrupted the attempt. */
const UNINTERRUPTIBLE_ENDINGS: AttemptFinished["ending"][] = [
  "control_files",
  "branch",
  "poisoned",
  "unreachable",
  ...AGENT_OUTAGE_CAUSES,
];

/** Appends the answer `text`, and requeues `task` for an attempt that continues the session of the question. */
export const answerQuestion = (task: Task, text: string, sender: TaskMessage["sender"]): Task =>
  markTaskReady(continueSession(appendMessage(task, { sender, question: getQuestion(task), text })));

/** Appends the owner's message `text`. If an attempt is running, the loop stops it and continues its session. */
export function addOwnerMessage(task: Task, text: string): Task {
  const updatedTask = appendMessage(task, { sender: "owner", question: null, text });
  return isTaskInProgress(task) ? continueSession(updatedTask) : updatedTask;
}

/** Whether an undelivered message starts the next attempt after `record`, which is `null` if the wrapper died. */
export const canContinueAfter = (record: AttemptFinished | null): boolean =>
  !record || !UNINTERRUPTIBLE_ENDINGS.includes(record.ending);

/** Requeues `task`, whose attempt a message interrupted, without recording a failure. */
export const requeueAfterInterruption = (task: Task): Task => markTaskReady({ ...task, attempt_failure: null });

/** Clears `unpushed_sha`, with which the next attempt would only push, and no worker would read `message`. */
const appendMessage = (task: Task, message: Omit<TaskMessage, "attempt">): Task => ({
  ...task,
  messages: [...task.messages, { ...message, attempt: task.attempt }],
  unpushed_sha: null,
});

const continueSession = (task: Task): Task => ({ ...task, session_attempt: task.session_attempt ?? task.attempt });
