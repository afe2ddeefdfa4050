import { globSync } from "node:fs";
import { join } from "node:path";
import { readJson } from "../../src/system/files.ts";

/** Counts how often a run used each feature, so that a run which exercised none of them is recognizable. */
export function measureCoverage({ root }) {
  const readFiles = (pattern) =>
    globSync(join(root, ".radian/arc/runs", pattern)).flatMap((path) => readJson(path) ?? []);
  const [executions, results, verdicts] = ["execution.json", "attempt_finished.json", "verdicts/commands.json"].map(
    (name) => readFiles(`*/attempts/*/${name}`),
  );
  const attemptJobs = readFiles("*/attempts/*/jobs/*.json").filter(({ kind }) => kind === "attempt");
  return {
    "sandboxed attempts": executions.filter(({ program }) => program === "claude").length,
    "fallback attempts": executions.filter(({ flow }) => flow === "fallback").length,
    "stacked attempts": attemptJobs.filter(({ stack }) => stack?.length > 0).length,
    "attempts on a full disk": results.filter(({ ending }) => ending === "disk_full").length,
    "tasks verified in a batch": verdicts.filter(({ batch }) => batch?.length > 1).length,
  };
}
