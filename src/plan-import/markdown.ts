import { ArcError } from "../model/errors.ts";
import { getItemKind, ID_PATTERN } from "../model/ids.ts";
import { formatCount, toSingleLine } from "../model/text.ts";
import {
  formatLineLocation,
  type LineRange,
  type MarkdownBlocks,
  type MarkdownHeading,
  type MarkdownListItem,
  parseBlocks,
} from "./markdown-blocks.ts";
import {
  applyDependencyLines,
  assignImpliedSteps,
  listDependencyMentionNotes,
  listOrderSectionNotes,
  parseTitleDependencies,
  type TaskText,
} from "./markdown-order.ts";
import { buildPlanStructure, listAncestors, mapLinesToBlocks, type TaskBlock } from "./markdown-structure.ts";
import { selectTasks } from "./markdown-tasks.ts";
import { findLabel, hasCompletionMarker } from "./markdown-titles.ts";
import type { OutlineEntry, PlanOutline, TaskMarker } from "./outline.ts";
import { PLAN_SETTINGS_SYNTAX, parseIdLine, parseJsonString, TASK_SETTINGS_SYNTAX } from "./settings-lines.ts";

/** The info string of a code fence whose content is a whole brief or request. */
export const VERBATIM_FENCE_INFO = "arc-text";

