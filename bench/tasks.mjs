// Builds the tasks of a workload. A task has a `name`, the agent's duration in `seconds`, and the names in `after`.
// `change` and `rework` are optional shell scripts that the agent runs in its first attempt and in later ones.
import { createSeededRandom } from "../test/support/random.mjs";

const SHARED_FILE = "registry.txt";

export const createTasks = (durations) =>
  durations.map((seconds, index) => ({ name: `job-${index + 1}`, seconds, after: [] }));

/** Returns `count` independent tasks of 1 to 3 s. */
export function createRandomTasks(count, seed) {
  const random = createSeededRandom(seed);
  return createTasks(Array.from({ length: count }, () => 1 + random.nextInt(3)));
}

export const chainTasks = (tasks) =>
  tasks.map((task, index) => ({ ...task, after: index > 0 ? [tasks[index - 1].name] : [] }));

/** Returns `task` with the shell scripts `change` and `rework` appended to its own. */
export const addEdit = (task, { change, rework = "" }) => ({
  ...task,
  change: `${task.change ?? ""}${change}\n`,
  rework: `${task.rework ?? ""}${rework}\n`,
});

/** The initial files of a workload that uses `addConflictingEdit`. */
export const SHARED_FILES = { [SHARED_FILE]: "# One line for each task\n" };

/** Makes `task` append a line to the shared file, and resolve a conflict there by keeping both sides. */
export const addConflictingEdit = (task) =>
  addEdit(task, {
    change: `echo ${task.name} >>${SHARED_FILE}; git add ${SHARED_FILE}`,
    rework: `lines=$(awk '/^[#j]/ && !seen[$0]++' ${SHARED_FILE}); echo "$lines" >${SHARED_FILE}; git add ${SHARED_FILE}`,
  });

/** Throws unless the shared file on main has exactly one line for each of `expectedTasks`. */
export function assertSharedFile(scratch, expectedTasks) {
  const text = scratch.runProgram("git", ["show", `main:${SHARED_FILE}`], { cwd: scratch.remote });
  const [actual, expected] = [text.split("\n").slice(1), expectedTasks].map((names) => names.toSorted().join(" "));
  if (actual !== expected) throw new Error(`${SHARED_FILE} on main lists "${actual}", expected "${expected}"`);
}
