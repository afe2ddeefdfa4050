// The entry point of the classifier, which is a separate bundle because of its parsers. It performs no I/O of its own.
import type { TestChange } from "../../model/test-changes.ts";
import { compareChecks } from "./commands/check-comparison.ts";
import { compareCommands } from "./commands/comparison.ts";
import { isPackageManifest, restoreInstallScripts } from "./commands/install-scripts.ts";
import { readRunnerSettings } from "./commands/runner-config.ts";
import { compareSupportFiles } from "./commands/support-files.ts";
import type { CommandTrace } from "./commands/trace.ts";
import { compareTests } from "./tests/comparison.ts";
import { compareDoctests, restoreDoctests } from "./tests/doctests.ts";
import { isTestFile } from "./tests/languages.ts";
import { restoreInlineTests } from "./tests/test-source.ts";
import type { TreeComparison } from "./tree-reader.ts";

export { countDuplicatedDoctests } from "./tests/doctests.ts";

/** A file that must be restored to run the base tree's version of the tests. */
export interface OriginalFile {
  path: string;
  /** True if the file also has the task's own code, so that only `restoreTestParts` applies to it. */
  isPartial: boolean;
}

export interface Classification {
  changes: TestChange[];
  originalFiles: OriginalFile[];
}

/** The shell commands of a gate: its test commands, the task's acceptance checks, and `checkouts.setup`. */
export interface ClassifiedCommands {
  commands: string[];
  checks?: string[];
  setup?: string[];
}

/** Lists the changes between `trees` to the tests, and to what the gate's commands execute. None is accepted. */
export async function classifyTestChanges(
  trees: TreeComparison,
  { commands, checks = [], setup = [] }: ClassifiedCommands,
): Promise<Classification> {
  const { changes, scriptPaths, baseTrace } = await compareCommands(trees, commands);
  const otherTrees = { ...trees, changedPaths: trees.changedPaths.filter(({ path }) => !scriptPaths.has(path)) };
  const tests = await compareTests(otherTrees);
  const supportChanges = commands.length > 0 ? await compareSupportFiles(otherTrees, baseTrace, setup) : [];
  const doctestChanges = await compareExecutedDoctests(otherTrees, baseTrace, commands);
  const edits = [...supportChanges, ...doctestChanges];
  const wholePaths = new Set(supportChanges.flatMap(({ path, subject }) => (subject === null ? [path] : [])));
  const paths = new Set([...tests.originalTestPaths, ...edits.map(({ path }) => path)]);
  return {
    changes: [...changes, ...(await compareChecks(trees, checks, changes)), ...tests.changes, ...edits],
    originalFiles: [...paths].map((path) => ({ path, isPartial: !isTestFile(path) && !wholePaths.has(path) })),
  };
}

/** Returns `source` with the inline tests, the doctests or the install scripts of `originalSource`. */
export function restoreTestParts(path: string, originalSource: string, source: string): string {
  if (isPackageManifest(path)) return restoreInstallScripts(originalSource, source);
  return restoreDoctests(path, originalSource, restoreInlineTests(path, originalSource, source));
}

/** Cargo runs doctests by default. Python does only if a command or a runner's setting asks for them. */
async function compareExecutedDoctests(
  trees: TreeComparison,
  { programs, inputs }: CommandTrace,
  commands: string[],
): Promise<TestChange[]> {
  const extensionPattern = programs.has("cargo") ? /\.(py|rs)$/ : /\.py$/;
  const changedPaths = trees.changedPaths.filter(({ path }) => extensionPattern.test(path) && !isTestFile(path));
  const changes = await compareDoctests({ ...trees, changedPaths });
  const rustChanges = changes.filter(({ path }) => path.endsWith(".rs"));
  if (rustChanges.length === changes.length) return changes;
  const settings = await readRunnerSettings(trees.base, programs);
  const texts = [commands, ...inputs.values().map(({ lines }) => lines), ...settings.values()].flat();
  return texts.some((text) => text.includes("doctest")) ? changes : rustChanges;
}