const FRONT_MATTER_PATTERN = /^\s*(---|\+\+\+)[ \t]*\n(?=\s*[\w"'-]+ ?[:=])((?:[^\n]*\n){1,1000}?)\1[ \t]*(?=\n|$)/;
const COMPLETED_STATUS_PATTERN = /^[*_]{0,2}status[*_]{0,2}:[^\p{L}]{0,10}(?:done|completed?)[^\p{L}]*$/iu;

/**
 * Parses a `# plan` heading followed by task sections or a list. Lines outside every task become the plan's `request`.
 */
export function parseMarkdownOutline(text: string, marker?: TaskMarker): PlanOutline {
  const [frontMatter = "", , frontMatterBody = ""] = FRONT_MATTER_PATTERN.exec(text) ?? [];
  const blocks = parseBlocks(frontMatter.replace(/[^\n]+/g, "") + text.slice(frontMatter.length));
  const titleHeading = blocks.headings.find(({ level }) => level === 1);
  const excludedLines = new Set<number>(titleHeading ? listLineIndexes(titleHeading) : []);
  const settings = titleHeading && parsePlanSettings(blocks, titleHeading, excludedLines);
  const { taskBlocks, isExplicit, notes } = selectTasks(buildPlanStructure(blocks), marker ?? (settings && "h2"));
  if (taskBlocks.length === 0 && !settings)
    throw new ArcError("refused", "it has no task", "write each task as a `## heading` or as a `- [ ]` item");

  const blocksByLine = mapLinesToBlocks(blocks.lines.length, taskBlocks);
  const linesByBlock = Map.groupBy(blocks.paragraphLines, ({ lineIndex }) => blocksByLine[lineIndex]);
  const itemsByBlock = Map.groupBy(blocks.listItems, ({ start }) => blocksByLine[start]);
  const lineNotes: string[][] = [];
  const tasks = taskBlocks.map((taskBlock): TaskText => {
    const { listItem: taskItem, titleRange } = taskBlock;
    const { own: lines = [], nested: nestedLines = [] } = Object.groupBy(
      (linesByBlock.get(taskBlock) ?? []).filter(({ lineIndex }) => lineIndex >= titleRange.end),
      ({ listItem: item }) => (item === taskItem || (item?.parent === taskItem && !item?.checkbox) ? "own" : "nested"),
    );
    const task = { taskBlock, lines, entry: createOutlineEntry(taskBlock, isExplicit) };
    const subItems = (itemsByBlock.get(taskBlock) ?? []).filter((item) => item !== taskItem && item.checkbox);
    if (taskItem) task.entry.subLabels = subItems.flatMap((item) => findLabel(item.text) ?? []);
    if (!isExplicit) lineNotes.push(inferCompletion(task, subItems));
    for (const lineIndex of listLineIndexes(titleRange)) excludedLines.add(lineIndex);
    lineNotes.push(applyDependencyLines(blocks, task, excludedLines), applySettingLines(blocks, task, excludedLines));
    if (!task.entry.isCompleted) lineNotes.push(listDependencyMentionNotes(nestedLines));
    return task;
  });
  const optionalItems = isExplicit
    ? []
    : blocks.listItems.filter((item) => item.isOptional && item.checkbox === "open");
  for (const lineIndex of optionalItems.flatMap(listLineIndexes)) excludedLines.add(lineIndex);

  const bodies = Map.groupBy(
    blocks.lines.keys().filter((lineIndex) => !excludedLines.has(lineIndex)),
    (lineIndex) => blocksByLine[lineIndex],
  );
  const buildBody = (block?: TaskBlock): string =>
    joinBodyLines(
      (bodies.get(block) ?? []).map((lineIndex) => blocks.lines[lineIndex] as string),
      Boolean(block?.listItem),
    );
  for (const { taskBlock, entry } of tasks) entry.body = buildBody(taskBlock);
  const entries = tasks.map(({ entry }) => entry);
  if (settings) extractExternalDependencies(entries);
  const hasAfterLine = tasks.some(({ lines }) => lines.some((line) => line.text.startsWith("after:")));
  const usesListItems = taskBlocks.some(({ listItem }) => listItem?.checkbox);
  return {
    title: (settings && parseJsonString(titleHeading.text)) || titleHeading?.text || findTitleField(frontMatterBody),
    request: buildBody(),
    settings,
    entries,
    isSequential: !isExplicit && !hasAfterLine && assignImpliedSteps(tasks),
    notes: [
      ...notes,
      ...(usesListItems ? listUnassignedItemNotes(blocks, blocksByLine) : []),
      ...listOrderSectionNotes(blocks),
      ...listOptionalItemNotes(optionalItems),
      ...listDependencyMentionNotes(linesByBlock.get(undefined) ?? []),
      ...lineNotes.flat(),
    ],
  };
}

const listLineIndexes = ({ start, end }: LineRange): number[] =>
  Array.from({ length: end - start }, (_, offset) => start + offset);

const findTitleField = (frontMatter: string): string | null =>
  /^title ?[:=](.*)$/im
    .exec(frontMatter)?.[1]
    ?.trim()
    .replace(/^(["'])(.*)\1$/, "$2") || null;

/**
 * Returns the settings of an exported plan, whose title is followed by an `id:` line, and adds their lines to
 * `excludedLines`. Returns `undefined` for any other file.
 */
function parsePlanSettings(
  { lines }: MarkdownBlocks,
  titleHeading: MarkdownHeading,
  excludedLines: Set<number>,
): PlanOutline["settings"] {
  let settings: PlanOutline["settings"];
  for (let lineIndex = titleHeading.end; lineIndex < lines.length; lineIndex++) {
    const text = lines[lineIndex] as string;
    if (text.trim() === "") continue;
    if (!settings && getItemKind(parseIdLine(text) ?? "") === "plan") settings = {};
    else if (settings && PLAN_SETTINGS_SYNTAX.findKey(text))
      settings = PLAN_SETTINGS_SYNTAX.applyLine(settings, text, formatLineLocation(lineIndex));
    else break;
    excludedLines.add(lineIndex);
  }
  return settings;
}

function createOutlineEntry({ start, title, isChecked, listItem }: TaskBlock, isExplicit: boolean): OutlineEntry {
  const location = formatLineLocation(start);
  const label = findLabel(title) ?? listItem?.number?.toString();
  const quotedTitle = isExplicit ? parseJsonString(title) : null;
  return {
    ...(quotedTitle ? { title: quotedTitle, dependencies: [] } : parseTitleDependencies(title, location, isExplicit)),
    location,
    body: "",
    isCompleted: isChecked || Boolean(listItem?.isOptional),
    isOmitted: !isChecked && listItem?.isOptional,
    labels: label ? [label] : [],
  };
}

/**
 * Marks a task without a checkbox as completed if its text indicates completion and no sub-item is open. Returns a note
 * if it does.
 */
function inferCompletion({ taskBlock, entry, lines }: TaskText, subItems: MarkdownListItem[]): string[] {
  if (entry.isCompleted || taskBlock.listItem?.checkbox) return [];
  const isMarkedDone =
    [taskBlock, ...listAncestors(taskBlock)].some(({ title, isChecked }) => isChecked || hasCompletionMarker(title)) ||
    lines.slice(0, 5).some(({ text, listItem }) => !listItem?.parent && COMPLETED_STATUS_PATTERN.test(text));
  const areAllStepsDone = subItems.length > 0 && subItems.every(({ checkbox }) => checkbox === "ticked");
  entry.isCompleted = isMarkedDone || areAllStepsDone;
  const reason = isMarkedDone ? "it is marked as done" : "all of its items are checked";
  return entry.isCompleted ? [`${entry.location}: skipped "${toSingleLine(entry.title, 60)}", because ${reason}`] : [];
}

/**
 * Applies to `entry` the settings lines that only blank lines and `excludedLines` separate from its title, and adds them
 * to `excludedLines`. Returns a note for each other settings line, which stays in the brief.
 */
function applySettingLines(
  blocks: MarkdownBlocks,
  { taskBlock, entry, lines }: TaskText,
  excludedLines: Set<number>,
): string[] {
  const notes: string[] = [];
  let nextLineIndex = taskBlock.titleRange.end;
  for (const { lineIndex, text } of lines) {
    const id = entry.id ? undefined : parseIdLine(text);
    const key = id ? "id" : TASK_SETTINGS_SYNTAX.findKey(text);
    if (!key || (entry.isCompleted && !id && !entry.id)) continue;
    while (nextLineIndex < lineIndex && (excludedLines.has(nextLineIndex) || !blocks.lines[nextLineIndex]?.trim()))
      nextLineIndex++;
    const location = formatLineLocation(lineIndex);
    if (nextLineIndex !== lineIndex) {
      notes.push(`${location}: this ${key}: line is not directly under its task's title, so it stays in the brief`);
      continue;
    }
    if (id) entry.id = id;
    else entry.settings = TASK_SETTINGS_SYNTAX.applyLine(entry.settings ?? {}, text, location);
    excludedLines.add(lineIndex);
  }
  return notes;
}

/** Moves each full task id that no entry has from `dependencies` to `externalDependencyIds`. */
function extractExternalDependencies(entries: OutlineEntry[]): void {
  const ids = new Set(entries.map(({ id }) => id));
  for (const entry of entries)
    entry.dependencies = entry.dependencies.flatMap((reference) => {
      const names = reference.text.split(",").map((name) => name.trim());
      const externalIds = new Set(names.filter((name) => ID_PATTERN.test(name) && !ids.has(name)));
      if (externalIds.size === 0) return [reference];
      entry.externalDependencyIds = [...(entry.externalDependencyIds ?? []), ...externalIds];
      return [{ ...reference, text: names.filter((name) => !externalIds.has(name)).join(", ") }];
    });
}

/** Joins `lines` without the surrounding blank lines, and removes the verbatim fence if it encloses all of them. */
function joinBodyLines(lines: string[], shouldDedent: boolean): string {
  const isNonBlank = (line: string): boolean => line.trim() !== "";
  const body = lines.slice(Math.max(0, lines.findIndex(isNonBlank)), lines.findLastIndex(isNonBlank) + 1);
  const [openingLine, fence = ""] = /^(`{3,})\S+(?=\s*$)/.exec(body[0] ?? "") ?? [];
  const closingIndex = body.findIndex((line, index) => index > 0 && line.trim() === fence);
  if (openingLine === fence + VERBATIM_FENCE_INFO && closingIndex > 0)
    return body.toSpliced(closingIndex, 1).slice(1).join("\n");
  const indents = shouldDedent ? body.filter(isNonBlank).map((line) => line.search(/\S/)) : [0];
  const minIndent = indents.reduce((a, b) => Math.min(a, b), Number.MAX_SAFE_INTEGER);
  return body
    .map((line) => line.slice(minIndent))
    .join("\n")
    .trimEnd();
}

function listUnassignedItemNotes({ listItems }: MarkdownBlocks, blocksByLine: (TaskBlock | undefined)[]): string[] {
  const checkboxParents = new Set(listItems.filter(({ checkbox }) => checkbox).map(({ parent }) => parent));
  const items = listItems.filter(
    (item) => !item.parent && !item.checkbox && !blocksByLine[item.start] && !checkboxParents.has(item),
  );
  if (!items[0]) return [];
  return [
    `put ${formatCount(items.length, "list item")} with no checkbox in the plan's request, from ${formatLineLocation(items[0].start)}`,
  ];
}

function listOptionalItemNotes(items: MarkdownListItem[]): string[] {
  if (!items[0]) return [];
  return [
    `left out ${formatCount(items.length, "optional item")}, from ${formatLineLocation(items[0].start)}; to include one, delete the * after its checkbox`,
  ];
}
