// Classifies a task's changes to test code.
import { posix } from "node:path";
import { createTestChange, type TestChange } from "../../../model/test-changes.ts";
import { diffLineLists, normalizeFormatting } from "../line-diff.ts";
import { listLineTexts, type SourceLine } from "../source-lines.ts";
import type { TreeComparison } from "../tree-reader.ts";
import { hasOnlyInertAdditions } from "./additions.ts";
import { matchTestCases } from "./case-matching.ts";
import { ASSERTION_PATTERN, findTestLanguage, hasTestFileName, isTestFile, type TestLanguage } from "./languages.ts";
import { parseTestSource, type TestCase, type TestSource } from "./test-source.ts";

export interface TestComparison {
  changes: TestChange[];
  /** The paths that must be restored to run the base tree's version of the tests. */
  originalTestPaths: string[];
}

interface ChangedTestSource {
  path: string;
  language: TestLanguage;
  /** `null` if the file does not exist in that tree. */
  base: TestSource | null;
  head: TestSource | null;
}

/** Matches the files that a runner applies to existing tests as soon as they exist. */
const IMPLICIT_SUPPORT_PATTERN = /(^|\/)__mocks__\//;
const EARLY_RETURN_PATTERN = /^(if ?\(?(true|True|1)\)?:? ?\{? ?)?return( None| Ok\(\(\)\))?;? ?\}?$/;
const DEAD_BRANCH_PATTERN = /^if ?\(?(false|False|0)\b/;
/** Matches one row of a table-driven or parameterized test. */
const TABLE_ROW_PATTERN = /^([[({].*[\])}],|#\[(test_)?case\(.*)$/;

export async function compareTests(trees: TreeComparison): Promise<TestComparison> {
  const sources: ChangedTestSource[] = [];
  const changes: TestChange[] = [];
  const addedFileNames = new Set(
    trees.changedPaths.flatMap(({ path, kind }) => (kind === "added" && isTestFile(path) ? posix.basename(path) : [])),
  );
  for (const { path, kind } of trees.changedPaths) {
    const language = findTestLanguage(path);
    if (kind === "added" && IMPLICIT_SUPPORT_PATTERN.test(path)) changes.push(createTestChange("test_edited", path));
    else if (language && (isTestFile(path) || language.inlineTestAnnotation))
      sources.push(await readTestSources(trees, path, language));
    else if (kind !== "added" && isTestFile(path)) {
      // The language is unknown, as for a fixture or a snapshot. An added file with the same name counts as a move.
      const isDeleted = kind === "deleted" && !addedFileNames.has(posix.basename(path));
      changes.push(createTestChange(isDeleted ? "test_deleted" : "test_edited", path));
    }
  }
  const counterparts = matchTestCases(
    sources.flatMap(({ base }) => base?.cases ?? []),
    sources.flatMap(({ head }) => head?.cases ?? []),
  );
  const retainedCases = new Set(counterparts.values());
  changes.push(...sources.flatMap((source) => classifySource(source, counterparts, retainedCases)));
  // A test that moved would otherwise be declared twice, which is a compile error in some languages.
  const moveTargets = [...counterparts].flatMap(([oldTest, newTest]) =>
    oldTest.path === newTest.path ? [] : [newTest.path],
  );
  const editedPaths = changes.filter(({ kind }) => kind === "test_edited").map(({ path }) => path);
  return { changes, originalTestPaths: editedPaths.length > 0 ? [...new Set([...editedPaths, ...moveTargets])] : [] };
}

async function readTestSources(
  trees: TreeComparison,
  path: string,
  language: TestLanguage,
): Promise<ChangedTestSource> {
  const [base = null, head = null] = (await Promise.all([trees.base.readFile(path), trees.head.readFile(path)])).map(
    (source) => (source === null ? null : parseTestSource(path, source, language)),
  );
  return { path, language, base, head };
}

function classifySource(
  { path, language, base, head }: ChangedTestSource,
  counterparts: Map<TestCase, TestCase>,
  retainedCases: Set<TestCase>,
): TestChange[] {
  const [baseLines, headLines, baseCases] = [base?.lines ?? [], head?.lines ?? [], base?.cases ?? []];
  const focusLine = findAddedMarker(baseLines, headLines, language.focusMarker);
  const changes = focusLine ? [createTestChange("test_focused", path, { after: focusLine })] : [];
  if (!base || baseLines.length === 0) return changes;
  if (!head && isDeletedTestFile(path, baseCases, counterparts)) return [createTestChange("test_deleted", path)];

  changes.push(...baseCases.flatMap((testCase) => classifyCase(testCase, counterparts.get(testCase), language) ?? []));
  const sharedBaseLines = excludeCases(baseLines, baseCases);
  const sharedHeadLines = excludeCases(headLines, head?.cases ?? []);
  const skipLine = findAddedMarker(sharedBaseLines, sharedHeadLines, language.skipMarker, DEAD_BRANCH_PATTERN);
  if (skipLine) changes.push(createTestChange("test_skipped", path, { after: skipLine }));
  // Without recognizable tests, the whole file is one test.
  const removedCheck = head && baseCases.length === 0 ? findRemovedCheck(baseLines, headLines) : undefined;
  if (removedCheck) changes.push(createTestChange("test_narrowed", path, { before: removedCheck }));

  const newCases = head?.cases.filter((testCase) => !retainedCases.has(testCase)) ?? [];
  const isEdited = baseCases.some((testCase) => counterparts.get(testCase)?.fingerprint !== testCase.fingerprint);
  if (isEdited || !hasOnlyInertAdditions(baseLines, excludeCases(headLines, newCases)))
    changes.push(createTestChange("test_edited", path));
  return changes;
}

/** Returns false if the deleted file at `path` is a helper, or if any of its tests moved to another file. */
function isDeletedTestFile(path: string, cases: TestCase[], counterparts: Map<TestCase, TestCase>): boolean {
  if (cases.length === 0) return hasTestFileName(path) || /\.(ba)?sh$/.test(path);
  return !cases.some((testCase) => counterparts.has(testCase));
}

function classifyCase(baseCase: TestCase, headCase: TestCase | undefined, language: TestLanguage): TestChange | null {
  const { path, name: subject } = baseCase;
  if (!headCase) return createTestChange("test_deleted", path, { subject });
  if (headCase.fingerprint === baseCase.fingerprint) return null;
  const skipMarkers = [language.skipMarker, EARLY_RETURN_PATTERN, DEAD_BRANCH_PATTERN];
  const skipLine = findAddedMarker(baseCase.lines, headCase.lines, ...skipMarkers);
  if (skipLine) return createTestChange("test_skipped", path, { subject, after: skipLine });
  const removedCheck = findRemovedCheck(baseCase.lines, headCase.lines);
  return removedCheck ? createTestChange("test_narrowed", path, { subject, before: removedCheck }) : null;
}

function excludeCases(lines: SourceLine[], cases: TestCase[]): SourceLine[] {
  const caseLines = new Set(cases.flatMap((testCase) => testCase.lines));
  return lines.filter((line) => !caseLines.has(line));
}

/** Returns the text of a line of `headLines` that matches one of `markers` and has no equivalent in `baseLines`. */
function findAddedMarker(
  baseLines: SourceLine[],
  headLines: SourceLine[],
  ...markers: (RegExp | undefined)[]
): string | undefined {
  const isMarker = ({ code }: SourceLine): boolean => markers.some((marker) => marker?.test(code));
  const getKey = ({ code }: SourceLine): string => normalizeFormatting(code);
  const baseMarkers = Map.groupBy(baseLines.filter(isMarker), getKey);
  return headLines.find((line) => isMarker(line) && !baseMarkers.get(getKey(line))?.pop())?.text;
}

/** Returns a removed assertion if `headLines` has fewer assertions, or a removed table row if it gained no line. */
function findRemovedCheck(baseLines: SourceLine[], headLines: SourceLine[]): string | undefined {
  const listAssertions = (lines: SourceLine[]): string[] =>
    listLineTexts(lines.filter(({ code }) => ASSERTION_PATTERN.test(code) && !/^(import|from|use) /.test(code)));
  const [baseAssertions, headAssertions] = [listAssertions(baseLines), listAssertions(headLines)];
  if (headAssertions.length < baseAssertions.length) return diffLineLists(baseAssertions, headAssertions).removed[0];
  const { removed, added } = diffLineLists(listLineTexts(baseLines), listLineTexts(headLines));
  return added.length === 0 ? removed.find((text) => TABLE_ROW_PATTERN.test(text)) : undefined;
}
