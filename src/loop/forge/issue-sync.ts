// Keeps tasks and their issues in step: posts questions, reads answers, and closes the issue of a landed task.
import { findPostedCommentIndex, isArcComment, postCommentOnce } from "../../forge/comments.ts";
import { formatLiteralBlock } from "../../forge/text.ts";
import { type Backlog, getPlan, isTaskVisibleOn } from "../../model/backlog.ts";
import { hasSyncedOpenIssue, type IssueLink, isSameIssue } from "../../model/issue.ts";
import { getQuestion, isAwaitingAnswer, MAX_MESSAGE_LENGTH } from "../../model/messages.ts";
import type { Plan } from "../../model/plan.ts";
import { hasStatus, type Task } from "../../model/task.ts";
import { truncateMiddle } from "../../model/text.ts";
import { answerQuestion } from "../../model/transitions/messages.ts";
import { importLabelledIssues, toIssueLink } from "./issue-import.ts";
import { type ForgeSession, type ForgeSync, runIndependently } from "./session.ts";

type IssueTask = Task & { issue: IssueLink };

export const issueSync: ForgeSync = {
  isEnabled: ({ config }) => config.forge.issue_label !== undefined,
  listPendingWork: (backlog) =>
    listPendingTasks(backlog).map(({ id, attempt, status }) => `${id} ${attempt} ${status.name}`),
  async run(session) {
    const label = session.config.forge.issue_label ?? "";
    const tasks = listPendingTasks(session.context.store.readBacklog());
    await runIndependently([
      ...tasks.map((task) => () => synchronizeIssue(session, task)),
      () => importLabelledIssues(session, label),
    ]);
  },
};

/** Returns the tasks that wait for an answer, and those whose change is on the main branch while their issue is open. */
function listPendingTasks(backlog: Backlog): IssueTask[] {
  const { config } = backlog;
  return [
    ...backlog.tasks.values().filter((task): task is IssueTask => {
      if (!hasSyncedOpenIssue(task)) return false;
      const plan = getPlan(backlog, task);
      if (isAwaitingAnswer(task)) return plan.status !== "cancelled";
      return hasStatus(task, "done.merged") && isTaskVisibleOn(config, task, plan, config.repository.main_branch);
    }),
  ];
}

async function synchronizeIssue(session: ForgeSession, task: IssueTask): Promise<void> {
  const {
    forge,
    context: { store },
  } = session;
  const issue = await forge.findIssue(task.issue.number);
  const exists = issue !== null && isSameIssue(toIssueLink(issue), task.issue);
  if (exists && isAwaitingAnswer(task)) return relayQuestion(session, task);
  if (exists && issue.state === "open") {
    await postCommentOnce(
      forge,
      issue.number,
      `${task.id} ${task.created_at} landed`,
      formatLandedComment(task, store.records.readPlan(task.plan)),
    );
    await forge.closeIssue(issue.number);
  }
  await store.runTransaction((transaction) =>
    transaction.putTask({ ...store.records.readTask(task.id), issue: { ...task.issue, is_closed: true } }),
  );
}

/** Posts the question of `task`, or answers it with the later comments of users with write access. */
async function relayQuestion(session: ForgeSession, task: IssueTask): Promise<void> {
  const { forge, context } = session;
  const { number } = task.issue;
  const key = `${task.id} ${task.created_at} question ${task.attempt}`;
  const comments = await forge.listComments(number);
  const questionIndex = await findPostedCommentIndex(forge, comments, key);
  if (questionIndex < 0) {
    await postCommentOnce(forge, number, key, formatQuestionComment(task));
    return;
  }
  const replies: string[] = [];
  for (const comment of comments.slice(questionIndex + 1))
    if (!isArcComment(comment) && comment.body.trim() && (await session.hasWriteAccess(comment.author)))
      replies.push(comment.body.trim());
  if (replies.length === 0) return;
  const answeredTask = await context.store.runTransaction((transaction) => {
    const currentTask = context.store.records.readTask(task.id);
    if (!isAwaitingAnswer(currentTask) || currentTask.attempt !== task.attempt) return null;
    const updatedTask = answerQuestion(currentTask, truncateMiddle(replies.join("\n\n"), MAX_MESSAGE_LENGTH), "owner");
    transaction.putTask(updatedTask, "issue_answered");
    return updatedTask;
  });
  if (answeredTask)
    context.emitEvent({ type: "moved", task: task.id, to: answeredTask.status.name, cause: "issue_answered" });
}

/** Links what brought the change to the main branch: the pull request of `plan` or of `task`, or else the commit. */
function formatLandedComment(task: Task, plan: Plan): string {
  const mergedPullRequest = [plan.pull_request, task.pull_request].find((record) => record?.state === "merged");
  const reference = mergedPullRequest?.url ?? (hasStatus(task, "done.merged") && task.status.merged_sha);
  return `arc landed this as \`${task.id}\`${reference ? ` in ${reference}` : ""}.`;
}

function formatQuestionComment(task: Task): string {
  const question = getQuestion(task);
  return [
    `The worker of \`${task.id}\` ${hasStatus(task, "todo.needs_input") ? "asks:" : "finished without a change."}`,
    ...(question ? [formatLiteralBlock(question)] : []),
    "The next comment by someone with write access is sent to it as the answer.",
  ].join("\n\n");
}
