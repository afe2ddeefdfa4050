// Follows the pull request that `pr` opened for a plan. Its feedback becomes new tasks of the plan.

import { postCommentOnce } from "../../forge/comments.ts";
import type { PullRequest } from "../../forge/interface.ts";
import { addContainingBranch, type Backlog, listPlanTasks } from "../../model/backlog.ts";
import type { Plan } from "../../model/plan.ts";
import { NEW_PULL_REQUEST_RECORD } from "../../model/pull-request.ts";
import { hasStatus, isTaskOpen, type Task } from "../../model/task.ts";
import { toSingleLine } from "../../model/text.ts";
import { markTaskReady } from "../../model/transitions/task.ts";
import type { Store } from "../../store/store.ts";
import { readCheckStatus, readReviewStatus } from "./feedback.ts";
import { followMainBranch, type PlanFeedback } from "./plan-branch.ts";
import { type ForgeSession, type ForgeSync, runIndependently } from "./session.ts";

type PlanPullRequest = NonNullable<Plan["pull_request"]>;
type SubmittedPlan = Plan & { pull_request: PlanPullRequest };

const listSubmittedPlans = ({ plans }: Backlog): SubmittedPlan[] =>
  [...plans.values()].filter(
    (plan): plan is SubmittedPlan => plan.pull_request?.state === "open" && plan.status !== "cancelled",
  );

const listUnansweredTasks = (backlog: Backlog, plan: SubmittedPlan): Task[] =>
  listPlanTasks(backlog, plan.id).filter(
    (task) => task.feedback && hasStatus(task, "done.merged") && !plan.pull_request.answered_task_ids.includes(task.id),
  );

export const planSync: ForgeSync = {
  isEnabled: (backlog) => listSubmittedPlans(backlog).length > 0,
  listPendingWork: (backlog) =>
    listSubmittedPlans(backlog).flatMap((plan) => listUnansweredTasks(backlog, plan).map(({ id }) => id)),
  run: (session) =>
    runIndependently(
      listSubmittedPlans(session.context.store.readBacklog()).map((plan) => () => synchronizePlan(session, plan)),
    ),
};

async function synchronizePlan(session: ForgeSession, plan: SubmittedPlan): Promise<void> {
  const {
    forge,
    context: { store },
  } = session;
  const { number } = plan.pull_request;
  // The tasks are read first: one that lands afterwards is still open here, so the previous head's checks are ignored.
  const backlog = store.readBacklog();
  const tasks = listPlanTasks(backlog, plan.id);
  const pullRequest = await forge.getPullRequest(number);
  if (pullRequest.state !== "open") return recordEnd(session, plan, pullRequest);
  for (const { id } of listUnansweredTasks(backlog, plan)) {
    await postCommentOnce(
      forge,
      number,
      `${id} landed`,
      `arc pushed \`${id}\`, which addresses feedback on this pull request.`,
    );
    await store.runTransaction((transaction) =>
      transaction.putPlan(
        updatePullRequest(store, plan, (record) => ({ answered_task_ids: [...record.answered_task_ids, id] })),
      ),
    );
  }
  const handledKeys = [...plan.pull_request.handled_keys, ...tasks.flatMap((task) => task.feedback?.key ?? [])];
  const { new_reviews } = await readReviewStatus(session, pullRequest, {
    ...NEW_PULL_REQUEST_RECORD,
    handled_review_ids: handledKeys,
  });
  for (const { id, author, text } of new_reviews)
    await addFeedbackTask(session, plan, {
      kind: "review",
      key: id,
      title: `Address the review by ${author}`,
      brief: text,
    });
  // An open task will change the head, and a push to the branch would make its gate run again.
  if (
    new_reviews.length > 0 ||
    tasks.some((task) => isTaskOpen(task) && (task.feedback || !hasStatus(task, "todo.proposed")))
  )
    return;
  const branchState = await followMainBranch(session, plan, pullRequest, tasks);
  const feedback = branchState === "current" ? await readFailedChecks(session, pullRequest, handledKeys) : branchState;
  if (feedback && feedback !== "moved" && !handledKeys.includes(feedback.key))
    await addFeedbackTask(session, plan, feedback);
}

