// Workloads without a target, which show whether the headline results hold for other kinds of work.
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { AGENT_PATH, DEFAULT_CONCURRENCY } from "./drain.mjs";
import { createBatchWorkload } from "./headline.mjs";
import { createProjectWorkload } from "./project-history.mjs";
import { computeCriticalPath, createGraphWorkload } from "./random-graph.mjs";
import {
  formatScriptComparison,
  formatSeconds,
  formatShortfall,
  measureAgainstScript,
  measureWithLatency,
  runScenarios,
} from "./scenarios.mjs";
import { addEdit } from "./tasks.mjs";

const CPU_SUITE_PATH = join(import.meta.dirname, "cpu-suite.sh");

const formatTestFile = (number) => `import assert from "node:assert";
import { test } from "node:test";

test("doubles a number", () => {
  assert.equal(2 * ${number}, ${2 * number});
});
`;

/** Every task adds a test file. Every third one also changes an assertion of main, whose version still passes. */
function createTestEditWorkload(options) {
  const { tasks, suite } = createBatchWorkload(options);
  const initialFiles = {};
  const addTestEdits = (task, index) => {
    const writeTest = (path) => ({ change: `cat >${path} <<'EOF'\n${formatTestFile(index + 1)}EOF\ngit add ${path}` });
    const addingTask = addEdit(task, writeTest(`test/added-${index}.test.mjs`));
    if (index % 3 > 0) return addingTask;
    const existingPath = `test/existing-${index}.test.mjs`;
    initialFiles[existingPath] = formatTestFile(0);
    return addEdit(addingTask, writeTest(existingPath));
  };
  return { tasks: tasks.map(addTestEdits), initialFiles, suite: `${suite}; node --test --test-isolation=none` };
}

const formatPerTaskCounts = ({ taskCount, suiteRunCount, connectionCount, workerRunCount }) =>
  [suiteRunCount, connectionCount, workerRunCount].map((count) => (count / taskCount).toFixed(2));

const defineScriptComparison = (title, createWorkload) => ({
  measure: (options) => measureAgainstScript(createWorkload(options), options),
  formatRows: (figures) => [
    [title, "A serial queue script", formatScriptComparison(figures), ...formatPerTaskCounts(figures)],
  ],
});

/** Runs the stub as Claude Code, because only a built-in agent is sandboxed. The stub and the suite need the listed files. */
const SANDBOXED_CONFIG = {
  worker: {},
  sandbox: {
    env: ["BENCH"],
    readable: [AGENT_PATH, "../tasks"],
    writable: ["../worker-runs.log", "../suite-runs.log"],
  },
};

const UNTUNED_SCENARIOS = {
  sandboxed: defineScriptComparison("12 tasks of 1 to 3 s, a 4 s suite, both in the sandbox", (options) => ({
    ...createBatchWorkload(options),
    config: SANDBOXED_CONFIG,
  })),
  "cpu-suite": defineScriptComparison("12 tasks of 1 to 3 s, a suite that uses every core for 4 s", (options) => ({
    ...createBatchWorkload(options),
    suite: `"${CPU_SUITE_PATH}" ${availableParallelism()} 4`,
  })),
  "test-edits": defineScriptComparison(
    "12 tasks that add tests, of which 4 also edit one; a 4 s suite",
    createTestEditWorkload,
  ),
  "gate-slots": defineScriptComparison("12 tasks of 1 to 3 s, a 4 s suite, `gate.concurrency = 3`", (options) => ({
    ...createBatchWorkload(options),
    config: { gate: { concurrency: 3 } },
  })),
  graph: {
    measure: async (options) => {
      const workload = createGraphWorkload(options);
      const { tasks } = workload;
      const agentSeconds = tasks.reduce((sum, { seconds, failsOnce }) => sum + (failsOnce ? 2 : 1) * seconds, 0);
      return {
        ...(await measureWithLatency(workload, options)),
        taskCount: tasks.length,
        criticalPathSeconds: computeCriticalPath(tasks),
        agentBoundSeconds: agentSeconds / DEFAULT_CONCURRENCY,
      };
    },
    formatRows: ({ seconds, criticalPathSeconds, agentBoundSeconds, landedCount, ...counts }) => [
      [
        "A random graph of 60 tasks: 9 fail once, 12 edit one file; a 2 s suite",
        `Its critical path. The agents alone need ${formatSeconds(agentBoundSeconds)} in ${DEFAULT_CONCURRENCY} slots.`,
        `${(seconds / criticalPathSeconds).toFixed(2)} of its time (${formatSeconds(seconds)} against ${formatSeconds(criticalPathSeconds)})` +
          formatShortfall(landedCount, counts.taskCount),
        ...formatPerTaskCounts(counts),
      ],
    ],
  },
  project: {
    ...defineScriptComparison("A real project's last 12 commits and its suite, `--allow-test-changes`", (options) =>
      createProjectWorkload(options, 12),
    ),
    requiredOptions: ["repository", "suite"],
  },
};

const HEADER = ["Work", "Against", "Result", "Suite runs / task", "Connections / task", "Worker runs / task"];

export const runUntunedBenchmark = (options) =>
  runScenarios({ group: "untuned", header: HEADER, scenarios: UNTUNED_SCENARIOS }, options);
