// Turns the newest commits of a real repository into tasks.
import { execFileSync } from "node:child_process";
import { addEdit, createRandomTasks } from "./tasks.mjs";

/**
 * Returns a workload that starts `taskCount` first-parent commits before the HEAD of `repository`. Each task applies
 * one commit, and comes after the tasks that last changed its paths. Dependencies across paths are not declared, so
 * a task may fail `suite` until another one has landed.
 */
export function createProjectWorkload({ repository, suite, setup, programs, seed }, taskCount) {
  const runGit = (...args) => execFileSync("git", ["-C", repository, ...args], { maxBuffer: 1 << 28 });
  const commits = `${runGit("rev-list", "--first-parent", `--max-count=${taskCount + 1}`, "HEAD")}`.trim().split("\n");
  if (commits.length <= taskCount) {
    throw new Error(`--repository has ${commits.length} first-parent commits, expected more than ${taskCount}`);
  }
  commits.reverse();
  const lastTaskByPath = new Map();
  const tasks = createRandomTasks(taskCount, seed).map((task, index) => {
    const readDiff = (...flags) => runGit("diff-tree", "-r", ...flags, commits[index], commits[index + 1]);
    const paths = `${readDiff("--name-only", "-z")}`.split("\0").filter(Boolean);
    const after = [...new Set(paths.flatMap((path) => lastTaskByPath.get(path) ?? []))];
    for (const path of paths) lastTaskByPath.set(path, task.name);
    return addEdit(
      { ...task, after, patch: readDiff("--patch", "--binary") },
      { change: `git apply --index --allow-empty --whitespace=nowarn "$BENCH/tasks/${task.name}.patch"` },
    );
  });
  // The stub agent cannot review, so a change to the tests would otherwise wait for the owner.
  const planArgs = ["--allow-test-changes"];
  return { tasks, suite, setup, programs, planArgs, from: repository, fromRevision: commits[0] };
}
