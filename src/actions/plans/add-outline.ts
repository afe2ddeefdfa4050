import { formatMebibytes, MAX_BYTES, MAX_TITLE_LENGTH } from "../../model/limits.ts";
import type { Plan } from "../../model/plan.ts";
import type { Task } from "../../model/task.ts";
import { buildDependencyGraph } from "../../plan-import/dependencies.ts";
import {
  createMalformedInputError,
  joinParagraphs,
  MAX_IMPORT_TASKS,
  type OutlineEntry,
} from "../../plan-import/outline.ts";
import type { Project } from "../../store/project.ts";
import type { Transaction } from "../../store/transaction.ts";
import {
  allocateItemId,
  insertPlan,
  insertTask,
  type NewPlanInput,
  type NewTaskInput,
  resolveDependencyIds,
} from "./add.ts";

/** Maps each entry that becomes a task to the entries that it depends on. */
export type OutlineDependencyGraph = Map<OutlineEntry, OutlineEntry[]>;

/** Validates `entries` and returns their dependency graph. Appends warnings to `notes`. Does not need the store lock. */
export function validateOutlineEntries(
  entries: OutlineEntry[],
  inOrder: boolean,
  notes: string[] = [],
): OutlineDependencyGraph {
  const [firstExcessEntry] = entries.slice(MAX_IMPORT_TASKS);
  if (firstExcessEntry)
    throw createMalformedInputError(
      firstExcessEntry.location,
      `there are more than ${MAX_IMPORT_TASKS} tasks`,
      "split the file",
    );
  for (const { title, body, location } of entries.filter(({ isCompleted }) => !isCompleted)) {
    if (!title.replaceAll("\0", "").trim())
      throw createMalformedInputError(location, "this task has no title", "give it one");
    if (Buffer.byteLength(title) + Buffer.byteLength(body) + 2 > MAX_BYTES.brief)
      throw createMalformedInputError(
        location,
        `this task is larger than ${formatMebibytes(MAX_BYTES.brief)}`,
        "shorten it, or split it",
      );
  }
  return buildDependencyGraph(entries, inOrder, notes);
}

/** Adds a draft plan and one task per entry of `graph`, in a single transaction. */
export function addPlanFromOutline(
  project: Project,
  input: NewPlanInput,
  graph: OutlineDependencyGraph,
): Promise<{ plan: Plan; tasks: Task[] }> {
  return project.store.runTransaction((transaction) => insertPlanWithTasks(project, transaction, input, graph));
}

export function insertPlanWithTasks(
  project: Project,
  transaction: Transaction,
  input: NewPlanInput,
  graph: OutlineDependencyGraph,
): { plan: Plan; tasks: Task[] } {
  const plan = insertPlan(project, transaction, input);
  const ids = [...graph.keys()].map((entry) => allocateItemId(transaction, "task", entry));
  const tasks = buildTaskInputs(project, plan, graph, ids).map((taskInput, index) =>
    insertTask(project, transaction, plan, ids[index] as string, taskInput),
  );
  return { plan, tasks };
}

/** Converts each entry of `graph` to a task of `plan`. `ids` contains the task id of each entry, in the same order. */
export function buildTaskInputs(
  project: Project,
  plan: Plan,
  graph: OutlineDependencyGraph,
  ids: string[],
): NewTaskInput[] {
  const idsByEntry = new Map([...graph.keys()].map((entry, index) => [entry, ids[index] as string]));
  return [...graph].map(([entry, dependencies]) => {
    const title = truncateTitle(entry.title);
    const isTruncated = entry.title.length > MAX_TITLE_LENGTH && title.endsWith("…");
    return {
      ...entry.settings,
      ...(entry.issue && { issue: entry.issue }),
      title,
      body: joinParagraphs(isTruncated && entry.title, entry.body),
      after: [
        ...dependencies.map((dependency) => idsByEntry.get(dependency) as string),
        ...resolveDependencyIds(project, plan, entry.externalDependencyIds ?? []),
      ],
    };
  });
}

/**
 * Converts `text` to one line and truncates it to `MAX_TITLE_LENGTH`. A truncated title ends with `…`, and
 * `buildTaskInputs` then puts the full title in the brief.
 */
export function truncateTitle(text: string): string {
  const line = text.replace(/[\s\0]+/g, (whitespace) => (/[\n\r\0]/.test(whitespace) ? " " : whitespace)).trim();
  return line.length > MAX_TITLE_LENGTH ? `${line.slice(0, MAX_TITLE_LENGTH - 1).replace(/\p{Cs}$/u, "")}…` : line;
}
