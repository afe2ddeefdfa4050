// Validates and stores a new document for a plan or a task, from an editor, a lead or an external edit.

import { isDeepStrictEqual } from "node:util";
import { findDependencyCycle } from "../../model/dependency-graph.ts";
import { ArcError } from "../../model/errors.ts";
import { getItemKind } from "../../model/ids.ts";
import { expandOntoBranch, type Plan, type PlanSettings, planSettingsSchema } from "../../model/plan.ts";
import { hasStatus, isTaskInProgress, type Task } from "../../model/task.ts";
import { type TaskSettings, taskSettingsSchema } from "../../model/task-settings.ts";
import { applyManualRework, invalidateVerdicts } from "../../model/transitions/task.ts";
import {
  extractDocumentBody,
  formatDocument,
  hashDocument,
  parseDocument,
  readDocument,
} from "../../store/documents.ts";
import type { Project } from "../../store/project.ts";
import { validateSettings } from "../../store/settings.ts";
import type { Transaction } from "../../store/transaction.ts";
import { requireUncancelledPlan } from "../record-updates.ts";
import { createExternalEditError, createInvalidStateError, createRefusalError } from "../tasks/refusal-errors.ts";
import { assertFlowExists, assertValidOntoBranch, resolveDependencyIds } from "./add.ts";
import { runDependencyTransaction } from "./foreign-dependencies.ts";
import { retargetPlanTasks } from "./retarget.ts";

const BRIEF_CHANGED_NOTE =
  "The task's text above changed after work began. Bring the work in line with it as it reads now.";

/**
 * Returns the current text of the item's document. If the file is missing, returns front matter built from the record.
 */
export function readItemDocument({ store }: Project, reference: string): { id: string; text: string } {
  const id = store.records.resolveId(reference);
  const { settings } = getItemKind(id) === "plan" ? store.records.readPlan(id) : store.records.readTask(id);
  return { id, text: readDocument(store.paths.getDocumentPath(id)) ?? formatDocument(settings, "") };
}

/** Updates the item's record from the document on disk. */
export function acceptExternalEdit(project: Project, reference: string): Promise<Plan | Task> {
  const { store } = project;
  return runDependencyTransaction(project, (transaction) => {
    const id = store.records.resolveId(reference);
    const text = readDocument(store.paths.getDocumentPath(id));
    if (text === null)
      throw new ArcError(
        "refused",
        `${store.paths.getDocumentPath(id)} is missing`,
        `write it again with: radian arc edit ${id}`,
      );
    return applyDocument(project, transaction, id, text, store.paths.getDocumentPath(id));
  });
}

/**
 * Replaces the document with `change.text`. Throws if its current text differs from `change.originalText`.
 * `change.source` identifies the new text in error messages.
 */
export function replaceItemDocument(
  project: Project,
  id: string,
  change: { text: string; originalText: string; source: string },
): Promise<Plan | Task> {
  return runDependencyTransaction(project, (transaction) => {
    if (hashDocument(readItemDocument(project, id).text) !== hashDocument(change.originalText)) {
      throw new ArcError("refused", `${id} was modified by another process during the edit`, `radian arc edit ${id}`);
    }
    transaction.putDocument(id, change.text);
    return applyDocument(project, transaction, id, change.text, change.source);
  });
}

/** Throws if `id` is a task that is merged or landing, or if its plan is cancelled. */
export function assertItemEditable({ store }: Project, id: string): void {
  const task = getItemKind(id) === "task" ? store.records.readTask(id) : null;
  if (task && hasStatus(task, "done.merged", "review.ready_to_merge"))
    throw createInvalidStateError(store.readBacklog(), task, "be changed");
  requireUncancelledPlan(store.records.readPlan(task?.plan ?? id));
}

/** Sets the plan's `onto` setting to `branch`, with `{plan}` replaced by the plan's id. */
export function setPlanTargetBranch(project: Project, reference: string, branch: string): Promise<Plan> {
  const id = project.store.records.resolveId(reference, "plan");
  const ontoBranch = expandOntoBranch(branch, id);
  return project.store.runTransaction(
    (transaction) => amendItem(project, transaction, id, { onto: ontoBranch }) as Plan,
  );
}

