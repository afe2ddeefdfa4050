// Detects which tool wrote a JSON plan.
import { ArcError } from "../model/errors.ts";
import { convertBeads } from "./beads.ts";
import { convertIssues, GH_COMMAND } from "./issues.ts";
import { parseJsonSource } from "./json-source.ts";
import type { PlanOutline } from "./outline.ts";
import { convertPrd } from "./ralph.ts";
import { convertTaskMasterTags, convertTaskMasterTasks } from "./task-master.ts";

const isRecord = (value: unknown): value is Record<string, unknown> => typeof value === "object" && value !== null;

const hasTasks = (value: unknown): value is { tasks: unknown[] } =>
  isRecord(value) && Array.isArray(value.tasks) && value.tasks.length > 0;

/** `tag` selects one task list of a Task Master file. */
export function parseJsonOutline(source: string, tag?: string): PlanOutline {
  const value = parseJsonSource(source);
  if (Array.isArray(value)) return convertList(value);
  if (isRecord(value) && "userStories" in value) return convertPrd(value);
  if (hasTasks(value)) return convertTaskMasterTasks(value.tasks, "tasks");
  const tags = Object.entries(value ?? {}).flatMap(([name, item]) =>
    hasTasks(item) ? [[name, item.tasks] as const] : [],
  );
  if (tags.length > 0) return convertTaskMasterTags(new Map(tags), tag);
  if (isRecord(value) && "title" in value && ("number" in value || "status" in value)) return convertList([value]);
  throw new ArcError(
    "refused",
    "it is JSON, but has no userStories or tasks, and is not an array of issues",
    `give a Ralph prd.json, a Task Master tasks.json, a beads export, or the output of: ${GH_COMMAND}`,
  );
}

function convertList(list: unknown[]): PlanOutline {
  const records = list.filter(isRecord);
  const hasField = (...names: string[]): boolean => records.some((record) => names.some((name) => name in record));
  if (hasField("number", "body")) return convertIssues(list);
  if (hasField("passes", "acceptanceCriteria", "dependsOn")) return convertPrd({ userStories: list });
  const hasBeadIds = records.some(({ id }) => typeof id === "string" && /^\S+-\S+$/.test(id));
  if (hasField("issue_type") || (hasBeadIds && !hasField("details", "testStrategy", "subtasks")))
    return convertBeads(list);
  return hasField("id", "description", "details", "dependencies", "status")
    ? convertTaskMasterTasks(list, "tasks")
    : convertIssues(list);
}
