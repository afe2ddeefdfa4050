import { getApprovalBlockReason } from "../../model/approval.ts";
import { getTargetBranch } from "../../model/backlog.ts";
import { ArcError } from "../../model/errors.ts";
import { compareIdsByNumber } from "../../model/ids.ts";
import type { Plan } from "../../model/plan.ts";
import { indexEffectiveReverts } from "../../model/reverts.ts";
import type { MergedTask } from "../../model/task.ts";
import { hasStatus, type Task } from "../../model/task.ts";
import { isActionAllowed } from "../../model/task-actions.ts";
import { markTaskReady } from "../../model/transitions/task.ts";
import type { Project } from "../../store/project.ts";
import type { Transaction } from "../../store/transaction.ts";
import { allocateItemId, insertPlan, insertTask } from "../plans/add.ts";
import { deriveTaskTitle } from "../plans/single-task-plan.ts";
import { createInverseCommit, createRevertError } from "./inverse-commit.ts";
import { mergeTasks } from "./merge.ts";
import { createIncompleteTaskError } from "./refusal-errors.ts";
import type { ProgressOptions } from "./scoped-scheduler.ts";
import { startTask } from "./start.ts";

export interface LaterTask {
  task: Task;
  /** True if it depends on the reverted task, directly or indirectly. Otherwise it only landed later. */
  isDependent: boolean;
}

export interface RevertProposal {
  /** The task that lands the inverse change. */
  revert: Task;
  /** The proposed task that repeats the work. */
  redo: Task | null;
}

/** Returns the tasks that depend on the merged task `reference`, and those that landed on its branch after it. */
export function listLaterTasks(project: Project, reference: string): LaterTask[] {
  const { store } = project;
  const mergedTask = requireMergedTask(project, reference);
  const tasks = store.readAllTasks();
  const dependentsById = Map.groupBy(
    tasks.flatMap(({ id, settings }) => settings.after.map((dependencyId) => ({ id, dependencyId }))),
    ({ dependencyId }) => dependencyId,
  );
  const dependentIds = new Set([mergedTask.id]);
  for (const id of dependentIds) for (const dependent of dependentsById.get(id) ?? []) dependentIds.add(dependent.id);
  const readOnto = ({ plan }: Task): string | undefined => store.records.readPlan(plan).settings.onto;
  const hasLandedLater = (task: Task): boolean =>
    hasStatus(task, "done.merged") && task.status.at >= mergedTask.status.at && readOnto(task) === readOnto(mergedTask);
  return tasks
    .filter((task) => task.id !== mergedTask.id && !hasStatus(task, "failed.cancelled"))
    .filter((task) => dependentIds.has(task.id) || hasLandedLater(task))
    .sort((a, b) => compareIdsByNumber(a.id, b.id))
    .map((task) => ({ task, isDependent: dependentIds.has(task.id) }));
}

/**
 * Adds a plan at auto merge whose one task is ready to push the inverse change of the task `reference`. With `redoNote`,
 * also proposes that task again; if it is reverted already, does only that.
 */
export async function proposeRevert(project: Project, reference: string, redoNote?: string): Promise<RevertProposal> {
  const { store } = project;
  const task = requireMergedTask(project, reference);
  if (redoNote?.trim() === "")
    throw new ArcError("usage", "the note of --redo is empty", `radian arc revert ${task.id} --redo "what to change"`);
  const findRevert = (): Task | undefined => {
    const revert = indexEffectiveReverts(store.readBacklog().tasks.values()).get(task.id);
    if (!revert || (redoNote && !revert.reverts?.redo_task)) return revert;
    const verb = hasStatus(revert, "done.merged") ? "show" : "wait";
    throw new ArcError("refused", `${task.id} is already reverted by ${revert.id}`, `radian arc ${verb} ${revert.id}`);
  };
  const target = getTargetBranch(store.readConfig().config, store.records.readPlan(task.plan));
  const title = deriveTaskTitle(`Revert ${task.settings.title}`);
  const inverseSha = findRevert() ? null : await createInverseCommit(project, task, target, title);
  return store.runTransaction((transaction) => {
    const revert = findRevert() ?? (inverseSha && insertRevertTask(project, transaction, task, title, inverseSha));
    if (!revert) throw createRevertError(task, "its earlier revert was cancelled concurrently");
    if (!redoNote) return { revert, redo: null };
    const redoTask = insertRedoTask(project, transaction, task, revert, redoNote.trim());
    const linkedRevert = { ...revert, reverts: revert.reverts && { ...revert.reverts, redo_task: redoTask.id } };
    transaction.putTask(linkedRevert);
    return { revert: linkedRevert, redo: redoTask };
  });
}

