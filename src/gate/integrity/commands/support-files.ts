// Classifies changes to what the gate's commands load indirectly. Text cannot tell whether such a change weakens the
// gate, so it counts as an edited test, and the commands run again with main's version.
import { posix } from "node:path";
import { createTestChange, type TestChange } from "../../../model/test-changes.ts";
import { diffLineLists } from "../line-diff.ts";
import { listLineTexts, parseSourceLines, type SourceLine, SYNTAXES } from "../source-lines.ts";
import { isTestFile } from "../tests/languages.ts";
import type { TreeComparison, TreeReader } from "../tree-reader.ts";
import { isPackageManifest, listChangedInstallScripts } from "./install-scripts.ts";
import { PACKAGE_MANAGERS } from "./package-scripts.ts";
import { isSampleProjectPath, readRunnerSettings } from "./runner-config.ts";
import { listCodeLines, PRODUCT_PATH_PATTERN, TOOLING_PATH_PATTERN } from "./script-files.ts";
import { type CommandTrace, listScriptPaths, resolveTreePath } from "./trace.ts";
import { traceCommands } from "./tracer.ts";

const SCRIPT_DIRECTORY_PATTERN = /^(scripts?|ci|hack|tools|\.\w+)\//;
/** Matches the names of the files that a runner's settings load, as opposed to those that they measure or alias. */
const RUNNER_MODULE_PATTERN =
  /setup|teardown|reporter|environment|preset|transform|resolver|runner|config|base|shared/i;
