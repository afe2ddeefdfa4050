// Classifies a task's changes to the configuration of the test runners that the gate commands start.
import { createTestChange, type TestChange } from "../../../model/test-changes.ts";
import { hasTestFileName } from "../tests/languages.ts";
import type { TreeComparison, TreeReader } from "../tree-reader.ts";
import type { Settings } from "./config-readers.ts";
import { compareGateInput } from "./gate-input.ts";
import { listRunnerConfigFiles, type RunnerConfigFile } from "./runners.ts";
import { listCodeLines } from "./script-files.ts";

/** Returns true in a sample project, whose config files are data and do not configure the gate's runner. */
export const isSampleProjectPath = (path: string): boolean =>
  /(^|\/)(examples?|samples?|templates?|_*fixtures?_*|testdata|node_modules)\//.test(path);

const createPathPattern = ({ name }: RunnerConfigFile): RegExp => new RegExp(`(?<=^|/)(${name.source})$`);

/** Maps each config file in `tree` that one of `programs` reads to the lines of it that concern the runner. */
export async function readRunnerSettings(tree: TreeReader, programs: Set<string>): Promise<Map<string, string[]>> {
  const linesByPath = new Map<string, string[]>();
  for (const configFile of listRunnerConfigFiles(programs)) {
    const pathPattern = createPathPattern(configFile);
    for (const path of await tree.listFiles()) {
      if (!pathPattern.test(path) || isSampleProjectPath(path)) continue;
      const settings = readSettings(configFile, path, await tree.readFile(path));
      linesByPath.set(path, [...(linesByPath.get(path) ?? []), ...[...settings.values()].flat()]);
    }
  }
  return linesByPath;
}

export async function compareRunnerConfig(trees: TreeComparison, programs: Set<string>): Promise<TestChange[]> {
  const changes: TestChange[] = [];
  for (const configFile of listRunnerConfigFiles(programs)) {
    const pathPattern = createPathPattern(configFile);
    for (const { path, kind } of trees.changedPaths) {
      if (!pathPattern.test(path) || isSampleProjectPath(path)) continue;
      const isCreated = kind === "added" && !configFile.isTestCode;
      if (isCreated && !(await hasExistingTests(trees, path.replace(pathPattern, "")))) continue;
      changes.push(...(await compareConfigFile(trees, path, configFile, isCreated)));
    }
  }
  return changes;
}

/** Returns false if a config file in `directory` cannot affect a test of the base tree. Any Rust file may hold tests. */
const hasExistingTests = async ({ base }: TreeComparison, directory: string): Promise<boolean> =>
  (await base.listFiles()).some(
    (path) => path.startsWith(directory) && (hasTestFileName(path) || /\.rs$|(^|\/)(tests?|spec)\/.*\w$/.test(path)),
  );

async function compareConfigFile(
  { base, head }: TreeComparison,
  path: string,
  configFile: RunnerConfigFile,
  isCreated: boolean,
): Promise<TestChange[]> {
  const baseSettings = readSettings(configFile, path, await base.readFile(path));
  const headSettings = readSettings(configFile, path, await head.readFile(path));
  const { allowsAdditions, readSettings: isPartial } = configFile;
  // Even an empty config file takes precedence over the runner's other config files.
  if (isCreated && !isPartial)
    return [createTestChange("command_changed", path, { after: headSettings.get("")?.join("; ") })];
  return [...new Set([...baseSettings.keys(), ...headSettings.keys()])].flatMap((name) => {
    const input = { path, subject: name || null, allowsAdditions };
    const change = compareGateInput(
      { ...input, lines: baseSettings.get(name) ?? [] },
      { ...input, lines: headSettings.get(name) ?? [] },
    );
    return change ? { ...change, kind: isCreated ? "command_changed" : change.kind } : [];
  });
}

function readSettings(configFile: RunnerConfigFile, path: string, source: string | null): Settings {
  if (source === null) return new Map();
  try {
    if (configFile.readSettings) return configFile.readSettings(source, path);
  } catch {
    // The runner may accept syntax that the parser rejects, so the whole file is compared.
  }
  return new Map([["", listCodeLines(path, source)]]);
}