/** Verifies and lands the revert task `id`. Starts a worker each time that it conflicts with its target branch. */
export async function landRevert(project: Project, id: string, progress: ProgressOptions = {}): Promise<Task> {
  const readRevert = (): Task => project.store.records.readTask(id);
  for (;;) {
    const { rework_notes } = readRevert();
    try {
      if (/^(todo|doing)\./.test(readRevert().status.name)) await startTask(project, id, progress);
      assertNoApprovalHold(project, readRevert());
      await mergeTasks(project, [id], progress);
      return readRevert();
    } catch (error) {
      // The limits on automatic reworks bound the number of iterations.
      if (readRevert().rework_notes.length === rework_notes.length) throw error;
    }
  }
}

/** The owner's command approves the inverse change, but does not lift a hold on what a worker added to it. */
function assertNoApprovalHold(project: Project, revert: Task): void {
  if (revert.rework_notes.length === 0 || !hasStatus(revert, "review.awaiting_human")) return;
  if (getApprovalBlockReason(project.store.readBacklog(), revert)) throw createIncompleteTaskError(project, revert);
}

function requireMergedTask({ store }: Project, reference: string): MergedTask {
  const task = store.records.resolveTask(reference);
  if (isActionAllowed("revert", task.status.name) && hasStatus(task, "done.merged")) return task;
  throw createRevertError(task, `it is ${task.status.name}, and only a merged task can be`);
}

/** Adds a plan with `title` that has the target branch of `task`, whatever `repository.onto` is. */
function insertPlanForTarget(project: Project, transaction: Transaction, task: Task, title: string): Plan {
  const { onto } = project.store.records.readPlan(task.plan).settings;
  return insertPlan(project, transaction, { title, onto, body: "" }, { usesDefaultOnto: false });
}

function insertRevertTask(
  project: Project,
  transaction: Transaction,
  task: MergedTask,
  title: string,
  inverseSha: string,
): Task {
  const { merged_sha } = task.status;
  const plan: Plan = { ...insertPlanForTarget(project, transaction, task, title), status: "confirmed", auto: "merge" };
  transaction.putPlan(plan);
  const body =
    `Remove the change that the task ${task.id} landed in commit ${merged_sha}, including its tests. ` +
    "Keep every change that landed after it, and adapt those only where they need the removed code.";
  const input = { title, flow: task.settings.flow, body };
  const revert: Task = {
    ...markTaskReady(insertTask(project, transaction, plan, allocateItemId(transaction, "task", input), input)),
    reverts: { task: task.id, inverse_sha: inverseSha },
    base_sha: merged_sha,
    // An attempt pushes this commit and runs no worker.
    unpushed_sha: inverseSha,
  };
  transaction.putTask(revert, "revert");
  return revert;
}

/** Proposes a copy of `task` that comes after `revert`, in the plan of `task` unless that is cancelled. */
function insertRedoTask(
  project: Project,
  transaction: Transaction,
  task: MergedTask,
  revert: Task,
  note: string,
): Task {
  const { records } = project.store;
  const { settings } = task;
  const originalPlan = records.readPlan(task.plan);
  const plan =
    originalPlan.status === "cancelled"
      ? insertPlanForTarget(project, transaction, task, settings.title)
      : originalPlan;
  const history = `${task.id} did this task in commit ${task.status.merged_sha}, which was reverted. The owner's note:`;
  const body = [records.readBody(task.id), "## Why this task is repeated", history, note].join("\n\n");
  const input = { ...settings, after: [...settings.after, revert.id], body };
  return insertTask(project, transaction, plan, allocateItemId(transaction, "task", input), input);
}
