// Proposes one task for each open issue that has `forge.issue_label`.

import type { Issue } from "../../forge/interface.ts";
import { isTaskVisibleTo } from "../../model/backlog.ts";
import { ArcError } from "../../model/errors.ts";
import type { LoopEvent } from "../../model/events.ts";
import { createSlug } from "../../model/ids.ts";
import { formatIssueSource, type IssueLink, indexTasksByIssue } from "../../model/issue.ts";
import { MAX_TITLE_LENGTH } from "../../model/limits.ts";
import type { Plan } from "../../model/plan.ts";
import { expandOntoBranch } from "../../model/plan.ts";
import { hasStatus, type Task } from "../../model/task.ts";
import { escapeControlCharacters, toSingleLine, truncateMiddle } from "../../model/text.ts";
import { includeArchivedPlans, includeArchivedTasks } from "../../store/archive.ts";
import type { Store } from "../../store/store.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { ForgeSession } from "./session.ts";

const MAX_BODY_LENGTH = 100_000;

/** The issues that are known to have a task, so that an idle poll does not read the archive. */
const importedIssueKeys = new WeakMap<Store, Set<string>>();

export const toIssueLink = ({ number, url, createdAt }: Issue): IssueLink => ({ number, url, created_at: createdAt });

const getIssueKey = ({ url, createdAt }: Issue): string => `${url} ${createdAt}`;

export async function importLabelledIssues({ context, forge }: ForgeSession, label: string): Promise<void> {
  const { store } = context;
  const importedKeys = importedIssueKeys.getOrInsert(store, new Set());
  const issues = (await forge.listOpenIssues(label)).filter((issue) => !importedKeys.has(getIssueKey(issue)));
  if (issues.length === 0) return;
  const findTask = indexTasksByIssue(requireAllTasks(store));
  const blockersByUrl = new Map<string, Issue[]>();
  for (const issue of issues.filter((listedIssue) => !findTask(toIssueLink(listedIssue))))
    blockersByUrl.set(
      issue.url,
      (await forge.listBlockingIssues(issue.number)).filter(({ state }) => state === "open"),
    );
  const events = await store.runTransaction((transaction) =>
    proposeTasks(store, transaction, label, issues, blockersByUrl),
  );
  for (const issue of issues) importedKeys.add(getIssueKey(issue));
  for (const event of events) context.emitEvent(event);
}

/** Throws if a record is damaged, because it may be the task of an issue. */
function requireAllTasks(store: Store): Task[] {
  const { tasks, corruptRecords } = store.readBacklog();
  const [damagedId] = corruptRecords.keys();
  if (damagedId) throw new ArcError("io", `no issue is imported while ${damagedId} is damaged`, "radian arc doctor");
  return includeArchivedTasks(store.paths, tasks.values());
}

/** The link is part of the task's record, so no crash can separate a task from the fact that it was imported. */
function proposeTasks(
  store: Store,
  transaction: Transaction,
  label: string,
  issues: Issue[],
  blockersByUrl: Map<string, Issue[]>,
): LoopEvent[] {
  const findStoredTask = indexTasksByIssue(requireAllTasks(store));
  const issuesByUrl = new Map(issues.map((issue) => [issue.url, issue]));
  /** A value is `undefined` while the issue's blockers are being proposed, which breaks a cycle. */
  const tasksByUrl = new Map<string, Task | undefined>();
  const events: LoopEvent[] = [];
  let issuePlan: Plan | undefined;

  const findOrProposeTask = (issue: Issue): Task | undefined => {
    const storedTask = findStoredTask(toIssueLink(issue));
    if (storedTask || tasksByUrl.has(issue.url) || !issuesByUrl.has(issue.url))
      return storedTask ?? tasksByUrl.get(issue.url);
    tasksByUrl.set(issue.url, undefined);
    issuePlan ??= findOrAddIssuePlan(store, transaction, label);
    const plan = issuePlan;
    const [after, ignoredUrls]: [string[], string[]] = [[], []];
    for (const blocker of blockersByUrl.get(issue.url) ?? []) {
      const task = findOrProposeTask(blocker);
      const isUsable =
        task &&
        !hasStatus(task, "failed.cancelled") &&
        (task.plan === plan.id ||
          isTaskVisibleTo(store.readConfig().config, task, store.records.readPlan(task.plan), plan));
      if (isUsable) after.push(task.id);
      else ignoredUrls.push(blocker.url);
    }
    const task = addIssueTask(transaction, plan, issue, [...new Set(after)]);
    tasksByUrl.set(issue.url, task);
    events.push({ type: "forge_proposed", task: task.id, url: issue.url });
    if (ignoredUrls.length > 0)
      events.push({
        type: "warning",
        task: task.id,
        message: `it does not wait for ${ignoredUrls.join(", ")}, which blocks its issue`,
      });
    return task;
  };

  for (const issue of issuesByUrl.values()) {
    const task = findOrProposeTask(issue);
    // A task that `import` created is synchronized from the time at which its issue has the label.
    if (task && !task.issue?.created_at) transaction.putTask({ ...task, issue: toIssueLink(issue) });
  }
  return events;
}

/** Anyone may have written the issue, so it supplies only the title and the brief. */
function addIssueTask(transaction: Transaction, plan: Plan, issue: Issue, after: string[]): Task {
  const title = toSingleLine(issue.title, MAX_TITLE_LENGTH) || `Issue ${issue.number}`;
  const body = truncateMiddle(escapeControlCharacters(issue.body), MAX_BODY_LENGTH).trim();
  const link = toIssueLink(issue);
  const id = transaction.allocateId("task", createSlug(title, "task"));
  const brief = `${body || title}\n\n${formatIssueSource(link)}`;
  const task = { ...transaction.addTask(id, plan.id, { title, after }, brief), issue: link };
  transaction.putTask(task);
  return task;
}

/** All issues share a plan, so that its `auto` level and its budget apply to each. */
function findOrAddIssuePlan(store: Store, transaction: Transaction, label: string): Plan {
  const { plans, config } = store.readBacklog();
  const existingPlan = includeArchivedPlans(store.paths, plans.values()).find(
    (plan) => plan.issue_label === label && plan.status !== "cancelled" && plan.pull_request?.state !== "merged",
  );
  if (existingPlan) return existingPlan;
  const id = transaction.allocateId("plan", "issues");
  const onto = expandOntoBranch(config.repository.onto, id);
  const settings = { title: toSingleLine(`Issues labelled ${label}`, MAX_TITLE_LENGTH), ...(onto && { onto }) };
  const plan: Plan = { ...transaction.addPlan(id, settings, ""), status: "confirmed", auto: "run", issue_label: label };
  transaction.putPlan(plan);
  return plan;
}
