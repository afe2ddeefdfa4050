// Follows a command to the script files in the repository that it executes.
import { listLineTexts, parseSourceLines, SYNTAXES } from "../source-lines.ts";
import { findTestLanguage, hasTestFileName, isTestFile } from "../tests/languages.ts";
import { parseTestSource } from "../tests/test-source.ts";
import { type CommandTrace, expandTreePath, type Invocation, recordInput } from "./trace.ts";

/** Matches the paths of development scripts. */
export const TOOLING_PATH_PATTERN = /(^|[/._-])(scripts?|ci|tools|hack|tests?|checks?|lint|verify|gate)([/._-]|$)/i;
/** Matches the paths of the code under test, which a task is expected to change. */
export const PRODUCT_PATH_PATTERN =
  /(^|\/)(src|lib|app|bin|cmd|pkg|internal|examples?)\/|^(main|index|cli|app|server)\.\w+$/;
const SHELL_SHEBANG_PATTERN = /^#!.*\b(ba|da|z|k)?sh\b/;

/** Returns the lines of a script or a config file without its comments. */
export const listCodeLines = (path: string, source: string): string[] =>
  listLineTexts(parseSourceLines(source, findTestLanguage(path)?.syntax ?? SYNTAXES.shell));

/** Records each file that `word` names. Returns false if it names none. `isShell` is true if a shell interprets it. */
export async function followScriptFile(
  trace: CommandTrace,
  invocation: Invocation,
  word: string,
  isShell: boolean,
): Promise<boolean> {
  let isFound = false;
  // A leading variable of unknown value is usually the repository root.
  const pattern = word.replace(/^\$\{?\w+\}?\//, "/");
  for (const path of await expandTreePath(trace, invocation.directory, pattern)) {
    const source = await trace.tree.readFile(path);
    if (source === null) continue;
    isFound = true;
    if (isSourced(invocation.words)) trace.sourcedPaths.add(path);
    if (!isGateScript(path, source, invocation)) continue;
    const lines = listCodeLines(path, source);
    if (!recordInput(trace, path, { path, subject: null, lines })) continue;
    if (isShell || SHELL_SHEBANG_PATTERN.test(source) || (!source.startsWith("#!") && !/\.(?!sh$)\w+$/.test(path)))
      await trace.followShellSource(source, invocation.directory, "script_file", `/${path}`);
    else await followEmbeddedCommands(trace, lines, invocation.directory);
  }
  return isFound;
}

/** Returns false for a test and for the code under test, although a gate command executes both. */
function isGateScript(path: string, source: string, { origin, isCaptured, words }: Invocation): boolean {
  const language = findTestLanguage(path);
  if (language && isTestFile(path) && parseTestSource(path, source, language).cases.length > 0) return false;
  if (origin === "gate") return TOOLING_PATH_PATTERN.test(path) || !(isCaptured || isSourced(words));
  const isOneOfManyTests =
    words.some((word) => word.includes("*")) || (origin === "script_file" && hasTestFileName(path));
  if (isTestFile(path) && isOneOfManyTests) return false;
  if (TOOLING_PATH_PATTERN.test(path)) return true;
  return !isCaptured && !isSourced(words) && !PRODUCT_PATH_PATTERN.test(path);
}

const isSourced = ([program]: string[]): boolean => program === "." || program === "source";

/** Follows the commands that a script in another language starts, assuming that string literals spell them. */
async function followEmbeddedCommands(trace: CommandTrace, lines: string[], directory: string): Promise<void> {
  for (const line of lines.filter((text) => /\b(exec|spawn|run|call|system|Popen|main)\w*\(|\$`/.test(text))) {
    const literals = [...line.matchAll(/"([^"]*)"|'([^']*)'|`([^`]*)`/g)].map((match) => match.slice(1).join(""));
    await trace.followShellSource(literals.join(" "), directory, "script_file");
  }
}
