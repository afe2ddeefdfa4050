// Generates a plan with random dependencies, failures and conflicts.
import { createSeededRandom } from "../test/support/random.mjs";
import { addConflictingEdit, addEdit, assertSharedFile, createRandomTasks, SHARED_FILES } from "./tasks.mjs";

const TASK_COUNT = 60;
const FAILING_TASK_COUNT = 9;
const CONFLICTING_TASK_COUNT = 12;
const MAX_PREDECESSOR_COUNT = 2;
const SUITE_SECONDS = 2;

/** Makes the first attempt of `task` fail the suite. Its rework removes the cause. */
const addFailure = (task) =>
  addEdit(
    { ...task, failsOnce: true },
    {
      change: `mkdir -p defects; touch defects/${task.name}; git add defects`,
      rework: `git rm -q --ignore-unmatch defects/${task.name}`,
    },
  );

export function createGraphWorkload({ seed }) {
  const random = createSeededRandom(seed + 1);
  /** Returns `count` distinct indexes below `limit`, or all of them if there are fewer. */
  const sampleIndexes = (count, limit) => {
    const indexes = new Set();
    while (indexes.size < Math.min(count, limit)) indexes.add(random.nextInt(limit));
    return [...indexes];
  };
  const tasks = createRandomTasks(TASK_COUNT, seed).map((task, index, allTasks) => ({
    ...task,
    after: sampleIndexes(random.nextInt(MAX_PREDECESSOR_COUNT + 1), index).map((other) => allTasks[other].name),
  }));
  for (const index of sampleIndexes(FAILING_TASK_COUNT, TASK_COUNT)) tasks[index] = addFailure(tasks[index]);
  const conflictingIndexes = sampleIndexes(CONFLICTING_TASK_COUNT, TASK_COUNT);
  for (const index of conflictingIndexes) tasks[index] = addConflictingEdit(tasks[index]);
  const conflictingTasks = conflictingIndexes.map((index) => tasks[index].name);
  return {
    tasks,
    suite: `sleep ${SUITE_SECONDS}; [ ! -e defects ]`,
    initialFiles: SHARED_FILES,
    inspect: (scratch, landedTasks) => {
      assertSharedFile(
        scratch,
        conflictingTasks.filter((name) => landedTasks.includes(name)),
      );
      const defects = scratch.runProgram("git", ["ls-tree", "--name-only", "main", "defects/"], {
        cwd: scratch.remote,
      });
      if (defects) throw new Error(`main fails the suite, because it contains ${defects}`);
    },
  };
}

/**
 * Returns the seconds of the longest dependency path in `tasks`, with unlimited slots and no conflict. Each attempt
 * costs its agent's duration and one suite run.
 */
export function computeCriticalPath(tasks) {
  const finishTimes = new Map();
  for (const { name, seconds, after, failsOnce } of tasks) {
    const startTime = Math.max(0, ...after.map((predecessor) => finishTimes.get(predecessor)));
    finishTimes.set(name, startTime + (failsOnce ? 2 : 1) * (seconds + SUITE_SECONDS));
  }
  return Math.max(...finishTimes.values());
}
