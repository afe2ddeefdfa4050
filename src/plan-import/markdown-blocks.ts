// Parses the block structure of Markdown. Inline markup is not parsed, so briefs keep their source text.
import markdownIt, { type StateBlock, type Token } from "markdown-it";
import { createMalformedInputError } from "./outline.ts";
import { parseIdLine, TASK_SETTINGS_SYNTAX } from "./settings-lines.ts";

const MAX_LINES = 1_000_000;
const MAX_TOKENS = 2_000_000;
const MAX_LIST_DEPTH = 20;
/** The marks `-`, `~`, `/` and `>` mean that work is in progress. */
const CHECKBOX_PATTERN = /^\[([ xX✓✔✅~/>-]?)\](?![(:[])(\\?\*(?= ))?/u;
const COLOR_CODE_PATTERN = new RegExp(`${RegExp.escape("\x1b")}\\[[\\d;]{0,30}m`, "g");

/** A range of zero-based line indexes. `end` is exclusive. */
export interface LineRange {
  start: number;
  end: number;
}

export interface MarkdownHeading extends LineRange {
  level: number;
  text: string;
}

export interface MarkdownListItem extends LineRange {
  parent: MarkdownListItem | null;
  /** The rendered item number in an ordered list, otherwise `null`. */
  number: number | null;
  /** The first line of the item, without the list marker and the checkbox. */
  text: string;
  checkbox: "open" | "ticked" | null;
  /** True if an asterisk follows the checkbox, as in `- [ ]* Add a test`. */
  isOptional: boolean;
}

/** One line of a paragraph. Code blocks, block quotes and HTML blocks are excluded. */
export interface ParagraphLine {
  lineIndex: number;
  text: string;
  listItem: MarkdownListItem | null;
}

export interface MarkdownBlocks {
  lines: string[];
  headings: MarkdownHeading[];
  listItems: MarkdownListItem[];
  paragraphLines: ParagraphLine[];
}

export const formatLineLocation = (lineIndex: number): string => `line ${lineIndex + 1}`;

/** Matches the key of a dependency line, such as `after: a, b`, `**After:** a` or `Depends on: a`. */
export const DEPENDENCY_LINE_PATTERN = /^[*_]{0,2}(?:after|depends[ _-]?on|blocked[ _-]?by)[*_]{0,2} ?:[*_]{0,2}/i;

/** Returns true if `text` is a dependency line or a settings line. */
export const isTaskMetadataLine = (text: string): boolean =>
  DEPENDENCY_LINE_PATTERN.test(text) || Boolean(TASK_SETTINGS_SYNTAX.findKey(text) ?? parseIdLine(text));

const parser = markdownIt("commonmark", { maxNesting: 4 * MAX_LIST_DEPTH }).disable(["inline", "reference"]);
parser.block.ruler.before("code", "limits", enforceParserLimits);
parser.block.ruler.at("blockquote", skipBlockQuote, { alt: ["paragraph", "list"] });

export function parseBlocks(text: string): MarkdownBlocks {
  const lines = text.split("\n", MAX_LINES + 1);
  if (lines.length > MAX_LINES)
    throw createMalformedInputError(formatLineLocation(MAX_LINES), "the file has too many lines", "split it");
  const blocks: MarkdownBlocks = { lines, headings: [], listItems: [], paragraphLines: [] };
  const openItems: MarkdownListItem[] = [];
  const nextItemNumbers: (number | null)[] = [];
  const tokens = parser.parse(normalizeMarkup(text), {});
  for (const [index, token] of tokens.entries()) {
    const [start, end] = token.map ?? [0, 0];
    const item = openItems.at(-1) ?? null;
    const content = tokens[index + 1]?.content ?? "";
    if (token.type === "bullet_list_open") nextItemNumbers.push(null);
    else if (token.type === "ordered_list_open") nextItemNumbers.push(Number(token.attrGet("start") ?? 1));
    else if (token.type.endsWith("_list_close")) nextItemNumbers.pop();
    else if (token.type === "list_item_close") openItems.pop();
    else if (token.type === "list_item_open") {
      const number = nextItemNumbers.pop() ?? null;
      nextItemNumbers.push(number === null ? null : number + 1);
      openItems.push({ start, end, parent: item, number, text: "", checkbox: null, isOptional: false });
      blocks.listItems.push(openItems.at(-1) as MarkdownListItem);
    } else if (token.type === "heading_open" && !item && !isThematicBreak(token, content)) {
      blocks.headings.push({ start, end, level: Number(token.tag.slice(1)), text: content });
    } else if (token.type === "paragraph_open" || token.type === "heading_open")
      addParagraphLines(blocks, content, start, item);
    else assertBlockClosed(token, lines);
  }
  return blocks;
}

/**
 * Corrects what would hide a heading or a dependency: no-break spaces, a terminal's color codes, a missing space after
 * `##`, and a full-width colon. `MarkdownBlocks.lines` keeps the original text, so briefs are unchanged.
 */
const normalizeMarkup = (text: string): string =>
  text
    .replaceAll("\u00a0", " ")
    .replace(COLOR_CODE_PATTERN, "")
    .replace(/^#{2,6}(?=[\p{L}\d])/gmu, "$& ")
    .replace(/^([ \t*_-]{0,20}(?:after|depends on|blocked by)[*_]{0,2})\uff1a/gim, "$1:");

function addParagraphLines(
  { paragraphLines }: MarkdownBlocks,
  content: string,
  start: number,
  item: MarkdownListItem | null,
): void {
  const lines = content.split("\n").map((line) => line.trim());
  for (const [offset, text] of lines.entries())
    paragraphLines.push({ lineIndex: start + offset, text, listItem: item });
  if (item?.start !== start) return;
  const [checkboxText = "", mark, optionalMark] = CHECKBOX_PATTERN.exec(content) ?? [];
  item.checkbox = mark === undefined ? null : /[xX✓✔✅]/u.test(mark) ? "ticked" : "open";
  item.isOptional = optionalMark !== undefined;
  item.text = (lines[0] ?? "").slice(checkboxText.length).trim();
}

/**
 * Returns true for dashes below a multi-line paragraph or a metadata line. CommonMark parses them as a setext heading,
 * but they are intended as a thematic break.
 */
const isThematicBreak = ({ markup }: Token, content: string): boolean =>
  markup === "-" && (content.includes("\n") || isTaskMetadataLine(content));

/** Throws if the token is an unclosed code fence or HTML comment, which would hide all subsequent tasks. */
function assertBlockClosed({ type, map, content, markup, level }: Token, lines: string[]): void {
  if (!map || level > 0) return;
  const lastLine = lines[map[1] - 1] ?? "";
  const isUnclosedFence = type === "fence" && !(map[1] - map[0] > 1 && lastLine.trim().startsWith(markup));
  const isUnclosedComment = type === "html_block" && content.trimStart().startsWith("<!--") && !content.includes("-->");
  if (!isUnclosedFence && !isUnclosedComment) return;
  const blockKind = isUnclosedFence ? "code fence" : "comment";
  throw createMalformedInputError(
    formatLineLocation(map[0]),
    `this ${blockKind} is never closed`,
    `close it with ${isUnclosedFence ? markup : "-->"}`,
  );
}

/**
 * A block rule that throws on excessive nesting or token count. Beyond `maxNesting`, markdown-it silently drops the
 * remaining input.
 */
function enforceParserLimits({ level, tokens }: StateBlock, lineIndex: number): boolean {
  if (level > 2 * MAX_LIST_DEPTH)
    throw createMalformedInputError(
      formatLineLocation(lineIndex),
      `lists are nested more than ${MAX_LIST_DEPTH} deep`,
      "flatten them",
    );
  if (tokens.length > MAX_TOKENS)
    throw createMalformedInputError(formatLineLocation(lineIndex), "the file has too many items", "split it");
  return false;
}

/**
 * A block rule that skips a block quote line. Quotes contain no tasks, and the built-in rule can take quadratic time.
 */
function skipBlockQuote(state: StateBlock, lineIndex: number, _end: number, silent: boolean): boolean {
  const isQuote = state.src[(state.bMarks[lineIndex] ?? 0) + (state.tShift[lineIndex] ?? 0)] === ">";
  if (isQuote && !silent) state.line = lineIndex + 1;
  return isQuote;
}
