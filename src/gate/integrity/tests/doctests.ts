// Finds the tests in the documentation of Rust and Python source files.
import { createTestChange, type TestChange } from "../../../model/test-changes.ts";
import type { TreeComparison } from "../tree-reader.ts";

interface Doctest {
  /** The code and the expected output, without the surrounding prose and indentation. */
  fingerprint: string;
  /** Returns top-level code that declares the test again, under a name that `index` makes unique. */
  formatDeclaration(index: number): string;
}

const RUST_DOC_COMMENT_PATTERN = /(?:^[ \t]*\/\/[/!].*\n)+/gm;
const RUST_FENCE_PATTERN = /^ ?```(.*)\n(?:.*\n)*? ?```\s*?$/gm;
/** Matches the info string of a code block that rustdoc compiles. */
const RUST_TEST_INFO_PATTERN = /^(?:[ ,]|rust|no_run|should_panic|compile_fail|edition\d+|E\d+)*$/;
const PYTHON_STRING_PATTERN = /(r?)("""|''')([\s\S]*?)(?:\2|$)/g;
const PYTHON_EXAMPLE_PATTERN = /^[ \t]*>>> .*(?:\n[ \t]*\S.*)*/gm;

const listRustDoctests = (source: string): Doctest[] =>
  (source.match(RUST_DOC_COMMENT_PATTERN) ?? [])
    .flatMap((comment) => [...comment.replace(/^[ \t]*\/\/[/!]|\r/gm, "").matchAll(RUST_FENCE_PATTERN)])
    .filter(([, info = ""]) => RUST_TEST_INFO_PATTERN.test(info))
    .map(([block]) => ({
      fingerprint: block.replace(/^ ?```rust$/m, "```").replace(/\s+/g, ""),
      formatDeclaration: (index) =>
        `${block.replace(/^/gm, "///")}\n#[cfg(doctest)]\nstruct OriginalDoctest${index};\n`,
    }));

const listPythonDoctests = (source: string): Doctest[] =>
  [...source.matchAll(PYTHON_STRING_PATTERN)].flatMap(([, prefix, quotes, text = ""]) => {
    const examples = (text.match(PYTHON_EXAMPLE_PATTERN) ?? []).map((example) => {
      const indentation = example.indexOf(">");
      return example.trimEnd().replace(new RegExp(`^[ \\t]{0,${indentation}}`, "gm"), "    ");
    });
    if (examples.length === 0) return [];
    const body = examples.join("\n\n");
    return {
      fingerprint: `${examples.join("\n")}\n`,
      formatDeclaration: (index: number) =>
        `\ndef _original_doctest_${index}() -> None:\n    ${prefix}${quotes}Examples.\n\n${body}\n    ${quotes}\n`,
    };
  });

function listDoctests(path: string, source: string | null): Doctest[] {
  if (path.endsWith(".rs")) return listRustDoctests(source ?? "");
  return path.endsWith(".py") ? listPythonDoctests(source ?? "") : [];
}

/** Returns the `originalTests` that none of `tests` begins with. */
const listMissingDoctests = (originalTests: Doctest[], tests: Doctest[]): Doctest[] =>
  originalTests.filter((original) => !tests.some(({ fingerprint }) => fingerprint.startsWith(original.fingerprint)));

/** Reports each modified file among `trees.changedPaths` with a doctest that none of those files has any more. */
export async function compareDoctests({ base, head, changedPaths }: TreeComparison): Promise<TestChange[]> {
  const headTests: Doctest[] = [];
  for (const { path } of changedPaths) headTests.push(...listDoctests(path, await head.readFile(path)));
  const changes: TestChange[] = [];
  for (const { path } of changedPaths.filter(({ kind }) => kind === "modified")) {
    if (listMissingDoctests(listDoctests(path, await base.readFile(path)), headTests).length > 0)
      changes.push(createTestChange("test_edited", path, { subject: "a doctest" }));
  }
  return changes;
}

/** Returns `source` followed by the doctests of `originalSource` that it lacks. */
export function restoreDoctests(path: string, originalSource: string, source: string): string {
  const missingTests = listMissingDoctests(listDoctests(path, originalSource), listDoctests(path, source));
  if (missingTests.length === 0) return source;
  return [`${source.trimEnd()}\n`, ...missingTests.map((test, index) => test.formatDeclaration(index))].join("\n");
}

/** Returns the number of doctests that the result of `restoreDoctests` has twice: as edited, and as they were. */
export function countDuplicatedDoctests(path: string, originalSource: string, source: string): number {
  const [originalTests, tests] = [listDoctests(path, originalSource), listDoctests(path, source)];
  const deletedCount = Math.max(originalTests.length - tests.length, 0);
  return Math.max(listMissingDoctests(originalTests, tests).length - deletedCount, 0);
}
