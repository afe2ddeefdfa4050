// Finds each test of the base tree in the head tree, even if it was renamed or moved to another file.
import { hasTestFileName, isTestFile } from "./languages.ts";
import type { TestCase } from "./test-source.ts";

/** The share of a test's lines that a renamed and edited version must retain. */
const MIN_SIMILARITY = 0.6;
/** Bounds the quadratic search for similar tests. */
const MAX_SIMILARITY_COMPARISONS = 100_000;

/** In order of preference. Two tests match if one of these functions returns the same key for both. */
const MATCH_KEYS: ((testCase: TestCase) => string)[] = [
  ({ path, name, fingerprint }) => `${path}\0${name}\0${fingerprint}`,
  ({ path, name }) => `${path}\0${name}`,
  ({ fingerprint }) => fingerprint,
  ({ name }) => name,
];

/** Maps each of `baseCases` to its counterpart in `headCases`. A deleted test has no entry. */
export function matchTestCases(baseCases: TestCase[], headCases: TestCase[]): Map<TestCase, TestCase> {
  const counterparts = new Map<TestCase, TestCase>();
  const unmatchedCases = new Set(headCases);
  const matchRemainingCases = (listCandidates: (baseCase: TestCase) => TestCase[]): void => {
    for (const baseCase of baseCases.filter((testCase) => !counterparts.has(testCase))) {
      const match = listCandidates(baseCase).find(
        (headCase) => unmatchedCases.has(headCase) && isCollected(baseCase, headCase),
      );
      if (match && unmatchedCases.delete(match)) counterparts.set(baseCase, match);
    }
  };
  for (const getKey of MATCH_KEYS) {
    const casesByKey = Map.groupBy(unmatchedCases, getKey);
    matchRemainingCases((baseCase) => casesByKey.get(getKey(baseCase)) ?? []);
  }
  if ((baseCases.length - counterparts.size) * unmatchedCases.size <= MAX_SIMILARITY_COMPARISONS)
    matchRemainingCases((baseCase) => [...unmatchedCases].filter((headCase) => isSimilar(baseCase, headCase)));
  return counterparts;
}

/** Returns false if the test moved from a file that a runner collects by name to one that it may not collect. */
const isCollected = (baseCase: TestCase, headCase: TestCase): boolean =>
  !hasTestFileName(baseCase.path) || hasTestFileName(headCase.path) || !isTestFile(headCase.path);

function isSimilar(baseCase: TestCase, headCase: TestCase): boolean {
  const bodyLines = baseCase.lines.filter((line) => line !== baseCase.header && /\w/.test(line.text));
  const headTexts = new Set(headCase.lines.map(({ text }) => text));
  return bodyLines.filter(({ text }) => headTexts.has(text)).length / bodyLines.length >= MIN_SIMILARITY;
}
