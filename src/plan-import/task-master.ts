// Converts the `tasks.json` of Task Master. Subtasks are part of the brief of their task.

import * as z from "zod/mini";
import { ArcError } from "../model/errors.ts";
import { toSingleLine } from "../model/text.ts";
import {
  formatFieldSections,
  idListSchema,
  idSchema,
  listOmissionNotes,
  optionalTextSchema,
  parseStatus,
  validateTaskList,
} from "./json-fields.ts";
import { joinParagraphs, type OutlineEntry, type PlanOutline } from "./outline.ts";

const taskFields = {
  id: z.nullish(idSchema),
  title: z.string(),
  description: optionalTextSchema,
  details: optionalTextSchema,
  testStrategy: optionalTextSchema,
  status: optionalTextSchema,
  dependencies: idListSchema,
};
const subtaskSchema = z.looseObject(taskFields);
const taskListSchema = z.array(z.looseObject({ ...taskFields, subtasks: z.nullish(z.array(subtaskSchema)) }));

/** Converts the task list of `tag`. Without `tag`, exactly one list may have open tasks. */
export function convertTaskMasterTags(tasksByTag: Map<string, unknown[]>, tag?: string): PlanOutline {
  const outlines = [...tasksByTag]
    .filter(([name]) => name === (tag ?? name))
    .map(([name, tasks]) => ({
      ...convertTaskMasterTasks(tasks, `${name}.tasks`),
      title: name === "master" ? null : name,
    }));
  const openOutlines = outlines.filter(({ entries }) => entries.some(({ isCompleted }) => !isCompleted));
  if (outlines[0] && openOutlines.length < 2) return openOutlines[0] ?? outlines[0];
  const tags = tag === undefined ? openOutlines.map(({ title }) => title ?? "master") : [...tasksByTag.keys()];
  throw new ArcError(
    "refused",
    tag === undefined ? "several tags have open tasks" : `it has no tasks with the tag "${toSingleLine(tag, 80)}"`,
    `choose one with --tag: ${toSingleLine(tags.join(", "), 500)}`,
  );
}

/** `path` is the location of `list` in the file. */
export function convertTaskMasterTasks(list: unknown[], path: string): PlanOutline {
  const tasks = validateTaskList({ [path]: list }, list, z.object({ [path]: taskListSchema }))[path] ?? [];
  const entries = tasks.map(({ id, title, description, dependencies, subtasks, ...fields }, index): OutlineEntry => {
    const [location, label] = [`${path}[${index}]`, String(id ?? index + 1)];
    // In a subtask, a bare number names a sibling, and `3.2` names a subtask of task 3.
    const subtaskReferences = (subtasks ?? [])
      .filter(({ status }) => !parseStatus(status).isCompleted)
      .flatMap((subtask) => subtask.dependencies ?? [])
      .filter((reference) => `${reference}`.includes(".") && !`${reference}`.startsWith(`${label}.`));
    return {
      location,
      title,
      body: joinParagraphs(description, formatFieldSections(fields), subtasks?.map(formatSubtask).join("\n\n")),
      ...parseStatus(fields.status),
      labels: [label],
      subLabels: subtasks?.map((subtask) => `${label}.${subtask.id}`),
      dependencies: [...(dependencies ?? []), ...subtaskReferences].map((reference) => ({
        text: `${reference}`,
        location,
      })),
    };
  });
  return { title: null, request: "", entries, isSequential: false, notes: listOmissionNotes(entries) };
}

function formatSubtask(
  { id, title, description, dependencies, ...fields }: z.output<typeof subtaskSchema>,
  index: number,
): string {
  const heading = `## Subtask ${id ?? index + 1}: ${title}`;
  if (parseStatus(fields.status).isCompleted) return `${heading} (${fields.status})`;
  const order = dependencies?.length ? ` (after subtask ${dependencies.join(", ")})` : "";
  return joinParagraphs(heading + order, description, formatFieldSections(fields, "###"));
}
