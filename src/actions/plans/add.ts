import { getTargetBranch, isTaskVisibleTo } from "../../model/backlog.ts";
import type { Config } from "../../model/config.ts";
import { ArcError } from "../../model/errors.ts";
import { hasFlow } from "../../model/flow.ts";
import { createSlug, type ItemKind, SLUG_PATTERN } from "../../model/ids.ts";
import type { IssueLink } from "../../model/issue.ts";
import type { StartCondition } from "../../model/plan.ts";
import { expandOntoBranch, type Plan, type PlanSettings, type Priority, planSettingsSchema } from "../../model/plan.ts";
import type { Task } from "../../model/task.ts";
import { type TaskSettings, taskSettingsSchema } from "../../model/task-settings.ts";
import { findClosestMatch, toSingleLine } from "../../model/text.ts";
import type { Project } from "../../store/project.ts";
import { validateSettings } from "../../store/settings.ts";
import type { Transaction } from "../../store/transaction.ts";
import { ForeignDependencyError, runDependencyTransaction } from "./foreign-dependencies.ts";

export type NewPlanInput = PlanSettings & {
  slug?: string;
  priority?: Priority;
  start_after?: StartCondition;
  body: string;
};
export type NewTaskInput = Omit<TaskSettings, "after"> & {
  after?: string[];
  slug?: string;
  body: string;
  issue?: IssueLink;
};

/** Adds a plan in the `draft` state. */
export function addPlan(project: Project, input: NewPlanInput): Promise<Plan> {
  return project.store.runTransaction((transaction) => insertPlan(project, transaction, input));
}

/** Adds a task in the `todo.proposed` state to the plan `planReference`. */
export function addTask(project: Project, planReference: string, input: NewTaskInput): Promise<Task> {
  const { store } = project;
  return runDependencyTransaction(project, (transaction) => {
    const plan = store.records.resolvePlan(planReference);
    if (plan.status === "cancelled")
      throw new ArcError(
        "refused",
        `${plan.id} is cancelled, so tasks cannot be added to it`,
        "radian arc add plan --title …",
      );
    const dependencyIds = resolveDependencyIds(project, plan, input.after ?? []);
    return insertTask(project, transaction, plan, allocateItemId(transaction, "task", input), {
      ...input,
      after: dependencyIds,
    });
  });
}

export function insertPlan(
  { store }: Project,
  transaction: Transaction,
  input: NewPlanInput,
  { usesDefaultOnto = true }: { usesDefaultOnto?: boolean } = {},
): Plan {
  const { slug: _, priority, start_after, body, ...inputSettings } = input;
  const id = allocateItemId(transaction, "plan", input);
  const defaultOnto = usesDefaultOnto ? store.readConfig().config.repository.onto : undefined;
  const ontoBranch = expandOntoBranch(inputSettings.onto ?? defaultOnto, id);
  const settings = validateSettings(
    omitUndefinedFields({ ...inputSettings, onto: ontoBranch }),
    planSettingsSchema,
    "",
    "usage",
  );
  assertValidOntoBranch(store.readConfig().config, settings);
  const plan = transaction.addPlan(id, settings, body);
  const scheduledPlan = { ...plan, priority: priority ?? plan.priority, start_after: start_after ?? plan.start_after };
  transaction.putPlan(scheduledPlan);
  return scheduledPlan;
}

/** Adds a task within `transaction`. `input.after` must contain full ids that the caller has validated. */
export function insertTask(
  { store }: Project,
  transaction: Transaction,
  plan: Plan,
  id: string,
  input: NewTaskInput,
): Task {
  const { slug: _, body, issue, ...inputSettings } = input;
  const settings = validateSettings(omitUndefinedFields(inputSettings), taskSettingsSchema, "", "usage");
  assertFlowExists(store.readConfig().config, settings);
  const task = { ...transaction.addTask(id, plan.id, settings, body), ...(issue && { issue }) };
  transaction.putTask(task);
  return task;
}

export function allocateItemId(
  transaction: Transaction,
  kind: ItemKind,
  { slug, title }: { slug?: string; title: string },
): string {
  if (slug !== undefined && !SLUG_PATTERN.test(slug)) {
    throw new ArcError(
      "usage",
      `the slug "${toSingleLine(slug, 80)}" is not 1 to 48 of a-z, 0-9 and -`,
      `use --slug ${createSlug(slug, kind)}`,
    );
  }
  return transaction.allocateId(kind, slug ?? createSlug(title, kind));
}

/** Resolves `references` to full task ids. Throws if one lands on an `onto` branch that is not the target of `plan`. */
export function resolveDependencyIds({ store }: Project, plan: Plan, references: string[]): string[] {
  const ids = [...new Set(references.map((reference) => store.records.resolveId(reference, "task")))];
  const { config } = store.readConfig();
  for (const id of ids) {
    const task = store.records.readTask(id);
    const taskPlan = store.records.readPlan(task.plan);
    if (isTaskVisibleTo(config, task, taskPlan, plan)) continue;
    const message = `${id} lands on ${taskPlan.settings.onto}, which is not the target branch of ${plan.id}`;
    throw new ForeignDependencyError(task, getTargetBranch(config, plan), message);
  }
  return ids;
}

export function assertFlowExists(config: Config, { flow }: TaskSettings): void {
  if (flow === undefined || hasFlow(config, flow)) return;
  const closestFlow = findClosestMatch(flow, Object.keys(config.flows));
  throw new ArcError(
    "refused",
    `config.toml has no [flows.${toSingleLine(flow, 80)}]`,
    closestFlow ? `did you mean ${closestFlow}?` : "add that table to config.toml",
  );
}

export function assertValidOntoBranch({ repository }: Config, { onto }: PlanSettings): void {
  if (onto === undefined) return;
  const prefix = repository.branch_prefix;
  if (prefix.startsWith(`${onto}/`) || (onto.startsWith(prefix) && /TK\d/.test(onto))) {
    throw new ArcError(
      "refused",
      `the branch ${onto} would clash with the task branches under ${prefix}`,
      "choose a branch outside repository.branch_prefix",
    );
  }
}

export const omitUndefinedFields = (fields: object): object =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
