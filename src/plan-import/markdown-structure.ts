// The sections, list items and checkboxes of a Markdown plan, any of which may be its tasks.
import type { LineRange, MarkdownBlocks, MarkdownListItem } from "./markdown-blocks.ts";
import { findLabel } from "./markdown-titles.ts";

/** The line range of a section or a list item. `titleRange` is the range of its title. */
export interface TaskBlock extends LineRange {
  titleRange: LineRange;
  title: string;
  isChecked: boolean;
  listItem: MarkdownListItem | null;
  /** The innermost section that contains the block. */
  parent: Section | undefined;
}

export interface Section extends TaskBlock {
  level: number;
  children: Section[];
}

export interface PlanStructure {
  blocks: MarkdownBlocks;
  sections: Section[];
  /** The sections of the highest level below the title. */
  topSections: Section[];
  sectionsByLine: (Section | undefined)[];
  items: TaskBlock[];
  /** The checkboxes that are neither a step of another checkbox nor the title of a group. */
  checkboxItems: TaskBlock[];
}

/** Returns the block of each line, by line index. A nested block follows its parent in `blocks`, and overrides it. */
export function mapLinesToBlocks<Block extends LineRange>(lineCount: number, blocks: Block[]): (Block | undefined)[] {
  const blocksByLine = Array.from<Block | undefined>({ length: lineCount });
  for (const block of blocks) blocksByLine.fill(block, block.start, block.end);
  return blocksByLine;
}

/** Returns the sections that contain `block`, innermost first. */
export const listAncestors = ({ parent }: TaskBlock): Section[] => (parent ? [parent, ...listAncestors(parent)] : []);

export function buildPlanStructure(blocks: MarkdownBlocks): PlanStructure {
  const sections = buildSections(blocks);
  const topLevel = sections.reduce((minLevel, { level }) => Math.min(minLevel, level), 6);
  const topSections = sections.filter(({ level }) => level === topLevel);
  const sectionsByLine = mapLinesToBlocks(blocks.lines.length, sections);
  const items: TaskBlock[] = blocks.listItems.map((listItem) => ({
    start: listItem.start,
    end: listItem.end,
    titleRange: { start: listItem.start, end: listItem.start + 1 },
    title: listItem.text,
    isChecked: listItem.checkbox === "ticked",
    listItem,
    parent: sectionsByLine[listItem.start],
  }));
  const checkboxItems = items
    .filter(({ listItem: item }) => item?.checkbox && !isInsideCheckbox(item.parent, ["open", item.checkbox]))
    .filter((item, index, checkboxes) => !isGroupItem(item, checkboxes[index + 1], blocks.lines));
  return { blocks, sections, topSections, sectionsByLine, items, checkboxItems };
}

/** Returns a section for each heading below level 1, in the order of the file. */
function buildSections({ headings, lines }: MarkdownBlocks): Section[] {
  const sections: Section[] = [];
  const openSections: Section[] = [];
  for (const heading of headings) {
    const { start, level, text } = heading;
    while ((openSections.at(-1)?.level ?? 0) >= level) (openSections.pop() as Section).end = start;
    if (level === 1) continue;
    const [checkboxText = "", mark = ""] = /^\[([ xX])\] /.exec(text) ?? [];
    const section: Section = {
      start,
      end: lines.length,
      titleRange: heading,
      title: text.slice(checkboxText.length),
      isChecked: mark.trim() !== "",
      listItem: null,
      parent: openSections.at(-1),
      level,
      children: [],
    };
    section.parent?.children.push(section);
    openSections.push(section);
    sections.push(section);
  }
  return sections;
}

/** Returns true if `item` is only a title, such as `2. Search`, for the items `2.1` and `2.2` that follow it. */
function isGroupItem(item: TaskBlock, nextItem: TaskBlock | undefined, lines: string[]): boolean {
  const label = findLabel(item.title);
  if (!label || nextItem?.listItem?.parent !== item.listItem?.parent) return false;
  return (
    findLabel(nextItem?.title ?? "") === `${label}.1` &&
    lines.slice(item.start + 1, item.end).every((line) => !line.trim())
  );
}

const isInsideCheckbox = (item: MarkdownListItem | null, states: MarkdownListItem["checkbox"][]): boolean =>
  item !== null && (states.includes(item.checkbox) || isInsideCheckbox(item.parent, states));
