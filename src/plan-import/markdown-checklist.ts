// Distinguishes the checkboxes that are tasks from those that are acceptance criteria.
import { listAncestors, type PlanStructure, type Section, type TaskBlock } from "./markdown-structure.ts";
import {
  findLabel,
  hasSequenceId,
  isChecklistTitle,
  isContainerTitle,
  isContextTitle,
  isDescriptiveTitle,
  isStepTitle,
} from "./markdown-titles.ts";

/** Returns true if the checkboxes are the tasks, or false if they are the acceptance criteria of their sections. */
export function isChecklist(structure: PlanStructure): boolean {
  const findTopSection = (section: Section | undefined): Section | undefined =>
    section && (listAncestors(section).at(-1) ?? section);
  const items = listWorkCheckboxes(structure);
  const checklistSections = new Set(items.map(({ parent }) => findTopSection(parent)));
  if (items.length === 0) return false;
  if ([...checklistSections].some((section) => section && isChecklistTitle(section.title))) return true;
  if ([...checklistSections].every((section) => !section || isContainerTitle(section.title))) return true;
  if (items.every(({ title }) => /^\d/.test(findLabel(title) ?? "") && !isStepTitle(title))) return true;
  const workSections = new Set(structure.topSections.filter(({ title }) => !isDescriptiveTitle(title)));
  const hasParagraphs = structure.blocks.paragraphLines.some(
    ({ lineIndex, listItem }) =>
      !listItem && workSections.has(findTopSection(structure.sectionsByLine[lineIndex]) as Section),
  );
  return !hasParagraphs && [...workSections].every((section) => checklistSections.has(section));
}

/** Returns the checkboxes that are outside sections such as "Success criteria". */
export function listWorkCheckboxes(structure: PlanStructure): TaskBlock[] {
  const hasSequenceIds = structure.checkboxItems.some(({ title }) => hasSequenceId(title));
  const isWork = (item: TaskBlock): boolean => {
    if (hasSequenceIds) return findLabel(item.title) !== undefined;
    const ancestors = listAncestors(item);
    const isCriteria = ({ title }: Section): boolean =>
      /criteria|verification|validation|test plan/i.test(title) ? isDescriptiveTitle(title) : isContextTitle(title);
    return findLabel(item.title) !== undefined || !ancestors.some(isCriteria);
  };
  return structure.checkboxItems.filter(isWork);
}
