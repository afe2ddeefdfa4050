// Finds the dependencies that a Markdown plan declares, and the order that its structure implies.
import { toSingleLine } from "../model/text.ts";
import {
  DEPENDENCY_LINE_PATTERN,
  formatLineLocation,
  isTaskMetadataLine,
  type MarkdownBlocks,
  type ParagraphLine,
} from "./markdown-blocks.ts";
import { listAncestors, type TaskBlock } from "./markdown-structure.ts";
import { findLabel, hasParallelMarker, hasSequenceId, isOrdinalTitle, isPhaseTitle } from "./markdown-titles.ts";
import type { DependencyReference, OutlineEntry } from "./outline.ts";

/** Matches the start of a field that names tasks in some plans, and libraries or conditions in others. */
const TENTATIVE_KEY_PATTERN =
  /^[*_(]{0,3}(?:(?:dependenc(?:y|ies)|depends|deps|requires|prerequisites?|prereqs?|after|depends[ _-]?on|blocked[ _-]?by)[*_]{0,2} ?:|(?:depends on|blocked by)\b|(?:requires|after)(?= (?:tasks? |steps? |T)\d))[*_]{0,2}/i;
/** Matches the separator before a further `Key:` field on the same line. */
const FIELD_SEPARATOR_PATTERN = / [|·•] (?=[*_]{0,2}[\w ]{1,30}[*_]{0,2}:)/;
const BEFORE_LINE_PATTERN = /^[*_]{0,2}before\b[^:]{0,30}:/i;
const TITLE_DEPENDENCY_PATTERN = /\((?:after|depends on|blocked by) ?:([^()]*)\)/i;
const TENTATIVE_TITLE_DEPENDENCY_PATTERN =
  /\b(?:depends on|blocked by|(?<=\()(?:after|requires|deps|depends)):? ([^()]{1,500})/i;
const TITLE_REFERENCES_PATTERN =
  / \((?:depends on|blocked by|after|requires)(?:,? (?:and |tasks? |steps? )?T?[\d.]+){1,50}\)$/i;
const DEPENDENCY_MENTION_PATTERN =
  /\b(?:depends? on|dependent on|blocked by|blocks|requires|after|before)\W{1,5}(?:tasks? |steps? |T|US-|#)\d/i;

export interface TaskText {
  taskBlock: TaskBlock;
  entry: OutlineEntry;
  /** The paragraph lines below the title that belong to the task itself or to one of its plain sub-items. */
  lines: ParagraphLine[];
}

/** Returns `title` without its dependency list, and the dependencies that `title` names. */
export function parseTitleDependencies(
  title: string,
  location: string,
  isExplicit: boolean,
): Pick<OutlineEntry, "title" | "dependencies"> {
  const match = TITLE_DEPENDENCY_PATTERN.exec(title);
  if (match) {
    const remainingTitle = title.slice(0, match.index).trimEnd() + title.slice(match.index + match[0].length);
    return { title: remainingTitle.trim(), dependencies: [{ text: match[1] ?? "", location }] };
  }
  const text = TENTATIVE_TITLE_DEPENDENCY_PATTERN.exec(title)?.[1];
  if (!text || (isExplicit && !TITLE_REFERENCES_PATTERN.test(title))) return { title, dependencies: [] };
  return { title: title.replace(TITLE_REFERENCES_PATTERN, ""), dependencies: [{ text, location, isTentative: true }] };
}

/**
 * Adds the dependencies in `lines` to `entry`. Lines that can only be dependencies are added to `excludedLines`, and
 * tentative ones stay in the brief. Returns a note for each line that resembles a dependency and is not used.
 */
export function applyDependencyLines(
  blocks: MarkdownBlocks,
  { entry, lines }: TaskText,
  excludedLines: Set<number>,
): string[] {
  const notes: string[] = [];
  let followsBeforeLine = false;
  let nextLineIndex = 0;
  for (const { lineIndex, text } of lines) {
    if (lineIndex < nextLineIndex) continue;
    const fields = text.split(FIELD_SEPARATOR_PATTERN);
    const field = fields.find((candidate) => TENTATIVE_KEY_PATTERN.test(candidate)) ?? "";
    const [definiteKey] = (fields.length === 1 && DEPENDENCY_LINE_PATTERN.exec(field)) || [];
    const key = definiteKey ?? TENTATIVE_KEY_PATTERN.exec(field)?.[0];
    const isComparison: boolean = followsBeforeLine && /^[*_]*after/i.test(field);
    followsBeforeLine = BEFORE_LINE_PATTERN.test(text) || (followsBeforeLine && !isComparison);
    if (!key || isComparison) {
      if (!entry.isCompleted && (isComparison ? field !== key : DEPENDENCY_MENTION_PATTERN.test(text)))
        notes.push(formatUnusedDependencyNote(lineIndex, text));
      continue;
    }
    const items = field === key ? listDependencyItems(blocks, lineIndex) : [];
    // A capitalized key without a value is a label for what follows, such as a code block.
    if (field === key && items.length === 0 && key !== "after:") continue;
    for (const item of [{ lineIndex, text: field.slice(key.length) }, ...items]) {
      const reference: DependencyReference = { text: item.text, location: formatLineLocation(item.lineIndex) };
      entry.dependencies.push({ ...reference, isTentative: !definiteKey });
      if (definiteKey) excludedLines.add(item.lineIndex);
      nextLineIndex = item.lineIndex + 1;
    }
  }
  return notes;
}

/** Returns the list items below the dependency line at `keyIndex`, which has no value of its own. */
function listDependencyItems({ lines }: MarkdownBlocks, keyIndex: number): { lineIndex: number; text: string }[] {
  const getIndent = (index: number): number => lines[index]?.search(/\S/) ?? 0;
  const keyLine = lines[keyIndex]?.trim() ?? "";
  const minIndent = getIndent(keyIndex) + Number(!TENTATIVE_KEY_PATTERN.test(keyLine));
  const skipsBlankLine = lines[keyIndex + 1]?.trim() === "" && !/^[*_]*after/i.test(keyLine);
  const items = [];
  for (let lineIndex = keyIndex + 1 + Number(skipsBlankLine); getIndent(lineIndex) >= minIndent; lineIndex++) {
    const text = /^\s*[-*+][ \u00a0](?!\[)(.*)$/.exec(lines[lineIndex] ?? "")?.[1];
    if (text === undefined || isTaskMetadataLine(text)) break;
    items.push({ lineIndex, text });
  }
  return items;
}

/** Returns a note for the first of `lines` that resembles a dependency. */
export function listDependencyMentionNotes(lines: ParagraphLine[]): string[] {
  const line = lines.find(({ text }) => DEPENDENCY_MENTION_PATTERN.test(text) || DEPENDENCY_LINE_PATTERN.test(text));
  return line ? [formatUnusedDependencyNote(line.lineIndex, line.text)] : [];
}

/** Returns a note for the first section that describes dependencies in prose. */
export function listOrderSectionNotes({ headings }: MarkdownBlocks): string[] {
  const heading = headings.find(({ text }) =>
    /^(?:task |phase )?(?:dependenc(?:ies|y graph)|execution order|depends on)\b/i.test(text),
  );
  return heading ? [formatUnusedDependencyNote(heading.start, heading.text)] : [];
}

const formatUnusedDependencyNote = (lineIndex: number, text: string): string =>
  `${formatLineLocation(lineIndex)}: "${toSingleLine(text, 80)}" is kept as text, and is not a dependency`;

/**
 * Sets the `step` of each entry if the numbering or the phases of `tasks` imply an order, and returns whether they do.
 * Numbered tasks are one step each, except adjacent ones with a parallel marker. Otherwise each phase is one step.
 */
export function assignImpliedSteps(tasks: TaskText[]): boolean {
  const findPhase = (block: TaskBlock): TaskBlock | undefined =>
    [block, ...listAncestors(block)].findLast(({ title }) => isPhaseTitle(title));
  const isNumbered = ({ title, listItem, parent }: TaskBlock): boolean => {
    if (!listItem) return isOrdinalTitle(title) || Boolean(findLabel(title) && (parent || isPhaseTitle(title)));
    if (!listItem.checkbox) return parent !== undefined && listItem.number !== null;
    return isOrdinalTitle(title) || /^\d/.test(findLabel(title) ?? "");
  };
  const blocks = tasks.map(({ taskBlock }) => taskBlock);
  const isSequence = blocks.filter(isNumbered).length * 2 > blocks.length;
  if (!isSequence && new Set(blocks.map(findPhase).filter(Boolean)).size < 2) return false;
  // With parallel markers or phases, a declared dependency adds to the order. Otherwise it replaces the order.
  const isOrderBinding = !isSequence || blocks.some(({ title }) => hasParallelMarker(title) || hasSequenceId(title));
  let step = 0;
  for (const [index, { taskBlock: block, entry }] of tasks.entries()) {
    const previous = blocks[index - 1] ?? block;
    const sharesStep = isSequence
      ? previous.parent === block.parent && hasParallelMarker(previous.title) && hasParallelMarker(block.title)
      : findPhase(previous) === findPhase(block);
    if (!sharesStep) step++;
    entry.step = { index: step, isBinding: isOrderBinding };
  }
  return true;
}
