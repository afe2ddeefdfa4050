// Finds the sections of a Markdown plan that are work, by their titles.
import { ArcError } from "../model/errors.ts";
import { toSingleLine } from "../model/text.ts";
import { formatLineLocation } from "./markdown-blocks.ts";
import { listAncestors, type PlanStructure, type Section, type TaskBlock } from "./markdown-structure.ts";
import {
  findLabel,
  isContainerTitle,
  isContextTitle,
  isDescriptiveTitle,
  isPhaseTitle,
  isStepTitle,
  isTaskTitle,
} from "./markdown-titles.ts";
import { createMalformedInputError } from "./outline.ts";

/**
 * Returns the outermost sections with a title such as `Task 1`, and their siblings that are also work. Steps under an
 * ordinary section are the details of that section.
 */
export function listTitledSections(structure: PlanStructure): Section[] {
  const isGroup = ({ title }: Section): boolean => isContainerTitle(title) || isPhaseTitle(title);
  const titledSections = structure.sections.filter((section) => {
    const ancestors = listAncestors(section);
    if (!isTaskTitle(section.title) || ancestors.some(({ title }) => isTaskTitle(title))) return false;
    return isStepTitle(section.title)
      ? ancestors.every(isGroup)
      : !ancestors.some(({ title }) => isContextTitle(title));
  });
  const [firstSection] = titledSections;
  if (!firstSection) return [];
  const selectedSections = new Set(titledSections);
  const groups = new Set(titledSections.flatMap(listAncestors));
  const embeddedSections = absorbEmbeddedSections(structure, titledSections, groups);
  const parents = new Set(titledSections.map(({ parent }) => parent));
  for (const section of structure.sections) {
    const isSibling = parents.has(section.parent) && section.level === firstSection.level;
    const isWork = isSibling
      ? section.start > firstSection.start || titledSections.length === 1
      : isPhaseTitle(section.title) && !section.parent;
    if (
      isWork &&
      !embeddedSections.has(section) &&
      !groups.has(section) &&
      !isDescriptiveTitle(section.title) &&
      !isContainerTitle(section.title)
    )
      selectedSections.add(section);
  }
  return structure.sections.filter((section) => selectedSections.has(section));
}

/**
 * A code fence inside a `markdown` fence closes it early, so the headings of the quoted document become sections.
 * Extends each task with such a fence to the next task or group, and returns the sections that this covers.
 */
function absorbEmbeddedSections(structure: PlanStructure, tasks: Section[], groups: Set<Section>): Set<Section> {
  const { lines } = structure.blocks;
  const boundaries = new Set([...tasks, ...groups]);
  const embeddedSections = new Set<Section>();
  let owner: Section | undefined;
  let followingSections: Section[] = [];
  for (const section of structure.sections) {
    if (!boundaries.has(section) && !isPhaseTitle(section.title)) {
      followingSections.push(section);
      continue;
    }
    if (owner && lines.slice(owner.start, owner.end).some((line) => /^```(markdown|md)\s*$/.test(line))) {
      owner.end = section.start;
      for (const embeddedSection of followingSections) embeddedSections.add(embeddedSection);
    }
    [owner, followingSections] = [boundaries.has(section) && !groups.has(section) ? section : undefined, []];
  }
  return embeddedSections;
}

/**
 * Returns the subsections or list items of sections such as "Implementation steps", or `null` if the top-level
 * sections are the tasks. Throws if both readings are plausible.
 */
export function listContainedTasks(structure: PlanStructure): TaskBlock[] | null {
  const itemsBySection = Map.groupBy(
    structure.items.filter(({ listItem }) => !listItem?.parent),
    ({ parent }) => parent,
  );
  const listContents = (section: Section): TaskBlock[] => {
    const children = section.children.filter(({ title }) => !isContextTitle(title));
    return children.length > 0 ? children : (itemsBySection.get(section) ?? []);
  };
  const isNumbered = ({ title, listItem }: TaskBlock): boolean => Boolean(findLabel(title) ?? listItem?.number);
  const containers = structure.topSections.filter(
    (section) => isContainerTitle(section.title) && listContents(section)[0],
  );
  const numberedContainers = containers.filter((section) => listContents(section).some(isNumbered));
  const [container, secondContainer] = numberedContainers.length > 0 ? numberedContainers : containers;
  if (!container) return null;
  const otherSections = structure.topSections.filter(({ title }) => !isContainerTitle(title));
  const isOnlyWork = otherSections.every(({ title }) => isDescriptiveTitle(title));
  if (!isOnlyWork && !otherSections.some(({ title }) => isContextTitle(title))) return null;
  if (otherSections.some(({ title }) => isPhaseTitle(title))) return null;
  if (!secondContainer && (isOnlyWork || numberedContainers.length > 0)) return listContents(container);
  throw createMalformedInputError(
    formatLineLocation(container.start),
    `the tasks may be the parts of "${toSingleLine(container.title, 60)}", or other sections`,
    `choose with --tasks h${container.level}, --tasks h${container.level + 1} or --tasks list`,
  );
}

/** Returns the phases, or else the top-level sections that do not describe the plan. */
export function listWorkSections(structure: PlanStructure): Section[] {
  const phases = structure.sections.filter(
    (section) => isPhaseTitle(section.title) && !listAncestors(section).some(({ title }) => isPhaseTitle(title)),
  );
  const hasContext = structure.topSections.some(({ title }) => isContextTitle(title));
  if (hasContext && phases.length > 1) return phases;
  const sections = structure.topSections.filter(({ title }) => !hasContext || !isDescriptiveTitle(title));
  if (sections.length > 0) return sections;
  throw new ArcError(
    "refused",
    "it has no task: every section describes the plan",
    "for one task to a section, use --tasks headings; for one to a list item, --tasks list",
  );
}
