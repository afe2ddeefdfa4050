// Decides whether the lines that accompany new tests leave the existing tests of a file unchanged.
import { diffLineLists } from "../line-diff.ts";
import { findBlocks, listLineTexts, type SourceLine } from "../source-lines.ts";

const IMPORT_PATTERN = /^(import\b|from \S+ import\b|use |(const|let|var) .* = require\()/;
const DECLARATION_PATTERN =
  /^(?:(?:export|async|pub|private|static) )*(?:function|def|func|fn|fun|const|let|type) (\w+)/;
/** Matches a line that only groups tests. */
const GROUP_PATTERN =
  /^((describe|suite|context)\("", .*\{|class \w+(\([\w.]*\))?:|#\[cfg\(test\)\]|mod \w+ \{|[)\]};]+)$/;
/** Matches the names of functions that a runner calls implicitly, and of the globals that it provides. */
const IMPLICIT_NAME_PATTERN = /^(init|TestMain|(setup|teardown|pytest_|load_tests).*)$/i;
const IMPORT_KEYWORDS = new Set(["import", "use", "type", "const", "let", "var", "as", "static", "require"]);

/**
 * Returns true if `headLines`, which exclude the new tests, differ from `baseLines` only by added groups, and by
 * imports and declarations of names that the existing code does not use.
 */
export function hasOnlyInertAdditions(baseLines: SourceLine[], headLines: SourceLine[]): boolean {
  const baseNames = new Set(baseLines.flatMap(({ code }) => listWords(code)));
  const isUnused = (name: string): boolean => !baseNames.has(name) && !IMPLICIT_NAME_PATTERN.test(name);
  const [base, head] = [splitImports(baseLines), splitImports(headLines)];
  const newDeclarations = findBlocks(head.otherLines, ({ code }, annotations) => {
    const name = DECLARATION_PATTERN.exec(code)?.[1];
    return name !== undefined && isUnused(name) && !annotations.includes("autouse");
  });
  const declarationLines = new Set(newDeclarations.flatMap(({ lines }) => lines));
  const remainingLines = head.otherLines.filter((line) => !declarationLines.has(line));
  const groupTexts = new Set(remainingLines.filter(({ code }) => GROUP_PATTERN.test(code)).map(formatLine));
  const { removed, added } = diffLineLists(base.otherLines.map(formatLine), remainingLines.map(formatLine));
  return (
    removed.length === 0 &&
    added.every((text) => groupTexts.has(text)) &&
    base.bindings.isSubsetOf(head.bindings) &&
    [...head.bindings.difference(base.bindings)].every((binding) => {
      const name = binding.slice(binding.lastIndexOf(" ") + 1);
      return name !== "" && isUnused(name);
    })
  );
}

/** Includes the indentation, which is significant in Python. */
const formatLine = ({ indentation, text }: SourceLine): string => `${indentation} ${text}`;

const listWords = (text: string): string[] => text.match(/\w+/g) ?? [];

/** Each of `bindings` is a module and a name, separated by a space. The name is empty for a side-effect import. */
function splitImports(lines: SourceLine[]): { bindings: Set<string>; otherLines: SourceLine[] } {
  const imports = findBlocks(lines, ({ code }) => IMPORT_PATTERN.test(code));
  const importLines = new Set(imports.flatMap((block) => block.lines));
  return {
    bindings: new Set(imports.flatMap((block) => listBindings(listLineTexts(block.lines)))),
    otherLines: lines.filter((line) => !importLines.has(line)),
  };
}

function listBindings(lineTexts: string[]): string[] {
  // Each line of a Go import block is a package, which binds the last component of its path.
  if (lineTexts[0] === "import (") return lineTexts.slice(1, -1).map((text) => `${text} ${listWords(text).at(-1)}`);
  const statement = lineTexts.join(" ");
  const moduleName = /from \S+|["'].*["']|\b[\w.:]+[.:]/.exec(statement)?.[0] ?? "";
  const names = listWords(statement.replace(moduleName, "")).filter((word) => !IMPORT_KEYWORDS.has(word));
  return (names.length > 0 ? names : [""]).map((name) => `${moduleName.replace(/["';]/g, "")} ${name}`);
}
