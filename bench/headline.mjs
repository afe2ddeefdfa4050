// The headline table: slow agents, a slow suite and a remote with network latency, with default settings.
import { LOOP_CPU_SCENARIO } from "./loop-cpu.mjs";
import {
  formatScriptComparison,
  formatSeconds,
  formatShortfall,
  measureAgainstScript,
  measureWithLatency,
  runScenarios,
} from "./scenarios.mjs";
import {
  addConflictingEdit,
  assertSharedFile,
  chainTasks,
  createRandomTasks,
  createTasks,
  SHARED_FILES,
} from "./tasks.mjs";

export const createBatchWorkload = ({ seed }) => ({ tasks: createRandomTasks(12, seed), suite: "sleep 4" });

const CHAIN_LENGTH = 8;
const CHAIN_WORKLOAD = { tasks: chainTasks(createTasks(Array(CHAIN_LENGTH).fill(2))), suite: "sleep 2" };
/** Every agent in sequence, and one suite run. */
const CHAIN_BOUND_SECONDS = CHAIN_LENGTH * 2 + 2;

const CONFLICTING_TASK_COUNT = 20;
const CONFLICT_WORKLOAD = {
  tasks: createTasks(Array(CONFLICTING_TASK_COUNT).fill(0.5)).map(addConflictingEdit),
  suite: "sleep 0.5",
  initialFiles: SHARED_FILES,
  inspect: assertSharedFile,
};

function countVerifiedTasks(scratch) {
  const [{ tasks }] = JSON.parse(scratch.runArc(["list", "--json"]));
  return { verifiedCount: tasks.filter(({ state, phase }) => state === "review" && phase === "awaiting_human").length };
}

/** Each row is `[work, result, target, isMet]`. */
const HEADLINE_SCENARIOS = {
  batch: {
    measure: (options) => measureAgainstScript(createBatchWorkload(options), options),
    formatRows: (figures) => {
      const isComplete = figures.landedCount === figures.taskCount;
      const formatPerTaskRow = (subject, count, limit) => [
        `The same: ${subject} for each task`,
        (count / figures.taskCount).toFixed(2),
        `at most ${limit}`,
        isComplete && count / figures.taskCount <= limit,
      ];
      return [
        [
          "12 tasks of 1 to 3 s, a 4 s suite, against a serial queue script",
          formatScriptComparison(figures),
          "at most 0.5",
          isComplete && figures.ratio <= 0.5,
        ],
        formatPerTaskRow("suite runs", figures.suiteRunCount, 0.5),
        formatPerTaskRow("remote connections", figures.connectionCount, 3),
      ];
    },
  },
  "chain-delivered": {
    measure: (options) =>
      measureWithLatency({ ...CHAIN_WORKLOAD, autoArgs: ["merge", "--start-after", "delivered"] }, options),
    formatRows: ({ seconds, landedCount }) => [
      [
        `A chain of 8 tasks of 2 s, a 2 s suite, \`--start-after delivered\`, against the bound of ${CHAIN_BOUND_SECONDS} s`,
        `${(seconds / CHAIN_BOUND_SECONDS).toFixed(2)} (${formatSeconds(seconds)})${formatShortfall(landedCount, CHAIN_LENGTH)}`,
        "at most 1.3",
        landedCount === CHAIN_LENGTH && seconds / CHAIN_BOUND_SECONDS <= 1.3,
      ],
    ],
  },
  "chain-verified": {
    measure: (options) =>
      measureWithLatency(
        { ...CHAIN_WORKLOAD, autoArgs: ["run", "--start-after", "verified"], inspect: countVerifiedTasks },
        options,
      ),
    formatRows: ({ seconds, verifiedCount }) => [
      [
        "The same chain at `auto run`, `--start-after verified`",
        `${verifiedCount} verified with no visit, in ${formatSeconds(seconds)}`,
        "all verified with no visit",
        verifiedCount === CHAIN_LENGTH,
      ],
    ],
  },
  conflicts: {
    measure: (options) => measureWithLatency(CONFLICT_WORKLOAD, options),
    formatRows: ({ seconds, landedCount, workerRunCount }) => [
      [
        "20 tasks that all append a line to one file",
        `${landedCount} land, in ${workerRunCount} worker runs and ${formatSeconds(seconds)}`,
        "all land, in at most 40",
        landedCount === CONFLICTING_TASK_COUNT && workerRunCount <= 40,
      ],
    ],
  },
  "loop-cpu": LOOP_CPU_SCENARIO,
};

export const runHeadlineBenchmark = (options) =>
  runScenarios(
    { group: "headline", header: ["Work", "Result", "Target", "Met"], scenarios: HEADLINE_SCENARIOS },
    options,
  );
