// Extracts the test code and the test cases of one file.
import { normalizeFormatting } from "../line-diff.ts";
import { findBlocks, listLineTexts, parseSourceLines, type SourceBlock, type SourceLine } from "../source-lines.ts";
import { findTestLanguage, isTestFile, type TestLanguage } from "./languages.ts";

export interface TestCase extends SourceBlock {
  path: string;
  name: string;
  /** The normalized text of the test without its name, which identifies it after a rename. */
  fingerprint: string;
}

export interface TestSource {
  /** All lines of a test file, or the lines of the inline tests of a source file. */
  lines: SourceLine[];
  cases: TestCase[];
}

/** A longer line is generated or minified, and is not matched against the patterns of a language. */
const MAX_HEADER_LENGTH = 1000;
const DECLARED_NAME_PATTERN = /(?:`(.+?)`|(\w+))(?:<.*>)?\s*\(/;

export function parseTestSource(path: string, source: string, language: TestLanguage): TestSource {
  const allLines = parseSourceLines(source, language.syntax);
  const lines = isTestFile(path) ? allLines : findInlineTestBlocks(allLines, language).flatMap((block) => block.lines);
  const isTestHeader = ({ text }: SourceLine, annotations: string): boolean =>
    text.length < MAX_HEADER_LENGTH &&
    (language.testHeader.test(text) || !!language.testAnnotation?.test(`${annotations}\n${text}`));
  const cases = findBlocks(lines, isTestHeader).map((block) => {
    const name = getTestName(block, language);
    const fingerprint = normalizeFormatting(listLineTexts(block.lines).join("\n").replace(name, ""));
    return { ...block, path, name, fingerprint };
  });
  return { lines, cases: listCollectedCases(cases, lines, language) };
}

/** Removes the `cases` that are in an ignored block, or that a later definition replaces. */
function listCollectedCases(cases: TestCase[], lines: SourceLine[], language: TestLanguage): TestCase[] {
  const parentsByLine = new Map<SourceLine, SourceLine | undefined>();
  const ancestors: SourceLine[] = [];
  for (const line of lines) {
    while ((ancestors.at(-1)?.indentation ?? -1) >= line.indentation) ancestors.pop();
    parentsByLine.set(line, ancestors.at(-1));
    ancestors.push(line);
  }
  const casesByKey = new Map<string | TestCase, TestCase>();
  for (const testCase of cases) {
    const parent = parentsByLine.get(testCase.header);
    if (language.ignoredScope?.test(parent?.code ?? "")) continue;
    casesByKey.set(language.isRedefinable ? `${parent?.index} ${testCase.name}` : testCase, testCase);
  }
  return [...casesByKey.values()];
}

function getTestName({ header, lines }: SourceBlock, language: TestLanguage): string {
  const match = language.testHeader.exec(header.text) ?? DECLARED_NAME_PATTERN.exec(header.text);
  const name = match?.slice(1).find(Boolean);
  if (name) return name;
  // A formatter moves a long title to the next line, and a title follows the table of a parameterized test.
  const titleLine = lines.findLast((line) => line.indentation === header.indentation && /^[\]`)]+\(./.test(line.text));
  const text = (titleLine ?? lines[lines.indexOf(header) + 1] ?? header).text.slice(0, MAX_HEADER_LENGTH);
  return /(["'`])(.+?)\1,/.exec(text)?.[2] ?? text.replace(/,$/, "");
}

const findInlineTestBlocks = (lines: SourceLine[], { inlineTestAnnotation }: TestLanguage): SourceBlock[] =>
  findBlocks(lines, ({ code }, annotations) => !!inlineTestAnnotation?.test(`${annotations}\n${code}`));

/** Returns `source` with its inline tests replaced by those of `originalSource`. */
export function restoreInlineTests(path: string, originalSource: string, source: string): string {
  const language = findTestLanguage(path);
  if (!language?.inlineTestAnnotation) return source;
  const listBlocks = (text: string): { header: SourceLine; start: number; end: number }[] =>
    findInlineTestBlocks(parseSourceLines(text, language.syntax), language).map(({ header, lines }) => ({
      header,
      start: lines[0]?.index ?? 0,
      end: (lines.at(-1)?.index ?? 0) + 1,
    }));
  const [originalLines, lines] = [originalSource.split("\n"), source.split("\n")];
  const originalBlocks = listBlocks(originalSource);
  // Replacing from the end keeps the line numbers of the preceding blocks valid.
  for (const { header, start, end } of listBlocks(source).toReversed()) {
    const originalIndex = originalBlocks.findLastIndex((block) => block.header.text === header.text);
    const [originalBlock] = originalIndex < 0 ? [] : originalBlocks.splice(originalIndex, 1);
    lines.splice(
      start,
      end - start,
      originalBlock ? originalLines.slice(originalBlock.start, originalBlock.end).join("\n") : "",
    );
  }
  const removedBlocks = originalBlocks.filter(({ header }) => header.indentation === 0);
  return [...lines, ...removedBlocks.flatMap(({ start, end }) => [...originalLines.slice(start, end), ""])].join("\n");
}
