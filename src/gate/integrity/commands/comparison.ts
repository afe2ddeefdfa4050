// Classifies a task's changes to what the gate commands execute.
import type { TestChange } from "../../../model/test-changes.ts";
import type { TreeComparison, TreeReader } from "../tree-reader.ts";
import { compareGateInput } from "./gate-input.ts";
import { compareRunnerConfig } from "./runner-config.ts";
import { type CommandTrace, listScriptPaths } from "./trace.ts";
import { traceCommands } from "./tracer.ts";

export interface CommandComparison {
  changes: TestChange[];
  /** The files that the commands execute or read as a whole, which are not classified as tests. */
  scriptPaths: Set<string>;
  /** What the commands reach in the base tree. */
  baseTrace: CommandTrace;
}

export async function compareCommands(trees: TreeComparison, commands: string[]): Promise<CommandComparison> {
  // An unchanged file is read only once, from the base tree.
  const changedPaths = new Set(trees.changedPaths.map(({ path }) => path));
  const selectTree = (path: string): TreeReader => (changedPaths.has(path) ? trees.head : trees.base);
  const headTree: TreeReader = {
    listFiles: () => trees.head.listFiles(),
    readFile: (path) => selectTree(path).readFile(path),
    isSymlink: (path) => selectTree(path).isSymlink(path),
  };
  const [base, head] = [await traceCommands(trees.base, commands), await traceCommands(headTree, commands)];
  const changes: TestChange[] = [];
  const unreachedChanges: TestChange[] = [];
  // An input that only `head` reaches is either new, or reached through an input that changed.
  for (const [key, baseInput] of base.inputs) {
    const headInput = head.inputs.get(key);
    const change = compareGateInput(baseInput, headInput ?? { ...baseInput, lines: [], text: "" });
    if (change) (headInput ? changes : unreachedChanges).push(change);
  }
  // An input is usually unreached because its caller changed, and that change is the one to report.
  if (!changes.some(({ kind }) => kind === "command_changed")) changes.push(...unreachedChanges);
  const scriptPaths = new Set(listScriptPaths(base));
  const otherPaths = trees.changedPaths.filter(({ path }) => !scriptPaths.has(path));
  changes.push(...(await compareRunnerConfig({ ...trees, changedPaths: otherPaths }, base.programs)));
  return { changes, scriptPaths, baseTrace: base };
}
