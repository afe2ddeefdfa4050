// Reads and replaces a whole plan as one Markdown document.

import { isDeepStrictEqual } from "node:util";
import type { Backlog } from "../../model/backlog.ts";
import { ArcError } from "../../model/errors.ts";
import { compareIdsByNumber } from "../../model/ids.ts";
import { expandOntoBranch, type Plan, planSettingsSchema } from "../../model/plan.ts";
import { hasStatus, type Task } from "../../model/task.ts";
import { taskSettingsSchema } from "../../model/task-settings.ts";
import { requestTaskCancellation } from "../../model/transitions/task.ts";
import type { OutlineEntry, PlanOutline } from "../../plan-import/outline.ts";
import { includeArchivedTasks, readArchivedTotals } from "../../store/archive.ts";
import { formatDocument } from "../../store/documents.ts";
import type { Project } from "../../store/project.ts";
import { validateSettings } from "../../store/settings.ts";
import type { Transaction } from "../../store/transaction.ts";
import { allocateItemId, insertTask, type NewTaskInput } from "./add.ts";
import { buildTaskInputs, truncateTitle, validateOutlineEntries } from "./add-outline.ts";
import { runDependencyTransaction } from "./foreign-dependencies.ts";
import { applyDocument, applyTaskText, assertItemEditable, assertNoDependencyCycle } from "./revise.ts";

type PlanImportModule = typeof import("../../plan-import/main.ts");

export interface PlanReplacementOptions {
  /** The export that the new text was derived from. If the plan no longer matches it, nothing is written. */
  originalText?: string;
  /** Runs before validation. It may modify `outline`, or throw. */
  adjustOutline?(outline: PlanOutline): void;
  /** Runs under the store lock. If it throws, nothing is written. */
  assertReplaceable?(): void;
}

export interface PlanReplacement {
  plan: Plan;
  tasks: Task[];
  addedTasks: Task[];
  /** The stored tasks whose brief or settings changed. */
  changedTasks: Task[];
  cancelledTasks: Task[];
  notes: string[];
}

/** Returns the plan `reference` as Markdown. Merged tasks are checked, and cancelled tasks are omitted. */
export async function exportPlanMarkdown(project: Project, reference: string): Promise<string> {
  const planId = project.store.records.resolveId(reference, "plan");
  return formatStoredPlan(await import("../../plan-import/main.ts"), project, planId);
}

/**
 * Makes the plan `reference` match the Markdown `text`, in one transaction. A section without a stored task becomes a
 * proposed task, and a task without a section is cancelled. Returns the tasks in the order of `text`.
 */
export async function replacePlanFromMarkdown(
  project: Project,
  reference: string,
  text: string,
  { originalText, adjustOutline, assertReplaceable }: PlanReplacementOptions = {},
): Promise<PlanReplacement> {
  const { store } = project;
  const planId = store.records.resolveId(reference, "plan");
  const planImport = await import("../../plan-import/main.ts");
  const outline = planImport.parseOutline(text, "h2");
  adjustOutline?.(outline);
  // Checked entries stay in the graph, so that a dependency on a merged task is preserved.
  const graph = validateOutlineEntries(
    outline.entries.map((entry) => ({ ...entry, isCompleted: false })),
    false,
    outline.notes,
  );
  return runDependencyTransaction(project, (transaction) => {
    assertReplaceable?.();
    assertItemEditable(project, planId);
    const storedTasks = readUncancelledTasks(project, planId);
    const backlog = store.readBacklog();
    const editedId = [planId, ...storedTasks.map(({ id }) => id)].find((id) => backlog.externallyEditedIds.has(id));
    if (editedId) throw new ArcError("refused", `${editedId} changed outside arc`, `radian arc adopt ${editedId}`);
    if (originalText !== undefined && originalText !== formatStoredPlan(planImport, project, planId))
      throw new ArcError("refused", `${planId} was modified by another process during the edit`, "repeat the command");
    const matchedTasks = matchStoredTasks(outline.entries, storedTasks, planId);
    const ids = [...graph.keys()].map(
      (entry, index) => matchedTasks[index]?.id ?? allocateItemId(transaction, "task", entry),
    );
    const plan = revisePlan(project, transaction, store.records.readPlan(planId), outline);
    const inputs = buildTaskInputs(project, plan, graph, ids);
    assertNoDependencyCycle(project, new Map(inputs.map(({ after = [] }, index) => [ids[index] as string, after])));
    const changedTasks: Task[] = [];
    const tasks = inputs.map((input, index) => {
      const matchedTask = matchedTasks[index];
      if (!matchedTask) return insertTask(project, transaction, plan, ids[index] as string, input);
      const task = transaction.findTask(matchedTask.id) ?? matchedTask;
      const revisedTask = reviseTask(project, transaction, task, input);
      if (revisedTask !== task) changedTasks.push(revisedTask);
      return revisedTask;
    });
    const addedTasks = tasks.filter((_, index) => !matchedTasks[index]);
    const retainedIds = new Set(ids);
    const removedTasks = storedTasks.filter((task) => !retainedIds.has(task.id) && !hasStatus(task, "done.merged"));
    const cancelledTasks = removedTasks.map((task) => cancelRemovedTask(backlog, transaction, task));
    return { plan, tasks, addedTasks, changedTasks, cancelledTasks, notes: outline.notes };
  });
}

