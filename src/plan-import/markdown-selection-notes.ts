// The notes that explain which parts of a Markdown plan were inferred to be its tasks.
import { formatCount, formatTruncatedList, toSingleLine } from "../model/text.ts";
import { formatLineLocation } from "./markdown-blocks.ts";
import { listAncestors, mapLinesToBlocks, type PlanStructure, type TaskBlock } from "./markdown-structure.ts";
import { isContextTitle, isTaskTitle } from "./markdown-titles.ts";

const MAX_TITLES_IN_NOTE = 12;

export function listSectionNotes(structure: PlanStructure, taskBlocks: TaskBlock[]): string[] {
  const blocksByLine = mapLinesToBlocks(structure.blocks.lines.length, taskBlocks);
  const groups = new Set(taskBlocks.flatMap(listAncestors));
  const requestSections = structure.sections.filter(
    (section) =>
      !blocksByLine[section.start] && !groups.has(section) && (!section.parent || groups.has(section.parent)),
  );
  const contextTasks = taskBlocks.filter(({ title }) => isContextTitle(title));
  const untitledTasks = taskBlocks.filter(({ title }) => !isTaskTitle(title) && !isContextTitle(title));
  const notes = [
    structure.checkboxItems.length > 0 && "read the headings as tasks; for one task to a checkbox, use --tasks list",
    requestSections.length > 0 &&
      `put ${formatTitles(requestSections)} in the plan's request; for one task to a section, use --tasks headings`,
    contextTasks.length > 0 && `read ${formatTitles(contextTasks)} as work; the request goes above the first task`,
    untitledTasks.length > 0 &&
      taskBlocks.some(({ title }) => isTaskTitle(title)) &&
      `read ${formatTitles(untitledTasks)} as work, although other tasks are numbered`,
  ];
  return notes.filter((note) => typeof note === "string");
}

export function listChecklistNotes(structure: PlanStructure, taskBlocks: TaskBlock[]): string[] {
  const selectedBlocks = new Set(taskBlocks);
  const [firstItem, ...otherItems] = structure.checkboxItems.filter(
    (item) => !selectedBlocks.has(item) && !item.isChecked,
  );
  const notes = ["read the checkboxes as tasks; for one task to a heading, use --tasks headings"];
  if (firstItem)
    notes.push(
      `read ${formatCount(otherItems.length + 1, "checklist item")} as criteria in the plan's request, from ${formatLineLocation(firstItem.start)}; to make them tasks, use --tasks list`,
    );
  return notes;
}

function formatTitles(blocks: TaskBlock[]): string {
  const titles = blocks.map(({ title }) => `"${toSingleLine(title, 30)}"`);
  return formatTruncatedList(titles, MAX_TITLES_IN_NOTE);
}