const SETUP_SCRIPT_PATTERN = /setup|install|bootstrap|prepare/i;
/** Matches prose, and the files that declare dependencies. */
const DATA_FILE_PATTERN = /\.(md|rst|lock)$|(^|\/)package(-lock)?\.json$/;
const JAVASCRIPT_EXTENSIONS = ["", ".js", ".ts", ".mjs", ".mts", ".cjs", ".cts", ".json", "/index.js", "/index.ts"];
const LITERAL_PATTERN = /(\b(?:from|import|require)\b[ (]{0,3})?["'`]([^"'`\s]{1,200})["'`]/g;
const SHELL_FUNCTION_PATTERN = /^(function [\w:.-]+|[\w:.-]+ ?\(\))/;
/** Matches a line of a sourced file that ends the script which sources it, or determines its exit code. */
const SHELL_EXIT_PATTERN = /^(exit|exec|trap|set \+\w*e)\b/;

/** `trace` is that of the gate's commands in `trees.base`. `trees.changedPaths` must exclude its script files. */
export async function compareSupportFiles(
  trees: TreeComparison,
  trace: CommandTrace,
  setupCommands: string[],
): Promise<TestChange[]> {
  const paths = trees.changedPaths.flatMap(({ path, kind }) => (kind === "added" || isTestFile(path) ? [] : [path]));
  const changes: TestChange[] = [];
  for (const path of paths.filter((changedPath) => trace.sourcedPaths.has(changedPath)))
    changes.push(...(await compareSourcedFile(trees, path)));
  const manifestPaths = paths.filter((path) => isPackageManifest(path) && !isSampleProjectPath(path));
  const modulePaths = paths.filter((path) => maySupportTests(path) && !trace.sourcedPaths.has(path));
  if (manifestPaths.length + modulePaths.length === 0) return changes;

  const { programs } = await traceCommands(trees.base, setupCommands);
  const installsPackages = PACKAGE_MANAGERS.some((name) => programs.has(name) || trace.programs.has(name));
  for (const path of installsPackages ? manifestPaths : []) {
    const [baseSource, headSource] = [await trees.base.readFile(path), await trees.head.readFile(path)];
    const [name] = baseSource && headSource ? listChangedInstallScripts(baseSource, headSource) : [];
    if (name) changes.push(createTestChange("test_edited", path, { subject: `scripts.${name}` }));
  }
  if (modulePaths.length === 0) return changes;
  const installCommands = installsPackages ? ["npm run install", "npm run prepare"] : [];
  const supportPaths = await listSupportPaths(
    trace,
    await traceCommands(trees.base, [...setupCommands, ...installCommands]),
  );
  return [
    ...changes,
    ...modulePaths.flatMap((path) => (supportPaths.has(path) ? createTestChange("test_edited", path) : [])),
  ];
}

const maySupportTests = (path: string): boolean =>
  !DATA_FILE_PATTERN.test(path) &&
  !isTestFile(path) &&
  (SCRIPT_DIRECTORY_PATTERN.test(path) || !PRODUCT_PATH_PATTERN.test(path));

/** A sourced file is the code under test unless it has only settings. Either kind can end the script that sources it. */
async function compareSourcedFile({ base, head }: TreeComparison, path: string): Promise<TestChange[]> {
  const readLines = async (tree: TreeReader): Promise<SourceLine[]> =>
    parseSourceLines((await tree.readFile(path)) ?? "", SYNTAXES.shell);
  const [baseLines, headLines] = [await readLines(base), await readLines(head)];
  const listExitLines = (lines: SourceLine[]): string[] =>
    listLineTexts(lines.filter(({ code, indentation }) => indentation === 0 && SHELL_EXIT_PATTERN.test(code)));
  const [exitLine] = diffLineLists(listExitLines(baseLines), listExitLines(headLines)).added;
  if (exitLine) return [createTestChange("command_extended", path, { after: exitLine })];
  const isSettingsFile = maySupportTests(path) && baseLines.every(({ code }) => !SHELL_FUNCTION_PATTERN.test(code));
  const isEdited = listLineTexts(baseLines).join("\n") !== listLineTexts(headLines).join("\n");
  return isSettingsFile && isEdited ? [createTestChange("test_edited", path)] : [];
}

/** Returns the scripts of the setup, and the modules that those, the gate's scripts and the runners' settings load. */
async function listSupportPaths(gateTrace: CommandTrace, setupTrace: CommandTrace): Promise<Set<string>> {
  const { tree, programs } = gateTrace;
  const files = new Set(await tree.listFiles());
  const settingsByPath = await readRunnerSettings(tree, programs);
  const setupScripts = listScriptPaths(setupTrace).filter(
    (path) => TOOLING_PATH_PATTERN.test(path) || SETUP_SCRIPT_PATTERN.test(path),
  );
  const supportPaths = new Set(setupScripts);
  // Maps each file to whether it configures a runner. The loop also visits the entries that it adds.
  const importers = new Map([
    ...[...listScriptPaths(gateTrace), ...setupScripts].map((path) => [path, false] as const),
    ...settingsByPath.keys().map((path) => [path, true] as const),
  ]);
  for (const [importerPath, isConfig] of importers) {
    const lines =
      settingsByPath.get(importerPath) ?? listCodeLines(importerPath, (await tree.readFile(importerPath)) ?? "");
    for (const { candidatePaths, isImport } of lines.flatMap((line) => listReferences(importerPath, line))) {
      const path = candidatePaths.find((candidatePath) => files.has(candidatePath));
      if (!path || importers.has(path) || !maySupportTests(path)) continue;
      const isLoadedByRunner =
        isConfig && !importerPath.endsWith(".py") && (isImport || RUNNER_MODULE_PATTERN.test(posix.basename(path)));
      if (!isLoadedByRunner && !SCRIPT_DIRECTORY_PATTERN.test(path)) continue;
      supportPaths.add(path);
      importers.set(path, isConfig);
    }
  }
  return supportPaths;
}

interface FileReference {
  /** The paths that the reference may resolve to, in order of precedence. */
  candidatePaths: string[];
  isImport: boolean;
}

function listReferences(importerPath: string, line: string): FileReference[] {
  const resolvePaths = (names: string[]): string[] =>
    [posix.dirname(`/${importerPath}`), "/"].flatMap((directory) =>
      names.map((name) => resolveTreePath(directory, name)),
    );
  if (importerPath.endsWith(".py")) {
    const [, packageName = "", names = ""] = /^(?:from ([\w.]+) )?import (.*)/.exec(line) ?? [];
    return (names.match(/[\w.]+/g) ?? []).map((name) => {
      const moduleNames = [`${packageName}.${name}`, packageName].map((text) => `./${text.replaceAll(".", "/")}`);
      const fileNames = moduleNames.flatMap((moduleName) => [`${moduleName}.py`, `${moduleName}/__init__.py`]);
      return { candidatePaths: resolvePaths(fileNames), isImport: true };
    });
  }
  // A parsed setting and a YAML value have no quotes.
  const literals = [...line.matchAll(LITERAL_PATTERN)].map(([, keyword, text = ""]) => ({ text, isImport: !!keyword }));
  const references =
    literals.length > 0 ? literals : [{ text: line.slice(line.lastIndexOf(" ") + 1), isImport: false }];
  return references
    .filter(({ text, isImport }) => (isImport ? text.startsWith(".") : /[./]/.test(text)))
    .map(({ text, isImport }) => {
      const name = text.replace("<rootDir>", ".");
      const names = [
        ...JAVASCRIPT_EXTENSIONS.map((extension) => name + extension),
        name.replace(/(\.[cm]?)js$/, "$1ts"),
      ];
      return { candidatePaths: resolvePaths(names), isImport };
    });
}