function readUncancelledTasks({ store }: Project, planId: string): Task[] {
  const tasks = [...store.readBacklog().tasks.values()];
  return (readArchivedTotals(store.paths, planId).tasks > 0 ? includeArchivedTasks(store.paths, tasks) : tasks)
    .filter((task) => task.plan === planId && !hasStatus(task, "failed.cancelled"))
    .sort((a, b) => compareIdsByNumber(a.id, b.id));
}

function formatStoredPlan({ formatPlanMarkdown }: PlanImportModule, project: Project, planId: string): string {
  const { records } = project.store;
  return formatPlanMarkdown(
    { ...records.readPlan(planId), body: records.readBody(planId) },
    readUncancelledTasks(project, planId).map((task) => ({
      ...task,
      body: records.readBody(task.id),
      isCompleted: hasStatus(task, "done.merged"),
    })),
  );
}

/**
 * Returns the stored task of each of `entries`, or `undefined` for a new one. An entry without an `id` matches the first
 * unmatched task with its title.
 */
function matchStoredTasks(entries: OutlineEntry[], storedTasks: Task[], planId: string): (Task | undefined)[] {
  const tasksById = new Map(storedTasks.map((task) => [task.id, task]));
  const explicitIds = new Set(entries.map(({ id }) => id));
  const tasksByTitle = Map.groupBy(
    storedTasks.filter(({ id }) => !explicitIds.has(id)),
    ({ settings }) => settings.title,
  );
  return entries.map(({ id, title, location, isCompleted }) => {
    const task = id ? tasksById.get(id) : tasksByTitle.get(title)?.shift();
    if (id && !tasksById.delete(id))
      throw new ArcError(
        "refused",
        `${location}: the id ${id} is repeated, or is not a task of ${planId}`,
        "for a new task, delete its id: line",
      );
    if (isCompleted && !(task && hasStatus(task, "done.merged")))
      throw new ArcError(
        "refused",
        `${location}: this task is checked, but is not merged`,
        "remove the [x]; to cancel the task, delete its section",
      );
    return task;
  });
}

/** A text without an `id:` line under its title cannot specify the plan's settings, so they are preserved. */
function revisePlan(project: Project, transaction: Transaction, plan: Plan, outline: PlanOutline): Plan {
  const title = truncateTitle(outline.title ?? "") || plan.settings.title;
  const fields = { ...(outline.settings ?? plan.settings), title };
  const settings = validateSettings(fields, planSettingsSchema, "", "refused");
  if (settings.onto) settings.onto = expandOntoBranch(settings.onto, plan.id);
  if (isUnchanged(project, plan, settings, outline.request)) return plan;
  const text = formatDocument(settings, outline.request);
  transaction.putDocument(plan.id, text);
  return applyDocument(project, transaction, plan.id, text, plan.id) as Plan;
}

function reviseTask(project: Project, transaction: Transaction, task: Task, { body, ...fields }: NewTaskInput): Task {
  const settings = validateSettings(fields, taskSettingsSchema, "", "refused");
  if (isUnchanged(project, task, settings, body)) return task;
  assertItemEditable(project, task.id);
  const text = formatDocument(settings, body);
  transaction.putDocument(task.id, text);
  const revisedTask = applyTaskText(project, task, settings, text);
  transaction.putTask(revisedTask, "edit");
  return revisedTask;
}

/** The order of `after` is ignored, and an empty list equals a missing one. */
function isUnchanged({ store }: Project, planOrTask: Plan | Task, settings: object, body: string): boolean {
  const normalizeSettings = (fields: object): object =>
    Object.fromEntries(
      Object.entries(fields)
        .map(([key, value]) => [key, key === "after" ? new Set(value) : value])
        .filter(([, value]) => [value ?? []].flat().length > 0),
    );
  return (
    isDeepStrictEqual(normalizeSettings(planOrTask.settings), normalizeSettings(settings)) &&
    store.records.readBody(planOrTask.id) === body
  );
}

function cancelRemovedTask(backlog: Backlog, transaction: Transaction, task: Task): Task {
  if (task.attempt > 0 || !task.status.name.startsWith("todo."))
    throw new ArcError(
      "refused",
      `${task.id} is missing from the text, but work on it has begun (${task.status.name})`,
      `restore its section, or run: radian arc cancel ${task.id}`,
    );
  const cancelledTask = requestTaskCancellation(task, { ...backlog, now: Date.now() });
  transaction.putTask(cancelledTask, "cancel");
  return cancelledTask;
}
