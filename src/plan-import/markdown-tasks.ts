// Decides which sections or list items of a Markdown plan are its tasks.

import { DEPENDENCY_LINE_PATTERN, isTaskMetadataLine } from "./markdown-blocks.ts";
import { isChecklist, listWorkCheckboxes } from "./markdown-checklist.ts";
import { listChecklistNotes, listSectionNotes } from "./markdown-selection-notes.ts";
import type { PlanStructure, TaskBlock } from "./markdown-structure.ts";
import { listContainedTasks, listTitledSections, listWorkSections } from "./markdown-task-sections.ts";
import { hasSequenceId, isDescriptiveTitle, isPhaseTitle, isTaskTitle } from "./markdown-titles.ts";
import type { TaskMarker } from "./outline.ts";

export interface TaskSelection {
  taskBlocks: TaskBlock[];
  /** True if the file is in arc's own format, so neither an order nor a completion is inferred from its text. */
  isExplicit: boolean;
  notes: string[];
}

/** Returns the blocks that `marker` selects. Without `marker`, infers them from the structure of the file. */
export function selectTasks(structure: PlanStructure, marker?: TaskMarker): TaskSelection {
  if (!marker) return inferTasks(structure);
  if (marker === "list") return { taskBlocks: listTaskItems(structure), isExplicit: false, notes: [] };
  const taskBlocks =
    marker === "headings" ? structure.topSections : structure.sections.filter(({ level }) => marker === `h${level}`);
  return { taskBlocks, isExplicit: marker === "headings" || marker === "h2", notes: [] };
}

function inferTasks(structure: PlanStructure): TaskSelection {
  if (structure.sections.length === 0) return selectTasks(structure, "list");
  if (hasExplicitMetadata(structure)) return { ...selectSections(structure, structure.topSections), isExplicit: true };
  const titledSections = listTitledSections(structure);
  const hasIdentifiedItems = structure.checkboxItems.some(({ title }) => hasSequenceId(title));
  if (titledSections.length > 0 && !hasIdentifiedItems) return selectSections(structure, titledSections);
  if (hasIdentifiedItems || isChecklist(structure)) return selectCheckboxes(structure);
  return selectSections(structure, listContainedTasks(structure) ?? listWorkSections(structure));
}

const selectSections = (structure: PlanStructure, taskBlocks: TaskBlock[]): TaskSelection => ({
  taskBlocks,
  isExplicit: false,
  notes: listSectionNotes(structure, taskBlocks),
});

function selectCheckboxes(structure: PlanStructure): TaskSelection {
  const taskBlocks = listWorkCheckboxes(structure);
  return { taskBlocks, isExplicit: false, notes: listChecklistNotes(structure, taskBlocks) };
}

/** Returns true if a top-level section has a settings line, an `after:` line, or a dependency and no task number. */
function hasExplicitMetadata(structure: PlanStructure): boolean {
  const topSections = new Set(structure.topSections);
  return structure.blocks.paragraphLines.some(({ lineIndex, text, listItem }) => {
    const section = structure.sectionsByLine[lineIndex];
    if (!section || !topSections.has(section) || listItem || !isTaskMetadataLine(text)) return false;
    if (text.startsWith("after:") || !DEPENDENCY_LINE_PATTERN.test(text)) return true;
    const { title } = section;
    return !(isTaskTitle(title) || isPhaseTitle(title) || isDescriptiveTitle(title));
  });
}

function listTaskItems(structure: PlanStructure): TaskBlock[] {
  return structure.checkboxItems.length > 0
    ? structure.checkboxItems
    : structure.items.filter(({ listItem }) => !listItem?.parent);
}
