import { createReadStream } from "node:fs";
import { parse } from "node:path";
import { ArcError, getErrorMessage, isArcError } from "../../model/errors.ts";
import { indexTasksByIssue } from "../../model/issue.ts";
import { MAX_BYTES } from "../../model/limits.ts";
import type { Plan } from "../../model/plan.ts";
import { hasStatus, type Task } from "../../model/task.ts";
import { formatCount } from "../../model/text.ts";
import type { OutlineEntry, PlanOutline, TaskMarker } from "../../plan-import/outline.ts";
import type { Project } from "../../store/project.ts";
import type { Transaction } from "../../store/transaction.ts";
import { readStreamBytes } from "../../system/files.ts";
import type { WorkerOptions } from "../tasks/reassign.ts";
import type { NewPlanInput } from "./add.ts";
import {
  insertPlanWithTasks,
  type OutlineDependencyGraph,
  truncateTitle,
  validateOutlineEntries,
} from "./add-outline.ts";
import { runDependencyTransaction } from "./foreign-dependencies.ts";

const IMPLIED_ORDER_NOTE =
  "the file implies an order, so each task comes after those before it; to keep only the dependencies that it names, use --no-in-order";
const NO_ORDER_NOTE =
  "no task depends on another, so they may all run at once; to run each after the one before it, use --in-order";

export interface PlanImportOptions extends Partial<Omit<NewPlanInput, "body">>, WorkerOptions {
  tasks?: TaskMarker;
  /** Whether each task depends on the previous one. The default depends on the file format. */
  in_order?: boolean;
  /** The task list to read from a Task Master file. */
  tag?: string;
  /** If true, the plan is built and validated in a transaction that is never committed. */
  dry_run?: boolean;
}

export interface PlanImportResult {
  plan: Plan;
  tasks: Task[];
  /** The number of entries that were skipped because they are marked as completed. */
  skipped: number;
  notes: string[];
}

/** Creates a draft plan from the file at `path`, or from `stdin` if `path` is `-`. */
export async function importPlan(
  project: Project,
  path: string,
  stdin: AsyncIterable<Buffer>,
  { tasks: marker, tag, in_order, dry_run, flow, model, ...settings }: PlanImportOptions,
): Promise<PlanImportResult> {
  const sourceName = path === "-" ? "stdin" : path;
  const bytes = await readStreamBytes(
    path === "-" ? stdin : createReadStream(path),
    sourceName,
    MAX_BYTES.import,
  ).catch((error: unknown) => {
    if (isArcError(error)) throw error;
    throw new ArcError(
      "io",
      `cannot read ${sourceName}: ${getErrorMessage(error)}`,
      "give the path of a file, or - for stdin",
    );
  });
  const { outline, graph } = await parseAndValidateOutline(bytes, { tasks: marker, tag, in_order }).catch(
    (error: unknown) => {
      throw isArcError(error) ? new ArcError(error.kind, `${sourceName}: ${error.message}`, error.hint) : error;
    },
  );
  for (const entry of graph.keys()) {
    // The option `model` belongs to the agent of the option `flow`, so it does not apply to a task of another flow.
    const usesDefaultFlow = (entry.settings?.flow ?? flow) === flow;
    entry.settings = { flow, ...(usesDefaultFlow && { model }), ...entry.settings };
  }
  const title =
    settings.title ?? (truncateTitle(outline.title ?? (path === "-" ? "" : parse(path).name)) || "Imported plan");
  const input = { ...outline.settings, ...settings, title, body: outline.request };
  const { store } = project;
  const insertNewTasks = (transaction: Transaction): { plan: Plan; tasks: Task[] } =>
    insertPlanWithTasks(project, transaction, input, omitImportedIssues(project, graph));
  const planWithTasks = dry_run
    ? store.simulateTransaction(insertNewTasks)
    : await runDependencyTransaction(project, insertNewTasks);
  const importedCount = graph.size - planWithTasks.tasks.length;
  if (importedCount > 0)
    outline.notes.push(`skipped ${formatCount(importedCount, "issue")} that an earlier import added`);
  return {
    ...planWithTasks,
    skipped: outline.entries.filter(({ isCompleted, isOmitted }) => isCompleted && !isOmitted).length,
    notes: [...(in_order === undefined ? listOrderNotes(outline, planWithTasks.tasks) : []), ...outline.notes],
  };
}

/** Returns the note that explains the order of `tasks`, if the file did not state their dependencies. */
function listOrderNotes({ isSequential }: PlanOutline, tasks: Task[]): string[] {
  if (tasks.length < 2) return [];
  if (tasks.every(({ settings }) => settings.after.length === 0)) return [NO_ORDER_NOTE];
  return isSequential ? [IMPLIED_ORDER_NOTE] : [];
}

/**
 * Returns `graph` without the issues that have a task that is not cancelled. A dependency on such an issue becomes a
 * dependency on that task. Throws if no entry remains.
 */
function omitImportedIssues({ store }: Project, graph: OutlineDependencyGraph): OutlineDependencyGraph {
  if (!graph.keys().some(({ issue }) => issue)) return graph;
  const tasks = store.readAllTasks();
  const findTask = indexTasksByIssue(tasks.filter((task) => !hasStatus(task, "failed.cancelled")));
  const findTaskId = ({ issue }: OutlineEntry): string | undefined => issue && findTask(issue)?.id;
  const newEntries = new Map(
    graph
      .keys()
      .filter((entry) => !findTaskId(entry))
      .map((entry) => [
        entry,
        { ...entry, externalDependencyIds: graph.get(entry)?.flatMap((dependency) => findTaskId(dependency) ?? []) },
      ]),
  );
  if (newEntries.size === 0)
    throw new ArcError("refused", "every open issue in the file already has a task", "radian arc list --all");
  return new Map(
    newEntries
      .entries()
      .map(([entry, newEntry]) => [
        newEntry,
        graph.get(entry)?.flatMap((dependency) => newEntries.get(dependency) ?? []) ?? [],
      ]),
  );
}

async function parseAndValidateOutline(
  bytes: Buffer,
  { tasks: marker, tag, in_order }: PlanImportOptions,
): Promise<{ outline: PlanOutline; graph: OutlineDependencyGraph }> {
  const { decodePlanText, parseOutline } = await import("../../plan-import/main.ts");
  const outline = parseOutline(decodePlanText(bytes), marker, tag);
  if (outline.entries.length === 0) throw new ArcError("refused", "it has no task", "add one, and import it again");
  if (in_order) for (const entry of outline.entries) entry.step = undefined;
  const graph = validateOutlineEntries(outline.entries, in_order ?? outline.isSequential, outline.notes);
  if (graph.size > 0) return { outline, graph };
  throw new ArcError(
    "refused",
    "every task in it is done",
    "ticked items, passed stories and closed issues are skipped",
  );
}
