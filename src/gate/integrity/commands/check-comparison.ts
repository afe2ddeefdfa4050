// Classifies a task's changes to what its own acceptance checks execute.
import type { TestChange } from "../../../model/test-changes.ts";
import type { TreeComparison } from "../tree-reader.ts";
import { compareCommands } from "./comparison.ts";
import { TOOLING_PATH_PATTERN } from "./script-files.ts";

/**
 * Lists the changes to the package scripts, Make targets and development scripts of main that `checks` execute, except
 * those in `knownChanges`. Any other file that a check runs is the program that the task is meant to change.
 */
export async function compareChecks(
  trees: TreeComparison,
  checks: string[],
  knownChanges: TestChange[],
): Promise<TestChange[]> {
  if (checks.length === 0) return [];
  const { changes, scriptPaths } = await compareCommands(trees, checks);
  const addedPaths = new Set(trees.changedPaths.flatMap(({ path, kind }) => (kind === "added" ? [path] : [])));
  return changes
    .filter(({ path }) => !addedPaths.has(path) && (!scriptPaths.has(path) || TOOLING_PATH_PATTERN.test(path)))
    .filter(
      ({ path, subject }) =>
        !knownChanges.some((knownChange) => knownChange.path === path && knownChange.subject === subject),
    )
    .map((change) => ({ ...change, kind: "check_changed" }));
}
