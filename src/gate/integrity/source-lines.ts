// Splits source code into lines and indented blocks, which approximates its structure in every supported language.

export interface SourceLine {
  /** The zero-based line number. */
  index: number;
  /** The trimmed line, without comments. Never empty. */
  text: string;
  /** `text` with the content of each string literal removed. */
  code: string;
  /** `Infinity` for a line that starts inside a string literal. */
  indentation: number;
}

/** Matches the string literals and, in the group `comment`, the comments of a language. */
export type LexicalSyntax = RegExp;

const createSyntax = (comment: RegExp, ...literals: RegExp[]): LexicalSyntax =>
  new RegExp([`(?<comment>${comment.source})`, ...literals.map(({ source }) => source)].join("|"), "g");

// Every closing delimiter is optional, so that an unterminated token is scanned only once.
const SLASH_COMMENT = /\/\/(?!go:build| \+build).*|\/\*[\s\S]*?(?:\*\/|$)/;
const DOUBLE_QUOTED = /"(?:[^"\\\n]|\\[\s\S])*"?/;
const SINGLE_QUOTED = /'(?:[^'\\\n]|\\[\s\S])*'?/;
const TRIPLE_QUOTED = /"""[\s\S]*?(?:"""|$)|'''[\s\S]*?(?:'''|$)/;
const REGEXP_LITERAL = /(?<=[(,=:] ?)\/(?:[^/\\\n]|\\.){1,200}\//;

export const SYNTAXES = {
  javascript: createSyntax(SLASH_COMMENT, DOUBLE_QUOTED, SINGLE_QUOTED, /`(?:[^`\\]|\\[\s\S])*`?/, REGEXP_LITERAL),
  go: createSyntax(SLASH_COMMENT, DOUBLE_QUOTED, SINGLE_QUOTED, /`[^`]*`?/),
  rust: createSyntax(
    SLASH_COMMENT,
    /\bb?r(?<hashes>#{0,8})"[\s\S]*?(?:"\k<hashes>|$)/,
    /"(?:[^"\\]|\\[\s\S])*"?/,
    /'\\?.'/,
  ),
  jvm: createSyntax(SLASH_COMMENT, TRIPLE_QUOTED, DOUBLE_QUOTED, SINGLE_QUOTED),
  python: createSyntax(/#.*/, TRIPLE_QUOTED, DOUBLE_QUOTED, SINGLE_QUOTED),
  shell: createSyntax(/(?<!\S)#(?!!).*/, DOUBLE_QUOTED, /'[^'\n]*'?/),
};

const CONTINUATION_MARK = "\0";
/** Matches a line that belongs to the preceding block although it is not indented, such as `});` or `) -> None:`. */
const BLOCK_CONTINUATION_PATTERN = /^([)\]}{]|where\b)/;
const ANNOTATION_PATTERN = /^(@(?!test )|#\[)/;

/** Returns the lines of `source` that contain more than comments. */
export function parseSourceLines(source: string, syntax: LexicalSyntax): SourceLine[] {
  const replaceTokens = (replaceLiteral: (literal: string) => string): string[] =>
    source
      .replace(syntax, (token: string, comment?: string) =>
        comment ? token.replace(/.+/g, "") : replaceLiteral(token),
      )
      .split("\n");
  const codeLines = replaceTokens((literal) => `""${literal.replace(/[^\n]+/g, "").replaceAll("\n", "\n\0")}`);
  return replaceTokens((literal) => literal).flatMap((line, index) => {
    const code = codeLines[index] ?? "";
    const indentation = code.startsWith(CONTINUATION_MARK) ? Number.POSITIVE_INFINITY : line.search(/\S/);
    return line.trim() ? [{ index, text: line.trim(), code: code.trim(), indentation }] : [];
  });
}

export interface SourceBlock {
  /** The first line after the annotations. */
  header: SourceLine;
  /** The annotations, the header and the body. */
  lines: SourceLine[];
}

/** Returns the outermost blocks for which `isMatch` is true. `annotations` is the code of the preceding annotations. */
export function findBlocks(
  lines: SourceLine[],
  isMatch: (header: SourceLine, annotations: string) => boolean,
): SourceBlock[] {
  const blocks: SourceBlock[] = [];
  let startIndex = 0;
  for (let index = 0; index < lines.length;) {
    const header = lines[index] as SourceLine;
    const isAnnotation = ANNOTATION_PATTERN.test(header.code) && !/[{};]$/.test(header.code);
    if (isAnnotation) {
      index = findBlockEnd(lines, index);
      continue;
    }
    const annotations = lines.slice(startIndex, index).map(({ code }) => code);
    const isBlock = Number.isFinite(header.indentation) && isMatch(header, annotations.join("\n"));
    index = isBlock ? findBlockEnd(lines, index) : index + 1;
    if (isBlock) blocks.push({ header, lines: lines.slice(startIndex, index) });
    startIndex = index;
  }
  return blocks;
}

/** Returns the index of the first line after the block that starts at `startIndex`. */
function findBlockEnd(lines: SourceLine[], startIndex: number): number {
  const headerIndentation = lines[startIndex]?.indentation ?? 0;
  for (let index = startIndex + 1; index < lines.length; index++) {
    const { indentation, code } = lines[index] as SourceLine;
    if (indentation < headerIndentation) return index;
    if (indentation === headerIndentation && !BLOCK_CONTINUATION_PATTERN.test(code)) return index;
  }
  return lines.length;
}

export const listLineTexts = (lines: SourceLine[]): string[] => lines.map(({ text }) => text);