async function readFailedChecks(
  session: ForgeSession,
  pullRequest: PullRequest,
  handledKeys: string[],
): Promise<PlanFeedback | null> {
  const key = `checks ${pullRequest.headSha}`;
  if (handledKeys.includes(key)) return null;
  const { failed_checks: checks } = await readCheckStatus(session, pullRequest, NEW_PULL_REQUEST_RECORD);
  if (checks.length === 0) return null;
  const brief = [
    `Make the required checks of pull request #${pullRequest.number} pass.`,
    ...checks.map(({ detail }) => detail),
  ];
  return {
    kind: "checks",
    key,
    title: `Fix the failed check ${checks.map(({ name }) => name).join(", ")}`,
    brief: brief.join("\n\n"),
  };
}

function updatePullRequest(
  store: Store,
  { id, pull_request }: SubmittedPlan,
  getChange: (record: PlanPullRequest) => Partial<PlanPullRequest>,
): Plan {
  const plan = store.records.readPlan(id);
  // `pr` may have opened another pull request in the meantime.
  if (plan.pull_request?.number !== pull_request.number) return plan;
  return { ...plan, pull_request: { ...plan.pull_request, ...getChange(plan.pull_request) } };
}

/**
 * The task also stores the key, because it is written before the plan. Once the automatic tasks of `kind` have reached
 * their limit, the next is only proposed.
 */
async function addFeedbackTask(
  { context, config }: ForgeSession,
  plan: SubmittedPlan,
  { kind, key, title, brief }: PlanFeedback,
): Promise<void> {
  const { store } = context;
  const limit = {
    review: Number.POSITIVE_INFINITY,
    checks: config.limits.max_auto_rework,
    conflict: config.limits.max_conflict_rework,
  }[kind];
  const task = await store.runTransaction((transaction) => {
    const usedCount = listPlanTasks(store.readBacklog(), plan.id).filter(
      ({ feedback }) => feedback?.kind === kind,
    ).length;
    const id = transaction.allocateId("task", `pull-request-${kind}`);
    // A merge that keeps the plan's side of every conflict changes no file.
    const noopSetting = kind === "conflict" && { allow_noop: true };
    const settings = { title: toSingleLine(title, 120), after: [], ...noopSetting };
    const proposedTask = { ...transaction.addTask(id, plan.id, settings, brief), feedback: { kind, key } };
    const newTask = usedCount < limit ? markTaskReady(proposedTask) : proposedTask;
    transaction.putTask(newTask, "pull_request_feedback");
    transaction.putPlan(updatePullRequest(store, plan, (record) => ({ handled_keys: [...record.handled_keys, key] })));
    return newTask;
  });
  context.emitEvent({
    type: hasStatus(task, "todo.proposed") ? "forge_proposed" : "forge_added",
    task: task.id,
    url: plan.pull_request.url,
  });
}

/** After a merge in any style, records that the base branch contains the tasks that were in the head. */
async function recordEnd(
  { context, git }: ForgeSession,
  plan: SubmittedPlan,
  { state, headSha, baseBranch }: PullRequest,
): Promise<void> {
  const { store } = context;
  const mergedIds: string[] = [];
  if (state === "merged" && !(await git.history.hasCommit(headSha)))
    await git.remote.fetchBranches([baseBranch, plan.settings.onto ?? baseBranch]);
  if (state === "merged" && (await git.history.hasCommit(headSha))) {
    for (const task of store.readAllTasks())
      if (
        task.plan === plan.id &&
        hasStatus(task, "done.merged") &&
        (await git.history.isAncestor(task.status.merged_sha, headSha))
      )
        mergedIds.push(task.id);
  }
  await store.runTransaction((transaction) => {
    for (const id of mergedIds) transaction.putTask(addContainingBranch(store.records.readTask(id), baseBranch));
    transaction.putPlan(updatePullRequest(store, plan, () => ({ state })));
  });
}