/** Updates the given settings and the `body` of the item `id`. Throws if its document was edited externally. */
export function amendItem(
  project: Project,
  transaction: Transaction,
  id: string,
  { body, ...change }: Partial<PlanSettings & TaskSettings> & { body?: string },
): Plan | Task {
  const { records } = project.store;
  const [planOrTask, schema] =
    getItemKind(id) === "plan"
      ? [records.readPlan(id), planSettingsSchema]
      : [records.readTask(id), taskSettingsSchema];
  const currentBody = readAcceptedBody(project, planOrTask);
  const settings = validateSettings<object>({ ...planOrTask.settings, ...change }, schema, "", "usage");
  const text = formatDocument(settings, body ?? currentBody);
  transaction.putDocument(id, text);
  return applyDocument(project, transaction, id, text, id);
}

/** Returns the body of the document of a plan or a task. Throws if the document was edited externally. */
export function readAcceptedBody(project: Project, { id, hash }: Plan | Task): string {
  const { text } = readItemDocument(project, id);
  if (hashDocument(text) === hash) return extractDocumentBody(text);
  throw createExternalEditError(id);
}

export function applyDocument(
  project: Project,
  transaction: Transaction,
  id: string,
  text: string,
  source: string,
): Plan | Task {
  assertItemEditable(project, id);
  if (getItemKind(id) === "plan") {
    const plan = buildRevisedPlan(project, transaction, project.store.records.readPlan(id), text, source);
    transaction.putPlan(plan);
    return plan;
  }
  const task = buildRevisedTask(project, project.store.records.readTask(id), text, source);
  transaction.putTask(task, "edit");
  return task;
}

function buildRevisedPlan(project: Project, transaction: Transaction, plan: Plan, text: string, source: string): Plan {
  const { settings } = parseDocument(text, planSettingsSchema, source);
  const ontoBranch = expandOntoBranch(settings.onto, plan.id);
  const revisedPlan = { ...plan, settings: { ...settings, onto: ontoBranch }, hash: hashDocument(text) };
  assertValidOntoBranch(project.store.readConfig().config, revisedPlan.settings);
  for (const task of retargetPlanTasks(project.store.readBacklog(), plan, revisedPlan)) transaction.putTask(task);
  return revisedPlan;
}

function buildRevisedTask(project: Project, task: Task, text: string, source: string): Task {
  const { store } = project;
  const { settings } = parseDocument(text, taskSettingsSchema, source);
  const dependencyIds = resolveDependencyIds(project, store.records.readPlan(task.plan), settings.after);
  assertNoDependencyCycle(project, new Map([[task.id, dependencyIds]]));
  return applyTaskText(project, task, { ...settings, after: dependencyIds }, text);
}

/** Returns `task` with the document `text`. `settings.after` must contain full ids that the caller has validated. */
export function applyTaskText({ store }: Project, task: Task, settings: TaskSettings, text: string): Task {
  assertFlowExists(store.readConfig().config, settings);
  const revisedTask = {
    ...task,
    settings,
    hash: hashDocument(text),
    brief_hash: hashDocument(extractDocumentBody(text)),
    ...((settings.flow !== task.settings.flow || settings.model !== task.settings.model) && {
      is_escalated: undefined,
    }),
  };
  const hasBriefOrFlowChanged = revisedTask.brief_hash !== task.brief_hash || settings.flow !== task.settings.flow;
  const haveChecksChanged = !isDeepStrictEqual(settings.checks ?? [], task.settings.checks ?? []);
  if (!hasBriefOrFlowChanged || task.attempt === 0)
    return haveChecksChanged ? invalidateVerdicts(revisedTask) : revisedTask;
  if (isTaskInProgress(task))
    throw createRefusalError(task, "take a new brief", {
      reason: "its worker is running with the current brief",
      command: { verb: "wait", id: task.id },
    });
  if (task.status.name.startsWith("review.")) return applyManualRework(revisedTask, BRIEF_CHANGED_NOTE);
  return { ...revisedTask, rework_notes: [...task.rework_notes, BRIEF_CHANGED_NOTE], unpushed_sha: null };
}

/** Throws if replacing `after` of the tasks in `afterById` would make a cycle. */
export function assertNoDependencyCycle({ store }: Project, afterById: Map<string, string[]>): void {
  const { tasks } = store.readBacklog();
  const cycle = findDependencyCycle(afterById.keys(), (id) => afterById.get(id) ?? tasks.get(id)?.settings.after ?? []);
  if (!cycle) return;
  throw new ArcError(
    "refused",
    `after would make a cycle: ${[...cycle, cycle[0]].join(" -> ")}`,
    "remove one of these from after",
  );
}
