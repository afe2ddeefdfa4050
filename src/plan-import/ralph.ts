// Converts the `prd.json` of Ralph and ralph-tui.
import * as z from "zod/mini";
import {
  formatFieldSections,
  idListSchema,
  idSchema,
  optionalTextSchema,
  parseStatus,
  validateTaskList,
} from "./json-fields.ts";
import { joinParagraphs, type OutlineEntry, type PlanOutline } from "./outline.ts";

const storySchema = z.looseObject({
  id: z.nullish(idSchema),
  title: z.string(),
  description: optionalTextSchema,
  acceptanceCriteria: z.nullish(z.array(z.string())),
  priority: z.nullish(z.number()),
  passes: z.nullish(z.boolean()),
  dependsOn: idListSchema,
  dependencies: idListSchema,
  depends_on: idListSchema,
  blockedBy: idListSchema,
  notes: optionalTextSchema,
});
const prdSchema = z.looseObject({
  name: optionalTextSchema,
  project: optionalTextSchema,
  description: optionalTextSchema,
  userStories: z.array(storySchema),
});

/** Converts stories to entries, sorted by `priority`. The outline is sequential if no story declares dependencies. */
export function convertPrd(value: Record<string, unknown>): PlanOutline {
  const { name, project, description, userStories, branchName, metadata, ...planFields } = validateTaskList(
    value,
    value.userStories,
    prdSchema,
  );
  const stories = userStories.map((story, index) => {
    const { id, title, description, priority, passes, dependsOn, dependencies, depends_on, blockedBy, ...fields } =
      story;
    const location = `userStories[${index}]`;
    const dependencyLists = [dependsOn, dependencies, depends_on, blockedBy].filter((list) => Array.isArray(list));
    const entry: OutlineEntry = {
      location,
      title,
      body: joinParagraphs(description, formatFieldSections(fields)),
      isCompleted: passes ?? parseStatus(String(fields.status)).isCompleted,
      labels: [String(id ?? index + 1)],
      dependencies: dependencyLists.flat().map((reference) => ({ text: `${reference}`, location })),
    };
    return { entry, priority: priority ?? Number.MAX_SAFE_INTEGER, hasDependencyField: dependencyLists.length > 0 };
  });
  return {
    title: name || project || null,
    request: joinParagraphs(description, formatFieldSections(planFields)),
    entries: stories.sort((a, b) => a.priority - b.priority).map(({ entry }) => entry),
    isSequential: !stories.some(({ hasDependencyField }) => hasDependencyField),
    notes: [],
  };
}
